"""Finding the items that contain what a query shows, and where."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_erosion

from ...progress import Progress, silent, track
from ..describing.appearance import Appearance, Appearances
from ..vectors import blocks, top
from .geometry import Alignment, align, nearest_signatures
from .pixels import correlation, details, overlay

QUERY_KEYPOINTS = 192
MOST_CHECKED, PATIENCE = 500, 25  # candidates, and how many may fail in a row
LEAST_EVIDENCE = 2.5


class Location(NamedTuple):
    """Where a query lies in an item.

    Attributes
    ----------
    plane, outline
        The position in a stack, and the (4, 2) rows and columns of the query's corners.
    inliers, correlation
        How many keypoints agree, and how well the pixels then do.
    in_thumbnail
        The corners as fractions of the thumbnail's height and width.
    """

    plane: tuple[int, ...]
    outline: np.ndarray
    inliers: int
    correlation: float
    in_thumbnail: np.ndarray

    @property
    def evidence(self) -> float:
        """Many keypoints settle it, or a few with pixels that agree."""
        return self.inliers * (0.25 + max(self.correlation, 0) ** 2)


def locate(
    query: Appearance, items: Appearances, progress: Progress = silent
) -> dict[int, Location]:
    """Return the items in which a query is found, the surest first."""
    if not len(query.keypoints.frames):
        return {}
    found, failures = dict[int, Location](), 0
    for item in track(_candidates(query, items, progress).tolist(), "Checking matches", progress):
        location = _verified(query, items[item])
        failures = 0 if location else failures + 1
        if location:
            found[item] = location
        elif failures >= PATIENCE:
            break
    return dict(sorted(found.items(), key=lambda pair: -pair[1].evidence))


def _candidates(query: Appearance, items: Appearances, progress: Progress) -> np.ndarray:
    """Return the items whose best matches stand out most from those of the other items."""
    ours, (theirs, starts) = query.keypoints.signatures[:QUERY_KEYPOINTS], items.signatures
    distances = np.concatenate(
        [
            nearest_signatures(ours, theirs, starts[block[0] : block[-1] + 2])[1]
            for block in track(blocks(np.arange(len(starts) - 1)), "Looking inside", progress)
        ]
    )
    surprise = np.median(distances, 0).astype(np.float32) - distances
    return top(np.sort(surprise)[:, -3:].sum(1), MOST_CHECKED)


def _verified(query: Appearance, item: Appearance) -> Location | None:
    alignment = align(query.keypoints, item.keypoints, 4 * QUERY_KEYPOINTS)
    if alignment.inliers < 2:
        return None
    first, second, shared = overlay(query.thumbnail, item.thumbnail, alignment)
    likeness = correlation(details(first), details(second), binary_erosion(shared, iterations=2))
    corners = _corners(query.thumbnail, alignment)
    shown = corners * math.sqrt(math.prod(item.thumbnail.shape[:2]))
    in_thumbnail = np.column_stack([shown.imag, shown.real]) / item.thumbnail.shape[:2]
    location = Location(*item.in_image(in_thumbnail), alignment.inliers, likeness, in_thumbnail)
    return location if location.evidence >= LEAST_EVIDENCE else None


def _corners(picture: np.ndarray, alignment: Alignment) -> np.ndarray:
    rows, columns = picture.shape[:2]
    corners = np.array([0, columns, columns + 1j * rows, 1j * rows]) / math.sqrt(rows * columns)
    return alignment.gain * corners + alignment.shift
