"""Finding groups of nearly identical items."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..progress import Progress, silent, track
from .ranking import Ranker
from .spaces import blocks

CANDIDATES = 4
THRESHOLD = 0.75


def duplicate_groups(
    ranker: Ranker, threshold: float = THRESHOLD, progress: Progress = silent
) -> list[np.ndarray]:
    """Return the groups of items that are chained by a likeness over `threshold`, largest first.

    Likeness is the mean over the features that see anything in either item. It is 0 for a
    typical pair of the collection and 1 for identical items.
    """
    size = len(ranker.graph.neighbours)
    typical = np.clip(ranker.statistics.dissimilar[:, :1], 0, 0.9)
    links = []
    for items in track(blocks(np.arange(size)), "Comparing neighbours", progress):
        rows, ranks = np.nonzero(ranker.graph.neighbours[items, :CANDIDATES] >= 0)
        pairs = np.array([items[rows], ranker.graph.neighbours[items[rows], ranks]])
        cosines, seen = np.zeros((2, len(ranker.spaces), len(rows)))
        for m, space in enumerate(ranker.spaces):
            first, second = space.rows(pairs[0]), space.rows(pairs[1])
            cosines[m], seen[m] = np.einsum("ij,ij->i", first, second), first.any(1) | second.any(1)
        likeness = ((cosines - typical) / (1 - typical) * seen).sum(0) / np.maximum(seen.sum(0), 1)
        links.append(pairs[:, likeness >= threshold - 1e-5])
    ends = np.hstack(links)
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (size, size))
    labels = connected_components(graph, directed=False)[1]
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return sorted((group for group in groups if len(group) > 1), key=len, reverse=True)
