"""One feature's similarities between the items of a collection."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import faiss
import numpy as np
from scipy import sparse

from ...progress import Progress, silent, track
from ..describing.descriptors import unit
from ..describing.vocabulary import kmeans

EXACT_UP_TO = 4000
COHORT = 1024
SKETCH_DIMENSIONS = 256
PROBED_CELLS = 24
BLOCK = 256


def spread_sample(size: int, most: int) -> np.ndarray:
    """Return up to `most` sorted positions out of `size`, the same ones every time."""
    return np.sort(np.random.default_rng(0).permutation(size)[:most])


def blocks(items: np.ndarray) -> list[np.ndarray]:
    """Cut item numbers into runs that are handled at once."""
    return [items[start : start + BLOCK] for start in range(0, len(items), BLOCK)]


def top(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the highest scores along the last axis, best first."""
    if count >= scores.shape[-1]:
        return np.argsort(-scores, axis=-1, kind="stable")
    best = np.sort(np.argpartition(-scores, count, axis=-1)[..., :count])
    order = np.argsort(-np.take_along_axis(scores, best, -1), axis=-1, kind="stable")
    return np.take_along_axis(best, order, -1)


class MatrixSpace:
    """Similarities that are all given. A query is its row of similarities."""

    def __init__(self, similarities: np.ndarray) -> None:
        self.table = similarities
        self.size = len(similarities)

    def rows(self, items: np.ndarray) -> np.ndarray:
        """Return items as queries."""
        return self.table[items]

    def similarities(self, queries: np.ndarray, items: np.ndarray | None = None) -> np.ndarray:
        """Return the similarities of queries to some items, or to all."""
        return queries if items is None else queries[:, items]


class VectorSpace:
    """Cosine similarities between the unit rows of a dense or sparse table."""

    def __init__(self, table: Any, inverted_file: "InvertedFile | None" = None) -> None:
        self.table, self.inverted_file = table, inverted_file
        self.size = table.shape[0]

    def rows(self, items: np.ndarray) -> np.ndarray:
        """Return items as queries."""
        return self.table[items].toarray() if sparse.issparse(self.table) else self.table[items]

    def similarities(self, queries: np.ndarray, items: np.ndarray | None = None) -> np.ndarray:
        """Return the similarities of queries to some items, or to all."""
        return ((self.table if items is None else self.table[items]) @ queries.T).T

    @cached_property
    def cohort(self) -> tuple[np.ndarray, "VectorSpace"]:
        """A random sample that stands for a collection too large to compare with."""
        items = spread_sample(self.size, COHORT)
        return items, VectorSpace(self.table[items])


Space = MatrixSpace | VectorSpace


@dataclass(frozen=True)
class InvertedFile:
    """Short copies of a large table's vectors, in which faiss finds likely neighbours.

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
        if dimensions > SKETCH_DIMENSIONS:
            sample = table[spread_sample(size, EXACT_UP_TO)]
            projection = randomized_svd(sample, SKETCH_DIMENSIONS, n_iter=2, random_state=0)[2].T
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
        return self._inverted_file.search(_shorten(queries, self.projection), count)[1]

    @cached_property
    def _inverted_file(self) -> Any:
        count, dimensions = self.centres.shape
        quantiser = faiss.IndexFlatIP(dimensions)
        quantiser.add(self.centres)
        half, dot = faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        lists = faiss.IndexIVFScalarQuantizer(quantiser, dimensions, count, half, dot, False)
        lists.is_trained, lists.nprobe = True, PROBED_CELLS
        for items in blocks(np.arange(len(self.codes))):
            short, cells = self.codes[items].astype(np.float32), self.cells[items]
            lists.add_core(len(items), faiss.swig_ptr(short), None, faiss.swig_ptr(cells))
        return lists


def _shorten(vectors: Any, projection: np.ndarray) -> np.ndarray:
    return unit(vectors @ projection) if projection.size else vectors
