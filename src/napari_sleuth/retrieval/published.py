"""The fusion and diffusion of Yang, Matei and Davis (2015), as an alternative to the default."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from .matching import match
from .spaces import Space, top
from .statistics import Statistics

MOST_ITERATIONS = 10


@dataclass(frozen=True)
class PublishedMethod:
    """Re-ranking by a mixture Markov model and locally constrained diffusion.

    Attributes
    ----------
    neighbours
        K, the neighbours that a node keeps, itself included. It should be near the number of
        true matches, and a wrong one does harm.
    shortlist
        L, the items in each feature's graph beside the query.
    """

    neighbours: int = 4
    shortlist: int = 700

    def __post_init__(self) -> None:
        if self.neighbours < 2 or self.shortlist < 1:
            raise ValueError("The method needs at least 2 neighbours and a short list of 1.")

    def rank(
        self,
        spaces: Sequence[Space],
        statistics: Statistics,
        query: Sequence[np.ndarray],
        own: int,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the short-listed items, their scores, and the query's feature weights."""
        matches = match(spaces, query, np.array([own]), self.shortlist)
        candidates = matches.items[matches.valid]
        similarities = matches.similarities[:, matches.valid]
        if not len(candidates):
            return candidates, np.zeros(0), statistics.reliability
        lists = top(similarities, self.shortlist)
        union = np.unique(lists)
        graphs = np.zeros((len(spaces), len(union) + 1, len(union) + 1), np.float32)
        for m, (space, listed) in enumerate(zip(spaces, lists, strict=True)):
            items = candidates[listed]
            among = np.pad(space.similarities(space.rows(items), items), (1, 0))
            among[0, 1:] = among[1:, 0] = similarities[m, listed]
            nodes = np.r_[0, 1 + np.searchsorted(union, listed)]
            graphs[m][np.ix_(nodes, nodes)] = _heat_kernel(among)
        best = np.take_along_axis(similarities, lists[:, : self.neighbours - 1], 1).mean(1)
        weights = np.full(graphs.shape[:2], 1 / len(spaces), np.float32)
        weights[:, 0] = likelihood_weights(best, statistics)
        scores = diffuse(fused_graph(graphs, weights), self.neighbours)
        return candidates[union], scores[1:], weights[:, 0]


def stationary(edges: np.ndarray) -> np.ndarray:
    """Return the stationary distribution of the walk on each (..., n, n) undirected graph."""
    degrees = edges.sum(-1)
    return degrees / degrees.sum(-1, keepdims=True)


def fused_graph(graphs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the graph whose walk is the mixture of the walks on (features, n, n) graphs.

    At node i, feature m is followed in proportion to ``weights[m, i]`` times its stationary
    probability of i.
    """
    degrees = graphs.sum(2)
    follow = weights * stationary(graphs) / np.where(degrees > 0, degrees, 1)
    return np.einsum("mi,mij->ij", follow, graphs)


def likelihood_weights(scores: np.ndarray, statistics: Statistics) -> np.ndarray:
    """Return weights in proportion to how much likelier each score is for a similar pair."""

    def log_density(gaussians: np.ndarray) -> np.ndarray:
        mean, deviation = gaussians[:, 0], np.maximum(gaussians[:, 1], 1e-6)
        return -0.5 * ((scores - mean) / deviation) ** 2 - np.log(deviation)

    return special.softmax(log_density(statistics.similar) - log_density(statistics.dissimilar))


def diffuse(edges: np.ndarray, neighbours: int, iterations: int = MOST_ITERATIONS) -> np.ndarray:
    """Return row 0 of W after repeating W ← P W Pᵀ, until its best items keep their order.

    W starts as the walk on `edges`, and P is that walk among each node's nearest.
    """
    walk = edges / edges.sum(1, keepdims=True)
    kept = top(walk, neighbours)
    steps = np.take_along_axis(walk, kept, 1)
    steps /= steps.sum(1, keepdims=True)
    starts = np.arange(len(walk) + 1) * kept.shape[1]
    local = sparse.csr_array((steps.ravel(), kept.ravel(), starts), walk.shape)
    # Row 0 of Pᵗ W (Pᵀ)ᵗ needs only products with vectors.
    reached, scores = np.eye(1, len(walk))[0], walk[0]
    for iteration in range(1, iterations + 1):
        before, reached = top(scores, 2 * neighbours), reached @ local
        scores = reached @ walk
        for _ in range(iteration):
            scores = local @ scores
        if np.array_equal(before, top(scores, 2 * neighbours)):
            break
    return scores


def _heat_kernel(similarities: np.ndarray) -> np.ndarray:
    """Return positive edges for a square matrix whose diagonal entry 0 is unknown."""
    similarities[0, 0] = similarities[1, 1]
    distances = similarities.max() - (similarities + similarities.T) / 2
    np.fill_diagonal(distances, 0)
    return np.exp(-distances / max(2 * distances.std(), 1e-6))
