"""Small operations on vectors and scores that describing and ranking share."""

import numpy as np
from scipy import sparse

BLOCK = 256
UNUSED = 1e3  # a coordinate that keeps a spare centre far from every point


def unit(vectors: np.ndarray) -> np.ndarray:
    """Return float32 vectors of length 1 along the last axis. Zero vectors stay zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32, copy=False)


def spread_sample(size: int, most: int) -> np.ndarray:
    """Return up to `most` sorted positions out of `size`, the same ones every time."""
    return np.sort(np.random.default_rng(0).permutation(size)[:most])


def blocks(items: np.ndarray, size: int = BLOCK) -> list[np.ndarray]:
    """Cut item numbers or rows into runs that are handled at once."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def top(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the highest scores along the last axis, best first."""
    if count >= scores.shape[-1]:
        return np.argsort(-scores, axis=-1, kind="stable")
    best = np.sort(np.argpartition(-scores, count, axis=-1)[..., :count])
    order = np.argsort(-np.take_along_axis(scores, best, -1), axis=-1, kind="stable")
    return np.take_along_axis(best, order, -1)


def kmeans(points: np.ndarray, count: int, iterations: int) -> np.ndarray:
    """Return `count` centres. Those that have too few points to learn from lie far away.

    scikit-learn's takes longer to import than this takes to learn a whole vocabulary.
    """
    centres = np.full((count, points.shape[1]), UNUSED, np.float32)
    if not len(points):
        centres[0] = 0
        return centres
    used = centres[: 1 + len(points) // 6]
    used[:] = points[spread_sample(len(points), len(used))]
    ones, order = np.ones(len(points), np.float32), np.arange(len(points) + 1)
    for _ in range(iterations):
        nearest = nearest_centres(points, used)
        sums = sparse.csc_array((ones, nearest, order), (len(used), len(points))) @ points
        counts = np.bincount(nearest, minlength=len(used))[:, None]
        np.divide(sums, counts, out=used, where=counts > 0)
    return centres


def nearest_centres(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the position of each point's nearest centre."""
    halves = np.square(centres).sum(1) / 2
    nearest = [(block @ centres.T - halves).argmax(1) for block in blocks(points, 1024)]
    return np.concatenate([np.zeros(0, int), *nearest])
