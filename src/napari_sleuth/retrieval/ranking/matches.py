"""Comparing queries with the items that may match them, on one scale for all features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from .spaces import Space, VectorSpace

SHORTLIST = 40
LONGEST_SHORTLIST = 1000
OUTSIDE = -1  # the item number of a query that is not in the collection


@dataclass(frozen=True)
class Matches:
    """How a batch of queries compares with candidate items.

    Attributes
    ----------
    items
        (queries, candidates) item numbers.
    valid
        (queries, candidates) False for padding and for the query itself.
    similarities
        (features, queries, candidates).
    mean, spread
        (features, queries, 1) of each query's similarities to the whole collection.
    """

    items: np.ndarray
    valid: np.ndarray
    similarities: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    @property
    def standard(self) -> np.ndarray:
        """The similarities as standard scores, and 0 where they are not valid."""
        return standardise(self.similarities, self.mean, self.spread) * self.valid

    def masked(self, scores: np.ndarray) -> np.ndarray:
        """Return scores of the candidates with -inf where they are not valid."""
        return np.where(self.valid, scores, -np.inf)


def standardise(similarities: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return standard scores. A feature that tells no items apart scores 0."""
    return (similarities - mean) / np.where(spread > 1e-6, spread, np.inf)


def match_items(spaces: Sequence[Space], items: np.ndarray) -> Matches:
    """Compare items of the collection with their candidates."""
    return match(spaces, [space.rows(items) for space in spaces], items)


def match(
    spaces: Sequence[Space], queries: Sequence[np.ndarray], own: np.ndarray, count: int = SHORTLIST
) -> Matches:
    """Compare queries with all items, or in a large collection with each feature's short list.

    Parameters
    ----------
    spaces, queries
        For each feature, the collection and the batch of queries.
    own
        Each query's item number, or `OUTSIDE`.
    count
        How many good matches are needed.
    """
    pairs = list(zip(spaces, queries, strict=True))
    if getattr(spaces[0], "inverted_file", None) is None or count > LONGEST_SHORTLIST:
        items = np.broadcast_to(np.arange(spaces[0].size), (len(own), spaces[0].size))
        background = similarities = np.stack([space.similarities(q) for space, q in pairs])
        others = valid = items != own[:, None]
    else:
        large = cast(list[tuple[VectorSpace, np.ndarray]], pairs)
        lists = [
            s.inverted_file.shortlist(q, max(count, SHORTLIST) + 1)
            for s, q in large
            if s.inverted_file
        ]
        items = np.sort(np.hstack(lists))
        valid = (items >= 0) & (items != own[:, None])
        valid[:, 1:] &= items[:, 1:] != items[:, :-1]
        similarities = np.zeros((len(spaces), *items.shape), np.float32)
        for n, chosen in enumerate(valid):
            rows = items[n, chosen]
            similarities[:, n, chosen] = [s.similarities(q[n : n + 1], rows)[0] for s, q in large]
        background = np.stack([space.cohort[1].similarities(q) for space, q in large])
        others = large[0][0].cohort[0] != own[:, None]
    share = (others / np.maximum(others.sum(1, keepdims=True), 1)).astype(np.float32)
    mean = (background * share).sum(2, keepdims=True)
    spread = np.sqrt((np.square(background - mean) * share).sum(2, keepdims=True))
    return Matches(items, valid, similarities, mean, spread)
