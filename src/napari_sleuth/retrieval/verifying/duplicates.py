"""Finding the items that are copies of each other."""

import math
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...images import Image, LazyPlane
from ...parallel import on_spare_cores
from ...progress import Progress, silent, track
from ..describing.appearance import Appearance, Appearances
from ..describing.pictures import pictures_of
from ..ranking.ranker import Ranker
from ..vectors import blocks, unit
from .geometry import Alignment, align
from .pixels import correlation, details, largest_difference, overlay

CANDIDATES, PAIRS_A_STEP = 4, 64
THRESHOLD = 0.97
PLAUSIBLE = 0.4
PATTERN_SIDE = 32
KEYPOINTS, LEAST_INLIERS = 64, 12
BORDER = 2.5  # pixels of a thumbnail that alignment can lose
COMPARED_PIXELS = 768**2
BLANK = 0.1  # grey levels of detail


def duplicate_groups(
    ranker: Ranker,
    items: Appearances | None,
    original: Callable[[int], Image | None],
    threshold: float = THRESHOLD,
    progress: Progress = silent,
) -> list[np.ndarray]:
    """Return the groups of items that are chained by being copies, largest first.

    Features cannot tell a recompressed copy from another dish of the same experiment. So neighbours
    are aligned, and then no detail may differ: in their thumbnails, and in every plane of their
    `original` images, where those can be read.
    """
    pairs, likeness = _neighbours(ranker, progress)
    if items is None:
        pairs = pairs[likeness >= threshold - 1e-5]
    else:
        check = _CopyCheck(items, original, threshold)
        pairs = pairs[likeness >= min(PLAUSIBLE, threshold)]
        verdicts: list[bool] = []
        for first in track(range(0, len(pairs), PAIRS_A_STEP), "Comparing pixels", progress):
            step = pairs[first : first + PAIRS_A_STEP].tolist()
            verdicts += on_spare_cores(lambda pair: check(*pair), step)
        pairs = pairs[np.array(verdicts, bool)]
    size = len(ranker.graph.neighbours)
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (size, size))
    labels = connected_components(graph, directed=False)[1]
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return sorted((group for group in groups if len(group) > 1), key=len, reverse=True)


def _neighbours(ranker: Ranker, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, 2) near items, and their mean cosine over the features that see anything."""
    nearest = ranker.graph.neighbours[:, :CANDIDATES]
    rows, ranks = np.nonzero(nearest >= 0)
    pairs = np.unique(np.sort(np.column_stack([rows, nearest[rows, ranks]])), axis=0)
    likeness = [np.zeros(0)]
    for block in track(blocks(pairs), "Comparing neighbours", progress):
        cosines, seen = np.zeros((2, len(block)))
        for space in ranker.spaces:
            first, second = space.rows(block[:, 0]), space.rows(block[:, 1])
            cosines += np.einsum("ij,ij->i", first, second)
            seen += first.any(1) | second.any(1)
        likeness.append(cosines / np.maximum(seen, 1))
    return pairs, np.concatenate(likeness)


class _CopyCheck:
    def __init__(
        self, items: Appearances, original: Callable[[int], Image | None], threshold: float
    ) -> None:
        self._items, self._original, self._threshold = items, original, threshold - 1e-5
        # A lower threshold allows as much more difference in the details as in the whole.
        self._tolerance = math.sqrt((1 - self._threshold) / (1 - THRESHOLD))
        self._pattern = lru_cache(1024)(lambda item: _pattern(items[item].thumbnail))

    def __call__(self, a: int, b: int) -> bool:
        first, second = self._items[a], self._items[b]
        in_place = self._pattern(a) @ self._pattern(b) >= self._threshold
        if in_place and self._agree(a, b, Alignment()):
            return True
        alignment = align(first.keypoints, second.keypoints, KEYPOINTS)
        return self._lines_up(first, second, alignment) and self._agree(a, b, alignment)

    def _lines_up(self, first: Appearance, second: Appearance, alignment: Alignment) -> bool:
        """Return whether one thumbnail is the other, turned or slightly trimmed."""
        if alignment.inliers < LEAST_INLIERS or abs(math.log(abs(alignment.gain))) > 0.1:
            return False
        ours, theirs, shared = overlay(first.thumbnail, second.thumbnail, alignment)
        # The smaller lies within the other, unlike the next frame of a film that drifts.
        sides = np.array([one.thumbnail.shape[:2] for one in (first, second)])
        zoom = abs(alignment.gain) * math.sqrt(sides[1].prod() / sides[0].prod())
        sides = sides * np.array([[min(zoom, 1)], [min(1 / zoom, 1)]])
        covers = shared.sum() >= (sides - BORDER).prod(1).min()
        return covers and correlation(ours, theirs, shared) >= self._threshold

    def _agree(self, a: int, b: int, alignment: Alignment) -> bool:
        try:
            first, second = self._original(a), self._original(b)
            if first is not None and second is not None:
                planes = [_planes(image) for image in (first, second)]
                return len(planes[0]) == len(planes[1]) and all(
                    self._same_pixels(_picture(ours), _picture(theirs), alignment)
                    for ours, theirs in zip(*planes, strict=True)
                )
        except OSError, ValueError:  # the files have gone since they were indexed
            pass
        return self._same_pixels(self._items[a].thumbnail, self._items[b].thumbnail, alignment)

    def _same_pixels(self, first: np.ndarray, second: np.ndarray, alignment: Alignment) -> bool:
        if np.array_equal(first, second):
            return True
        first, second, shared = overlay(first, second, alignment)
        # Empty fields differ in nothing but their noise.
        fine = details(first), details(second)
        blank = max(one.std() for one in fine) < BLANK
        alike = blank or correlation(*fine, shared) >= 1 - 0.3 * self._tolerance
        return alike and largest_difference(first, second, shared) <= self._tolerance


def _planes(image: Image) -> list[LazyPlane]:
    return [image.plane(position) for position in image.positions()]


def _picture(plane: LazyPlane) -> np.ndarray:
    return pictures_of([plane], most_pixels=COMPARED_PIXELS)[0]


def _pattern(picture: np.ndarray) -> np.ndarray:
    """Return a unit vector of a picture's contrasts. That of a blank picture is its colour."""
    small = cv2.resize(picture, (PATTERN_SIDE,) * 2, interpolation=cv2.INTER_AREA).reshape(-1, 3)
    colour = small.mean(0)
    return unit(np.append(small - colour, colour / 4 - 32))
