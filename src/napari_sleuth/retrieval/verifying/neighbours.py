"""Bringing closer the neighbours whose keypoints line up: other views of the same scene."""

import numpy as np

from ..describing.appearance import Appearances
from ..describing.keypoints import Keypoints
from ..ranking.walk import SCALE_RANK
from .geometry import align

CHECKED, KEYPOINTS = 4, 256
CHANCE, CERTAIN = 3, 7  # inliers
GAIN = 2.0  # in units of the drop from an item's nearest to its eighth


def certainties(ours: Keypoints, neighbours: np.ndarray, items: Appearances) -> np.ndarray:
    """Return how surely each of an item's first neighbours shows the same scene, from 0 to 1."""
    first = [n for n in neighbours[:CHECKED].tolist() if n >= 0]
    inliers = [align(ours, items[n].keypoints, KEYPOINTS).inliers for n in first]
    return np.interp(inliers, (CHANCE, CERTAIN), (0, 1))


def raise_verified(neighbours: np.ndarray, closeness: np.ndarray, certain: np.ndarray) -> None:
    """Raise the first entries of a row of the graph by their `certainties`, and sort it again."""
    if certain.any():
        drop = np.ptp(closeness[: SCALE_RANK + 1][neighbours[: SCALE_RANK + 1] >= 0])
        closeness[: len(certain)] += GAIN * drop * certain
        order = np.argsort(-closeness, kind="stable")
        neighbours[:], closeness[:] = neighbours[order], closeness[order]
