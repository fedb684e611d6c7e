"""The global features of a picture: GIST and the HSV histogram."""

from functools import cache

import cv2
import numpy as np
from scipy import fft

from ..vectors import unit

GIST_SIDE, GIST_SCALES, GIST_ORIENTATIONS, GIST_CELLS = 128, 4, 8, 4
HSV_SIDE, HSV_BINS = 128, (20, 10, 5)
GREY_BINS = 32


def gist(picture: np.ndarray) -> np.ndarray:
    """Return the root Gabor energy of an RGB picture, by scale, orientation, row and column.

    This is the descriptor of Oliva and Torralba (2001), with 4 × 8 × 4 × 4 values.
    """
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    detail = np.log1p(_square(grey, GIST_SIDE).astype(np.float32))
    if not np.ptp(detail):
        return np.zeros(GIST_SCALES * GIST_ORIENTATIONS * GIST_CELLS**2, np.float32)
    detail -= cv2.GaussianBlur(detail, (0, 0), 6)
    detail /= 0.2 + np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 6))
    spectrum = fft.fft2(detail).ravel()
    energies = []
    for frequencies, gains in _gabor_bands():
        energy = np.abs(fft.ifft2(spectrum[frequencies] * gains, norm="forward", overwrite_x=True))
        cell = energy.shape[-1] // GIST_CELLS
        rows = energy.reshape(GIST_ORIENTATIONS, GIST_CELLS, cell, -1).mean(2)
        energies.append(rows.reshape(-1, cell).mean(1))
    return unit(np.sqrt(np.concatenate(energies)))


def hsv(picture: np.ndarray) -> np.ndarray:
    """Return the flattened colour histogram of an RGB picture, with the centre weighted most.

    The bins are 20 hues × 10 saturations × 5 values, then 32 values for grey pixels, which have
    no hue. A root keeps a large background from drowning the rest.
    """
    colours = cv2.cvtColor(_square(picture, HSV_SIDE), cv2.COLOR_RGB2HSV_FULL).reshape(-1, 3)
    hue, saturation, value = colours.T.astype(np.intp, order="C")
    hues, saturations, values = HSV_BINS
    coloured = ((hue * hues >> 8) * saturations + (saturation * saturations >> 8)) * values
    coloured += value * values >> 8
    first_grey = hues * saturations * values
    bins = np.where(saturation > 0, coloured, first_grey + (value * GREY_BINS >> 8))
    return unit(np.bincount(bins, _centre_weights(), first_grey + GREY_BINS) ** 0.3)


def _square(picture: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)


@cache
def _centre_weights() -> np.ndarray:
    profile = np.exp(-0.5 * (np.linspace(-1, 1, HSV_SIDE) / 0.6) ** 2)
    return np.outer(profile, profile).ravel()


@cache
def _gabor_bands() -> list[tuple[np.ndarray, np.ndarray]]:
    """Return for each scale the (orientation, row, column) spectrum positions and their gains.

    Only a window round each filter's peak is transformed back. Moving a band to zero frequency
    leaves the magnitude of its response unchanged, and the transforms are 12 times smaller.
    """
    bands = []
    angles = np.pi * np.arange(GIST_ORIENTATIONS)[:, None, None] / GIST_ORIENTATIONS
    for scale, side in zip(range(GIST_SCALES), (64, 32, 24, 12), strict=True):
        peak = 0.3 * GIST_SIDE / 1.85**scale
        offsets = np.arange(side) - side // 2
        rows = np.round(peak * np.sin(angles)).astype(int) + offsets[:, None]
        columns = np.round(peak * np.cos(angles)).astype(int) + offsets
        turn = (np.arctan2(rows, columns) - angles + np.pi) % (2 * np.pi) - np.pi
        gains = np.exp(-3.5 * (np.hypot(rows, columns) / peak - 1) ** 2 - 2 * np.pi * turn**2)
        positions = rows % GIST_SIDE * GIST_SIDE + columns % GIST_SIDE
        bands.append((positions, gains.astype(np.float32)))
    return bands
