"""Bringing closer the neighbours whose keypoints line up: other views of the same scene."""

import numpy as np

from ..describing.appearance import Appearances
from ..describing.keypoints import Keypoints
from ..ranking.walk import SCALE_RANK
from .geometry import align

CHECKED, KEYPOINTS = 4, 256
CHANCE, CERTAIN = 3, 7  # inliers
GAIN = 2.0  # in units of the drop from an item's nearest to its eighth


def verified_row(
    ours: Keypoints, neighbours: np.ndarray, closeness: np.ndarray, items: Appearances
) -> tuple[np.ndarray, np.ndarray]:
    """Return an item's row of the graph, with those of its first that are verified raised."""
    first = [n for n in neighbours[:CHECKED].tolist() if n >= 0]
    inliers = [align(ours, items[n].keypoints, KEYPOINTS).inliers for n in first]
    if max(inliers, default=0) <= CHANCE:
        return neighbours, closeness
    drop = np.ptp(closeness[: SCALE_RANK + 1][neighbours[: SCALE_RANK + 1] >= 0])
    raised = closeness.copy()
    raised[: len(first)] += np.interp(inliers, (CHANCE, CERTAIN), (0, GAIN * drop))
    order = np.argsort(-raised, kind="stable")
    return neighbours[order], raised[order]
