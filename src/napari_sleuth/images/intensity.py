"""Bringing any dtype and exposure to one scale."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Pixels

IntensityRange = tuple[float, float] | tuple[np.ndarray, np.ndarray]

WINDOW = 128
OUTLIER_SHARE = 0.001


def intensity_range(
    image: Pixels, *, windows: int = 8, samples: int = 2**16, per_channel: bool = False
) -> IntensityRange:
    """Return the (low, high) values of an image, leaving out hot pixels, NaN and infinity.

    Parameters
    ----------
    image
        The image. The result is the same whether it is lazy or in memory.
    windows
        A large image is judged from a grid of `windows` × `windows` small windows.
    samples
        How many pixels are enough.
    per_channel
        Return one range for each channel, as two arrays.
    """
    values = _sample(image, windows, samples)
    if not per_channel:
        return _robust_range(values)
    low, high = np.transpose([_robust_range(channel) for channel in values.T])
    return low, high


def to_unit(block: ArrayLike, limits: IntensityRange, *, clip: bool = True) -> np.ndarray:
    """Return pixels as float32 (rows, columns, channels), with `limits` mapped to 0 and 1.

    With `clip`, values beyond the limits are cut off and NaN becomes 0.
    """
    pixels = np.atleast_3d(np.asarray(block))
    # Subtracting in a type that holds the data exactly keeps faint detail on a large offset.
    exact = np.result_type(pixels.dtype, np.float32)
    low, high = np.asarray(limits, exact)
    unit = np.subtract(pixels, low, dtype=exact)
    unit /= np.where(high > low, high - low, 1)
    if clip and pixels.dtype.kind != "f":
        unit.clip(0, 1, out=unit)
    elif clip:  # slower, but these drop NaN
        np.fmin(np.fmax(unit, 0, out=unit), 1, out=unit)
    with np.errstate(over="ignore"):
        return unit.astype(np.float32, copy=False)


def _sample(image: Pixels, windows: int, samples: int) -> np.ndarray:
    """Return (n, channels) pixels from all over the image."""
    spans = []
    for length in image.shape[:2]:
        if length <= 2 * windows * WINDOW:
            spans.append([slice(0, length)])
        else:
            centres = (np.arange(windows) + 0.5) * length / windows
            spans.append([slice(int(c) - WINDOW // 2, int(c) + WINDOW // 2) for c in centres])
    area = np.prod([sum(span.stop - span.start for span in axis) for axis in spans])
    step = max(1, int(np.sqrt(area / samples)))
    blocks = [
        np.atleast_3d(np.asarray(image[window]))[::step, ::step] for window in product(*spans)
    ]
    return np.concatenate([block.reshape(-1, block.shape[2]) for block in blocks])


def _robust_range(values: np.ndarray) -> tuple[float, float]:
    # NumPy sorts 32-bit and wider numbers with vector instructions.
    values = values.astype(np.result_type(values.dtype, np.float32)).ravel()
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        return 0.0, 1.0
    cut = min(int(len(values) * OUTLIER_SHARE) + 1, (len(values) - 1) // 2)
    low, high = values[cut], values[-1 - cut]
    if low == high:  # the few outliers are all that the image shows
        low, high = values[0], values[-1]
    return float(low), float(high)
