"""The feature pyramids that discovery goes over again and again, held in memory."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from skimage.transform import integral_image

from ...images import LazyPlane, map_planes
from ...parallel import parallel_map
from ...progress import Progress
from ..boxes import around, clip, contains, sizes
from ..features.cells import CellFeatures
from ..features.pyramid import Level, build_pyramid
from ..features.resampling import Resampler
from ..scanning.filter_bank import FilterBank
from ..scanning.scanner import tile_boxes

WINDOW = (8, 8)
OVERHANG = (1, 1)
# These bound the memory of a corpus, at about a gigabyte.
_MOST_PYRAMIDS, _PYRAMID_CELLS = 3000, 56
_PYRAMIDS_A_TASK = 24


@dataclass(frozen=True)
class FlatPyramid:
    """The pyramid of one image, or of one tile of a large one.

    Its windows are numbered level by level and row by row, and have a row each in the arrays.

    Attributes
    ----------
    image : int
    cells : (cells, depth) float16 array
        Those of all levels.
    shapes : (levels, 2) int array
    boxes : (windows, 4) array
    energy : (windows,) array
        The mean gradient magnitude in the window.
    """

    image: int
    cells: np.ndarray
    shapes: np.ndarray
    boxes: np.ndarray
    energy: np.ndarray

    def __len__(self) -> int:
        return len(self.boxes)

    def maps(self) -> list[np.ndarray]:
        """Return the (rows, columns, depth) map of each level."""
        parts = np.split(self.cells, np.cumsum(self.shapes.prod(1))[:-1])
        return [part.reshape(*shape, -1) for part, shape in zip(parts, self.shapes, strict=True)]

    def cell_indices(self, windows: np.ndarray) -> np.ndarray:
        """Return the rows of `cells` that make up each of these windows."""
        grids = self.shapes - WINDOW + 1
        counts, areas = grids.prod(1), self.shapes.prod(1)
        level = np.searchsorted(np.cumsum(counts), windows, side="right")
        row, column = np.divmod(windows - (np.cumsum(counts) - counts)[level], grids[level, 1])
        down, across = np.indices(WINDOW).reshape(2, -1)
        first = (np.cumsum(areas) - areas)[level] + column
        return (first[:, None] + (row[:, None] + down) * self.shapes[level, 1:] + across).astype(
            "i4"
        )


class Members(NamedTuple):
    """Windows of a corpus, each with the cluster that it belongs to."""

    cluster: np.ndarray
    pyramid: np.ndarray
    window: np.ndarray

    def take(self, rows: np.ndarray) -> Members:
        return Members(*(column[rows] for column in self))

    def features(self, pyramids: Sequence[FlatPyramid]) -> np.ndarray:
        """Return the windows as float32 rows."""
        rows = np.empty(
            (len(self.pyramid), np.prod(WINDOW), pyramids[0].cells.shape[1]), np.float32
        )
        for index in np.unique(self.pyramid):
            pyramid, here = pyramids[index], self.pyramid == index
            rows[here] = pyramid.cells[pyramid.cell_indices(self.window[here])]
        return rows.reshape(len(rows), -1)

    def boxes(self, pyramids: Sequence[FlatPyramid]) -> np.ndarray:
        """Return where the windows lie in their images."""
        places = zip(self.pyramid, self.window, strict=True)
        return np.reshape([pyramids[pyramid].boxes[window] for pyramid, window in places], (-1, 4))


def read_pyramids(
    planes: Sequence[LazyPlane],
    features: CellFeatures,
    levels: range,
    seed: int,
    warn: Callable[[str], None],
    stage: str,
    progress: Progress,
) -> list[FlatPyramid]:
    """Return shuffled pyramids of the images: all of them, or as many as memory allows."""
    random = np.random.default_rng(seed)
    chosen = random.permutation(len(planes))[:_MOST_PYRAMIDS]
    read = partial(_pyramids_of, features, levels, _MOST_PYRAMIDS // max(len(chosen), 1), seed)
    numbers = {(planes[index].image, planes[index].position): int(index) for index in chosen}
    found = map_planes(read, [planes[i] for i in chosen], stage=stage, warn=warn, progress=progress)
    pyramids = [
        FlatPyramid(numbers[image, position], *parts)
        for image, position, own in found
        for parts in own
    ]
    return [pyramids[index] for index in random.permutation(len(pyramids))]


def best_firings(
    pyramids: Sequence[FlatPyramid],
    weights: np.ndarray,
    stage: str,
    progress: Progress,
    parts: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best score of each flat filter on each pyramid, and the number of that window.

    Both are (pyramids × parts, filters) arrays: a pyramid's windows are cut into `parts` runs.
    """
    bank = FilterBank(weights.reshape(len(weights), *WINDOW, -1))
    tasks = [
        pyramids[first : first + _PYRAMIDS_A_TASK]
        for first in range(0, len(pyramids), _PYRAMIDS_A_TASK)
    ]
    best = parallel_map(partial(_best, bank, parts), tasks, stage, progress)
    scores, windows = zip(*best, strict=True)
    return np.concatenate(scores), np.concatenate(windows)


def _best(
    bank: FilterBank, parts: int, pyramids: Sequence[FlatPyramid]
) -> tuple[np.ndarray, np.ndarray]:
    counts = np.array([len(pyramid) for pyramid in pyramids])
    groups = np.concatenate([i * parts + np.arange(n) * parts // n for i, n in enumerate(counts)])
    maps = [cells for pyramid in pyramids for cells in pyramid.maps()]
    scores, numbers = bank.maxima(maps, groups, len(pyramids) * parts)
    return scores, (numbers - np.repeat(np.cumsum(counts) - counts, parts)[:, None]).clip(0)


def _pyramids_of(
    features: CellFeatures,
    levels: range,
    most: int,
    seed: int,
    plane: LazyPlane,
    progress: Progress,
) -> list[tuple[np.ndarray, ...]]:
    resampler = features.open(copy(plane))  # a copy does not keep the decoded file in memory
    step = features.steps(levels, resampler.shape)[0]
    regions = tile_boxes(resampler.shape, int(np.ceil(_PYRAMID_CELLS * step)))
    pyramids: list[tuple[np.ndarray, ...]] = []
    for region in np.random.default_rng(seed).permutation(regions)[:most]:
        whole = build_pyramid(resampler, features, levels, WINDOW, OVERHANG, region)
        if cut := [part for level in whole if (part := _windows_in(level, region))]:
            maps, boxes = zip(*cut, strict=True)
            cells = np.concatenate([m.reshape(-1, features.depth) for m in maps], dtype=np.float16)
            shapes, box = np.array([m.shape[:2] for m in maps]), np.concatenate(boxes, dtype="f4")
            pyramids.append((cells, shapes, box, _energy(resampler, box, step / 2)))
    return pyramids


def _windows_in(level: Level, region: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the cells and the boxes of the windows that are centred in a region."""
    places = level.places(WINDOW)
    places = places[contains(region, level.centres(places, WINDOW))]
    if not len(places):
        return None
    cells = level.cells[*map(slice, places[0], places[-1] + WINDOW)]
    return cells, around(level.centres(places, WINDOW), np.multiply(WINDOW, level.step))


def _energy(resampler: Resampler, boxes: np.ndarray, step: float) -> np.ndarray:
    bounds = np.r_[boxes[:, :2].min(0), boxes[:, 2:].max(0)]
    shape = np.ceil(sizes(bounds) / step).astype(int)
    planes = resampler.view(clip(bounds, resampler.shape), [step]).sample(
        bounds[:2], np.eye(2) * step, shape
    )
    sums = integral_image(np.hypot(*np.gradient(planes, axis=(1, 2))).max(0), dtype=float)
    corners = ((boxes - np.tile(bounds[:2], 2)) // step).astype(int)
    top, left, bottom, right = clip(corners, tuple(shape - 1)).T
    total = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return (total / ((bottom - top) * (right - left))).astype(np.float32)
