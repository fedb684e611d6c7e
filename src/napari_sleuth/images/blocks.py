"""Reading many small, overlapping windows from a lazy image."""

from functools import lru_cache
from itertools import product

import numpy as np

from .arrays import Pixels

BLOCK = 512
CACHE_BYTES = 64 * 2**20


class BlockCache:
    """An image that keeps the blocks it last read, because each lazy read is slow however small."""

    def __init__(self, image: Pixels) -> None:
        self.shape, self.dtype = tuple(image.shape), np.dtype(image.dtype)
        block_bytes = BLOCK**2 * int(np.prod(self.shape[2:])) * self.dtype.itemsize

        @lru_cache(maxsize=max(4, CACHE_BYTES // block_bytes))
        def block(top: int, left: int) -> np.ndarray:
            return np.asarray(image[top : top + BLOCK, left : left + BLOCK])

        self._block = block

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        top, bottom, _ = window[0].indices(self.shape[0])
        left, right, _ = window[1].indices(self.shape[1])
        pixels = np.empty((bottom - top, right - left, *self.shape[2:]), self.dtype)
        rows, columns = (range(a - a % BLOCK, b, BLOCK) for a, b in ((top, bottom), (left, right)))
        for y, x in product(rows, columns):
            part = self._block(y, x)[max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
            pixels[max(y - top, 0) :, max(x - left, 0) :][: part.shape[0], : part.shape[1]] = part
        return pixels


def cached(image: Pixels) -> Pixels:
    """Return an image from which small windows are quick to read."""
    is_quick = isinstance(image, np.ndarray | BlockCache) or getattr(image, "in_memory", False)
    return image if is_quick else BlockCache(image)
