"""One feature's similarities between the items of a collection."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..vectors import spread_sample
from .inverted_file import InvertedFile

COHORT = 1024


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

    def __init__(self, table: Any, inverted_file: InvertedFile | None = None) -> None:
        self.table, self.inverted_file = table, inverted_file
        self.size = table.shape[0]

    def rows(self, items: np.ndarray) -> np.ndarray:
        """Return items as queries."""
        return self.table[items].toarray() if sparse.issparse(self.table) else self.table[items]

    def similarities(self, queries: np.ndarray, items: np.ndarray | None = None) -> np.ndarray:
        """Return the similarities of queries to some items, or to all."""
        return ((self.table if items is None else self.table[items]) @ queries.T).T

    @cached_property
    def cohort(self) -> tuple[np.ndarray, VectorSpace]:
        """A random sample that stands for a collection too large to compare with."""
        items = spread_sample(self.size, COHORT)
        return items, VectorSpace(self.table[items])


Space = MatrixSpace | VectorSpace
