"""Regions that might be objects: the basins of the network's maps, and unions of neighbours."""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from .targets import DEPTH, DOWN, INSIDE, RADIUS, RIGHT, RIM

FAINTEST = 0.15
FEWEST_PIXELS = 10


class Regions(NamedTuple):
    """Sets of pixels, which may overlap. Region i is ``pixels[starts[i] : starts[i + 1]]``."""

    pixels: np.ndarray  # flat indices
    starts: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, count: int) -> Regions:
        """Return the regions labelled 1 to `count`."""
        pixels = np.flatnonzero(labels)
        owners = labels.ravel()[pixels]
        sizes = np.bincount(owners, minlength=count + 1)
        return cls(pixels[np.argsort(owners, kind="stable")].astype(np.int32), np.cumsum(sizes))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of an image over each region."""
        running = np.concatenate([[0], np.cumsum(values.ravel()[self.pixels], dtype=float)])
        return np.diff(running[self.starts])

    def take(self, rows: np.ndarray) -> Regions:
        """Return some of the regions."""
        parts = [self.pixels[:0], *map(self.region, rows)]
        return Regions(np.concatenate(parts), np.cumsum([*map(len, parts)]))

    def region(self, index: int) -> np.ndarray:
        """Return the flat indices of one region."""
        return self.pixels[self.starts[index] : self.starts[index + 1]]


def propose(maps: np.ndarray, largest: float) -> tuple[Regions, np.ndarray]:
    """Return candidates of up to `largest` pixels, and for each how many rules proposed it."""
    height = cv2.GaussianBlur(maps[..., DEPTH] + 0.15 * maps[..., INSIDE], (0, 0), 0.8)
    labels, count = _basins(height, np.ascontiguousarray(maps[..., INSIDE]))
    basins = Regions.of(labels, count)
    pairs, barriers = _borders(labels, basins, maps, height)
    sizes = np.diff(basins.starts).tolist()
    votes: dict[tuple[int, ...], int] = {(i,): len(barriers) for i in range(count)}
    for barrier in barriers:
        for union in _unions(
            pairs[np.argsort(barrier, kind="stable")[: (barrier < 1).sum()]], sizes, largest
        ):
            votes[union] = votes.get(union, 0) + 1
    votes = {k: n for k, n in votes.items() if sum(sizes[i] for i in k) >= FEWEST_PIXELS}
    parts = np.split(basins.pixels, basins.starts[1:-1])
    pixels = np.concatenate([basins.pixels[:0], *(parts[i] for union in votes for i in union)])
    starts = np.cumsum([0, *(sum(sizes[i] for i in union) for union in votes)])
    return Regions(pixels, starts), np.array([*votes.values()], np.float32)


def choose(
    regions: Regions, chances: np.ndarray, doubts: np.ndarray, taken: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take the best regions that are mostly clear of each other, and of the `taken` pixels.

    Return a label image of their free pixels, and for each label its region's index and score.
    """
    # An object that is like a wrong mark still claims its pixels, or its parts would be found.
    claims, scores = chances * (1 - 0.2 * doubts), chances * (1 - doubts)
    labels, chosen = -taken.ravel().astype(np.int32), []
    for index in np.argsort(-claims, kind="stable")[: np.count_nonzero(claims >= least)]:
        pixels = regions.region(index)
        free = pixels[labels[pixels] == 0]
        if len(free) > 0.75 * len(pixels):
            chosen += [index] * bool(scores[index] >= least)
            labels[free] = len(chosen) if scores[index] >= least else -1
    return np.maximum(labels, 0).reshape(taken.shape), np.array(chosen, int), scores[chosen]


def _borders(
    labels: np.ndarray, basins: Regions, maps: np.ndarray, height: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the pairs of basins that touch, and some measures of how well each is divided.

    From 1 up, the two are surely different objects.
    """
    width, flat, count = labels.shape[1], labels.ravel().astype(np.int64) - 1, len(basins.starts)
    here, there = [], []
    for step in (1, width):
        at = basins.pixels[basins.pixels + step < flat.size]
        at = at[(flat[at + step] >= 0) & (flat[at + step] != flat[at])]
        at = at[(at + 1) % width > 0] if step == 1 else at
        here.append(at)
        there.append(at + step)
    ends = np.array([np.concatenate(here), np.concatenate(there)])
    keys = flat[ends].min(axis=0) * count + flat[ends].max(axis=0)
    keys, border, lengths = np.unique(keys, return_inverse=True, return_counts=True)
    pairs = np.column_stack(np.divmod(keys, count))
    values = maps.reshape(flat.size, -1)
    rim = np.bincount(border, values[ends, RIM].mean(axis=0), len(keys)) / lengths
    passes = np.zeros(len(keys))
    np.maximum.at(passes, border, height.ravel()[ends].min(axis=0))
    firsts = basins.starts[:-1]
    peaks = np.maximum.reduceat(height.ravel()[basins.pixels], firsts)
    dip = 1 - passes / peaks[pairs].min(axis=1)
    way = values[basins.pixels, DOWN : RIGHT + 1]
    way = RADIUS * way / np.sqrt(np.maximum(1 - (way**2).sum(axis=1, keepdims=True), 0.1))
    centres = np.add.reduceat(np.column_stack(np.divmod(basins.pixels, width)) + way, firsts)
    centres /= np.diff(basins.starts)[:, None]
    apart = np.hypot(*(centres[pairs[:, 0]] - centres[pairs[:, 1]]).T) / RADIUS
    sure = (dip > 0.8) & (rim > 0.7)
    return pairs, [sure + each for each in (rim, dip + 0.1 * rim, apart / 3)]


def _unions(pairs: np.ndarray, sizes: list[int], largest: float) -> list[tuple[int, ...]]:
    """Join the pairs in order, and return every union that is made on the way."""
    groups: list[tuple[int, ...]] = [(i,) for i in range(len(sizes))]
    sizes, made = list(sizes), []
    for first, second in pairs.tolist():
        size = sizes[first] + sizes[second]
        if groups[first] is not groups[second] and size <= largest:
            made.append(union := tuple(sorted(groups[first] + groups[second])))
            for member in union:
                groups[member], sizes[member] = union, size
    return made


@njit(cache=True, nogil=True)
def _basins(height: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, int]:
    """Label the pixels by the peak that they climb to, as far out as its object would reach."""
    rows, columns = height.shape
    uphill = np.full(rows * columns, -1, np.int32)
    for row in range(rows):
        for column in range(columns):
            if inside[row, column] > FAINTEST / 2:
                best, top = row * columns + column, np.float32(-1)
                for y in range(max(row - 1, 0), min(row + 2, rows)):
                    for x in range(max(column - 1, 0), min(column + 2, columns)):
                        if height[y, x] > top and inside[y, x] > FAINTEST / 2:
                            best, top = y * columns + x, height[y, x]
                uphill[row * columns + column] = best
    labels, chance = np.zeros(rows * columns, np.int32), inside.ravel()
    count = 0
    for pixel in range(len(uphill)):
        peak = uphill[pixel]
        if peak >= 0:
            while uphill[peak] != peak:
                peak = uphill[peak]
            uphill[pixel] = peak
            if chance[peak] > FAINTEST and chance[pixel] > min(0.5, 0.6 * chance[peak]):
                if not labels[peak]:
                    count += 1
                    labels[peak] = count
                labels[pixel] = labels[peak]
    return labels.reshape(rows, columns), count
