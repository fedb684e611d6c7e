"""Choosing a threshold when only some of the true objects are known."""

import numpy as np
from scipy.special import logit, ndtr

# The spread of true objects' scores, as a part of their mean, before any is seen.
_PRIOR_SPREAD, _PRIOR_WEIGHT = 0.3, 4
_LOWEST, _HIGHEST = 0.3, 0.9
_TYPICAL_SCORE = 0.9


def calibrate(held_out: np.ndarray, boxed: int, unboxed: np.ndarray) -> tuple[float, float]:
    """Return the threshold, and the gain that turns a score's excess over it into log-odds.

    Precision cannot be measured, since an unboxed hit may be right. But recall² / hits is
    proportional to precision × recall however few objects are boxed (Lee and Liu, 2003).

    Parameters
    ----------
    held_out : array
        Scores of examples that were left out of training. Background scores 0 on average.
    boxed : int
        How many boxes lie in the part of the images that was searched.
    unboxed : array
        Scores of the other hits there.
    """
    typical = max(float(np.median(held_out)), 0.5)
    scatter = ((held_out - typical) ** 2).sum() + _PRIOR_WEIGHT * (_PRIOR_SPREAD * typical) ** 2
    spread = np.sqrt(scatter / (len(held_out) - 1 + _PRIOR_WEIGHT))
    thresholds = np.linspace(_LOWEST, _HIGHEST, 61) * typical
    recall = ndtr((typical - thresholds) / spread)
    # Hits count softly, so that the threshold keeps clear of the best wrong one.
    others = ndtr((unboxed - thresholds[:, None]) / (0.05 * typical)).sum(1)
    merit = recall**2 / (max(boxed, 1) * recall + others)
    threshold = float(thresholds[merit >= 0.98 * merit.max()].mean())
    return threshold, float(logit(_TYPICAL_SCORE)) / max(typical - threshold, 0.25 * typical)
