"""Knowing an image again, without reading all of it."""

import hashlib
from pathlib import Path

import numpy as np

from ..images import Image

_BLOCKS, _BLOCK = 16, 4096


def of_pixels(image: Image) -> str:
    """Return a digest of an image's sizes, and of some of its pixels."""
    plane = image.plane([length // 2 for length in image.axes.values()])
    rows, columns = (slice(max(side // 2 - 256, 0), side // 2 + 256) for side in image.shape)
    digest = hashlib.sha256(repr([*image.axes.values(), *image.shape]).encode())
    digest.update(np.ascontiguousarray(plane[rows, columns]).data)
    return digest.hexdigest()[:32]


def of_file(path: Path) -> str:
    """Return a digest of a file's size, and of bytes from all over it."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for block in range(_BLOCKS + 1):
            file.seek(max(size - _BLOCK, 0) * block // _BLOCKS)
            digest.update(file.read(_BLOCK))
    return digest.hexdigest()[:32]


def stamp(path: Path) -> str:
    """Return the size and time of a file, which change whenever it does."""
    try:
        status = path.stat()
    except OSError:  # a broken link, which opening will explain
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
