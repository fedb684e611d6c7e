"""The shape of each object's pixels, by the definitions of scikit-image's `regionprops`."""

import numba
import numpy as np

from .raster import Runs

COLUMNS = ("perimeter", "major_axis", "minor_axis", "solidity")


def shape_measures(pixels: Runs, pixel_size: tuple[float, float]) -> np.ndarray:
    """Return the `COLUMNS` of each object, or NaN if it covers no pixel."""
    sizes = np.diff(pixels.starts)
    firsts, runs = pixels.starts[:-1][sizes > 0], pixels.runs
    corners = np.minimum.reduceat(runs[:, [0, 1, 1]], firsts)
    table = np.full((len(sizes), len(COLUMNS)), np.nan)
    runs = np.subtract(runs, np.repeat(corners, sizes[sizes > 0], axis=0), order="C")
    _measure(runs, pixels.starts, float(pixel_size[0]), float(pixel_size[1]), table)
    return table


@numba.njit(cache=True, nogil=True)
def _measure(
    runs: np.ndarray, starts: np.ndarray, height: float, width: float, table: np.ndarray
) -> None:
    """Each object's runs count from its own top left corner."""
    for index in range(len(table)):
        own, area, columns = runs[starts[index] : starts[index + 1]], 0, 0
        for i in range(len(own)):
            area, columns = area + own[i, 2] - own[i, 1], max(columns, own[i, 2])
        if area:
            table[index, 0] = _perimeter(own, columns + 2, height, width)
            table[index, 1], table[index, 2] = _axes(own, height, width)
            table[index, 3] = area / _hull_pixels(own)


@numba.njit(cache=True, nogil=True)
def _axes(runs: np.ndarray, height: float, width: float) -> tuple[float, float]:
    """Return the axes of the ellipse that has the same second moments."""
    count = sy = sx = syy = sxx = sxy = 0.0
    for row, start, stop in runs:
        n, y, x = float(stop - start), row * height, (start + stop - 1) / 2 * width
        count, sy, sx = count + n, sy + n * y, sx + n * x
        syy, sxy = syy + n * y * y, sxy + n * x * y
        sxx += n * (x * x + (n * n - 1) / 12 * width**2)
    y, x = sy / count, sx / count
    yy, xx, xy = syy / count - y * y, sxx / count - x * x, sxy / count - x * y
    mean, spread = (yy + xx) / 2, np.hypot((yy - xx) / 2, xy)
    return 4 * np.sqrt(mean + spread), 4 * np.sqrt(max(mean - spread, 0))


@numba.njit(cache=True, nogil=True)
def _perimeter(runs: np.ndarray, columns: int, height: float, width: float) -> float:
    """Return the length of the line through the centres of the border's pixels.

    Each adds a step that its neighbours on the border decide (Benkrid and Crookes, 2000). Only
    three rows are held at a time, as an object may be as large as a slide.
    """
    diagonal, total, used = np.hypot(height, width), 0.0, 0
    mask, border = np.zeros((3, columns), np.uint8), np.zeros((3, columns), np.uint8)
    for row in range(runs[-1, 0] + 3):
        up, here, down = (row + 1) % 3, (row + 2) % 3, row % 3
        mask[down] = 0
        while used < len(runs) and runs[used, 0] == row:
            mask[down, runs[used, 1] + 1 : runs[used, 2] + 1] = 1
            used += 1
        for x in range(1, columns - 1):  # the border lags a row behind the mask
            inner = mask[up, x] & mask[down, x] & mask[here, x - 1] & mask[here, x + 1]
            border[down, x] = mask[here, x] > inner
        for x in range(1, columns - 1):
            if border[here, x]:
                across = border[here, x - 1] + border[here, x + 1]
                sides = across + border[up, x] + border[down, x]
                corners = border[up, x - 1] + border[up, x + 1]
                corners += border[down, x - 1] + border[down, x + 1]
                straight = (across * width + (sides - across) * height) / max(sides, 1)
                if 2 <= sides <= 3 and corners <= 2:
                    total += straight
                elif (sides == 0 and corners == 2) or (sides == 1 and corners == 3):
                    total += diagonal
                elif sides == 1 and 1 <= corners <= 2:
                    total += (straight + diagonal) / 2
    return total


@numba.njit(cache=True, nogil=True)
def _hull_pixels(runs: np.ndarray) -> float:
    """Count the pixels in the convex hull of the middles of the pixels' sides."""
    # For every half row, the leftmost column, and the rightmost one negated.
    reach = np.full((2, 2 * runs[-1, 0] + 3), np.inf)
    for row, start, stop in runs:
        for half in range(2 * row, 2 * row + 3):
            reach[0, half] = min(reach[0, half], start - half % 2 / 2)
            reach[1, half] = min(reach[1, half], 1 - stop - half % 2 / 2)
    return runs[-1, 0] + 1 - _hull_side(reach[0]) - _hull_side(reach[1])


@numba.njit(cache=True, nogil=True)
def _hull_side(reach: np.ndarray) -> float:
    """Sum over the rows the first whole column within the lower convex envelope of `reach`."""
    corners, count, total = np.empty(len(reach), np.int64), 0, 0.0
    for c in range(len(reach)):
        if reach[c] < np.inf:
            while count > 1:
                a, b = corners[count - 2], corners[count - 1]
                if (reach[b] - reach[a]) * (c - a) < (reach[c] - reach[a]) * (b - a):
                    break
                count -= 1
            corners[count], count = c, count + 1
    for k in range(count - 1):
        a, b = corners[k], corners[k + 1]
        for half in range(a | 1, b, 2):
            total += np.ceil(reach[a] + (reach[b] - reach[a]) * (half - a) / (b - a) - 1e-9)
    return total
