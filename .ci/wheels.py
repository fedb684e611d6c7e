"""Check, without installing anything, that users get a wheel of every dependency."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

PROJECT = Path(__file__).parents[1] / "pyproject.toml"
OLDEST_MACOS = "14.0"
PLATFORMS = ("x86_64-pc-windows-msvc", "aarch64-apple-darwin")  # numba has left Intel Macs


def resolve(platform: str, python: str, *arguments: str, pins: str = "") -> str:
    """Return the pinned versions, or exit with uv's reason why there are none."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", *arguments]
    command += ["--python-platform", platform, "--python-version", python]
    settings = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    result = subprocess.run(command, input=pins, env=settings, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        sys.exit(f"Failed for Python {python} on {platform}")
    return result.stdout


classifiers = tomllib.loads(PROJECT.read_text("utf-8"))["project"]["classifiers"]
pythons = [each.split()[-1] for each in classifiers if ":: Python :: 3." in each]
plugin, only_wheels = (str(PROJECT), "--extra", "pyqt6"), "--only-binary=:all:"

resolve("linux", pythons[0], *plugin, "--resolution=lowest-direct", only_wheels)
for platform in PLATFORMS:
    for python in pythons:
        # Like pip, take the newest releases, with or without wheels. Then ask for those.
        newest = resolve(platform, python, *plugin)
        resolve(platform, python, "-", "--no-deps", only_wheels, pins=newest)
        print(f"Python {python} on {platform}: all wheels")
