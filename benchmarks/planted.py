"""Stained cells planted in fibrous tissue, for timing. No default was tuned on them."""

from functools import cache

import cv2
import numpy as np

PERIOD = 1021
CORNERS = 48
MARGIN = 34
GLASS, CYTOPLASM, NUCLEUS = (226, 204, 214), (160, 112, 170), (84, 52, 128)


def scatter(rows, columns, pitch, seed):
    """Return (n, CORNERS, 2) lobed outlines, one somewhere in each square of a grid."""
    rng = np.random.default_rng(seed)
    squares = pitch * np.indices((rows, columns)).reshape(2, -1).T
    centres = squares + rng.uniform(MARGIN, pitch - MARGIN, squares.shape)
    turn = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    radii = rng.uniform(20, 26, (len(centres), 1))
    for lobes in (2, 3, 5):
        phases = rng.uniform(0, 2 * np.pi, (len(centres), 1))
        radii = radii * (1 + 0.16 / lobes * np.cos(lobes * turn + phases))
    return centres[:, None] + radii[..., None] * np.c_[np.sin(turn), np.cos(turn)]


def boxes_of(outlines):
    return np.hstack([outlines.min(axis=1), outlines.max(axis=1) + 1]).astype(int)


def draw(outlines, shape, corner=(0, 0)):
    """Return a window of the endless RGB picture. Windows that touch join without a seam."""
    rows, columns = np.ogrid[corner[0] : corner[0] + shape[0], corner[1] : corner[1] + shape[1]]
    image = np.tile(np.uint8(GLASS), (*shape, 1))
    near = abs(outlines[:, 0] - corner - np.divide(shape, 2)) < np.divide(shape, 2) + 2 * MARGIN
    for outline in outlines[near.all(axis=1)] - corner:
        nucleus = 0.45 * outline + 0.45 * outline.mean(axis=0) + 0.1 * outline[0]
        for points, colour in ((outline, CYTOPLASM), (nucleus, NUCLEUS)):
            sixteenths = np.int32(16 * points[:, ::-1])
            cv2.fillPoly(image, [sixteenths], colour, cv2.LINE_AA, shift=4)
    fibres = _fibres().take(rows.ravel(), 0, mode="wrap").take(columns.ravel(), 1, mode="wrap")
    return cv2.subtract(image, fibres)


@cache
def _fibres():
    """Return how much darker each pixel is, in a texture that repeats every PERIOD pixels."""
    rng = np.random.default_rng(0)
    spectrum = np.fft.fft2(rng.normal(size=(PERIOD, PERIOD)))
    frequency = np.hypot(*np.meshgrid(*2 * [np.fft.fftfreq(PERIOD)]))
    coarse, fine = (np.fft.ifft2(spectrum * np.exp(-((w * frequency) ** 2))).real for w in (50, 4))
    darkness = 26 * np.exp(-((4 * coarse / coarse.std()) ** 2)) + 3 * fine / fine.std() + 10
    return np.uint8(darkness.clip(0)[..., None] * (0.8, 1, 0.7))
