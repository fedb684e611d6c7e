"""Ranking a collection for one query: plainly, by the default method, or by the published one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit

from ..describing.appearance import Appearance, Appearances
from ..sorting.marks import marked_scores
from ..vectors import top
from ..verifying.inside import Location
from ..verifying.neighbours import certainties, raise_verified
from .evidence import fuse, query_weights
from .matches import OUTSIDE, Matches, match
from .neighbours import NeighbourGraph, admit, nearest
from .published import PublishedMethod
from .reliability import FeatureStatistics
from .spaces import Space
from .walk import LocalWalk

REACH = 500
MARK_GAIN, HINTS = 1.0, 2


@dataclass(frozen=True)
class Query:
    """What to search by.

    Attributes
    ----------
    item
        Its number in the collection, where it is left out of the results.
    vectors
        One (1, dimensions) vector for each feature, unless those of the item serve.
    appearance
        The thumbnail and keypoints of the image that the vectors come from.
    found
        Where it lies in each item that contains it, once that has been looked for.
    """

    item: int = OUTSIDE
    vectors: Sequence[np.ndarray] | None = None
    appearance: Appearance | None = None
    found: Mapping[int, Location] | None = None


@dataclass(frozen=True)
class Ranking:
    """Item numbers and their scores, best first, and the weight that each feature had."""

    items: np.ndarray
    scores: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Ranker:
    """A collection's features with what was learned of them."""

    spaces: Sequence[Space]
    statistics: FeatureStatistics
    graph: NeighbourGraph
    appearances: Appearances | None = None

    def plain(self, query: Query, limit: int) -> Ranking:
        """Rank by the mean of the features' standard scores."""
        matches = self._match(query, limit)
        items, scores = matches.items[matches.valid], matches.standard.mean(0)[matches.valid]
        best = top(scores, limit)
        return Ranking(items[best], scores[best], np.full(len(self.spaces), 1 / len(self.spaces)))

    def published(self, query: Query, limit: int, method: PublishedMethod) -> Ranking:
        """Rank by the published method."""
        vectors = self._vectors(query)
        items, scores, weights = method.rank(self.spaces, self.statistics, vectors, query.item)
        return self._complete(query, Ranking(items, scores / scores.max(initial=0), weights), limit)

    def diffused(
        self, query: Query, limit: int, right: Sequence[int] = (), wrong: Sequence[int] = ()
    ) -> Ranking:
        """Rank by diffusion from the query and the `right` items, away from the `wrong` ones."""
        marked = np.array([*right, *wrong], int)
        items, area, weights = self._neighbourhood(query, marked)
        place = {item: n for n, item in enumerate(items[: len(marked) + 1].tolist())}

        scores = area.scores([0, *(place[item] for item in right)])
        if len(marked):
            examples = [0, *(place[item] for item in marked.tolist())]
            best = [n for n in top(scores, len(examples) + HINTS).tolist() if n not in examples]
            hints = best[: max(HINTS - len(right), 0)]
            verdicts = np.repeat([1, -1, 0], [1 + len(right), len(wrong), len(hints)])
            alike = self._to_examples(query, items[examples[1:] + hints], items)
            fit, weights = marked_scores(
                *alike, np.array(examples + hints), verdicts, weights, area.graph
            )
            scores = (scores + 1e-12) * np.exp(MARK_GAIN * (fit - fit.max()))
            scores /= scores.max()
        scores[[place[item] for item in right]] = 1 + 1e-6 * np.arange(len(right), 0, -1)
        listed = scores > 0
        listed[[0, *(place[item] for item in wrong)]] = False
        return self._complete(query, Ranking(items[listed], scores[listed], weights), limit, wrong)

    def likeness(self, query: Query, ranking: Ranking) -> np.ndarray:
        """Return for each result 1 if it equals the query, down to 0 if it is just any item.

        It is fitted to fall with the rank, which also depends on the results' own neighbours.
        """
        pairs = zip(self.spaces, self._vectors(query), strict=True)
        cosines = np.stack([space.similarities(one, ranking.items)[0] for space, one in pairs])
        usual = self.statistics.dissimilar[:, :1]
        above = ranking.weights @ ((cosines - usual) / np.maximum(1 - usual, 1e-6))
        return isotonic_regression(above, increasing=False).x.clip(0, 1) ** 0.5

    def _to_examples(
        self, query: Query, marked: np.ndarray, items: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `marked_scores`' similarities and spreads. The query is the first of `items`."""
        similarities = np.ones((len(self.spaces), 1 + len(marked), len(items)))
        for own, space, vector in zip(similarities, self.spaces, self._vectors(query), strict=True):
            own[:, 1:] = space.similarities(np.vstack([vector, space.rows(marked)]), items[1:])
            own[1:, 0] = space.similarities(vector, marked)[0]
        usual, spreads = self.statistics.dissimilar.T
        scale = np.maximum(1 - usual, 1e-6)
        return (similarities - usual[:, None, None]) / scale[:, None, None], spreads / scale + 1e-3

    def _neighbourhood(
        self, query: Query, marked: np.ndarray
    ) -> tuple[np.ndarray, LocalWalk, np.ndarray]:
        """Return the items round the query (first it, then `marked`), their walk and weights."""
        graph = self.graph
        if query.vectors is None:
            own = graph.neighbours[query.item], graph.closeness[query.item]
            weights = graph.weights[:, query.item]
        else:
            matches = self._match(query)
            batch_weights = query_weights(matches, self.statistics.reliability)
            own = tuple(rows[0] for rows in nearest(matches, batch_weights))
            weights = batch_weights.ravel()
            verified = {}
            if query.appearance and self.appearances and self.appearances.has_keypoints:
                certain = certainties(query.appearance.keypoints, own[0], self.appearances)
                verified = dict(zip(own[0].tolist(), certain, strict=False))
                raise_verified(own[0], own[1], certain)
        sources = np.concatenate([marked, own[0], graph.neighbours[marked].ravel()])
        others = graph.around(sources, REACH)
        items = np.concatenate([[query.item], others[others != query.item]])
        # The extra entry maps padding, -1, to itself.
        place = np.full(len(graph.neighbours) + 1, -1, np.int32)
        place[items[1:]] = np.arange(1, len(items))
        if query.vectors is None:
            place[query.item] = 0
        neighbours, closeness = place[graph.neighbours[items]], graph.closeness[items]
        neighbours[0], closeness[0] = place[own[0]], own[1]
        if query.vectors is not None:
            # The query joins the graph for this search, as it would if it were indexed.
            near = matches.valid & (place[matches.items] > 0)
            hosts, known = matches.items[near], matches.spread[:, 0] > 0
            offers = graph.seen_from(hosts, matches.similarities[:, near], known)
            for host, sure in verified.items():  # a verified query is as close as a host's nearest
                offers[hosts == host] += sure * (
                    graph.closeness[host, 0] - offers[hosts == host]
                ).clip(0)
            admit(neighbours, closeness, place[hosts].astype(int), np.zeros_like(hosts), offers)
        return items, LocalWalk(neighbours, closeness), weights

    def _complete(
        self, query: Query, reached: Ranking, limit: int, dropped: Sequence[int] = ()
    ) -> Ranking:
        """Sort the reached items. If too few, add the rest by fused similarity, scored below 0."""
        best = top(reached.scores, limit)
        items, scores, size = reached.items[best], reached.scores[best], self.spaces[0].size
        if len(items) < min(limit, size - len(dropped) - (query.item != OUTSIDE)):
            matches = self._match(query, size)
            rest = matches.valid & ~np.isin(matches.items, [*items, *dropped])
            fused = fuse(matches.standard, reached.weights[:, None, None])[rest]
            best = top(fused, limit - len(items))
            items = np.concatenate([items, matches.items[rest][best]])
            scores = np.concatenate([scores, -expit(-fused[best])])
        return Ranking(items, scores, reached.weights)

    def _vectors(self, query: Query) -> Sequence[np.ndarray]:
        return query.vectors or [space.rows(np.array([query.item])) for space in self.spaces]

    def _match(self, query: Query, count: int = 0) -> Matches:
        return match(self.spaces, self._vectors(query), np.array([query.item]), count)
