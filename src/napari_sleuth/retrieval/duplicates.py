"""Finding groups of nearly identical items."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..progress import Progress, silent, track
from .ranking.ranker import Ranker
from .vectors import blocks, unit

CANDIDATES = 4
THRESHOLD = 0.97
PLAUSIBLE = 0.4
PATTERN_SIDE = 32


def duplicate_groups(
    ranker: Ranker,
    thumbnail: Callable[[int], np.ndarray | None],
    threshold: float = THRESHOLD,
    progress: Progress = silent,
) -> list[np.ndarray]:
    """Return the groups of items that are chained by a likeness of `threshold`, largest first.

    Features cannot tell a recompressed copy from a second shot of the scene, but pixels can. So
    likeness is the correlation of the thumbnails of neighbours, where there are thumbnails.
    """
    size = len(ranker.graph.neighbours)
    has_pixels = thumbnail(0) is not None
    pattern = lru_cache(1024)(lambda item: _pattern(thumbnail(item)))
    links = []
    for items in track(blocks(np.arange(size)), "Comparing neighbours", progress):
        rows, ranks = np.nonzero(ranker.graph.neighbours[items, :CANDIDATES] >= 0)
        pairs = np.array([items[rows], ranker.graph.neighbours[items[rows], ranks]])
        likeness = _feature_likeness(ranker, pairs)
        if has_pixels:
            pairs = pairs[:, likeness >= min(PLAUSIBLE, threshold)]
            likeness = np.array([pattern(a) @ pattern(b) for a, b in pairs.T.tolist()])
        links.append(pairs[:, likeness >= threshold - 1e-5])
    ends = np.hstack(links)
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (size, size))
    labels = connected_components(graph, directed=False)[1]
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return sorted((group for group in groups if len(group) > 1), key=len, reverse=True)


def _feature_likeness(ranker: Ranker, pairs: np.ndarray) -> np.ndarray:
    """Return the mean cosine of (2, n) items over the features that see anything in them."""
    cosines, seen = np.zeros((2, len(ranker.spaces), pairs.shape[1]))
    for m, space in enumerate(ranker.spaces):
        first, second = space.rows(pairs[0]), space.rows(pairs[1])
        cosines[m], seen[m] = np.einsum("ij,ij->i", first, second), first.any(1) | second.any(1)
    return cosines.sum(0) / np.maximum(seen.sum(0), 1)


def _pattern(picture: np.ndarray | None) -> np.ndarray:
    """Return a unit vector of a picture's contrasts. That of a blank picture is its colour."""
    small = cv2.resize(picture, (PATTERN_SIDE,) * 2, interpolation=cv2.INTER_AREA).reshape(-1, 3)
    colour = small.mean(0)
    return unit(np.append(small - colour, colour / 4 - 32))
