"""Telling a dim image of things from an image of nothing.

Intensities are scaled to each image's own range, and HOG ignores contrast, so the mottle of an
empty field can look just like things. But things stand out from the quiet parts of their image,
whatever its bit depth and offset. Quiet is measured in three ways. A crowded field hides the
coarsest and a short exposure raises the finest, so a hit must stand out from only one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numba
import numpy as np

from .resampling import Resampler

# The most that is asked over the quiet of 3 pixels, of 3 cells and of a window. A random field
# reaches about half of the last two, however smooth it is.
_ENOUGH = np.inf, 15, 4
# A hit may stand out this many times less than the examples did.
_SLACK = 4
# Log-odds for each halving of the contrast below that.
_PENALTY = 8
# An image with more noise than this, and this many times that of training, is smoothed: by up to
# this part of a cell. Noise would otherwise fill the cells that were blank beside an edge.
_NOISY, _NOISIER, _MOST_BLUR = 0.006, 1.5, 0.35
_QUIET_SHARE = 0.15
_PLACES, _SAMPLES, _FINE = 3, 48, 3


@dataclass(frozen=True)
class Prominence:
    """How far a hit must stand out.

    Attributes
    ----------
    channel : int
        The one in which the examples stand out most.
    step : float
        The side of a cell, in pixels, at their size.
    ratios : (float, float, float)
        The least contrast, over each measure of quiet.
    noise : float
        The finest measure in the training images, as a part of their range.
    """

    channel: int
    step: float
    ratios: tuple[float, ...]
    noise: float

    @classmethod
    def learn(cls, step: float, contrasts: np.ndarray, quiet: np.ndarray) -> Self:
        """Learn from the examples' (n, channels) contrasts and (n, 3, channels) `quiet_levels`."""
        ratios = np.median(contrasts[:, None] / quiet.clip(1e-3), axis=0)
        channel = int(ratios.prod(0).argmax())
        asked = np.minimum(ratios[:, channel] / _SLACK, _ENOUGH)
        return cls(channel, step, tuple(asked.tolist()), float(np.median(quiet[:, 0, channel])))

    def adapt(self, resampler: Resampler, window: Sequence[int]) -> tuple[Resampler, float]:
        """Return an image as it is best searched, and the contrast under which hits are doubted."""
        quiet = quiet_levels(resampler.loaded(), self.step, window)[:, self.channel]
        excess = np.log2(max(quiet[0] / max(_NOISIER * self.noise, _NOISY), 1))
        blur = _MOST_BLUR * self.step * min(excess, 1)
        return resampler.smoothed(float(blur)), float((quiet * self.ratios).min())


def faintness(contrast: np.ndarray, least: float) -> np.ndarray:
    """Return the log-odds that hits lose for their contrast."""
    return _PENALTY * np.log2(((least + 1e-9) / (contrast + 1e-9)).clip(1))


@numba.njit(cache=True, nogil=True)
def deviations(values: np.ndarray, places: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Return the standard deviation of the window of a 2-D array that starts at each place."""
    result = np.empty(len(places))
    for n, (top, left) in enumerate(places):
        total = squares = 0.0
        for y in range(top, top + rows):
            for x in range(left, left + columns):
                value = float(values[y, x] - values[top, left])
                total, squares = total + value, squares + value * value
        result[n] = np.sqrt(max(squares * rows * columns - total * total, 0)) / (rows * columns)
    return result


def quiet_levels(resampler: Resampler, step: float, window: Sequence[int]) -> np.ndarray:
    """Return the (3, channels) standard deviations within quiet pixels, cells and windows."""
    pixels, cells = _survey(resampler, 1, _SAMPLES // 2), _survey(resampler, step, _SAMPLES)
    shapes = (_FINE, _FINE), (_FINE, _FINE), window
    return np.array([_quiet(*pair) for pair in zip((pixels, cells, cells), shapes, strict=True)])


def _survey(resampler: Resampler, step: float, side: int) -> np.ndarray:
    """Return (channels, places, rows, columns) samples from all over an image."""
    samples = np.maximum(np.divide(resampler.shape, step).astype(int), 1)
    shape = np.where(samples > (_PLACES + 1) * side, side, samples)
    counts = np.minimum(samples // shape, _PLACES)
    starts = [
        np.round((np.arange(count) + 0.5) * length / count - size / 2)
        for count, length, size in zip(counts, samples, shape, strict=True)
    ]
    corners = step * np.array([*product(*starts)])
    parts = [
        resampler.view(np.r_[at, at + shape * step], [step]).sample(
            at, np.eye(2) * step, shape.tolist()
        )
        for at in corners
    ]
    return np.stack(parts, axis=1)


def _quiet(samples: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    channels, places, height, width = samples.shape
    rows, columns = min(shape[0], height), min(shape[1], width)
    blocks = np.indices((places, height // rows, width // columns)).reshape(3, -1).T
    starts = blocks @ [[height, 0], [rows, 0], [0, columns]]
    spreads = [
        deviations(each, starts, rows, columns) for each in samples.reshape(channels, -1, width)
    ]
    return np.sort(spreads)[:, int(_QUIET_SHARE * len(starts))]
