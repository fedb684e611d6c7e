"""Weighing the features for one query, and adding up their evidence."""

import numpy as np

from .matches import Matches

NEAREST = 3


def query_weights(matches: Matches, reliability: np.ndarray) -> np.ndarray:
    """Return (features, queries, 1) weights, higher where a feature's best matches stand out."""
    best = np.sort(matches.standard)[..., -NEAREST:].mean(2, keepdims=True)
    return shares(reliability[:, None, None] * np.maximum(best, 0))


def shares(weights: np.ndarray) -> np.ndarray:
    """Scale weights to sum to 1 over the features, which are the first axis."""
    weights = weights + 1e-12
    return (weights / weights.sum(0)).astype(np.float32)


def fuse(standard: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted sum over features of the evidence that standard scores give.

    The evidence is a log likelihood ratio. Similar pairs vary more than dissimilar ones, which
    makes it grow with the square of a high score.
    """
    return (weights * (standard + 0.3 * np.square(np.maximum(standard, 0)))).sum(0)
