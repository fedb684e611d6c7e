"""Letting the best hits of a first detector join the examples, when those are few.

A template of one coin is mostly that coin's own engraving. The hits that it ranks first are still
right, and their mean keeps what all have in common.
"""

from collections.abc import Sequence

import numpy as np

from ..boxes import clip, intersections, sizes, suppress
from ..detector import Detector
from ..scanning.scanner import Scanner
from .refinement import TrainingTile

_FEW_EXAMPLES, _ENOUGH_EXAMPLES = 3, 10
_MOST_TILES, _MOST_PEAKS, _MOST_RECRUITS = 6, 1000, 40
# A recruit scores this part of the best hit, and this many deviations of the background.
_SHARE, _DEVIATIONS = 0.55, 2.2
# The best hit must score this much: less if the one example could not be held out.
_LEAST, _LEAST_OF_LONE = 0.6, 0.4
_APART, _MARGIN = 0.3, 0.1


def count_rounds(examples: int) -> int:
    """Return how often to recruit, given the number of examples."""
    return (examples < _FEW_EXAMPLES) + (examples < _ENOUGH_EXAMPLES)


def recruit(
    detector: Detector, tiles: Sequence[TrainingTile], lone: bool
) -> list[tuple[int, np.ndarray]]:
    """Return the image and the box of the surest unmarked hits of an uncalibrated detector."""
    scanner, doubted = Scanner({0: detector}), -np.inf
    found: list[tuple[float, int, np.ndarray]] = []
    lowest = max(_DEVIATIONS / detector.quality, _SHARE * _LEAST_OF_LONE)
    for tile in tiles[:_MOST_TILES]:
        levels = scanner.pyramid(tile.resampler, tile.box)
        peaks = scanner.peaks(tile.resampler, levels, tile.box, min(lowest, 0.8), _MOST_PEAKS)
        peaks = peaks.take(suppress(peaks.box, peaks.score, _APART))
        marked = np.vstack([tile.right, tile.wrong])
        covered = intersections(peaks.box[:, None], marked).max(1, initial=0)
        inner = clip(peaks.box + np.array([-1, -1, 1, 1]), tile.resampler.shape)
        whole = (sizes(inner) > sizes(peaks.box) + 1).all(1)
        usable = peaks.take(whole & (covered < _APART * sizes(peaks.box).prod(1)))
        rejected = intersections(peaks.box[:, None], tile.wrong).max(1, initial=0)
        doubted = peaks.score[rejected > sizes(peaks.box).prod(1) / 2].max(initial=doubted)
        found += zip(usable.score, [tile.image] * len(usable.box), usable.box, strict=True)
    found.sort(key=lambda hit: -hit[0])
    if not found or found[0][0] < (_LEAST_OF_LONE if lone else _LEAST):
        return []
    # Whatever is no better than a hit that the user rejected is in doubt too.
    least = max(_SHARE * min(found[0][0], 1), doubted + _MARGIN)
    return [(image, box) for score, image, box in found[:_MOST_RECRUITS] if score >= least]
