"""Resampling parts of an image at any scale and angle, without loading the rest."""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from ...images import IntensityRange, Pixels, intensity_range, tiles, to_unit
from ..boxes import around, centres, sizes
from ..sources import Source, open_image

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
        return self.fill(np.empty((self._channels, *shape), np.float32), corner, axes)

    def fill(self, pixels: np.ndarray, corner: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """Do as `sample`, into an array."""
        # Plain floats, as training asks for thousands of small windows.
        (down, right), (down_x, right_x) = axes.tolist()
        area = abs(down * right_x - right * down_x)
        octave = max(octave_for(math.sqrt(area) / self._pitch), self._finest)
        side = self._pitch * 2**octave
        top, left = (corner - self._origin).tolist()
        matrix = np.array(
            [
                [right_x, down_x, left + (down_x + right_x - side) / 2],
                [right, down, top + (down + right - side) / 2],
            ]
        )
        matrix /= side
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for plane, target in zip(self._halved(octave), pixels, strict=True):
            cv2.warpAffine(plane, matrix, target.shape[::-1], target, flags, cv2.BORDER_REFLECT)
        return pixels

    def _halved(self, octave: int) -> np.ndarray:
        if octave not in self._octaves:
            self._octaves[octave] = shrink(self._halved(octave - 1), 2)
        return self._octaves[octave]


class Resampler:
    """An image with the intensity range that all its parts share.

    Parameters
    ----------
    source : array or path
    channels : int, optional
        The number of channels wanted. Grey and RGB convert into each other.
    """

    def __init__(self, source: Source, channels: int | None = None) -> None:
        self.image = open_image(source)
        self.shape: tuple[int, int] = (self.image.shape[0], self.image.shape[1])
        own = count_channels(self.image)
        self.channels = channels or own
        self._used = own if own == self.channels else {2: 1, 4: 3}.get(own, own)
        if self._used != self.channels and {self._used, self.channels} != {1, 3}:
            raise ValueError(
                f"This image has {own} channel(s), where {self.channels} are needed. "
                "Use images with the same channels throughout."
            )

    @cached_property
    def range(self) -> IntensityRange:
        """The values that count as 0 and 1: shared by RGB, separate for other channels."""
        if self._used in (1, 3):
            return intensity_range(_FirstChannels(self.image, self._used), samples=_SAMPLES)
        return intensity_range(self.image, samples=_SAMPLES, per_channel=True)

    def view(self, box: np.ndarray | None = None, steps: Sequence[float] = (1,)) -> Mipmap:
        """Read the part in `box`, to be sampled at steps of these many pixels."""
        finest, grid = octave_for(min(steps)), 2 ** octave_for(max(steps))
        box = np.array([0, 0, *self.shape]) if box is None else box
        start = (np.floor(box[:2] / grid).astype(int) - 1).clip(0) * grid
        stop = np.minimum((np.ceil(box[2:] / grid).astype(int) + 1) * grid, self.shape)
        factor = 2**finest
        planes = np.empty((self.channels, *-((start - stop) // factor)), np.float32)
        for rows, columns in tiles(tuple(stop - start), max(_READ_TILE, factor)):
            top, left = start[0] + rows.start, start[1] + columns.start
            block = self.image[top : start[0] + rows.stop, left : start[1] + columns.stop]
            part = shrink(self._planes(block), factor)
            target = planes[:, rows.start // factor :, columns.start // factor :]
            target[:, : part.shape[1], : part.shape[2]] = part
        return Mipmap(planes, start, finest)

    def thumbnail(self, box: np.ndarray, side: int) -> np.ndarray:
        """Return the square around a box as (side, side, 3) uint8."""
        extent = np.full(2, sizes(box).max())
        square, step = around(centres(box), extent), extent[0] / side
        planes = self.view(square, [step]).sample(square[:2], np.eye(2) * step, (side, side))
        return to_picture(planes)

    def _planes(self, block: np.ndarray) -> np.ndarray:
        pixels = np.atleast_3d(np.asarray(block))[..., : self._used]
        low, high = (np.reshape(limit, (-1, 1, 1)) for limit in self.range)
        planes = to_unit(np.ascontiguousarray(pixels.transpose(2, 0, 1)), (low, high))
        return planes.mean(0, keepdims=True) if self._used > self.channels else planes


class _FirstChannels:
    """An image without its alpha channel, which stays as lazy as the image is."""

    def __init__(self, image: Pixels, count: int) -> None:
        self._image, self.shape, self.dtype = image, (*image.shape[:2], count), image.dtype

    def __getitem__(self, key: tuple[slice, slice]) -> np.ndarray:
        return np.atleast_3d(np.asarray(self._image[key]))[..., : self.shape[2]]


def count_channels(image: Pixels) -> int:
    """Return the number of an image's channels, not counting an opaque alpha channel."""
    count = image.shape[2] if len(image.shape) == 3 else 1
    if count not in (2, 4):
        return count
    row, column = image.shape[0] // 2, image.shape[1] // 2
    last = np.asarray(image[row : row + 64, column : column + 64])[..., -1]
    opaque = np.iinfo(last.dtype).max if last.dtype.kind in "iu" else 1
    return count - bool((last == opaque).all())


def to_picture(planes: np.ndarray) -> np.ndarray:
    """Return planes as uint8 RGB. Any further channels share the three colours."""
    colours = [planes[first % len(planes) :: 3].mean(0) for first in range(3)]
    return (np.stack(colours, axis=2) * 255).astype(np.uint8)


def octave_for(step: float) -> int:
    """Return how often to halve an image before sampling it at steps of this many pixels."""
    return max(math.floor(math.log2(step) + 1e-6), 0)


def shrink(planes: np.ndarray, factor: int) -> np.ndarray:
    """Average blocks of pixels; the last row and column are repeated to fill their blocks."""
    if factor == 1:
        return planes
    spare = -planes.shape[1] % factor, -planes.shape[2] % factor
    if any(spare):
        planes = np.pad(planes, ((0, 0), (0, spare[0]), (0, spare[1])), "edge")
    small = np.empty((len(planes), planes.shape[1] // factor, planes.shape[2] // factor), "f4")
    for plane, target in zip(planes, small, strict=True):
        cv2.resize(plane, target.shape[::-1], target, interpolation=cv2.INTER_AREA)
    return small
