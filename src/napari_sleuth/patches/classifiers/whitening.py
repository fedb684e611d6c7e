"""Background statistics of feature maps, for whitened LDA (Hariharan, Malik and Ramanan, 2012).

Cells are taken to be stationary, so the covariance of a window follows from the covariance of two
cells at each offset. That can be estimated from a single image, which the full matrix cannot.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from ...images import tiles

_TILE = 40
_TILES_A_STEP = 32
_TOLERANCE, _MOST_ITERATIONS, _TINY = 0.01, 100, np.float32(1e-20)


class Background:
    """The mean and covariance of windows, up to a largest size.

    Parameters
    ----------
    maps : sequence of (rows, columns, channels) arrays
    reach : int
        The longest side of a window, in cells.
    ridge : float or (channels,) array
        Added to each channel's variance when the covariance is inverted.

    Attributes
    ----------
    mean, ridge : (channels,) arrays
    lags : (2 * reach - 1, 2 * reach - 1, channels, channels) array
        The covariance of two cells at each offset, with no offset in the middle.
    """

    def __init__(self, maps: Sequence[np.ndarray], reach: int, ridge: float | np.ndarray) -> None:
        count = sum(cells.shape[0] * cells.shape[1] for cells in maps)
        mean = sum(cells.sum((0, 1), dtype=float) for cells in maps) / count
        self.mean, self.reach = np.asarray(mean, np.float32), reach
        self.ridge = np.full(len(self.mean), ridge, np.float32)
        self.lags = _autocorrelation(maps, self.mean, reach) / np.float32(count)

    def covariance_of(self, filters: np.ndarray) -> np.ndarray:
        """Return the covariance of the scores of (n, rows, columns, channels) filters."""
        shape = np.array(filters.shape[1:3])
        coloured = _convolve(filters, self._spectrum(shape, 2 * shape))
        return np.tensordot(coloured, filters, ([1, 2, 3], [1, 2, 3]))

    def solve(self, windows: np.ndarray) -> np.ndarray:
        """Multiply a few (n, rows, columns, channels) windows by the inverse covariance.

        Conjugate gradients need only products with the covariance, which are convolutions. The
        nearest circulant matrix (Chan, 1988) preconditions them.
        """
        shape, ridge = np.array(windows.shape[1:3]), np.diag(self.ridge)
        covariance = self._spectrum(shape, 2 * shape) + ridge
        preconditioner = np.linalg.inv(self._spectrum(shape, shape, taper=True) + ridge)
        residual = windows.astype(np.float32)
        solution, direction = np.zeros_like(residual), _convolve(residual, preconditioner)
        first = error = _dot(residual, direction)
        for _ in range(_MOST_ITERATIONS):
            product = _convolve(direction, covariance)
            step = error / _dot(direction, product)
            solution += step * direction
            residual -= step * product
            guess = _convolve(residual, preconditioner)
            error, before = _dot(residual, guess), error
            if (error <= _TOLERANCE**2 * first + _TINY).all():
                break
            direction = guess + error / before * direction
        return solution

    def _spectrum(self, shape: np.ndarray, period: np.ndarray, taper: bool = False) -> np.ndarray:
        """Return the Fourier transform of the lags that occur in a window."""
        lags = self.lags[*(slice(self.reach - side, self.reach + side - 1) for side in shape)]
        down, across = (
            _waves(np.arange(length), 1 - side + np.arange(2 * side - 1), length)
            * (1 - taper * abs(np.arange(1 - side, side, dtype=np.float32)) / int(side))
            for side, length in zip(shape, period, strict=True)
        )
        return _transform(down, across, lags)


class _Band(NamedTuple):
    """The rows of the Cholesky factor that belong to one row of the window."""

    own: slice
    left: np.ndarray
    inverse_of_diagonal: np.ndarray


class Whitening:
    """The Cholesky factor of a background's covariance, which pays for thousands of windows.

    It is computed and applied one row of the window at a time. That takes half the memory of
    LAPACK's, whose wrappers would also hold the GIL, and freeze the viewer, for seconds.
    """

    def __init__(self, background: Background, shape: tuple[int, int]) -> None:
        self.mean = np.tile(background.mean, np.prod(shape))
        self._bands: list[_Band] = []
        lags, middle = background.lags.copy(), background.reach - 1
        lags[middle, middle] += np.diag(background.ridge)
        columns, size = np.arange(shape[1]), shape[1] * len(background.mean)
        # Side by side, the covariances of a window's last row with each of its rows.
        down, across = np.arange(1 - shape[0], 1)[:, None], (columns - columns[:, None])[:, None]
        last = lags[middle + down, middle + across].transpose(0, 3, 1, 2, 4).reshape(size, -1)
        for start in range(0, len(self.mean), size):
            left = self._forward(last[:, -size - start : -size])
            # SciPy has a BLAS of its own, whose idle threads would compete with NumPy's.
            root = np.linalg.cholesky(last[:, -size:] - left @ left.T)
            self._bands.append(_Band(slice(start, start + size), left, _invert_lower(root)))

    def whiten(self, windows: np.ndarray) -> np.ndarray:
        """Map windows to (n, features) rows in which background has mean 0 and covariance 1."""
        return self._forward(windows.reshape(-1, len(self.mean)).astype(np.float32) - self.mean)

    def filters(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and biases that score raw windows as `directions` do whitened ones."""
        weights = directions.astype(np.float32)
        for own, left, inverse in reversed(self._bands):
            weights[:, own] = weights[:, own] @ inverse
            weights[:, : own.start] -= weights[:, own] @ left
        return weights, -weights @ self.mean

    def _forward(self, rows: np.ndarray) -> np.ndarray:
        """Multiply rows by the inverse of the factor, as far as that is known."""
        solved = np.empty(rows.shape, np.float32)
        for own, left, inverse in self._bands:
            solved[:, own] = (rows[:, own] - solved[:, : own.start] @ left.T) @ inverse.T
        return solved


def _invert_lower(matrix: np.ndarray) -> np.ndarray:
    """Invert a lower triangular matrix by halves, which is far less work than a general one."""
    if (half := len(matrix) // 2) < 24:
        return np.linalg.inv(matrix)
    first, second = _invert_lower(matrix[:half, :half]), _invert_lower(matrix[half:, half:])
    below = -second @ matrix[half:, :half] @ first
    return np.block([[first, np.zeros_like(below.T)], [below, second]])


def _autocorrelation(maps: Sequence[np.ndarray], mean: np.ndarray, reach: int) -> np.ndarray:
    """Sum products of cells at each offset.

    Zero padding tapers long offsets, which keeps the covariance positive definite.
    """
    size = fft.next_fast_len(_TILE + reach - 1, real=True)
    parts = [cells[tile] for cells in maps for tile in tiles(cells.shape, _TILE)]
    offsets, frequencies = np.arange(1 - reach, reach), np.arange(size // 2 + 1)
    down, across = _waves(-offsets, np.arange(size), size), _waves(-offsets, frequencies, size)
    # A real transform leaves out the mirror image of most of its frequencies.
    across[:, 2 * frequencies % size > 0] *= 2
    lags = np.zeros((len(offsets), len(offsets), len(mean), len(mean)))
    for first in range(0, len(parts), _TILES_A_STEP):
        step = parts[first : first + _TILES_A_STEP]
        padded = np.zeros((_TILE, _TILE, len(step), len(mean)), np.float32)
        for index, part in enumerate(step):
            padded[: part.shape[0], : part.shape[1], index] = part - mean
        spectra = fft.fft(fft.rfft(padded, size, axis=1), size, axis=0)
        lags += _transform(down, across, spectra.conj().swapaxes(2, 3) @ spectra).real
    return (lags / size**2).astype(np.float32)


def _waves(frequencies: np.ndarray, offsets: np.ndarray, period: int) -> np.ndarray:
    """Return part of a Fourier matrix. For so few terms, a product is quicker than an FFT."""
    return np.exp(-2j * np.pi * np.outer(frequencies, offsets) / period).astype(np.complex64)


def _transform(down: np.ndarray, across: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Apply one matrix along the first axis of a grid, and another along the second."""
    rows = (down @ grid.reshape(len(grid), -1)).reshape(len(down), grid.shape[1], -1)
    return (across @ rows).reshape(len(down), len(across), *grid.shape[2:])


def _convolve(windows: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    """Convolve (n, rows, columns, channels) windows with matrices, given by their spectrum."""
    period, half = spectrum.shape[:2], spectrum[:, : spectrum.shape[1] // 2 + 1]
    product = fft.rfft2(windows.transpose(1, 2, 0, 3), period, axes=(0, 1)) @ half
    whole = fft.irfft2(product, period, axes=(0, 1))
    return whole[: windows.shape[1], : windows.shape[2]].transpose(2, 0, 1, 3)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first * second).sum((1, 2, 3), keepdims=True).clip(_TINY)
