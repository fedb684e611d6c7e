"""Visual words learned from a collection, and the BOW and VLAD vectors made of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numba
import numpy as np

from ...parallel import parallel_map
from ...progress import Progress, silent, track
from ..vectors import kmeans, nearest_centres, unit

DIMENSIONS, CELLS, WORDS_PER_CELL = 64, 64, 128
WORDS = CELLS * WORDS_PER_CELL
TRAINING_DESCRIPTORS = 100_000
STAGE = "Learning visual words"


@dataclass(frozen=True)
class Vocabulary:
    """A tree of two levels over RootSIFT: VLAD's cells, each split into BOW's words.

    A descriptor is compared with 64 + 128 centres instead of all 8,192 words.

    Attributes
    ----------
    projection
        (64, 128) principal axes of the descriptors, half whitened.
    cells
        (64, 64) centres of the cells.
    words
        (64, 128, 64) centres of each cell's words.
    idf
        (8192,) inverse document frequencies.
    """

    projection: np.ndarray
    cells: np.ndarray
    words: np.ndarray
    idf: np.ndarray

    @classmethod
    def learn(cls, images: Sequence[np.ndarray], progress: Progress = silent) -> Self:
        """Learn from each image's (n, 128) SIFT descriptors, however few they are."""
        pool = np.concatenate(images)
        chosen = np.random.default_rng(0).permutation(len(pool))[:TRAINING_DESCRIPTORS]
        sample = _root(pool[chosen])
        projection = _principal_axes(sample[: 128 * 128])
        points = sample @ projection.T
        cells = kmeans(points[: CELLS * 256], CELLS, iterations=8)
        cell_of = nearest_centres(points, cells)
        words = [
            kmeans(points[cell_of == cell], WORDS_PER_CELL, iterations=3)
            for cell in track(range(CELLS), STAGE, progress)
        ]
        tree = cls(projection, cells, np.stack(words), np.ones(WORDS, np.float32))
        images_with = np.zeros(WORDS)
        for found, _ in parallel_map(tree.quantise, images, STAGE, progress):
            images_with[found] += 1
        idf = np.log((len(images) + 2) / (images_with + 1))
        return replace(tree, idf=idf.astype(np.float32))

    def quantise(self, descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each descriptor's word, and each cell's sum of unit residuals."""
        return _descend(_root(descriptors), self.projection, self.cells, self.words)

    def bow(self, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct words and their unit tf-idf weights. The root tames bursts."""
        words, counts = np.unique(found, return_counts=True)
        return words, unit(np.sqrt(counts) * self.idf[words])


def vlad(residuals: np.ndarray) -> np.ndarray:
    """Return the power-normalised VLAD vector of the cells' residuals."""
    return unit(np.copysign(np.sqrt(np.abs(residuals)), residuals).ravel())


def _root(descriptors: np.ndarray) -> np.ndarray:
    return unit(np.sqrt(descriptors, dtype=np.float32))


def _principal_axes(sample: np.ndarray) -> np.ndarray:
    centred = sample - sample.sum(0) / max(len(sample), 1)
    # The prior keeps the axes defined when there are hardly any descriptors.
    variances, axes = np.linalg.eigh(centred.T @ centred + 0.1 * np.eye(128))
    gains = (variances[-1] / variances[-DIMENSIONS:]) ** 0.25
    return np.ascontiguousarray((axes[:, -DIMENSIONS:] * gains).T, np.float32)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _nearest(point: np.ndarray, centres: np.ndarray) -> tuple[int, float]:
    best, least = 0, np.float32(1e30)
    for centre in range(len(centres)):
        distance = np.float32(0)
        for axis in range(len(point)):
            step = point[axis] - centres[centre, axis]
            distance += step * step
        if distance < least:
            best, least = centre, distance
    return best, float(least)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _descend(
    descriptors: np.ndarray, projection: np.ndarray, cells: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    found = np.empty(len(descriptors), np.int32)
    residuals = np.zeros(cells.shape, np.float32)
    point = np.empty(len(projection), np.float32)
    for n in range(len(descriptors)):
        for axis in range(len(point)):
            total = np.float32(0)
            for i in range(descriptors.shape[1]):
                total += projection[axis, i] * descriptors[n, i]
            point[axis] = total
        cell, distance = _nearest(point, cells)
        found[n] = cell * words.shape[1] + _nearest(point, words[cell])[0]
        gain = 1 / (distance**0.5 + 1e-3)
        for axis in range(len(point)):
            residuals[cell, axis] += (point[axis] - cells[cell, axis]) * gain
    return found, residuals
