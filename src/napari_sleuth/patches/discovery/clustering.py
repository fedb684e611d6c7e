"""The first clusters: sampled patches grouped by k-means."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from ..boxes import iou
from .corpus import FlatPyramid, Members
from .sampling import sample_patches

FEWEST_MEMBERS = 3
_PATCHES_A_CLUSTER, _MOST_PATCHES_A_PYRAMID = 4, 150
_SAME_PLACE = 0.1


def first_clusters(
    pyramids: Sequence[FlatPyramid],
    half: np.ndarray,
    count: int,
    embed: Callable[[np.ndarray], np.ndarray],
    random: np.random.Generator,
) -> Members:
    """Cluster patches of the pyramids numbered in `half` into at most `count` clusters.

    `embed` maps windows to the space in which they are compared.
    """
    each = min(-(-count * _PATCHES_A_CLUSTER // len(half)), _MOST_PATCHES_A_PYRAMID)
    sampled = [sample_patches(pyramids[index], each, random) for index in half]
    pyramid = np.repeat(half, [len(windows) for windows in sampled])
    places = Members(np.zeros_like(pyramid), pyramid, np.concatenate(sampled))
    if len(pyramid) < _PATCHES_A_CLUSTER:
        return places.take(np.arange(0))
    count = min(count, len(pyramid) // _PATCHES_A_CLUSTER)
    means = KMeans(count, init="random", max_iter=4, random_state=random.integers(2**31), n_init=1)
    with warnings.catch_warnings():
        # Repeated images leave some clusters empty, and small ones are dropped anyway.
        warnings.simplefilter("ignore", ConvergenceWarning)
        places = places._replace(cluster=means.fit_predict(embed(places.features(pyramids))))
    return prune(places.take(_apart(places, places.boxes(pyramids))))


def prune(places: Members) -> Members:
    """Drop the clusters with too few members, and number the others from 0, in order."""
    places = places.take(np.bincount(places.cluster)[places.cluster] >= FEWEST_MEMBERS)
    places = places.take(np.argsort(places.cluster, kind="stable"))
    return places._replace(cluster=np.unique(places.cluster, return_inverse=True)[1])


def _apart(places: Members, boxes: np.ndarray) -> np.ndarray:
    """Say which members overlap no earlier member of their cluster on their pyramid."""
    apart = np.ones(len(boxes), bool)
    for pyramid in np.unique(places.pyramid):
        here = np.flatnonzero(places.pyramid == pyramid)
        together = places.cluster[here, None] == places.cluster[here]
        touching = iou(boxes[here, None], boxes[here]) > _SAME_PLACE
        apart[here] = ~np.tril(together & touching, -1).any(1)
    return apart
