"""The costs and training of Mortensen and Barrett's Intelligent Scissors (1995, 1998)."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .channels import Channels, blur
from .evidence import crop
from .grid import LENGTHS, STEPS, TILE

KERNELS = ((5, 0.45), (9, 0.55))  # size, and share in the zero-crossing cost
SIDE = 2  # pixels from the edge to its inside and outside values
TRAINING_LENGTH = 64
BINS = 256
# Zero crossing, direction and gradient magnitude; then the edge, inside and outside values.
STATIC_WEIGHTS = np.array([0.43, 0.43, 0.14, 0, 0, 0])
TRAINED_WEIGHTS = np.array([0.3, 0.1, 0.3, 0.1, 0.1, 0.1])


class Features(NamedTuple):
    """The paper's features over a block of pixels."""

    off_crossing: np.ndarray  # f_Z
    along: np.ndarray  # D': the unit gradient turned by 90°, as (2, rows, columns)
    magnitude: np.ndarray  # G
    values: np.ndarray  # edge, inside and outside, as (3, rows, columns)


class PublishedCosts:
    """The paper's costs for the wire that starts at the end of `contour`."""

    prices = np.tile(np.arange(1, 257), (8, 1))

    def __init__(self, channels: Channels, contour: np.ndarray, training: bool) -> None:
        self._channels = channels
        rows, columns = channels.window
        corner = np.array([rows.start, columns.start])
        nearby = features(channels, *corner, *(np.array([rows.stop, columns.stop]) - corner))
        self._largest = max(float(nearby.magnitude.max()), 1e-30)

        recent = contour[-TRAINING_LENGTH:] - corner
        self._blend = (len(recent) - 1) / (TRAINING_LENGTH - 1) if training else 0.0
        newest_most = np.arange(1, len(recent) + 1)
        samples = self._bins(nearby)[:, recent[:, 0], recent[:, 1]]
        counts = np.array([np.bincount(bins, newest_most, BINS) for bins in samples])
        smooth = ndimage.gaussian_filter1d(counts, 4, mode="constant")
        self._learned = 1 - smooth / smooth.max(axis=1, keepdims=True)

    def levels(self, top: int, left: int) -> np.ndarray:
        """Return the (TILE, TILE, 8) cost levels of one tile."""
        block = features(self._channels, top - 1, left - 1, TILE + 2, TILE + 2)
        learned = [cost[bins] for cost, bins in zip(self._learned, self._bins(block), strict=True)]
        static, trained = (1 - self._blend) * STATIC_WEIGHTS, self._blend * TRAINED_WEIGHTS
        zero, direction, _, *value_weights = static + trained
        of_pixel = zero * block.off_crossing + np.tensordot(value_weights, learned[1:], 1)
        weakness = 1 - np.minimum(block.magnitude / self._largest, 1)
        of_gradient = static[2] * weakness + trained[2] * learned[0]

        costs = np.empty((TILE, TILE, 8))
        for link, ((down, across), length) in enumerate(zip(STEPS, LENGTHS, strict=True)):
            q = np.s_[1 + down : 1 + down + TILE, 1 + across : 1 + across + TILE]
            dot = (block.along[0] * down + block.along[1] * across) / length
            at_p, at_q = crop(dot, 1), dot[q]
            angles = np.arccos(np.clip([np.abs(at_p), np.where(at_p < 0, -at_q, at_q)], -1, 1))
            turning = 2 / (3 * np.pi) * angles.sum(axis=0)
            costs[..., link] = of_pixel[q] + direction * turning + of_gradient[q] * length / 2**0.5
        return np.round(255 * costs).astype(np.uint8)

    def _bins(self, block: Features) -> np.ndarray:
        trainable = np.concatenate([[block.magnitude / self._largest], block.values])
        return np.clip(trainable * BINS, 0, BINS - 1).astype(int)


def features(channels: Channels, top: int, left: int, height: int, width: int) -> Features:
    """Return the paper's features in a block."""
    margin = KERNELS[-1][0] // 2 + 2
    planes = channels.read(top - margin, left - margin, height + 2 * margin, width + 2 * margin)
    off_crossing = np.zeros(planes.shape[1:], np.float32)
    gradient, magnitude = np.zeros((2, *planes.shape[1:]), np.float32), np.zeros_like(off_crossing)
    for size, share in KERNELS:
        sigma = size / 6
        smooth = blur(planes, sigma, size // 2)
        crossings = [zero_crossings(ndimage.laplace(band)) for band in smooth]
        off_crossing += share * ~np.any(crossings, axis=0)
        for band in smooth:
            candidate = np.multiply(np.gradient(band), np.float32(sigma))
            strength = np.hypot(*candidate)
            np.copyto(gradient, candidate, where=strength > magnitude)
            np.maximum(magnitude, strength, out=magnitude)

    magnitude = crop(magnitude, margin)
    unit = crop(gradient, margin) / np.maximum(magnitude, 1e-30)
    grey, pixel = planes.mean(axis=0), np.indices((height, width)) + margin
    values = [grey[tuple(pixel + np.round(k * unit).astype(int))] for k in (0, SIDE, -SIDE)]
    along = np.array([unit[1], -unit[0]])
    return Features(crop(off_crossing, margin), along, magnitude, np.array(values))


def zero_crossings(laplacian: np.ndarray) -> np.ndarray:
    """Mark, of each two neighbours with opposite signs, the one nearer zero."""
    # Rounding errors on a flat or evenly sloping area are not crossings.
    signs = np.sign(laplacian) * (np.abs(laplacian) > 1e-6)
    sizes, found = np.abs(laplacian), np.zeros(laplacian.shape, bool)
    for a, b in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        opposite = signs[a] * signs[b] < 0
        found[a] |= opposite & (sizes[a] <= sizes[b])
        found[b] |= opposite & (sizes[b] < sizes[a])
    return found
