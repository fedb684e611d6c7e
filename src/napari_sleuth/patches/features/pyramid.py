"""Feature pyramids of whole images, or of one tile at a time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...parallel import on_spare_cores
from .cells import REACH, CellFeatures
from .contrast import deviations
from .resampling import Mipmap, Resampler


class Level(NamedTuple):
    """The cells of one scale. Cell (i, j) starts at pixel ``(origin + (i, j)) * step``."""

    number: int
    step: float
    origin: np.ndarray
    cells: np.ndarray
    pixels: Mipmap

    def places(self, window: tuple[int, int]) -> np.ndarray:
        """Return the first cell of every window, row by row."""
        return np.indices(tuple(np.subtract(self.cells.shape[:2], window) + 1)).reshape(2, -1).T

    def centres(self, places: np.ndarray, window: tuple[int, int]) -> np.ndarray:
        """Return the middles, in the image, of the windows that start at these cells."""
        return (places + self.origin + np.divide(window, 2)) * self.step

    def contrasts(self, places: np.ndarray, window: tuple[int, int], channel: int) -> np.ndarray:
        """Return the standard deviation, from cell to cell, of the windows that start there."""
        corner, axes = self.origin * self.step, np.eye(2) * self.step
        values = self.pixels.sample(corner, axes, self.cells.shape[:2])[channel]
        return deviations(values, np.ascontiguousarray(places), *window)


def build_pyramid(
    resampler: Resampler,
    features: CellFeatures,
    levels: range,
    window: tuple[int, int],
    overhang: tuple[int, int] = (0, 0),
    region: np.ndarray | None = None,
) -> list[Level]:
    """Compute the levels that can hold a window.

    Parameters
    ----------
    resampler, features
    levels : range
        See `CellFeatures.steps`.
    window : (int, int)
        The size of a window in cells.
    overhang : (int, int)
        By how many cells a window may stick out of the image.
    region : box, optional
        Compute only what the windows centred in this box, and their neighbours, need. Those
        windows get the same features as they do in the whole image.
    """
    grids = []
    for number, step in zip(levels, features.steps(levels, resampler.shape), strict=True):
        start = -np.array(overhang)
        stop = np.round(np.divide(resampler.shape, step)).astype(int) + overhang
        if (stop - start < window).any():
            continue
        if region is not None:
            margin = np.divide(window, 2) + REACH + 1
            start = np.maximum(start, np.floor(region[:2] / step - margin)).astype(int)
            stop = np.minimum(stop, np.ceil(region[2:] / step + margin)).astype(int)
        if (stop - start >= window).all():
            grids.append((number, step, start, stop))
    if not grids:
        return []
    crop = features.read(
        resampler,
        _bounds(np.concatenate([start, stop]) * step for _, step, start, stop in grids),
        [step for _, step, _, _ in grids],
    )

    def level(grid: tuple[int, float, np.ndarray, np.ndarray]) -> Level:
        number, step, start, stop = grid
        cells = features.cells(crop, start * step, np.eye(2) * step, stop - start)
        return Level(number, step, start, cells, crop.pixels)

    return on_spare_cores(level, grids)


def _bounds(boxes: Iterable[np.ndarray]) -> np.ndarray:
    corners = np.array(list(boxes))
    return np.r_[corners[:, :2].min(0), corners[:, 2:].max(0)]
