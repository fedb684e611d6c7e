"""Where discovery starts: patches sampled at random and grouped by k-means."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from .boxes import iou, suppress
from .corpus import Page, Places

FEWEST_MEMBERS = 3
_PATCHES_A_CLUSTER, _MOST_PATCHES_A_PAGE = 4, 150
_FLAT, _COVERED, _SAME_PLACE = 1e-3, 0.6, 0.1


def first_clusters(
    pages: Sequence[Page],
    half: np.ndarray,
    count: int,
    embed: Callable[[np.ndarray], np.ndarray],
    random: np.random.Generator,
) -> Places:
    """Cluster patches of the pages numbered in `half` into at most `count` clusters.

    `embed` maps windows to the space in which they are compared.
    """
    each = min(-(-count * _PATCHES_A_CLUSTER // len(half)), _MOST_PATCHES_A_PAGE)
    sampled = [sample_patches(pages[index], each, random) for index in half]
    page = np.repeat(half, [len(windows) for windows in sampled])
    places = Places(np.zeros_like(page), page, np.concatenate(sampled))
    if len(page) < _PATCHES_A_CLUSTER:
        return places.take(np.arange(0))
    count = min(count, len(page) // _PATCHES_A_CLUSTER)
    means = KMeans(count, init="random", max_iter=4, random_state=random.integers(2**31), n_init=1)
    with warnings.catch_warnings():
        # Repeated images leave some clusters empty, and small ones are dropped anyway.
        warnings.simplefilter("ignore", ConvergenceWarning)
        places = places._replace(cluster=means.fit_predict(embed(places.features(pages))))
    return prune(places.take(_apart(places, places.boxes(pages))))


def sample_patches(page: Page, count: int, random: np.random.Generator) -> np.ndarray:
    """Draw windows in proportion to their gradient energy, without flat or covered ones."""
    textured = np.flatnonzero(page.energy > _FLAT)
    # Sorting exponential waiting times is a weighted draw without replacement.
    waits = random.exponential(1 / page.energy[textured].astype(float))
    drawn = textured[np.argsort(waits)[: 2 * count]]
    return drawn[np.sort(suppress(page.boxes[drawn], page.energy[drawn], _COVERED))[:count]]


def prune(places: Places) -> Places:
    """Drop the clusters with too few members, and number the others from 0, in order."""
    places = places.take(np.bincount(places.cluster)[places.cluster] >= FEWEST_MEMBERS)
    places = places.take(np.argsort(places.cluster, kind="stable"))
    return places._replace(cluster=np.unique(places.cluster, return_inverse=True)[1])


def _apart(places: Places, boxes: np.ndarray) -> np.ndarray:
    """Say which members overlap no earlier member of their cluster on their page."""
    apart = np.ones(len(boxes), bool)
    for page in np.unique(places.page):
        here = np.flatnonzero(places.page == page)
        together = places.cluster[here, None] == places.cluster[here]
        touching = iou(boxes[here, None], boxes[here]) > _SAME_PLACE
        apart[here] = ~np.tril(together & touching, -1).any(1)
    return apart
