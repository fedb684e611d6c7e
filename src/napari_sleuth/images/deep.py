"""What comes before importing the `deep` extra: torch, transformers and, on Linux, Triton."""

import ctypes
import os
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path


def is_installed() -> bool:
    """Return whether the `deep` extra is there, without importing it."""
    return all(find_spec(package) for package in ("torch", "transformers"))


@cache
def preload_triton() -> None:
    """Bind Triton to its own LLVM. A plain import binds it to the OpenGL driver's, and crashes."""
    if sys.platform == "linux" and (spec := find_spec("triton")) and spec.origin:
        for library in Path(spec.origin).parent.glob("_C/libtriton*.so"):
            ctypes.CDLL(library, os.RTLD_DEEPBIND)
