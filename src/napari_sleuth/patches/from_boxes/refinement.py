"""Correcting a detector by its own mistakes on the training images.

Users box only some of the objects, and plain hard-negative mining would pick exactly the others.
So the number of unboxed objects is estimated, that many of the best unboxed hits are left alone,
and the rest may move the templates only as far as the number of examples warrants.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...parallel import parallel_map
from ...progress import Progress
from ..boxes import centres, clip, contains, intersections, iou, sizes, suppress
from ..classifiers.svm import fit_svm
from ..detector import Detector
from ..features.cells import CellFeatures
from ..features.resampling import Resampler
from ..scanning.filter_bank import windows
from ..scanning.scanner import Peaks, Scanner
from .templates import Template
from .threshold import calibrate

_PEAKS, _PEAKS_A_REGION = 8000, 3000
_SAME_THING = 0.35
_NEGATIVE_SCORE, _REJECTED_SCORE = 0.4, 0.2
_EXAMPLE_COST, _NEGATIVE_COST, _REJECTED_COST = 0.008, 0.003, 10.0
# Of HOG, intensity, colour contrasts and tokens.
_GAINS = 1, 3, 3, 1
_GIVE = 0.1
_COVERS, _SPARSE_OVERLAP = (0.15, 0.6), 0.35
_FOLDS = 3


class TrainingTile(NamedTuple):
    """A part of a training image, with all the image's boxes of right and of wrong things."""

    image: int
    resampler: Resampler
    box: np.ndarray
    right: np.ndarray
    wrong: np.ndarray

    @property
    def area(self) -> float:
        return float(sizes(clip(self.box, self.resampler.shape)).prod())

    def count_boxed(self) -> int:
        return int(contains(self.box, centres(self.right)).sum())


@dataclass
class _Checked:
    """The peaks of the regions, and for each what is known about it."""

    score: np.ndarray
    template: np.ndarray
    fold: np.ndarray
    window: np.ndarray
    boxed: np.ndarray
    rejected: np.ndarray
    unboxed_hit: np.ndarray
    """It survives suppression and lies on no box."""
    leader: np.ndarray
    """The score of the best unboxed hit on the same thing, if there is one."""


def refine(
    detector: Detector,
    templates: Sequence[Template],
    regions: Sequence[TrainingTile],
    turned: bool,
    progress: Progress,
) -> Detector:
    """Return the detector corrected by hard negatives, with its scores turned into log-odds."""
    most = min(_PEAKS // len(regions), _PEAKS_A_REGION)
    search = partial(_check, Scanner({0: detector}), detector.overlap, most)
    parts = list(parallel_map(search, regions, f"Checking {detector.name}", progress))
    checked = _Checked(
        *(np.concatenate(c) for c in zip(*(vars(p).values() for p in parts), strict=True))
    )
    negative = _negatives(checked)

    weights, bias, scores = detector.weights.copy(), detector.bias.copy(), checked.score.copy()
    held_out = []
    for index, template in enumerate(templates):
        progress(f"Refining {detector.name}", index, len(templates))
        own = np.flatnonzero(checked.template == index)
        rows, columns = centred(detector.window, template.weights.shape[:2])
        seen = checked.window[own, rows, columns].reshape(len(own), template.weights.size)
        change, offset, peak_change, copies = _correct(
            template, detector.features, checked, own, seen, negative[own]
        )
        weights[index, rows, columns] += change.reshape(template.weights.shape)
        bias[index] += offset
        scores[own] += peak_change
        held_out.append(
            np.quantile(copies[[each.drawn for each in template.examples]], 0.6, axis=1)
        )

    # Templates at several angles share their examples, which must not count many times.
    count = len(
        {id(example) for template in templates for example in template.examples if example.drawn}
    )
    typical = np.quantile(np.concatenate(held_out), (np.arange(count) + 0.5) / count)
    boxed = sum(region.count_boxed() for region in regions)
    unboxed = scores[checked.unboxed_hit & ~checked.rejected]
    # The correction moves the peaks, so what the user rejected is looked at again.
    scanner = Scanner({0: replace(detector, weights=weights, bias=bias)})
    again = [_check(scanner, detector.overlap, most, each) for each in regions if len(each.wrong)]
    rejected = np.concatenate([[], *(each.score[each.rejected] for each in again)])
    side = np.median([example.side for example in templates[0].examples])
    area = sum(region.area for region in regions) / side**2
    threshold, gain = calibrate(typical, boxed, unboxed, rejected, detector.quality, turned, area)
    # Where things are few, hits that overlap are parts of one. In a crowd, they are neighbours.
    cover = (boxed + np.count_nonzero(unboxed > threshold)) / area
    sparse = np.interp(cover, _COVERS, (_SPARSE_OVERLAP, detector.overlap))
    return replace(
        detector,
        overlap=detector.overlap if turned else float(sparse),
        weights=weights * np.float32(gain),
        bias=(bias - np.float32(threshold)) * np.float32(gain),
        size_bias=detector.size_bias * np.float32(gain),
        colour_penalty=detector.colour_penalty * gain,
        border_penalty=detector.border_penalty * gain,
    )


def centred(outer: Sequence[int], inner: Sequence[int]) -> tuple[slice, ...]:
    """Return the slices of a smaller window in the middle of a larger one."""
    return tuple(slice((a - b) // 2, (a + b) // 2) for a, b in zip(outer, inner, strict=True))


def _check(scanner: Scanner, overlap: float, most: int, region: TrainingTile) -> _Checked:
    levels = scanner.pyramid(region.resampler, region.box)
    peaks = scanner.peaks(region.resampler, levels, region.box, 0, most)
    window = np.empty((len(peaks.score), *scanner.bank.weights.shape[1:]), np.float16)
    for level in levels:
        here = peaks.level == level.number
        window[here] = windows(level.cells, scanner.window)[*peaks.place[here].T]

    boxes = peaks.box[:, None]
    match = iou(boxes, region.right).max(1, initial=0)
    mistake = iou(boxes, region.wrong).max(1, initial=0)
    rejected = (mistake >= _SAME_THING) & (mistake > match)
    boxed = (match >= _SAME_THING) & ~rejected
    covered = intersections(boxes, region.right).max(1, initial=0) / sizes(peaks.box).prod(1)
    unboxed_hit = np.zeros(len(boxed), bool)
    unboxed_hit[suppress(peaks.box, peaks.score, overlap)] = True
    unboxed_hit &= ~boxed & (covered < overlap)
    alike = iou(boxes, peaks.box[unboxed_hit]) >= _SAME_THING
    leader = np.where(alike, peaks.score[unboxed_hit], -np.inf).max(1, initial=-np.inf)
    fold = _folds(region, peaks)
    return _Checked(peaks.score, peaks.template, fold, window, boxed, rejected, unboxed_hit, leader)


def _folds(region: TrainingTile, peaks: Peaks) -> np.ndarray:
    """Deal the peaks into folds by place, which keeps near copies of a window together."""
    pitch = 3 * np.median(sizes(peaks.box)) if len(peaks.box) else 1
    return (region.image + (centres(peaks.box) // pitch).sum(1).astype(int)) % _FOLDS


def _negatives(checked: _Checked) -> np.ndarray:
    """Say which peaks are safe to learn from as mistakes."""
    hits = np.sort(checked.score[checked.unboxed_hit & ~checked.rejected])[::-1]
    # Half of the unboxed objects score above a typical example, and hardly anything else does.
    spared = hits[: 3 * np.count_nonzero(hits > 1) + 1]
    return checked.rejected | (~checked.boxed & (checked.leader < spared.min(initial=np.inf)))


def _correct(
    template: Template,
    features: CellFeatures,
    checked: _Checked,
    own: np.ndarray,
    seen: np.ndarray,
    negative: np.ndarray,
) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
    """Fit an SVM to what a template gets wrong.

    Returns the changes to its weights and its bias, the cross-validated change to the scores of
    its peaks, and the cross-validated scores of its examples' copies.
    """
    examples, each, size = template.copies.shape
    rejected = checked.rejected[own]
    order = np.lexsort((-checked.score[own], ~rejected))
    chosen = order[negative[order]][: min(10 * examples + 50, 1500) + rejected.sum()]
    gain = np.resize(np.repeat(np.array(_GAINS, "f4"), features.parts), size)
    samples = np.concatenate([template.copies.reshape(-1, size), seen[chosen]], dtype=np.float32)
    mean = samples.mean(0)
    samples = (samples - mean) * gain

    positives = examples * each
    signs = np.r_[np.ones(positives), -np.ones(len(chosen))]
    shortfall = 1 - template.held_out.ravel()
    if rejected.any():
        shortfall = shortfall.clip(max=0) - _GIVE
    ceiling = np.where(rejected[chosen], _REJECTED_SCORE, _NEGATIVE_SCORE)
    margins = np.r_[shortfall, checked.score[own][chosen] - ceiling]
    # Examples that outweighed the mistakes would only raise every score.
    balanced = min(_EXAMPLE_COST, _NEGATIVE_COST * len(chosen) / examples)
    # What the user rejects is pushed down hard, so the examples must hold their ground as firmly.
    example_cost = _REJECTED_COST if rejected.any() else balanced
    costs = np.r_[
        np.full(positives, example_cost / each),
        np.where(rejected[chosen], _REJECTED_COST, _NEGATIVE_COST),
    ]
    folds = np.r_[np.repeat(np.arange(examples) % _FOLDS, each), checked.fold[own][chosen]]
    folds[positives:][rejected[chosen]] = -1
    if examples == 1:
        folds[:positives] = -1

    def fit(rows: np.ndarray) -> tuple[np.ndarray, float]:
        weights, bias = fit_svm(samples[rows], signs[rows], costs[rows], margins[rows])
        return weights * gain, bias - float((weights * gain) @ mean)

    peak_change, copies = np.zeros(len(own)), template.held_out.copy()
    for fold in range(_FOLDS):
        change, offset = fit(folds != fold)
        left_out = checked.fold[own] == fold
        peak_change[left_out] = seen[left_out] @ change + offset
        copies[fold::_FOLDS] += template.copies[fold::_FOLDS] @ change + offset
    return *fit(np.ones(len(folds), bool)), peak_change, copies
