"""Sampling the patches that discovery starts from."""

import numpy as np

from ..boxes import suppress
from .corpus import FlatPyramid

_FLAT, _COVERED = 1e-3, 0.6


def sample_patches(pyramid: FlatPyramid, count: int, random: np.random.Generator) -> np.ndarray:
    """Draw windows in proportion to their gradient energy, without flat or covered ones."""
    textured = np.flatnonzero(pyramid.energy > _FLAT)
    # Sorting exponential waiting times is a weighted draw without replacement.
    waits = random.exponential(1 / pyramid.energy[textured].astype(float))
    drawn = textured[np.argsort(waits)[: 2 * count]]
    return drawn[np.sort(suppress(pyramid.boxes[drawn], pyramid.energy[drawn], _COVERED))[:count]]
