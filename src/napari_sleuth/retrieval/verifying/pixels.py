"""Comparing two pictures pixel by pixel, once they are aligned."""

import math
from functools import reduce

import cv2
import numpy as np

from ...images.pictures import resize
from .geometry import Alignment

FINE, COARSE = 1.2, 4.0  # the blurs between which details lie, in pixels
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def overlay(
    source: np.ndarray, target: np.ndarray, alignment: Alignment
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return both pictures on the grid of the coarser, as float32, and where both have pixels."""
    zoom = abs(alignment.gain) * _side(target) / _side(source)
    if zoom > 1:
        inverse = Alignment(1 / alignment.gain, -alignment.shift / alignment.gain)
        return _onto(target, source, inverse, 1 / zoom)
    return _onto(source, target, alignment, zoom)


def correlation(first: np.ndarray, second: np.ndarray, shared: np.ndarray) -> float:
    """Return the correlation of two overlaid pictures, each channel taken about its mean."""
    if not shared.any():
        return 0.0
    mask = shared.view(np.uint8)
    a, b = (
        (one - np.float32(cv2.mean(one, mask)[:3])) * shared[..., None] for one in (first, second)
    )
    return float(np.vdot(a, b) / max(math.sqrt(np.vdot(a, a) * np.vdot(b, b)), 1e-6))


def details(picture: np.ndarray) -> np.ndarray:
    """Return what outlasts compression and is not lighting: a band of spatial frequencies."""
    return cv2.GaussianBlur(picture, (0, 0), FINE) - cv2.GaussianBlur(picture, (0, 0), COARSE)


def largest_difference(first: np.ndarray, second: np.ndarray, shared: np.ndarray) -> float:
    """Return the greatest detail that only one of two overlaid pictures has.

    It is in units of the error to expect of a copy: a little of the whole range, and more where
    both have edges, which resampling and compression change.
    """
    first, second = _equally_lit(first, second, shared)
    ours, theirs = details(first), details(second)
    window = np.ones((7, 7), np.uint8)
    edges = np.minimum(*(cv2.dilate(_strongest(one), window) for one in (ours, theirs)))
    # JPEG keeps brightness better than colour.
    gap = np.maximum(np.abs((ours - theirs) @ LUMA), _strongest(ours - theirs) / 2)
    return float((gap / (0.02 * np.ptp(second) + 1.5 + edges))[shared].max(initial=0))


def _onto(
    source: np.ndarray, target: np.ndarray, alignment: Alignment, zoom: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = target.shape[1::-1]
    if alignment[:2] == (1, 0):
        moved = cv2.resize(source, size, interpolation=cv2.INTER_AREA)
        return moved.astype(np.float32), target.astype(np.float32), np.ones(target.shape[:2], bool)
    small = resize(source, zoom)
    # Rounding has changed the scale of each axis a little.
    across, down = np.divide(source.shape[1::-1], small.shape[1::-1]) * [1, 1j] / _side(source)
    steps = np.array([across, down]) * alignment.gain * _side(target)
    origin = alignment.shift * _side(target) + steps.sum() / 2 - (0.5 + 0.5j)
    matrix = np.array([np.real([*steps, origin]), np.imag([*steps, origin])])
    shared = cv2.warpAffine(np.ones(small.shape[:2], np.float32), matrix, size) > 0.99
    moved = cv2.warpAffine(small, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    left, top, width, height = cv2.boundingRect(shared.view(np.uint8))
    box = np.s_[top : top + max(height, 1), left : left + max(width, 1)]
    return moved[box].astype(np.float32), target[box].astype(np.float32), shared[box].copy()


def _equally_lit(
    first: np.ndarray, second: np.ndarray, shared: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the gain and offset of each channel of `first`, and clip both to what both can show."""
    step = 1 + min(shared.shape) // 100
    a, b = (one[::step, ::step][shared[::step, ::step]] for one in (first, second))
    weights = np.where((np.minimum(a, b) > 2) & (np.maximum(a, b) < 253), 1, 0.01)
    mean_a, mean_b = (np.average(one, 0, weights) for one in (a, b))
    spread_a = np.average((a - mean_a) ** 2, 0, weights)
    gain = np.sqrt((np.average((b - mean_b) ** 2, 0, weights) + 1) / (spread_a + 1))
    gain, offset = gain.astype(np.float32), (mean_b - gain * mean_a).astype(np.float32)
    return (first * gain + offset).clip(0, 255), second.clip(offset, 255 * gain + offset)


def _strongest(channels: np.ndarray) -> np.ndarray:
    return reduce(np.maximum, np.abs(channels).transpose(2, 0, 1))


def _side(picture: np.ndarray) -> float:
    return math.sqrt(picture.shape[0] * picture.shape[1])
