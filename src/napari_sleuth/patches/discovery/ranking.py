"""Ranking discovered detectors, and removing those that fire in the same places."""

import numpy as np
from scipy.special import logit

from ..boxes import iou
from ..detector import TYPICAL_SCORE

_TOP, _STRONG = 10, 1.0
_SAME_PLACE, _SAME_SHARE = 0.3, 0.5
# A threshold lies this part of the way from an average window to the best firings.
_DISCOVERED_SHARE, _HIGHEST = 0.65, 0.9


def top_count(pyramids: int) -> int:
    """Return how many of a detector's best firings speak for it."""
    return min(_TOP, pyramids // 2)


def rank_scores(found: np.ndarray, background: np.ndarray | None, lowest: float) -> np.ndarray:
    """Mix each detector's purity and discriminativeness into a score from 0 to 1.

    Parameters
    ----------
    found, background : (pyramids, detectors) arrays
        The best score on each pyramid of the discovery set, and of the background set if any.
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
    found, boxes : (pyramids, detectors) and (pyramids, detectors, 4) arrays
        The log-odds and the box of each detector's best firing on each pyramid.
    count : int
    """
    top = top_count(len(found))
    pyramids = np.argsort(-found, axis=0, kind="stable")[: 2 * top]
    strong = found > _STRONG
    np.put_along_axis(strong, pyramids, True, axis=0)
    kept = np.zeros(len(order), bool)
    for detector in order:
        own = pyramids[:top, detector]
        firing, other = np.nonzero(strong[own] & kept)
        same = iou(boxes[own[firing], detector], boxes[own[firing], other]) > _SAME_PLACE
        kept[detector] = np.bincount(other[same]).max(initial=0) < _SAME_SHARE * top
    return order[kept[order]][:count]


def calibrate_discovered(
    found: np.ndarray, background: np.ndarray | None, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the threshold and the gain of each discovered detector.

    Parameters
    ----------
    found, background : (pyramids, detectors) arrays
        The best score on each pyramid of the discovery set, and of the background set if any.
    mean : (detectors,) array
        The score of an average window.
    """
    best = np.sort(found, axis=0)[-top_count(len(found)) :]
    span = (np.median(best, axis=0) - mean).clip(1e-6)
    share = np.full(len(span), _DISCOVERED_SHARE)
    if background is not None:
        rarely_reached = (np.percentile(background, 95, axis=0) - mean) / span
        share = rarely_reached.clip(_DISCOVERED_SHARE, _HIGHEST)
    return mean + share * span, logit(TYPICAL_SCORE) / ((1 - _DISCOVERED_SHARE) * span)
