"""Background statistics of feature maps, for whitened LDA (Hariharan, Malik and Ramanan, 2012).

Cells are taken to be stationary, so the covariance of a window follows from the covariance of two
cells at each offset. That can be estimated from a single image, which the full matrix cannot.

Its Cholesky factor is computed and applied one row of the window at a time. That takes half the
memory of LAPACK's, whose wrappers would also hold the GIL, and freeze the viewer, for seconds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from ...images import tiles

_TILE = 40
_TILES_A_STEP = 32


class _Band(NamedTuple):
    """The rows of the factor that belong to one row of the window."""

    own: slice
    left: np.ndarray
    diagonal: np.ndarray
    inverse_of_diagonal: np.ndarray


class Background:
    """The mean and covariance of windows of one shape.

    Parameters
    ----------
    maps : sequence of (rows, columns, channels) arrays
    shape : (int, int)
        The size of a window in cells.
    ridge : float or (channels,) array
        Added to each channel's variance.
    """

    def __init__(
        self, maps: Sequence[np.ndarray], shape: tuple[int, int], ridge: float | np.ndarray
    ) -> None:
        count = sum(cells.shape[0] * cells.shape[1] for cells in maps)
        cell_mean = sum(cells.sum((0, 1), dtype=float) for cells in maps) / count
        cell_mean = np.asarray(cell_mean, np.float32)
        lags = _autocorrelation(maps, cell_mean, shape) / np.float32(count)
        lags[0, 0] += np.diag(np.broadcast_to(ridge, len(cell_mean)))
        self._ridge = np.tile(np.broadcast_to(ridge, len(cell_mean)), np.prod(shape))
        self.mean = np.tile(cell_mean, np.prod(shape))
        self._bands: list[_Band] = []
        columns, size = np.arange(shape[1]), shape[1] * len(cell_mean)
        # Side by side, the covariances of a window's last row with each of its rows.
        last = lags[np.arange(1 - shape[0], 1)[:, None], (columns - columns[:, None])[:, None]]
        last = last.transpose(0, 3, 1, 2, 4).reshape(size, -1)
        for start in range(0, len(self.mean), size):
            left = self._forward(last[:, -size - start : -size])
            # SciPy has a BLAS of its own, whose idle threads would compete with NumPy's.
            root = np.linalg.cholesky(last[:, -size:] - left @ left.T)
            self._bands.append(_Band(slice(start, start + size), left, root, _invert_lower(root)))

    def whiten(self, windows: np.ndarray) -> np.ndarray:
        """Map windows to (n, features) rows in which background has mean 0 and covariance 1."""
        return self._forward(windows.reshape(-1, len(self.mean)).astype(np.float32) - self.mean)

    def filters(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and biases that score raw windows as `directions` do whitened ones."""
        weights = directions.astype(np.float32)
        for own, left, _, inverse in reversed(self._bands):
            weights[:, own] = weights[:, own] @ inverse
            weights[:, : own.start] -= weights[:, own] @ left
        return weights, -weights @ self.mean

    def covariance_of(self, filters: np.ndarray) -> np.ndarray:
        """Return the covariance of the scores that these filters give the background."""
        coloured = filters.astype(np.float32)
        for own, left, root, _ in self._bands:
            coloured[:, : own.start] += coloured[:, own] @ left
            coloured[:, own] = coloured[:, own] @ root
        return coloured @ coloured.T - (filters * self._ridge) @ filters.T

    def _forward(self, rows: np.ndarray) -> np.ndarray:
        """Multiply rows by the inverse of the factor, as far as that is known."""
        solved = np.empty(rows.shape, np.float32)
        for own, left, _, inverse in self._bands:
            solved[:, own] = (rows[:, own] - solved[:, : own.start] @ left.T) @ inverse.T
        return solved


def _invert_lower(matrix: np.ndarray) -> np.ndarray:
    """Invert a lower triangular matrix by halves, which is far less work than a general one."""
    if (half := len(matrix) // 2) < 24:
        return np.linalg.inv(matrix)
    first, second = _invert_lower(matrix[:half, :half]), _invert_lower(matrix[half:, half:])
    below = -second @ matrix[half:, :half] @ first
    return np.block([[first, np.zeros_like(below.T)], [below, second]])


def _autocorrelation(
    maps: Sequence[np.ndarray], mean: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Sum products of cells at each offset; negative offsets index from the end.

    Zero padding tapers long offsets, which keeps the covariance positive definite.
    """
    size = [fft.next_fast_len(_TILE + side, real=True) for side in shape]
    parts = [cells[tile] for cells in maps for tile in tiles(cells.shape, _TILE)]
    power = np.zeros((size[0], size[1] // 2 + 1, len(mean), len(mean)), np.complex128)
    for first in range(0, len(parts), _TILES_A_STEP):
        step = parts[first : first + _TILES_A_STEP]
        padded = np.zeros((*size, len(step), len(mean)), np.float32)
        for index, part in enumerate(step):
            padded[: part.shape[0], : part.shape[1], index] = part - mean
        spectra = fft.rfft2(padded, axes=(0, 1))
        power += spectra.conj().swapaxes(2, 3) @ spectra
    return fft.irfft2(power, size, axes=(0, 1)).astype(np.float32)
