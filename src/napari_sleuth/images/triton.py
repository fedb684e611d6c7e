"""Loading Triton, which comes with torch on Linux, in a process that already has a window."""

import ctypes
import os
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def preload_triton() -> None:
    """Bind Triton to its own LLVM. A plain import binds it to the OpenGL driver's, and crashes."""
    if sys.platform == "linux" and (spec := find_spec("triton")) and spec.origin:
        for library in Path(spec.origin).parent.glob("_C/libtriton*.so"):
            ctypes.CDLL(library, os.RTLD_DEEPBIND)
