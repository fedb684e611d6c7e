"""What each channel holds inside objects, and along and across paths."""

import numba
import numpy as np
import shapely
from scipy import ndimage

from ..images import Pixels
from ..progress import Progress, silent, track
from .raster import Runs

STATISTICS = ("mean", "sd", "min", "max", "sum")
BLOCK = 1024
REACHES = (8, 16, 32, 64)  # pixels to each side of a path, in which its width is sought


def statistics(pixels: Runs, plane: Pixels, progress: Progress = silent) -> np.ndarray:
    """Return the `STATISTICS` as (objects, channels, 5), reading a block at a time.

    Pixels that are NaN are left out.
    """
    owners = np.repeat(np.arange(len(pixels.starts) - 1), np.diff(pixels.starts))
    totals = np.zeros((len(pixels.starts) - 1, (*plane.shape, 1)[2], 6))
    for runs in track(_by_block(pixels.runs, owners), "Measuring", progress):
        (top, left), (bottom, right) = runs[:, :2].min(axis=0), runs[:, [0, 2]].max(axis=0)
        block = _read(plane, top, left, bottom + 1, right)
        _accumulate(block, runs - (top, left, left, 0), totals)
    count, first, sums, squares, least, most = np.moveaxis(totals, -1, 0)
    count = np.where(count > 0, count, np.nan)
    sd = np.sqrt(np.maximum(squares / count - (sums / count) ** 2, 0))
    table = np.stack([first + sums / count, sd, least, most, first * count + sums], axis=-1)
    table[np.isnan(count)] = np.nan
    return table


def along(
    path: shapely.Geometry, plane: Pixels, pixel_size: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Return distances a pixel apart along a path, and the (n, channels) values there."""
    distances, points = _walk(path, pixel_size)
    return distances, _sample(plane, points[:, None] / pixel_size)[:, 0]


def width(path: shapely.Geometry, plane: Pixels, pixel_size: tuple[float, float]) -> float:
    """Return the full width at half maximum of the bright or dark line that a path follows.

    The sections across the path are averaged, and the channel in which the line stands out most
    from its surroundings is used. It is NaN where there is no such line.
    """
    _, points = _walk(path, pixel_size)
    ahead = np.minimum(np.arange(len(points)) + 2, len(points) - 1)
    way = points[ahead] - points[np.maximum(np.arange(len(points)) - 2, 0)]
    normals = way[:, ::-1] * (1, -1) / np.maximum(np.hypot(*way.T), 1e-12)[:, None]
    step = min(pixel_size) / 2
    for reach in REACHES:
        offsets = np.arange(-2 * reach, 2 * reach + 1)[:, None] * step
        values = _sample(plane, (points[:, None] + offsets * normals[:, None]) / pixel_size)
        sections = np.ma.masked_invalid(values).mean(axis=0).filled(np.nan)
        _, found = max(map(_peak, sections.T))
        # A line that fills the section has not shown its surroundings yet.
        if 0 < found < 2 * reach:
            return found * step
    return np.nan


def _peak(section: np.ndarray) -> tuple[float, float]:
    """Return how clearly a section peaks or dips near its middle, and how many samples wide."""
    middle, seen = len(section) // 2, section[np.isfinite(section)]
    if len(seen) <= middle:
        return 0, 0
    flanks = np.r_[seen[: middle // 3], seen[-(middle // 3) :]]
    height = np.nan_to_num(section - np.median(flanks))
    top = middle - 3 + int(np.abs(height[middle - 3 : middle + 4]).argmax())
    clarity = abs(height[top]) / (flanks.std() + 1e-6 * np.abs(seen).max() + 1e-300)
    if clarity < 5:
        return 0, 0
    sides = [side / height[top] for side in (height[top:], height[top::-1])]
    ends = [int((side < 0.5).argmax()) for side in sides]
    if not all(ends):
        return 0, 0
    return clarity, sum(
        end - (0.5 - side[end]) / (side[end - 1] - side[end])
        for side, end in zip(sides, ends, strict=True)
    )


def _walk(path: shapely.Geometry, pixel_size: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    corners = shapely.get_coordinates(path) * pixel_size
    reached = np.r_[0, np.hypot(*np.diff(corners, axis=0).T).cumsum()]
    distances = np.arange(int(reached[-1] / min(pixel_size) + 1e-6) + 1) * min(pixel_size)
    return distances, np.column_stack([np.interp(distances, reached, axis) for axis in corners.T])


def _sample(plane: Pixels, points: np.ndarray) -> np.ndarray:
    """Interpolate at (n, m, 2) points, a stretch at a time. Outside the image it is NaN."""
    values = np.full((*points.shape[:2], (*plane.shape, 1)[2]), np.nan)
    inside = np.all((points >= -0.5) & (points + 0.5 <= plane.shape[:2]), axis=-1)
    for start in range(0, len(points), BLOCK // 2):
        part = slice(start, start + BLOCK // 2)
        if len(at := points[part][inside[part]]):
            corner = at.min(axis=0).astype(int)
            block = _read(plane, *corner, *np.minimum(at.max(axis=0) + 2, plane.shape[:2]))
            for channel in range(block.shape[2]):
                values[part, :, channel][inside[part]] = ndimage.map_coordinates(
                    block[..., channel], (at - corner).T, order=1, mode="nearest"
                )
    return values


def _read(plane: Pixels, *box: float) -> np.ndarray:
    top, left, bottom, right = map(int, box)
    return np.ascontiguousarray(np.atleast_3d(np.asarray(plane[top:bottom, left:right])), float)


def _by_block(runs: np.ndarray, owners: np.ndarray) -> list[np.ndarray]:
    """Cut runs at the edges of blocks, and return each block's (row, start, stop, owner)."""
    if not len(runs):
        return []
    pieces = (runs[:, 2] - 1) // BLOCK - runs[:, 1] // BLOCK + 1
    cut = np.repeat(np.column_stack([runs, owners]), pieces, axis=0)
    column = cut[:, 1] // BLOCK + np.arange(len(cut)) - np.repeat(pieces.cumsum() - pieces, pieces)
    cut[:, 1:3] = cut[:, 1:3].clip(column[:, None] * BLOCK, (column[:, None] + 1) * BLOCK)
    blocks = cut[:, 0] // BLOCK * (column.max() + 1) + column
    order = np.argsort(blocks, kind="stable")
    return np.split(cut[order], np.flatnonzero(np.diff(blocks[order])) + 1)


@numba.njit(cache=True, nogil=True)
def _accumulate(block: np.ndarray, runs: np.ndarray, totals: np.ndarray) -> None:
    """Add to each object's totals. They count from its first value, so the SD stays precise."""
    for row, start, stop, owner in runs:
        for channel in range(block.shape[2]):
            count, first, sums, squares, least, most = totals[owner, channel]
            for value in block[row, start:stop, channel]:
                if np.isfinite(value):
                    if not count:
                        first = least = most = value
                    count, least, most = count + 1, min(least, value), max(most, value)
                    sums, squares = sums + (value - first), squares + (value - first) ** 2
            totals[owner, channel] = count, first, sums, squares, least, most
