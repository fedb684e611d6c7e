"""The sparse graph that links each item to its nearest ones under the fused features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numba
import numpy as np
from scipy import sparse

from ...progress import Progress, silent, track
from ..describing.appearance import Appearances
from ..vectors import blocks, top
from ..verifying.neighbours import certainties, raise_verified
from .evidence import fuse, query_weights, shares
from .matches import Matches, match_items, standardise
from .spaces import Space

NEIGHBOURS = 32
STRONG = 8


@dataclass(frozen=True)
class NeighbourGraph:
    """Each item's nearest items, and what is needed to judge a newcomer from its side.

    Attributes
    ----------
    neighbours, closeness
        (items, 32), best first, padded with -1 and -inf.
    mean, spread, weights
        (features, items): how each item standardises and weighs its similarities.
    """

    neighbours: np.ndarray
    closeness: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    weights: np.ndarray

    @classmethod
    def link(
        cls,
        spaces: Sequence[Space],
        reliability: np.ndarray,
        old: NeighbourGraph | None = None,
        previous: np.ndarray | None = None,
        progress: Progress = silent,
        appearances: Appearances | None = None,
    ) -> Self:
        """Link all items, or update `old`, where they had the numbers `previous` (-1 if new)."""
        size = spaces[0].size
        graph = cls(
            np.full((size, NEIGHBOURS), -1, np.int32),
            np.full((size, NEIGHBOURS), -np.inf, np.float32),
            *np.zeros((3, len(spaces), size), np.float32),
        )
        new = np.ones(size, bool) if previous is None else previous < 0
        settled = np.zeros(size, bool)
        if old is not None and previous is not None:
            settled = graph._inherit(old, previous)
        for items in track(blocks(np.flatnonzero(~settled)), "Linking neighbours", progress):
            matches = match_items(spaces, items)
            weights = query_weights(matches, reliability)
            graph.neighbours[items], graph.closeness[items] = nearest(matches, weights)
            if appearances is not None and appearances.has_keypoints:
                for n in items.tolist():
                    certain = certainties(
                        appearances[n].keypoints, graph.neighbours[n], appearances
                    )
                    raise_verified(graph.neighbours[n], graph.closeness[n], certain)
            graph.mean[:, items] = matches.mean[..., 0]
            graph.spread[:, items] = matches.spread[..., 0]
            graph.weights[:, items] = weights[..., 0]
            offered = matches.valid & settled[matches.items] & new[items, None]
            if offered.any():
                hosts, guests = matches.items[offered], items[offered.nonzero()[0]]
                closeness = graph.seen_from(hosts, matches.similarities[:, offered])
                admit(graph.neighbours, graph.closeness, hosts, guests, closeness)
        return graph

    def seen_from(
        self, items: np.ndarray, similarities: np.ndarray, known: np.ndarray | bool = True
    ) -> np.ndarray:
        """Return the closeness that items give to (features, items) similarities."""
        standard = standardise(similarities, self.mean[:, items], self.spread[:, items])
        return fuse(standard, shares(self.weights[:, items] * known))

    def around(self, sources: np.ndarray, most: int) -> np.ndarray:
        """Return the sources, then the items fewest strong links away, in either direction."""
        links = self._strong_links
        return _breadth_first(links.indptr, links.indices, sources.astype(np.int64), most)

    @cached_property
    def _strong_links(self) -> sparse.csr_array:
        strong = self.neighbours[:, :STRONG]
        rows, ranks = np.nonzero(strong >= 0)
        links = sparse.csr_array((ranks + 1, (rows, strong[rows, ranks])), (len(strong),) * 2)
        return (links + links.T).tocsr()

    def _inherit(self, old: NeighbourGraph, previous: np.ndarray) -> np.ndarray:
        """Copy the items that remain, and return which of them still have enough neighbours."""
        kept = np.flatnonzero(previous >= 0)
        renumbered = np.full(len(old.neighbours) + 1, -1, np.int32)  # the last is for padding
        renumbered[previous[kept]] = kept
        neighbours = renumbered[old.neighbours[previous[kept]]]
        closeness = np.where(neighbours >= 0, old.closeness[previous[kept]], -np.inf)
        self.neighbours[kept], self.closeness[kept] = neighbours, closeness
        for part in ("mean", "spread", "weights"):
            getattr(self, part)[:, kept] = getattr(old, part)[:, previous[kept]]
        gapped = kept[(neighbours < 0).any(1)]
        order = top(self.closeness[gapped], NEIGHBOURS)
        for table in (self.neighbours, self.closeness):
            table[gapped] = np.take_along_axis(table[gapped], order, 1)
        return self.neighbours[:, NEIGHBOURS * 3 // 4] >= 0


def nearest(matches: Matches, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the queries' rows of `NeighbourGraph.neighbours` and `NeighbourGraph.closeness`."""
    fused = matches.masked(fuse(matches.standard, weights))
    best = top(fused, NEIGHBOURS)
    neighbours = np.full((len(fused), NEIGHBOURS), -1, np.int32)
    closeness = np.full(neighbours.shape, -np.inf, np.float32)
    closeness[:, : best.shape[1]] = np.take_along_axis(fused, best, 1)
    neighbours[:, : best.shape[1]] = np.take_along_axis(matches.items, best, 1)
    neighbours[np.isinf(closeness)] = -1
    return neighbours, closeness


@numba.njit(cache=True, nogil=True)
def admit(
    neighbours: np.ndarray,
    closeness: np.ndarray,
    hosts: np.ndarray,
    guests: np.ndarray,
    offers: np.ndarray,
) -> None:
    """Insert each guest into its host's sorted row, if its offer of closeness earns a place."""
    for n in range(len(hosts)):
        host, place = hosts[n], neighbours.shape[1] - 1
        if offers[n] <= closeness[host, place]:
            continue
        while place and closeness[host, place - 1] < offers[n]:
            neighbours[host, place] = neighbours[host, place - 1]
            closeness[host, place] = closeness[host, place - 1]
            place -= 1
        neighbours[host, place], closeness[host, place] = guests[n], offers[n]


@numba.njit(cache=True, nogil=True)
def _breadth_first(
    starts: np.ndarray, links: np.ndarray, sources: np.ndarray, most: int
) -> np.ndarray:
    seen = np.zeros(len(starts), np.bool_)
    queue = np.empty(max(most, len(sources)), np.int64)
    end = 0
    for item in sources:
        if item >= 0 and not seen[item]:
            seen[item], queue[end] = True, item
            end += 1
    head = 0
    while head < end < most:
        for link in range(starts[queue[head]], starts[queue[head] + 1]):
            if end < most and not seen[links[link]]:
                seen[links[link]], queue[end] = True, links[link]
                end += 1
        head += 1
    return queue[:end]
