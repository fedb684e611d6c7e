"""Make the picture of command-line.md. Needs Chromium on the PATH."""

import os
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

from napari_sleuth.cli import app
from napari_sleuth.samples.collection import write_collection

IMAGES = Path(__file__).resolve().parents[1] / "images"

with tempfile.TemporaryDirectory() as scratch:
    photos, index = write_collection(Path(scratch, "photos")), f"{scratch}/index"
    page, picture = Path(scratch, "report.html"), Path(scratch, "report.png")
    app(["index", str(photos), "-o", index], standalone_mode=False)
    queries = ["coffee 1.jpg", "rocket 2.jpg"]
    app(["search", index, *queries, "-n", "6", "--report", str(page)], standalone_mode=False)
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--disable-quic"]
    flags += [f"--user-data-dir={scratch}/browser", "--window-size=1100,660"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    subprocess.run(["chromium", *flags, f"--screenshot={picture}", page.as_uri()], check=True)
    Image.open(picture).convert("RGB").save(IMAGES / "cli-report.jpg", quality=88)
