"""Taking the wiggles that noise and texture cause out of a cheapest path."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..objects.raster import digital_line

SIGMA = 3.7  # pixels along the path
SIGMAS_A_PATH = 8  # a short path may round a small object, which must keep its size
FARTHEST = 1.0  # pixels that a point may move, so that corners and spines stay


def smooth_path(path: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return an 8-connected path with the same ends, near `path` and within an image's shape."""
    sigma = min(SIGMA, len(path) / SIGMAS_A_PATH)
    margin = int(4 * sigma) + 1
    points = np.pad(path.astype(float), ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    rough = points - gaussian_filter1d(points, sigma, axis=0)
    # A Gaussian shrinks curves. Tukey's twicing puts back the smooth part of what it took.
    wiggles = (rough - gaussian_filter1d(rough, sigma, axis=0))[margin:-margin]
    wiggles[[0, -1]] = 0
    wiggles /= np.maximum(np.hypot(*wiggles.T) / FARTHEST, 1)[:, None]
    # The border is exact, so what runs along it stays there.
    last = np.subtract(shape[:2], 1)
    wiggles[(path == 0) | (path == last)] = 0
    return digital_line((path - wiggles).clip(0, last))
