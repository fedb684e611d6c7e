"""Choosing a threshold when only some of the true objects are known."""

import numpy as np
from scipy.special import logit, ndtr

from ..detector import TYPICAL_SCORE

# The spread of true objects' scores, as a part of their mean, before any is seen.
_PRIOR_SPREAD, _PRIOR_WEIGHT = 0.3, 4
# A few examples may be untypical, so a rule of thumb counts as much as five of them do: stay clear
# of the background's noise, and go part of the way to the examples.
_PRIOR_DEVIATIONS, _PRIOR_SHARE, _PRIOR_EXAMPLES = 2.2, 0.27, 5
_TURNED_SHARE = 0.6
_LOWEST, _HIGHEST = 0.3, 0.9


def calibrate(
    held_out: np.ndarray,
    boxed: int,
    unboxed: np.ndarray,
    rejected: np.ndarray,
    separation: float,
    turned: bool,
) -> tuple[float, float]:
    """Return the threshold, and the gain that turns a score's excess over it into log-odds.

    Precision cannot be measured, since an unboxed hit may be right. But recall² / hits is
    proportional to precision × recall however few objects are boxed (Lee and Liu, 2003).

    Parameters
    ----------
    held_out : array
        Scores of examples that were left out of training. Background scores 0 on average.
    boxed : int
        How many boxes lie in the part of the images that was searched.
    unboxed, rejected : arrays
        Scores of the other hits there, and of those that the user marked wrong.
    separation : float
        A score of 1, in standard deviations of the background.
    turned : bool
        Whether templates search at many angles, one of which will fit any part of an object.
    """
    # One or two examples say little about what is typical, so hits that beat them join in.
    better = np.sort(unboxed[unboxed > np.median(held_out)])[::-1]
    held_out = np.r_[held_out, better[: max(3 - len(held_out), 0)]]
    typical = max(float(np.median(held_out)), 0.5)
    scatter = ((held_out - typical) ** 2).sum() + _PRIOR_WEIGHT * (_PRIOR_SPREAD * typical) ** 2
    spread = np.sqrt(scatter / (len(held_out) - 1 + _PRIOR_WEIGHT))
    thresholds = np.linspace(_LOWEST, _HIGHEST, 61) * typical
    recall = ndtr((typical - thresholds) / spread)
    # Hits count softly, so that the threshold keeps clear of the best wrong one.
    others = ndtr((unboxed - thresholds[:, None]) / (0.05 * typical)).sum(1)
    merit = recall**2 / (max(boxed, 1) * recall + others)
    measured = thresholds[merit >= 0.98 * merit.max()].mean()
    prior = _PRIOR_DEVIATIONS / separation + (_TURNED_SHARE if turned else _PRIOR_SHARE) * typical
    threshold = float(np.average([measured, prior], weights=[len(held_out), _PRIOR_EXAMPLES]))
    threshold = max(threshold, min(rejected.max(initial=0) + 0.1, _HIGHEST * typical))
    return threshold, float(logit(TYPICAL_SCORE)) / max(typical - threshold, 0.25 * typical)
