"""Smoothing along a path."""

from functools import cache

import cv2
import numpy as np

from ..objects.raster import digital_line

SIGMA = 3.7  # pixels along the path
SIGMAS_A_PATH = 8  # a short path may round a small object, which must keep its size
FARTHEST = 1.0  # pixels that a point may move, so that corners and spines stay


def smooth_path(path: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return an 8-connected path with the same ends, near `path` and within an image's shape."""
    wiggles = path - smoothed(path, min(SIGMA, len(path) / SIGMAS_A_PATH))
    wiggles /= np.maximum(np.hypot(*wiggles.T) / FARTHEST, 1)[:, None]
    return on_grid(path - wiggles, path, shape)


def on_grid(curve: np.ndarray, path: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the pixels of a curve that was made from a path, point by point."""
    # The border is exact, so what runs along it stays there.
    last = np.subtract(shape[:2], 1)
    return digital_line(np.where((path == 0) | (path == last), path, curve).clip(0, last))


def smoothed(line: np.ndarray, sigma: float) -> np.ndarray:
    """Return a line with the same ends, under a Gaussian."""
    count, margin = len(line), len(_gaussian(sigma))
    chord = line[0] + np.arange(count)[:, None] / max(count - 1, 1) * (line[-1] - line[0])
    bulge = line - chord
    bulge = np.concatenate([bulge, -bulge[-2:0:-1]]).take(
        np.arange(-margin, count + margin), 0, mode="wrap"
    )
    once = along(bulge, sigma)
    # A Gaussian shrinks curves. Tukey's twicing puts back the smooth part of what it took.
    return chord + (2 * once - along(once, sigma))[margin:-margin]


def along(values: np.ndarray, sigma: float) -> np.ndarray:
    """Return (n, ...) values under a Gaussian along their first axis."""
    flat, mode = values.reshape(len(values), -1), cv2.BORDER_REFLECT
    return cv2.sepFilter2D(flat, -1, np.ones(1), _gaussian(sigma), borderType=mode).reshape(
        values.shape
    )


@cache
def _gaussian(sigma: float) -> np.ndarray:
    return cv2.getGaussianKernel(2 * int(3 * sigma) + 3, sigma)
