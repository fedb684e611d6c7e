"""Likely neighbours in a collection that is too large to compare with."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numba
import numpy as np

from ...progress import Progress, silent, track
from ..vectors import blocks, kmeans, spread_sample, top, unit

EXACT_UP_TO = 4000
SHORT_DIMENSIONS = 256
PROBED_CELLS = 24


@dataclass(frozen=True)
class InvertedFile:
    """Short copies of a large table's vectors, sorted into cells of similar ones.

    Attributes
    ----------
    projection
        (dimensions, short) principal axes, or an empty array for vectors that are short already.
    centres
        (cells, short) centres of the inverted file.
    codes, cells
        Each item's float16 short vector, and its cell.
    """

    projection: np.ndarray
    centres: np.ndarray
    codes: np.ndarray
    cells: np.ndarray

    @classmethod
    def learn(cls, table: Any) -> Self:
        """Return an empty file that suits a table."""
        from sklearn.utils.extmath import randomized_svd  # slow to import, and rarely needed

        size, dimensions = table.shape
        projection = np.zeros((0, 0), np.float32)
        if dimensions > SHORT_DIMENSIONS:
            sample = table[spread_sample(size, EXACT_UP_TO)]
            projection = randomized_svd(sample, SHORT_DIMENSIONS, n_iter=2, random_state=0)[2].T
        count = round(2 * size**0.5)
        short = [_shorten(table[b], projection) for b in blocks(spread_sample(size, 64 * count))]
        centres = unit(kmeans(np.concatenate(short), count, iterations=8))
        codes = np.zeros((0, centres.shape[1]), np.float16)
        return cls(np.ascontiguousarray(projection), centres, codes, np.zeros(0, np.int64))

    def updated(self, table: Any, previous: np.ndarray, progress: Progress = silent) -> Self:
        """Return the file for `table`, whose rows had the numbers `previous` (-1 if new)."""
        kept = previous >= 0
        codes = np.zeros((len(kept), self.codes.shape[1]), np.float16)
        cells = np.zeros(len(kept), np.int64)
        codes[kept], cells[kept] = self.codes[previous[kept]], self.cells[previous[kept]]
        for items in track(blocks(np.flatnonzero(~kept)), "Sorting vectors", progress):
            codes[items] = short = _shorten(table[items], self.projection)
            cells[items] = (short @ self.centres.T).argmax(1)
        return replace(self, codes=codes, cells=cells)

    def shortlist(self, queries: np.ndarray, count: int) -> np.ndarray:
        """Return (queries, count) likely neighbours, padded with -1."""
        short = _shorten(queries, self.projection)
        return _scan(short, top(short @ self.centres.T, PROBED_CELLS), *self._lists, count)

    @cached_property
    def _lists(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The items in the order of their cells, their codes, and where each cell starts."""
        items = np.argsort(self.cells, kind="stable")
        # Compiled code has no float16.
        codes = [(self.codes[b].astype(np.float32) * 2**14).astype(np.int16) for b in blocks(items)]
        starts = np.searchsorted(self.cells[items], np.arange(len(self.centres) + 1))
        return items, np.concatenate(codes), starts


def _shorten(vectors: Any, projection: np.ndarray) -> np.ndarray:
    return unit(vectors @ projection) if projection.size else vectors


@numba.njit(cache=True, nogil=True, fastmath=True)
def _scan(
    queries: np.ndarray,
    probed: np.ndarray,
    items: np.ndarray,
    codes: np.ndarray,
    starts: np.ndarray,
    count: int,
) -> np.ndarray:
    """Return the items of each query's probed cells that have the highest products with it."""
    found = np.full((len(queries), count), -1, np.int64)
    for n in range(len(queries)):
        query, best = queries[n], np.full(count, -1e30, np.float32)
        for cell in probed[n]:
            for row in range(starts[cell], starts[cell + 1]):
                code, product, place = codes[row], np.float32(0), count - 1
                for axis in range(len(query)):
                    product += query[axis] * np.float32(code[axis])
                if product > best[place]:
                    while place and best[place - 1] < product:
                        best[place], found[n, place] = best[place - 1], found[n, place - 1]
                        place -= 1
                    best[place], found[n, place] = product, items[row]
    return found
