"""Re-ranking for distances that were computed elsewhere."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..progress import Progress, silent, track
from .ranking.neighbours import NeighbourGraph
from .ranking.published import PublishedMethod
from .ranking.ranker import Query, Ranker
from .ranking.reliability import FeatureStatistics
from .ranking.spaces import MatrixSpace


def rerank(
    distances: Sequence[ArrayLike] | np.ndarray,
    *,
    method: PublishedMethod | None = None,
    pairs: ArrayLike | None = None,
    progress: Progress = silent,
) -> np.ndarray:
    """Fuse and diffuse distance matrices, as a search does with its features.

    Parameters
    ----------
    distances
        One (n, n) matrix for each feature, in any unit, or a single matrix.
    method
        The published method, in place of the default.
    pairs
        (k, 2) numbers of items known to be similar, from which the features' weights are learned.
    progress
        Called as the work goes on.

    Returns
    -------
    numpy.ndarray
        (n, n) scores. Row i ranks the items for query i: higher is nearer, and i itself is highest.

    Examples
    --------
    >>> scores = rerank([shape_distances, colour_distances])
    >>> best_first = np.argsort(-scores, axis=1)
    """
    spaces = [MatrixSpace(matrix) for matrix in _similarities(distances)]
    size = spaces[0].size
    statistics = FeatureStatistics.measure(spaces, _check_pairs(pairs, size), progress)
    graph = NeighbourGraph.link(spaces, statistics.reliability, progress=progress)
    ranker = Ranker(spaces, statistics, graph)
    scores = np.zeros((size, size))
    for item in track(range(size), "Re-ranking", progress):
        query = Query(item)
        ranking = ranker.published(query, size, method) if method else ranker.diffused(query, size)
        scores[item, ranking.items] = ranking.scores
    np.fill_diagonal(scores, 1 + np.finfo(np.float32).eps)
    return scores


def _similarities(distances: Sequence[ArrayLike] | np.ndarray) -> list[np.ndarray]:
    """Return the matrices, checked, as similarities from -1 to 0."""
    if not len(distances):
        raise ValueError("There are no distance matrices to re-rank.")
    # A labelled table has no item 0.
    single = getattr(distances, "ndim", 0) == 2 or np.ndim(distances[0]) < 2
    matrices = [distances] if single else distances
    similarities: list[np.ndarray] = []
    for number, given in enumerate(matrices, 1):
        matrix, name = np.asarray(given), f"Distance matrix {number}"
        if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or not matrix.size:
            raise ValueError(
                f"{name} must be square and not empty, but its shape is {matrix.shape}."
            )
        if similarities and matrix.shape != (first := similarities[0].shape):
            raise ValueError(f"{name} has the shape {matrix.shape}, but matrix 1 has {first}.")
        if matrix.dtype.kind not in "biuf" or not np.isfinite(matrix).all():
            raise ValueError(f"{name} must hold finite real numbers, with no NaN or infinity.")
        matrix = matrix.astype(float)
        # An item's distance to itself says nothing, and some tools set it very high.
        np.fill_diagonal(matrix, matrix.min())
        similarities.append(((matrix.min() - matrix) / (np.ptp(matrix) or 1)).astype(np.float32))
    return similarities


def _check_pairs(pairs: ArrayLike | None, size: int) -> np.ndarray | None:
    if pairs is None or not np.size(pairs):
        return None
    pairs = np.asarray(pairs)
    if pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iu":
        raise ValueError("Pairs must be an (n, 2) array of item numbers.")
    if pairs.min() < 0 or pairs.max() >= size:
        raise ValueError(f"Pairs must name items from 0 to {size - 1}.")
    return pairs
