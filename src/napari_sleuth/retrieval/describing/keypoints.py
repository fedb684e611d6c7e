"""Local features: SIFT descriptors for BOW and VLAD, and where they lie, for verification.

A position is the complex number column + i row, in units of the root of the picture's area. So it
is the same at any resolution, and z -> a z + b is any turn, scale and shift.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from .pictures import montage_grid

MOST_KEYPOINTS = 800


class Keypoints(NamedTuple):
    """The keypoints of a thumbnail's pictures, the largest first.

    Attributes
    ----------
    frames
        (n, 4) float16: two complex numbers, a position and an arrow of its size and direction.
    signatures
        (n, 16) uint8: a bit for each entry of its descriptor, set if that is above the median.
    """

    frames: np.ndarray
    signatures: np.ndarray


def sift(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, 128) uint8 descriptors of an RGB picture's strongest keypoints.

    With them come their (n, 2) complex positions and arrows, in pixels.
    """
    # A quarter of the usual contrast threshold finds keypoints in soft and dim images too.
    detector = cv2.SIFT_create(MOST_KEYPOINTS, 3, 0.01, 10, 1.6, cv2.CV_8U)
    points, found = detector.detectAndCompute(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), None)
    if not points:
        return np.zeros((0, 128), np.uint8), np.zeros((0, 2), complex)
    # OpenCV's SIFT reports positions a quarter of a pixel beyond the pixels' centres.
    positions = cv2.KeyPoint.convert(points) @ [1, 1j] + (0.25 + 0.25j)
    sizes, angles = np.array([point.size for point in points]), [point.angle for point in points]
    return found, np.column_stack([positions, sizes * np.exp(1j * np.radians(angles))])


def local_features(pictures: np.ndarray) -> tuple[np.ndarray, Keypoints]:
    """Return the descriptors of some pictures, and their keypoints as the thumbnail has them."""
    (rows, columns), (height, width) = montage_grid(len(pictures)), pictures.shape[1:3]
    found, placed = zip(*map(sift, pictures), strict=True)
    for number, frames in enumerate(placed):
        frames[:, 0] += number % columns * width + 1j * (number // columns) * height
    descriptors = np.concatenate(found)
    frames = np.concatenate(placed) / math.sqrt(rows * height * columns * width)
    # NumPy sorts 32-bit numbers with vector instructions.
    medians = np.sort(descriptors.astype(np.int32))[:, 63:64].astype(np.uint8)
    order = np.argsort(-np.abs(frames[:, 1]))
    signatures = np.packbits(descriptors > medians, 1)[order]
    return descriptors, Keypoints(frames[order].view(float).astype(np.float16), signatures)
