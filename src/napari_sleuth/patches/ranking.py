"""Ranking discovered detectors, and removing those that fire in the same places."""

import numpy as np

from .boxes import iou

_TOP, _STRONG = 10, 1.0
_SAME_PLACE, _SAME_SHARE = 0.3, 0.5


def top_count(pages: int) -> int:
    """Return how many of a detector's best firings speak for it."""
    return min(_TOP, pages // 2)


def rank_scores(found: np.ndarray, background: np.ndarray | None, lowest: float) -> np.ndarray:
    """Mix each detector's purity and discriminativeness into a score from 0 to 1.

    Parameters
    ----------
    found, background : (pages, detectors) arrays
        The best score on each page of the discovery set, and of the background set if any.
    lowest : float
        No lower score counts as a firing.
    """
    top = top_count(len(found))
    ordered = -np.sort(-found, axis=0)
    purity = ordered[:top].sum(0)
    purity = (purity - purity.min()) / max(np.ptp(purity), 1e-12)
    if background is None:
        return purity
    firing = ordered[min(2 * top, len(found) // 2) - 1].clip(lowest)
    # Rates, not counts, since the sets differ in size.
    here, there = (found >= firing).mean(0), (background >= firing).mean(0)
    discriminativeness = here / (here + there + 1e-12)
    return (purity + 3 * (2 * discriminativeness - 1).clip(0)) / 4


def distinct(order: np.ndarray, found: np.ndarray, boxes: np.ndarray, count: int) -> np.ndarray:
    """Go through detectors in order, and keep up to `count` that repeat no earlier one.

    Parameters
    ----------
    order : (detectors,) int array
    found, boxes : (pages, detectors) and (pages, detectors, 4) arrays
        The log-odds and the box of each detector's best firing on each page.
    count : int
    """
    top = top_count(len(found))
    pages = np.argsort(-found, axis=0, kind="stable")[: 2 * top]
    strong = found > _STRONG
    np.put_along_axis(strong, pages, True, axis=0)
    kept = np.zeros(len(order), bool)
    for detector in order:
        own = pages[:top, detector]
        firing, other = np.nonzero(strong[own] & kept)
        same = iou(boxes[own[firing], detector], boxes[own[firing], other]) > _SAME_PLACE
        kept[detector] = np.bincount(other[same]).max(initial=0) < _SAME_SHARE * top
    return order[kept[order]][:count]
