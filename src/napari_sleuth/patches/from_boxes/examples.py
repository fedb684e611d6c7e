"""The boxes that a user drew, and windows cut around them in any pose."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..boxes import around, centres, sizes
from ..features.cells import REACH, CellFeatures, Crop, Grid
from ..features.resampling import Resampler

MIRROR = np.diag([1.0, -1.0])


def turn(angle: float) -> np.ndarray:
    """Return the matrix that turns (row, column) vectors by an angle in radians."""
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def posed_size(size: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Return the height and width of a thing in a window whose axes are the columns of `pose`.

    The thing is taken to be an ellipse, which is right both for discs and for rods.
    """
    return np.linalg.norm(np.linalg.inv(pose) * size, axis=-1)


def window_for(extent: np.ndarray) -> tuple[int, int]:
    """Return the window for a thing of this many cells. Even sides let windows share a centre."""
    rows, columns = 2 * np.ceil((extent + 1) / 2 - 1e-6).astype(int)
    return int(rows), int(columns)


@dataclass(frozen=True)
class Example:
    """One thing in an image, with the pixels around it.

    Attributes
    ----------
    size : (2,) array
        Its height and width in pixels, along its own axes.
    pose : (2, 2) array
        Its own axes in the image.
    drawn : bool
        Whether the user drew it, or it was found.
    """

    image: int
    box: np.ndarray
    crop: Crop
    centre: np.ndarray
    size: np.ndarray
    pose: np.ndarray = field(default_factory=lambda: np.eye(2))
    drawn: bool = True

    @classmethod
    def cut(
        cls,
        resamplers: Sequence[Resampler],
        features: CellFeatures,
        cells: float,
        image: int,
        box: np.ndarray,
    ) -> Example:
        """Read what any window around a box can need, when its area is ``cells ** 2``."""
        size = sizes(box)
        step = np.sqrt(size.prod()) / cells
        reach = np.full(2, 1.6 * (np.linalg.norm(size) + 2 * (REACH + 2) * step))
        crop = features.read(
            resamplers[image], around(centres(box), reach), [0.7 * step, 1.4 * step]
        )
        return cls(image, box, crop, centres(box), size)

    @cached_property
    def side(self) -> float:
        """The side of a square of its area."""
        return float(np.sqrt(self.size.prod()))

    def grid(self, shape: tuple[int, int], axes: np.ndarray, shift: np.ndarray) -> Grid:
        """Place a window around it, for `CellFeatures.windows`.

        Parameters
        ----------
        shape : (int, int)
        axes : (2, 2) array
            The steps from cell to cell, in pixels along the example's own axes.
        shift : (2,) array
            Where the example lies, in cells from the middle of the window.
        """
        axes = self.pose @ axes
        return self.crop, self.centre - axes @ (shift + np.divide(shape, 2)), axes
