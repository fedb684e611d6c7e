"""The paper's settings, and its steps put together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...vectors import top
from ..matches import match
from ..reliability import FeatureStatistics
from ..spaces import Space
from .diffusion import diffuse
from .fusion import fused_graph
from .graphs import feature_graphs
from .query_weights import likelihood_weights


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
        statistics: FeatureStatistics,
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
        union, graphs = feature_graphs(spaces, candidates, similarities, lists)
        best = np.take_along_axis(similarities, lists[:, : self.neighbours - 1], 1).mean(1)
        weights = np.full(graphs.shape[:2], 1 / len(spaces), np.float32)
        weights[:, 0] = likelihood_weights(best, statistics)
        scores = diffuse(fused_graph(graphs, weights), self.neighbours)
        return candidates[union], scores[1:], weights[:, 0]
