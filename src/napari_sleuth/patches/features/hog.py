"""Histograms of oriented gradients, in the 31-channel form of Felzenszwalb et al. (2010)."""

import numba
import numpy as np
from skimage.draw import line_aa

DIRECTIONS = 9
HOG_CHANNELS = 3 * DIRECTIONS + 4

_ANGLES = np.arange(DIRECTIONS) * np.pi / DIRECTIONS
# Tuples are compile-time constants, so the loop over directions unrolls and vectorises.
_COS = tuple(np.cos(_ANGLES).astype(np.float32))
_SIN = tuple(np.sin(_ANGLES).astype(np.float32))
_EPSILON = np.float32(1e-4)
_CLIP = np.float32(0.2)
_HALF = np.float32(0.5)
_ENERGY_WEIGHT = np.float32(1 / np.sqrt(2 * DIRECTIONS))


def hog(planes: np.ndarray, cell: int = 8, out: np.ndarray | None = None) -> np.ndarray:
    """Describe each cell of an image by the directions of its gradients.

    Parameters
    ----------
    planes : (channels, height, width) array
        Intensities from 0 to 1. Each pixel votes with its strongest channel's gradient.
    cell : int
        The side of a cell in pixels.
    out : array, optional
        Takes the result in its first 31 channels.

    Returns
    -------
    (height // cell, width // cell, 31) float32 array
        18 signed directions, 9 unsigned directions and 4 energies.
    """
    if out is None:
        out = np.empty((planes.shape[1] // cell, planes.shape[2] // cell, HOG_CHANNELS), np.float32)
    return _normalise(_histograms(np.ascontiguousarray(planes, np.float32), cell), out)


def hog_picture(weights: np.ndarray, cell: int = 15) -> np.ndarray:
    """Draw HOG weights as a uint8 image, with a bright stroke along each edge they reward."""
    strokes = np.zeros((DIRECTIONS, cell, cell), np.float32)
    centre = cell // 2
    for stroke, cos, sin in zip(strokes, _COS, _SIN, strict=True):
        down, right = round(centre * cos), round(-centre * sin)
        rows, columns, cover = line_aa(centre - down, centre - right, centre + down, centre + right)
        stroke[rows.clip(0, cell - 1), columns.clip(0, cell - 1)] = cover
    rows, columns = weights.shape[:2]
    reward = weights[..., : 3 * DIRECTIONS].reshape(rows, columns, 3, DIRECTIONS).clip(0).sum(2)
    picture = np.einsum("rcd,dyx->rycxd", reward**2, strokes).max(-1)
    picture *= 255 / max(np.percentile(picture, 99.5), 1e-12)
    return picture.clip(0, 255).astype(np.uint8).reshape(rows * cell, columns * cell)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _strongest_gradients(planes: np.ndarray, y: int, down: np.ndarray, right: np.ndarray) -> None:
    down[:] = 0
    right[:] = 0
    for channel in range(len(planes)):
        above, row, below = planes[channel, y - 1], planes[channel, y], planes[channel, y + 1]
        for x in range(len(down)):
            dy, dx = below[x + 1] - above[x + 1], row[x + 2] - row[x]
            old_dy, old_dx = down[x], right[x]
            stronger = dy * dy + dx * dx > old_dy * old_dy + old_dx * old_dx
            down[x] = dy if stronger else old_dy
            right[x] = dx if stronger else old_dx


@numba.njit(cache=True, nogil=True, fastmath=True)
def _nearest_directions(
    down: np.ndarray, right: np.ndarray, direction: np.ndarray, magnitude: np.ndarray
) -> None:
    for x in range(len(down)):
        dy, dx = down[x], right[x]
        best, nearest = dx, np.float32(0)
        for k in range(1, DIRECTIONS):
            along = dx * _COS[k] + dy * _SIN[k]
            closer = abs(along) > abs(best)
            best = along if closer else best
            nearest = np.float32(k) if closer else nearest
        direction[x] = np.int32(nearest + np.float32(DIRECTIONS) if best < 0 else nearest)
        magnitude[x] = np.sqrt(dy * dy + dx * dx)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _histograms(planes: np.ndarray, cell: int) -> np.ndarray:
    """Vote bilinearly into cells, with one spare cell all round to save bounds checks."""
    _, height, width = planes.shape
    rows, columns, bins = height // cell, width // cell, 2 * DIRECTIONS
    inner = max(min(width - 2, columns * cell - 1), 0)
    first_bin, share = np.empty(inner, np.uint32), np.empty(inner, np.float32)
    for x in range(inner):
        column = (x + 1.5) / cell + 0.5
        first_bin[x], share[x] = int(column) * bins, column - int(column)
    down, right = np.empty(inner, np.float32), np.empty(inner, np.float32)
    direction, magnitude = np.empty(inner, np.uint32), np.empty(inner, np.float32)
    votes = np.empty((columns + 2) * bins, np.float32)
    histograms = np.zeros((rows + 2, len(votes)), np.float32)
    for y in range(1, min(height - 1, rows * cell)):
        _strongest_gradients(planes, y, down, right)
        _nearest_directions(down, right, direction, magnitude)
        votes[:] = 0
        for x in range(inner):
            index, part = first_bin[x] + direction[x], magnitude[x] * share[x]
            votes[index] += magnitude[x] - part
            votes[index + np.uint32(bins)] += part
        row = (y + 0.5) / cell + 0.5
        upper, lower = histograms[int(row)], histograms[int(row) + 1]
        weight = np.float32(row - int(row))
        for i in range(len(votes)):
            part = weight * votes[i]
            upper[i] += votes[i] - part
            lower[i] += part
    return histograms.reshape(rows + 2, columns + 2, bins)


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _normalise(histograms: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Normalise each cell by its four 2×2 blocks, a row of cells at a time to vectorise."""
    rows, columns = histograms.shape[0] - 2, histograms.shape[1] - 2
    if features.size == 0:
        return features
    energy = np.empty((rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            bins, total = histograms[y + 1, x + 1], np.float32(0)
            for k in range(DIRECTIONS):
                total += (bins[k] + bins[k + DIRECTIONS]) ** 2
            energy[y, x] = total
    gains = np.empty((rows + 1, columns + 1), np.float32)
    for y in range(rows + 1):
        above, below = energy[max(y - 1, 0)], energy[min(y, rows - 1)]
        for x in range(columns + 1):
            left, right = max(x - 1, 0), min(x, columns - 1)
            block = above[left] + above[right] + below[left] + below[right]
            gains[y, x] = np.float32(1) / np.sqrt(block + _EPSILON)

    raw = np.empty((3 * DIRECTIONS, columns), np.float32)
    out = np.empty((HOG_CHANNELS, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            for k in range(DIRECTIONS):
                forward = histograms[y + 1, x + 1, k]
                backward = histograms[y + 1, x + 1, k + DIRECTIONS]
                raw[k, x], raw[k + DIRECTIONS, x] = forward, backward
                raw[k + 2 * DIRECTIONS, x] = forward + backward
        out[:] = 0
        for block in range(4):
            gain, texture = gains[y + block // 2, block % 2 :], out[3 * DIRECTIONS + block]
            for k in range(2 * DIRECTIONS):
                for x in range(columns):
                    out[k, x] += _HALF * min(raw[k, x] * gain[x], _CLIP)
            for k in range(2 * DIRECTIONS, 3 * DIRECTIONS):
                for x in range(columns):
                    value = min(raw[k, x] * gain[x], _CLIP)
                    out[k, x] += _HALF * value
                    texture[x] += _ENERGY_WEIGHT * value
        for x in range(columns):
            for k in range(HOG_CHANNELS):
                features[y, x, k] = out[k, x]
    return features
