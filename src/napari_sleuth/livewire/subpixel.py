"""Placing an outline between the pixels, where the edge is."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .channels import Channels

ACROSS = np.arange(-4, 4.5, 0.5)  # pixels from the outline at which the image is looked at
ALONG = 1.2  # pixels of outline over which noise is averaged
WIDTH = 2.5  # how far an edge's slope reaches to each side
ROUNDING = (0.45, 0.7)  # mean offsets that whole pixels do, and do not, explain
SOFT = (0.4, 0.7)  # the variances of the slope of a sharp edge, and of a soft one
FARTHEST = 2.0  # an edge further away than this is not the one that was traced


def onto_edge(channels: Channels, pixels: np.ndarray, closed: bool) -> np.ndarray:
    """Return (n, 2) pixels moved to the middle of the edge's slope, as far as there is one.

    A wire runs through the centres of pixels, half a pixel inside or outside a sharp edge. That
    would be a third of the area of an object three pixels wide.
    """

    def along(values: np.ndarray, sigma: float = ALONG, order: int = 0) -> np.ndarray:
        return gaussian_filter1d(values, sigma, 0, order, mode="wrap" if closed else "nearest")

    line = along(pixels.astype(float))
    line[[] if closed else [0, -1]] = pixels[[] if closed else [0, -1]]
    tangents = along(line, order=1)
    normals = tangents[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*tangents.T), 1e-9)[:, None]
    slopes = np.diff(along(channels.profiles(line, normals, ACROSS)), axis=1)
    places = (ACROSS[1:] + ACROSS[:-1]) / 2

    start = np.einsum("ij,ij->i", pixels - line, normals)
    contrast = np.einsum("ik,ikc->ic", np.exp(-((places - start[:, None]) ** 2) / 2), slopes)
    contrast /= np.maximum(np.linalg.norm(contrast, axis=1, keepdims=True), 1e-12)
    # The far side of a thin object slopes the other way.
    rises, middle = np.einsum("ikc,ic->ik", slopes, contrast).clip(0), start
    for _ in range(4):
        offsets = places - middle[:, None]
        weights = rises * np.exp(-((offsets / WIDTH) ** 4))
        height = weights.sum(axis=1) + 1e-12
        middle = middle + (weights * offsets).sum(axis=1) / height
    # Blur of variance v draws an edge of curvature k inwards by k v / 2.
    speed = np.maximum(np.square(along(line, 2, 1)).sum(axis=1), 0.1)
    bend = np.einsum("ij,ij->i", along(along(line, 2, 1), 1, 1), normals) / speed
    variance = (weights * offsets**2).sum(axis=1) / height
    middle -= bend.clip(-0.4, 0.4) * variance / 2

    clear = (height / max(channels.noise, 1e-3) - 1.5).clip(0, 1)
    trust = along(clear * (2 * (FARTHEST - np.abs(middle - start))).clip(0, 1))
    # An outline that keeps to the foot or the shoulder of a soft edge all round is meant to.
    habit = trust @ (start - middle) / (trust.sum() + 1e-9)
    meant = np.interp(abs(habit), ROUNDING, (0, 1)) * np.interp(np.median(variance), SOFT, (0, 1))
    middle += meant * habit
    smooth = line + along(pixels - line)
    placed = smooth + trust[:, None] * (line + middle[:, None] * normals - smooth)
    # Where the image cuts an object off, it has the whole of the outermost pixels.
    last = np.subtract(channels.shape, 1)
    if closed:
        placed = np.where(pixels == 0, -0.5, np.where(pixels == last, last + 0.5, placed))
    return placed.clip(-0.5, last + 0.5)
