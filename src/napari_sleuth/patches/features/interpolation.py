"""Averaging and bilinear sampling of (channels, rows, columns) planes.

OpenCV does the same a channel at a time, and took half of the time of training and of detection.
"""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True, fastmath=True)
def shrink(planes: np.ndarray, factor: int) -> np.ndarray:
    """Average blocks of pixels; the last row and column are repeated to fill their blocks."""
    channels, height, width = planes.shape
    small = np.empty((channels, -(-height // factor), -(-width // factor)), np.float32)
    sums, share = np.empty(small.shape[2] * factor, np.float32), np.float32(1 / factor**2)
    for channel in range(channels):
        for row in range(small.shape[1]):
            sums[:] = 0
            for y in range(row * factor, (row + 1) * factor):
                line = planes[channel, min(y, height - 1)]
                for x in range(width):
                    sums[x] += line[x]
            sums[width:] = sums[width - 1]
            blocks, target = sums.reshape(-1, factor), small[channel, row]
            target[:] = 0
            for within in range(factor):
                for x in range(len(target)):
                    target[x] += share * blocks[x, within]
    return small


@numba.njit(cache=True, nogil=True)
def scaled(pixels: np.ndarray, low: np.ndarray, high: np.ndarray, headroom: float) -> np.ndarray:
    """Do as `to_unit` does, into planes and with room beyond the ends. NaN becomes 0."""
    height, width, channels = pixels.shape
    planes = np.empty((channels, height, width), np.float32)
    least, most = np.float32(-headroom), np.float32(1 + headroom)
    for y in range(height):
        for channel in range(channels):
            zero, source, target = low[channel], pixels[y], planes[channel, y]
            gain = 1 / (high[channel] - zero) if high[channel] > zero else 1.0
            for x in range(width):
                target[x] = (source[x, channel] - zero) * gain
            for x in range(width):
                value = target[x] if target[x] == target[x] else np.float32(0)
                value = value if value > least else least
                target[x] = value if value < most else most
    return planes


@numba.njit(cache=True, nogil=True, fastmath=True)
def sample_into(
    pixels: np.ndarray, left: int, width: int, planes: np.ndarray, grid: np.ndarray
) -> None:
    """Fill some columns of `pixels` from planes, which are mirrored beyond their border.

    `grid` is (2, 3): the (row, column) in the planes of a pixel is ``grid @ (y, x, 1)``.
    """
    channels, rows, columns = planes.shape
    if grid[0, 1] == 0 and grid[1, 0] == 0:
        _sample_upright(pixels, left, width, planes, grid)
        return
    for y in range(pixels.shape[1]):
        for x in range(width):
            top, bottom, down = _between(grid[0, 0] * y + grid[0, 1] * x + grid[0, 2], rows)
            first, last, along = _between(grid[1, 0] * y + grid[1, 1] * x + grid[1, 2], columns)
            for c in range(channels):
                upper = _mix(planes[c, top, first], planes[c, top, last], along)
                lower = _mix(planes[c, bottom, first], planes[c, bottom, last], along)
                pixels[c, y, np.uint32(left + x)] = _mix(upper, lower, down)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sample_upright(
    pixels: np.ndarray, left: int, width: int, planes: np.ndarray, grid: np.ndarray
) -> None:
    """Interpolate along the rows, each only once, and then between them."""
    firsts, lasts = np.empty(width, np.uint32), np.empty(width, np.uint32)
    alongs = np.empty(width, np.float32)
    for x in range(width):
        firsts[x], lasts[x], alongs[x] = _between(grid[1, 1] * x + grid[1, 2], planes.shape[2])
    lines = np.empty((2, width), np.float32)
    for channel in range(len(planes)):
        held = np.full(2, -1)  # an even row, and an odd one
        for y in range(pixels.shape[1]):
            top, bottom, down = _between(grid[0, 0] * y + grid[0, 2], planes.shape[1])
            for row in (top, bottom):
                if held[row % 2] != row:
                    held[row % 2], source, line = row, planes[channel, row], lines[row % 2]
                    for x in range(width):
                        line[x] = _mix(source[firsts[x]], source[lasts[x]], alongs[x])
            upper, lower, target = lines[top % 2], lines[bottom % 2], pixels[channel, y, left:]
            for x in range(width):
                target[x] = _mix(upper[x], lower[x], down)


@numba.njit(cache=True, nogil=True, fastmath=True, inline="always")
def _between(place: float, length: int) -> tuple[np.uint32, np.uint32, np.float32]:
    """Return the pixels on either side of a place, and how far it is from the first."""
    if not 0 <= place < length - 1:
        place = length - 0.5 - abs((place + 0.5) % (2 * length) - length)
        place = min(max(place, 0), length - 1)
    first = int(place)
    return np.uint32(first), np.uint32(min(first + 1, length - 1)), np.float32(place - first)


@numba.njit(cache=True, nogil=True, fastmath=True, inline="always")
def _mix(first: np.float32, second: np.float32, share: np.float32) -> np.float32:
    return first + share * (second - first)
