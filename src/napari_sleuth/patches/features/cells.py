"""What a detector sees of an image: a vector for each cell of a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import helmert

from ...images import ChannelChoice, dinov2
from ...progress import Progress
from .hog import HOG_CHANNELS, hog
from .interpolation import shrink
from .resampling import Mipmap, Resampler
from .tokens import Tokens

KINDS = "hog", "dinov2"
# How many cells away a pixel can still change a cell's features.
REACH = 2
_CHROMA_GAIN = 1.3
_WINDOWS_A_STEP = 16
_GREY, _RGB = ChannelChoice.unnamed(1), ChannelChoice.unnamed(3)


class Crop(NamedTuple):
    """What has been read of a part of an image."""

    pixels: Mipmap
    tokens: Mipmap | None


# What was read, and a corner and axes as `Mipmap.sample` takes them.
Grid = tuple[Crop, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class CellFeatures:
    """What each cell of a pyramid holds: HOG, and optionally colour and DINOv2's tokens.

    Attributes
    ----------
    channels : ChannelChoice
        Those of the images that are seen.
    cell : int
        The side of a cell in resampled pixels.
    colour : bool
        Append the cell's intensity and its contrasts between channels.
    levels_per_octave : int
    short_side : int or None
        Count sizes as if each image's short side had this many pixels. By default, sizes are in
        the image's own pixels.
    tokens : Tokens or None
        Append these channels.
    headroom : float
        How many times its range an image's edges are still seen beyond it. The range leaves out
        the brightest pixels, which in a nearly empty field are the things themselves.
    """

    channels: ChannelChoice = _GREY
    cell: int = 8
    colour: bool = False
    levels_per_octave: int = 4
    short_side: int | None = None
    tokens: Tokens | None = None
    headroom: float = 0

    @property
    def parts(self) -> list[int]:
        """How many values of a cell hold HOG, intensity, colour contrasts and tokens, in order."""
        tokens = len(self.tokens) if self.tokens else 0
        return [HOG_CHANNELS, int(self.colour), self.colour * (len(self.channels) - 1), tokens]

    @property
    def depth(self) -> int:
        """The number of values in a cell."""
        return sum(self.parts)

    def unit(self, shape: tuple[int, int]) -> float:
        """Return how many pixels of an image of this shape count as one."""
        return min(shape) / self.short_side if self.short_side else 1

    def steps(self, levels: range, shape: tuple[int, int]) -> np.ndarray:
        """Return how many pixels of an image of this shape a cell spans at each level."""
        return self.unit(shape) * 2 ** (np.array(levels) / self.levels_per_octave)

    def open(self, image: Any) -> Resampler:
        """Return these channels of a plane, an array or a file, without reading them."""
        return Resampler(
            self.channels.apply(image), self.channels.names == _RGB.names, self.headroom
        )

    def read(self, resampler: Resampler, box: np.ndarray, steps: Sequence[float]) -> Crop:
        """Read the part in `box`, for cells that span these many pixels."""
        pixels = resampler.view(box, [min(steps) / self.cell, max(steps)])
        if not self.tokens:
            return Crop(pixels, None)
        pitch = self.tokens.pitch * self.unit(resampler.shape)
        return Crop(pixels, self.tokens.view(resampler, box, pitch, max(steps)))

    def cells(
        self, crop: Crop, corner: np.ndarray, axes: np.ndarray, shape: np.ndarray
    ) -> np.ndarray:
        """Return the (*shape, depth) features of a grid that is placed as in `Mipmap.sample`."""
        return self._describe([(crop, corner, axes)], shape)

    def windows(self, grids: Sequence[Grid], shape: tuple[int, int]) -> np.ndarray:
        """Return the (n, *shape, depth) features of many small grids."""
        padded, parts = np.add(shape, 2 * REACH), []
        for first in range(0, len(grids), _WINDOWS_A_STEP):
            step = grids[first : first + _WINDOWS_A_STEP]
            widened = [(crop, corner - REACH * axes.sum(1), axes) for crop, corner, axes in step]
            strip = self._describe(widened, padded).reshape(padded[0], len(step), padded[1], -1)
            parts.append(strip[REACH:-REACH, :, REACH:-REACH].swapaxes(0, 1))
        return np.concatenate(parts)

    def _describe(self, grids: Sequence[Grid], shape: np.ndarray) -> np.ndarray:
        """Return the cells of grids that are laid side by side."""
        (rows, columns), count = shape.tolist(), len(self.channels)
        width = columns * self.cell
        planes = np.empty((count, rows * self.cell, len(grids) * width), "f4")
        cells = np.empty((rows, len(grids), columns, self.depth), np.float32)
        for index, (crop, corner, axes) in enumerate(grids):
            crop.pixels.fill(planes, index * width, width, corner, axes / self.cell)
            if crop.tokens:
                tokens = crop.tokens.sample(corner, axes, (rows, columns))
                cells[:, index, :, -len(tokens) :] = tokens.transpose(1, 2, 0)
        cells = cells.reshape(rows, -1, self.depth)
        hog(planes, self.cell, out=cells)
        if self.colour:
            means = shrink(planes, self.cell).clip(0, 1).reshape(count, -1)
            colours = (self._opponents @ means).T.reshape(rows, -1, count)
            cells[..., HOG_CHANNELS : HOG_CHANNELS + count] = colours
        return cells

    @cached_property
    def _opponents(self) -> np.ndarray:
        count = len(self.channels)
        return np.vstack([np.full(count, 1 / count), _CHROMA_GAIN * helmert(count)], dtype="f4")


def uses_tokens(kind: str, progress: Progress) -> bool:
    """Say whether the features that a user named include DINOv2, and if so load it."""
    if kind not in KINDS:
        raise ValueError(f"The features must be one of {', '.join(KINDS)}, not {kind!r}.")
    if kind == "dinov2":
        progress("Loading DINOv2", 0, 0)
        dinov2.load_model()
    return kind == "dinov2"
