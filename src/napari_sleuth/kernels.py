"""Compiling numba's kernels in a process of their own, which fills the cache for every other.

The compiler holds the GIL for seconds, so on a thread it would make the window stutter.
"""

import atexit
import hashlib
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from .files import cache_folder


def start_compiling(modules: Sequence[str]) -> Callable[[], None]:
    """Begin on some modules' `compile_kernels`, unless this installation has been through them.

    The function that is returned loads the kernels of each module as soon as they are there.
    """
    stamp = __file__, Path(__file__).stat().st_mtime_ns, version("numba"), modules
    key = hashlib.sha256(ascii((stamp, os.environ.get("NUMBA_CACHE_DIR"))).encode()).hexdigest()
    if (done := cache_folder() / "compiled" / key[:20]).exists():
        return lambda: _load(modules, lambda: None)
    compiler = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *modules],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    # Left running, it would hold files that an upgrade must replace. The last named runs first.
    atexit.register(compiler.wait)
    atexit.register(compiler.kill)

    def load() -> None:
        with compiler:
            assert compiler.stdout is not None
            _load(modules, compiler.stdout.readline)
        with suppress(OSError):
            done.parent.mkdir(parents=True, exist_ok=True)
            done.touch()

    return load


def _load(modules: Sequence[str], wait: Callable[[], object]) -> None:
    for name in modules:
        module = import_module(f".{name}", __package__)
        wait()
        module.compile_kernels()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        _load([name], lambda: None)
        print(name, flush=True)
