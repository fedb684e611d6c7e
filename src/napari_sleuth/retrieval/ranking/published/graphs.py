"""Step 1: for each feature, a graph of the query and its best matches."""

from collections.abc import Sequence

import numpy as np

from ..spaces import Space


def feature_graphs(
    spaces: Sequence[Space], candidates: np.ndarray, similarities: np.ndarray, lists: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the union of the short lists, and (features, n, n) edges on the query and that union.

    `similarities` are the query's to the `candidates`, and `lists` has each feature's best
    positions among them. The query is node 0.
    """
    union = np.unique(lists)
    graphs = np.zeros((len(spaces), len(union) + 1, len(union) + 1), np.float32)
    for m, (space, listed) in enumerate(zip(spaces, lists, strict=True)):
        items = candidates[listed]
        among = np.pad(space.similarities(space.rows(items), items), (1, 0))
        among[0, 1:] = among[1:, 0] = similarities[m, listed]
        nodes = np.r_[0, 1 + np.searchsorted(union, listed)]
        graphs[m][np.ix_(nodes, nodes)] = _heat_kernel(among)
    return union, graphs


def _heat_kernel(similarities: np.ndarray) -> np.ndarray:
    """Return positive edges for a square matrix whose diagonal entry 0 is unknown."""
    similarities[0, 0] = similarities[1, 1]
    distances = similarities.max() - (similarities + similarities.T) / 2
    np.fill_diagonal(distances, 0)
    return np.exp(-distances / max(2 * distances.std(), 1e-6))
