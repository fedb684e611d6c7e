"""What a detector sees of an image: a vector for each cell of a grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import helmert

from .hog import HOG_CHANNELS, hog
from .scenes import View, shrink

# How many cells away a pixel can still change a cell's features.
REACH = 2
_CHROMA_GAIN = 1.3


@dataclass(frozen=True)
class Features:
    """HOG, and optionally the mean colour, of each cell at each level of a pyramid.

    Attributes
    ----------
    channels : int
        The number of channels of the images.
    cell : int
        The side of a cell in resampled pixels.
    colour : bool
        Append the cell's intensity and its contrasts between channels.
    levels_per_octave : int
    short_side : int or None
        Count sizes as if each image's short side had this many pixels. By default, sizes are in
        the image's own pixels.
    """

    channels: int = 1
    cell: int = 8
    colour: bool = False
    levels_per_octave: int = 4
    short_side: int | None = None

    @property
    def depth(self) -> int:
        """The number of values in a cell."""
        return HOG_CHANNELS + self.colour * self.channels

    def steps(self, levels: range, shape: tuple[int, int]) -> np.ndarray:
        """Return how many pixels of an image of this shape a cell spans at each level."""
        unit = min(shape) / self.short_side if self.short_side else 1
        return unit * 2 ** (np.array(levels) / self.levels_per_octave)

    def cells(
        self, view: View, corner: np.ndarray, axes: np.ndarray, shape: np.ndarray
    ) -> np.ndarray:
        """Return the (*shape, depth) features of a grid that is placed as in `View.sample`."""
        planes = view.sample(corner, axes / self.cell, tuple(shape * self.cell))
        gradients = hog(planes, self.cell)
        if not self.colour:
            return gradients
        colours = shrink(planes, self.cell).transpose(1, 2, 0) @ self._opponents.T
        return np.concatenate([gradients, colours], axis=2)

    @cached_property
    def _opponents(self) -> np.ndarray:
        intensity = np.full(self.channels, 1 / self.channels)
        return np.vstack([intensity, _CHROMA_GAIN * helmert(self.channels)]).astype(np.float32)
