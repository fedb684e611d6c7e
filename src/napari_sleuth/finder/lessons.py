"""Pieces of image with what should be drawn on them, and random crops of those."""

from typing import NamedTuple

import cv2
import numpy as np

from .targets import DOWN, RIGHT


class Lesson(NamedTuple):
    """Pixels, target maps and how much each target counts, all (rows, columns, n)."""

    pixels: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def crop(self, centre: np.ndarray, side: int, rng: np.random.Generator, zoom: float) -> Lesson:
        """Cut out a square, turned, mirrored, stretched and zoomed at random."""
        angle, mirror = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1])
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        turn[:, 0] *= mirror
        matrix = turn * np.exp(rng.uniform(-zoom, zoom) + rng.uniform(-0.1, 0.1, 2))
        # OpenCV counts in (column, row).
        affine = np.column_stack([matrix, centre - matrix.sum(axis=1) * (side - 1) / 2])
        affine = affine[::-1][:, [1, 0, 2]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        borders = cv2.BORDER_REFLECT, cv2.BORDER_REFLECT, cv2.BORDER_CONSTANT
        pixels, targets, weights = (
            np.atleast_3d(cv2.warpAffine(array, affine, (side, side), None, flags, border))
            for array, border in zip(self, borders, strict=True)
        )
        targets[..., DOWN : RIGHT + 1] = targets[..., DOWN : RIGHT + 1] @ turn.astype(np.float32)
        return Lesson(pixels, targets, weights)
