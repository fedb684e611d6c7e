"""How far each feature can be trusted in a collection, judged without labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import digamma, ndtri

from ...progress import Progress, silent, track
from ..vectors import blocks, spread_sample, top
from .evidence import NEAREST
from .matches import Matches, match_items, standardise
from .spaces import COHORT, Space

ANCHORS = 256
MOST_PAIRS = 1024
CIRCLE = 5
LEAST_AGREEMENT = 0.05
NOISE_GAP, NOISE_SKEW = 1.4, 0.22  # the most that random points show
STAGE = "Weighing features"


@dataclass(frozen=True)
class FeatureStatistics:
    """What a collection shows of its features.

    Attributes
    ----------
    similar, dissimilar
        (features, 2) mean and standard deviation of the similarity of such pairs.
    reliability
        (features,) weights that sum to 1.
    """

    similar: np.ndarray
    dissimilar: np.ndarray
    reliability: np.ndarray

    @classmethod
    def measure(
        cls, spaces: Sequence[Space], pairs: np.ndarray | None = None, progress: Progress = silent
    ) -> Self:
        """Measure the features, from (n, 2) similar items if they are known.

        Otherwise, the pairs that the other features find similar stand in for them, so that no
        feature vouches for itself. Random pairs are taken as dissimilar.
        """
        size = spaces[0].size
        anchors = spread_sample(size, ANCHORS)
        matches = match_items(spaces, anchors)
        if pairs is None:
            similar, standard = _pairs_found_by_others(matches, np.ones(len(spaces), bool))
            if (voters := _agreement(standard) > 0).sum() > 1:  # again, without the useless ones
                similar, standard = _pairs_found_by_others(matches, voters)
        else:
            similar, standard = _given_pairs(spaces, pairs[spread_sample(len(pairs), MOST_PAIRS)])
        reliability = agreement = _agreement(standard)
        if len(spaces) > 1 and (pairs is None or agreement.max() <= LEAST_AGREEMENT):
            reliability = _unlabelled_reliability(spaces, anchors, matches, agreement, progress)
        reliability = reliability + np.exp(-size / 8) + 1e-9  # a few items cannot decide anything
        spread = np.sqrt(matches.mean.var((1, 2)) + np.square(matches.spread).mean((1, 2)))
        return cls(
            np.column_stack([similar.mean(1), similar.std(1)]),
            np.column_stack([matches.mean.mean((1, 2)), spread]),
            reliability / reliability.sum(),
        )


def _unlabelled_reliability(
    spaces: Sequence[Space],
    anchors: np.ndarray,
    matches: Matches,
    agreement: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """Return weights up to 1 from how well each feature sorts the collection into groups."""
    cohesion = np.array([_cohesion(space, anchors) for space in track(spaces, STAGE, progress)])
    if agreement.max() > LEAST_AGREEMENT:
        # Related features agree with each other, so agreement only rules a feature out.
        gate = np.minimum(agreement / min(agreement.max() / 2, 1), 1)
        return gate * (cohesion / cohesion.max()) ** 2
    # Mixing features that share nothing spoils them, so the clearly weaker ones give way.
    structure = cohesion * _grouping(spaces, anchors, matches)
    return np.minimum(structure / (0.8 * structure.max()), 1) ** 8


def _agreement(standard: np.ndarray) -> np.ndarray:
    """Return each feature's mean standard score of similar pairs, less what chance can give."""
    return np.maximum(standard.mean(1) - 0.05 - 3 / standard.shape[1] ** 0.5, 0)


def _pairs_found_by_others(matches: Matches, voters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (features, pairs) similarities and standard scores."""
    standard = matches.standard
    votes = standard * voters[:, None, None]
    votes = votes.sum(0) - votes if len(votes) > 1 else votes
    chosen = top(matches.masked(votes), min(NEAREST, max(matches.items.shape[1] - 1, 1)))
    similar = np.take_along_axis(matches.similarities, chosen, 2).reshape(len(standard), -1)
    return similar, np.take_along_axis(standard, chosen, 2).reshape(similar.shape)


def _given_pairs(spaces: Sequence[Space], pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (features, pairs) similarities and standard scores."""
    similar, standard = [], []
    for first, second in (block.T for block in blocks(pairs)):
        matches = match_items(spaces, first)
        similar.append(np.stack([s.similarities(s.rows(first), second).diagonal() for s in spaces]))
        standard.append(standardise(similar[-1], matches.mean[..., 0], matches.spread[..., 0]))
    return np.hstack(similar), np.hstack(standard)


def _grouping(spaces: Sequence[Space], anchors: np.ndarray, matches: Matches) -> np.ndarray:
    """Return how clearly each feature has groups: at most 1 for noise, and up to 21.

    They show as a best score beyond chance, a gap in the distances, or a skew to high scores.
    """
    prominence = matches.standard.max(2).mean(1) + ndtri(0.5 / spaces[0].size)
    gaps = np.array([_gap(space, anchors) for space in spaces])
    others = spread_sample(spaces[0].size, COHORT)
    background = np.stack([space.similarities(space.rows(anchors), others) for space in spaces])
    standard = standardise(background, matches.mean, matches.spread) * (anchors[:, None] != others)
    skews = np.mean(standard**3, (1, 2))
    signs = [prominence, 2 * (gaps - NOISE_GAP), 5 * (skews - NOISE_SKEW)]
    return 1 + 20 * np.max(signs, axis=0).clip(0, 1) + 4 * skews.clip(-0.15, 0)


def _gap(space: Space, anchors: np.ndarray) -> float:
    """Return how much faster the distance to the k-th neighbour grows at some k than at a later.

    Among random points in d dimensions, its logarithm is digamma(k) / d plus a constant.
    """
    others, rows = spread_sample(space.size, COHORT), space.rows(anchors)
    distances = space.similarities(rows, anchors).diagonal()[:, None] - space.similarities(
        rows, others
    )
    distances = np.sort(distances.clip(0), axis=1)
    if len(others) < 4 * CIRCLE or not distances.any():
        return 1.0
    # The nearest is the anchor itself, or is left out with it.
    ranks = np.union1d(1, np.geomspace(2, 0.7 * len(others), 12).astype(int))
    logs = np.log(distances[:, ranks] + 1e-3 * distances.mean()).mean(0)
    growth = np.diff(logs) / np.diff(digamma(ranks)) + 1e-9
    return float(np.max(np.maximum.accumulate(growth) / growth))


def _cohesion(space: Space, anchors: np.ndarray) -> float:
    """Return how much more often than by chance an item's neighbours are each other's too."""
    if space.size <= 2 * CIRCLE:
        return 1.0

    def circles(items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        matches = match_items([space], items)
        scores = matches.masked(matches.similarities[0])
        best = top(scores, CIRCLE + 1)
        edge = np.take_along_axis(scores, best[:, -2:], 1)
        return np.take_along_axis(matches.items, best[:, :-1], 1), edge[:, 0] > edge[:, 1]

    first, decided = circles(anchors)
    members, where = np.unique(first, return_inverse=True)
    second = np.concatenate([circles(block)[0] for block in blocks(members)])
    shared = second[where.reshape(first.shape)][..., None] == first[:, None, None]
    # Neighbours picked among ties are the same for everyone, which is no sign of cohesion.
    share = np.mean(shared.sum((1, 2, 3)) * decided) / (CIRCLE * (CIRCLE - 1))
    return max(float(share) - CIRCLE / space.size, 0.01)
