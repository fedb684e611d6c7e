"""Choosing a threshold from the training images' own hits, of which only a few are marked."""

import numpy as np
from scipy.special import logit

from ..detector import TYPICAL_SCORE

# The threshold is this part of a typical thing's score. It is more if templates search at many
# angles, one of which will fit any part of a thing, or if only one thing has been seen.
_SHARE, _STRICT_SHARE = 0.48, 0.8
# Where things cover less than a tenth of the images, each halving of that adds to the part.
_CROWDED, _RISE, _RARE_SHARE = 0.1, 0.12, 0.85
# It stays this many deviations clear of the background, if that takes no more than this part.
_DEVIATIONS, _NOISY_SHARE = 2.2, 0.72
# This many examples show how weak a thing can be.
_MANY, _WEAK_SHARE = 20, 0.1
_MARGIN, _HIGHEST_SHARE = 0.1, 0.9


def calibrate(
    held_out: np.ndarray,
    boxed: int,
    unboxed: np.ndarray,
    rejected: np.ndarray,
    separation: float,
    turned: bool,
    area: float,
) -> tuple[float, float]:
    """Return the threshold, and the gain that turns a score's excess over it into log-odds.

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
        Whether templates search at many angles.
    area : float
        That of the part that was searched, in areas of a thing.
    """
    share = _STRICT_SHARE if turned else _SHARE
    if len(held_out) == 1 and not (unboxed > share * held_out[0]).any():
        share = _STRICT_SHARE
    typical = _typical(held_out, unboxed, share)
    threshold = max(share * typical, min(_DEVIATIONS / separation, _NOISY_SHARE * typical))
    # The rarer things are, the likelier a middling hit is something else.
    cover = max(boxed + int(np.count_nonzero(unboxed > threshold)), 1) / area
    wary = min(share + _RISE * np.log2(_CROWDED / cover), _RARE_SHARE) * typical
    if len(held_out) >= _MANY:
        wary = max(wary, _RARE_SHARE * np.quantile(held_out, _WEAK_SHARE))
    # But a clean background holds nothing else.
    clutter = unboxed[unboxed <= threshold].max(initial=0)
    threshold = max(threshold, min(wary, 2 * clutter))
    threshold = max(threshold, min(rejected.max(initial=0) + _MARGIN, _HIGHEST_SHARE * typical))
    return float(threshold), float(
        logit(TYPICAL_SCORE) / np.maximum(typical - threshold, typical / 4)
    )


def _typical(held_out: np.ndarray, unboxed: np.ndarray, share: float) -> float:
    """Return the median score of the things. A few examples may all be untypical of the rest."""
    typical = float(np.median(held_out))
    for _ in range(3):
        found = np.r_[held_out, unboxed[unboxed > share * typical]]
        # However many hits there are, two examples or more keep a third of the say.
        repeats = max(len(found) // len(held_out) // 2, 1) if len(held_out) > 1 else 1
        typical = float(np.median(np.r_[np.repeat(held_out, repeats), found]))
    return max(typical, 0.5)
