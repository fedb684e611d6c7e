"""Resampling parts of an image at any scale and angle, without loading the rest."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from ...images import IntensityRange, LazyPlane, intensity_range, tiles, to_rgb
from ..boxes import around, centres, sizes
from .interpolation import sample_into, scaled, shrink

_READ_TILE, _SAMPLES = 2048, 2**14


class Mipmap:
    """A rectangle of an image in memory, from which any grid of pixels can be sampled.

    Samples depend on where they lie in the image and not on the view, so tiles agree exactly.
    A pixel of `planes` spans ``pitch * 2**octave`` pixels of the image.
    """

    def __init__(
        self, planes: np.ndarray, origin: np.ndarray, octave: int, pitch: float = 1
    ) -> None:
        self._octaves, self._finest, self._channels = {octave: planes}, octave, len(planes)
        self._origin, self._pitch = origin, pitch

    def sample(self, corner: np.ndarray, axes: np.ndarray, shape: Sequence[int]) -> np.ndarray:
        """Return (channels, *shape) pixels. The image is mirrored beyond its border.

        Parameters
        ----------
        corner : (2,) array
            Where the outer corner of the first pixel lies in the image.
        axes : (2, 2) array
            Its columns are the steps in the image from row to row and from column to column.
        shape : (int, int)
        """
        pixels = np.empty((self._channels, *shape), np.float32)
        self.fill(pixels, 0, shape[1], corner, axes)
        return pixels

    def fill(
        self, pixels: np.ndarray, left: int, width: int, corner: np.ndarray, axes: np.ndarray
    ) -> None:
        """Do as `sample`, into some columns of an array."""
        # Plain floats, as training asks for thousands of small windows.
        (a, b), (c, d) = axes.tolist()
        octave = max(octave_for(math.sqrt(abs(a * d - b * c)) / self._pitch), self._finest)
        side, (row, column) = self._pitch * 2**octave, (corner - self._origin).tolist()
        grid = np.array([[a, b, row + (a + b - side) / 2], [c, d, column + (c + d - side) / 2]])
        sample_into(pixels, left, int(width), self._halved(octave), grid / side)

    def _halved(self, octave: int) -> np.ndarray:
        if octave not in self._octaves:
            self._octaves[octave] = shrink(self._halved(octave - 1), 2)
        return self._octaves[octave]


class Resampler:
    """A plane, with the intensity range that all its parts share.

    Parameters
    ----------
    plane : LazyPlane
    colours : bool
        Whether the channels are those of a photograph, and so share one range.
    headroom : float
        How many ranges beyond its ends values are cut off.
    """

    def __init__(self, plane: LazyPlane, colours: bool = False, headroom: float = 0) -> None:
        self.shape: tuple[int, int] = (plane.shape[0], plane.shape[1])
        self.channels, self._headroom, self._blur = len(plane.channels), headroom, 0.0
        # Colours are scaled, and cut off, before they are mixed to grey.
        self._plane, self._shared = replace(plane, mixed=0), bool(colours or plane.mixed)
        self._whole: np.ndarray | None = None

    @cached_property
    def range(self) -> IntensityRange:
        """The values that count as 0 and 1."""
        return intensity_range(self._plane, samples=_SAMPLES, per_channel=not self._shared)

    def loaded(self) -> Self:
        """Read all of a small plane now, for a job that would go over it more than once."""
        if self._whole is None and max(self.shape) <= _READ_TILE // 2:
            self._whole = self._planes(slice(None), slice(None))
        return self

    def smoothed(self, sigma: float) -> Self:
        """Return the same plane under a Gaussian of this many pixels."""
        other = copy(self)
        other._blur = sigma
        return other if sigma else self

    def view(self, box: np.ndarray | None = None, steps: Sequence[float] = (1,)) -> Mipmap:
        """Read the part in `box`, to be sampled at steps of these many pixels."""
        finest, grid = octave_for(min(steps)), 2 ** octave_for(max(steps))
        box = np.array([0, 0, *self.shape]) if box is None else box
        start = (np.floor(box[:2] / grid).astype(int) - 1).clip(0) * grid
        stop = np.minimum((np.ceil(box[2:] / grid).astype(int) + 1) * grid, self.shape)
        factor = 2**finest
        planes = np.empty((self.channels, *-((start - stop) // factor)), np.float32)
        (top, left), (height, width) = start.tolist(), (stop - start).tolist()
        for rows, columns in tiles((height, width), max(_READ_TILE, factor)):
            part = self._planes(
                slice(top + rows.start, top + rows.stop),
                slice(left + columns.start, left + columns.stop),
            )
            part = shrink(np.ascontiguousarray(part), factor) if factor > 1 else part
            target = planes[:, rows.start // factor :, columns.start // factor :]
            target[:, : part.shape[1], : part.shape[2]] = part
        for plane in planes if self._blur else ():
            cv2.GaussianBlur(plane, (0, 0), self._blur / factor, plane)
        return Mipmap(planes, start, finest)

    def thumbnail(self, box: np.ndarray, side: int) -> np.ndarray:
        """Return the square around a box as (side, side, 3) uint8."""
        extent = np.full(2, sizes(box).max())
        square, step = around(centres(box), extent), extent[0] / side
        planes = self.view(square, [step]).sample(square[:2], np.eye(2) * step, (side, side))
        return to_rgb(planes.transpose(1, 2, 0), (0, 1))

    def _planes(self, rows: slice, columns: slice) -> np.ndarray:
        if self._whole is not None:
            return self._whole[:, rows, columns]
        pixels = np.atleast_3d(self._plane[rows, columns])
        # Compiled code is made for each type, so the rare ones share one.
        kind = pixels.dtype if pixels.dtype in (np.uint8, np.uint16, np.float32) else float
        low, high = (np.full(pixels.shape[2], limit, float) for limit in self.range)
        planes = scaled(np.require(pixels, kind, ["C", "W"]), low, high, float(self._headroom))
        return planes.mean(0, keepdims=True) if len(planes) > self.channels else planes


def octave_for(step: float) -> int:
    """Return how often to halve an image before sampling it at steps of this many pixels."""
    return max(math.floor(math.log2(step) + 1e-6), 0)
