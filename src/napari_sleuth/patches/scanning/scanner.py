"""Sliding detectors over the pyramid of an image, a tile at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import cv2
import numba
import numpy as np

from ...images import tiles
from ...parallel import on_spare_cores, parallel_map
from ...progress import Progress, track
from ..boxes import around, clip, contains, sizes
from ..detector import Detector
from ..features.contrast import faintness
from ..features.pyramid import Level, build_pyramid
from ..features.resampling import Resampler
from .filter_bank import FilterBank, score_at

# A tile has at most this many cells a side, and this many scores, at its finest level.
_TILE_CELLS, _TILE_SCORES = 384, 2**24
_LARGEST_CORRECTION = 0.4


class Peaks(NamedTuple):
    """Windows that score higher than their neighbours; each array has one row for each."""

    score: np.ndarray
    box: np.ndarray
    template: np.ndarray
    level: np.ndarray
    place: np.ndarray

    def take(self, rows: np.ndarray) -> Peaks:
        return Peaks(*(column[rows] for column in self))

    @staticmethod
    def join(parts: Iterable[Peaks]) -> Peaks:
        numbers = np.empty(0, int)
        none = Peaks(np.empty(0), np.empty((0, 4)), numbers, numbers, np.empty((0, 2), int))
        return Peaks(*map(np.concatenate, zip(none, *parts, strict=True)))


class Scanner:
    """Detectors that share a window and a range of sizes, and so are scored as one bank.

    Attributes
    ----------
    owner : (templates,) int array
        The position of each template's detector in the list that `scanners` was given.
    """

    def __init__(self, members: dict[int, Detector]) -> None:
        detectors = list(members.values())
        counts = [len(detector.weights) for detector in detectors]

        def stacked(name: str) -> np.ndarray:
            return np.concatenate([getattr(detector, name) for detector in detectors])

        def repeated(name: str) -> np.ndarray:
            return np.repeat([getattr(detector, name) for detector in detectors], counts, axis=0)

        self.features = detectors[0].features
        self.levels = detectors[0].levels
        self.window, self.overhang = detectors[0].window, detectors[0].overhang
        self.overlap, self._prominence = detectors[0].overlap, detectors[0].prominence
        self.owner = np.repeat(list(members), counts)
        self.bank = FilterBank(stacked("weights"))
        self.bias = (stacked("bias") + repeated("size_bias").T).astype(np.float32)
        self._extent = stacked("extent")
        self._probes, self._probe_bias = stacked("probes"), stacked("probe_bias")
        self._colour_penalty = repeated("colour_penalty")
        self._border_penalty = repeated("border_penalty")

    def pyramid(self, resampler: Resampler, region: np.ndarray | None = None) -> list[Level]:
        """Compute the levels that these detectors search."""
        return build_pyramid(
            resampler, self.features, self.levels, self.window, self.overhang, region
        )

    def adapt(self, resampler: Resampler) -> tuple[Resampler, float]:
        """Do as `Prominence.adapt`, for detectors that have one."""
        if self._prominence is None:
            return resampler, 0
        return self._prominence.adapt(resampler, self.window)

    def map_tiles[Result](
        self,
        work: Callable[[np.ndarray], Result],
        resampler: Resampler,
        stage: str,
        progress: Progress,
    ) -> Iterable[Result]:
        """Call `work` with the box of each tile. Outer tiles reach beyond the image."""
        cells = min(_TILE_CELLS, np.sqrt(_TILE_SCORES / len(self.bank)))
        side = int(np.ceil(cells * self.features.steps(self.levels, resampler.shape)[0]))
        boxes = tile_boxes(resampler.shape, side)
        if len(boxes) == 1:
            return map(work, track(boxes, stage, progress))
        return parallel_map(work, boxes, stage, progress)

    def peaks(
        self,
        resampler: Resampler,
        levels: list[Level],
        region: np.ndarray,
        floor: float,
        most: int | None,
        least_contrast: float = 0,
    ) -> Peaks:
        """Find the peaks above `floor` that are centred in a region, or the `most` best."""
        found = []
        for level, scores in zip(levels, self._scores(levels), strict=True):
            where = np.c_[np.unravel_index(np.flatnonzero(_is_peak(scores, floor)), scores.shape)]
            where = where[contains(region, level.centres(where[:, :2], self.window))]
            found.append((scores[*where.T], where))
        # Penalties only lower a score, so the cheap one says which peaks are worth finishing.
        if most is not None and sum(len(score) for score, _ in found) > most:
            floor_of_best = np.partition(np.concatenate([s for s, _ in found]), -most)[-most]
        else:
            floor_of_best = floor
        chosen = [
            (level, score[kept], where[kept], least_contrast)
            for level, (score, where) in zip(levels, found, strict=True)
            if len(kept := np.flatnonzero(score >= floor_of_best)[:most])
        ]
        peaks = Peaks.join(on_spare_cores(lambda each: self._finish(resampler, *each), chosen))
        return peaks.take((peaks.score >= floor) & (sizes(peaks.box) > 0).all(1))

    def paint(
        self,
        resampler: Resampler,
        pitch: int,
        floor: float,
        least_contrast: float,
        region: np.ndarray,
    ) -> tuple[tuple[slice, ...], np.ndarray]:
        """Return a region's place in a map of every `pitch`-th pixel, and its best log-odds."""
        start, stop = -(-clip(region, resampler.shape).astype(int).reshape(2, 2) // pitch)
        heat = np.full(stop - start, floor, np.float32)
        levels = self.pyramid(resampler, region) if heat.size else []
        for level, scores in zip(levels, self._scores(levels), strict=True):
            best = scores.max(2).clip(floor)
            place = np.nonzero(best > floor)
            where = np.c_[*place, scores[place].argmax(1)]
            peaks = self._finish(resampler, level, best[place], where, least_contrast)
            best[place] = peaks.score.clip(floor)
            corner = ((start + 0.5) * pitch - level.centres(np.zeros(2), self.window)) / level.step
            matrix = np.c_[np.eye(2) * pitch / level.step, corner[::-1]]
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            spread = cv2.warpAffine(best, matrix, heat.shape[::-1], flags=flags, borderValue=floor)
            np.maximum(heat, spread, out=heat)
        return tuple(map(slice, start, stop)), heat

    def best_by_quarter(self, resampler: Resampler, region: np.ndarray) -> np.ndarray:
        """Return the (levels, 4, templates) best linear scores in a region, by image quarter."""
        levels = self.pyramid(resampler, region)
        groups = [np.empty(0, int)]
        for level in levels:
            centre = level.centres(level.places(self.window), self.window)
            quarter = (centre >= np.divide(resampler.shape, 2)) @ [2, 1]
            own = np.where(contains(region, centre), quarter, 4)
            groups.append(own + 5 * (level.number - self.levels.start))
        maps = [level.cells for level in levels]
        best, _ = self.bank.maxima(maps, np.concatenate(groups), 5 * len(self.levels))
        return best.reshape(len(self.levels), 5, -1)[:, :4] + self.bias[:, None]

    def _scores(self, levels: list[Level]) -> list[np.ndarray]:
        scores = self.bank.score([level.cells for level in levels])
        for level, score in zip(levels, scores, strict=True):
            score += self.bias[level.number - self.levels.start]
        return scores

    def _finish(
        self,
        resampler: Resampler,
        level: Level,
        score: np.ndarray,
        where: np.ndarray,
        least_contrast: float,
    ) -> Peaks:
        """Apply penalties and box corrections to windows given as (row, column, template)."""
        place, template = where[:, :2], where[:, 2]
        centre, size = level.centres(place, self.window), self._extent[template] * level.step
        visible = sizes(clip(around(centre, size), resampler.shape)).prod(1) / size.prod(1)
        score = score - self._border_penalty[template] * (1 - visible)
        if self._probes.shape[1]:
            probed = score_at(level.cells, where, self._probes) + self._probe_bias[template]
            correction = probed[:, :4].clip(-_LARGEST_CORRECTION, _LARGEST_CORRECTION)
            centre, size = centre + correction[:, :2] * size, size * np.exp(correction[:, 2:])
            oddness = (np.linalg.norm(probed[:, 4:], axis=1) - 1).clip(0)
            score -= self._colour_penalty[template] * oddness
        if self._prominence and least_contrast:
            contrast = level.contrasts(place, self.window, self._prominence.channel)
            score -= faintness(contrast, least_contrast)
        box = clip(around(centre, size), resampler.shape)
        return Peaks(score, box, template, np.full(len(score), level.number), place)


def scanners(detectors: Sequence[Detector]) -> list[Scanner]:
    """Group detectors into as few banks as possible."""
    groups: dict[tuple, dict[int, Detector]] = defaultdict(dict)
    for index, detector in enumerate(detectors):
        kind = detector.probes.shape[1:], detector.levels, detector.overhang, detector.overlap
        groups[*kind, detector.features, detector.prominence][index] = detector
    return [Scanner(members) for members in groups.values()]


def tile_boxes(shape: tuple[int, int], side: int) -> np.ndarray:
    """Cut the plane into boxes along a grid over an image, so that every point lies in one."""
    boxes = np.array([(r.start, c.start, r.stop, c.stop) for r, c in tiles(shape, side)], float)
    boxes[boxes == 0] = -np.inf
    boxes[:, 2:][boxes[:, 2:] == shape] = np.inf
    return boxes


@numba.njit(cache=True, nogil=True)
def _is_peak(scores: np.ndarray, floor: float) -> np.ndarray:
    """Mark the scores that no neighbour beats. A plateau has few."""
    rows, columns, filters = scores.shape
    peak = np.empty(scores.shape, np.bool_)
    for y in range(rows):
        for x in range(columns):
            for k in range(filters):
                score = scores[y, x, k]
                best = score >= floor
                if best:
                    for near_y in range(max(y - 1, 0), min(y + 2, rows)):
                        for near_x in range(max(x - 1, 0), min(x + 2, columns)):
                            other = scores[near_y, near_x, k]
                            earlier = near_y * columns + near_x < y * columns + x
                            best &= score > other if earlier else score >= other
                peak[y, x, k] = best
    return peak
