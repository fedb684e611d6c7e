"""Fitting one template to examples: whitened LDA, a box corrector and a model of colour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from operator import itemgetter

import numpy as np

from ..classifiers.whitening import Background
from ..features.cells import CellFeatures
from ..scanning.filter_bank import FilterBank
from .examples import MIRROR, Example, posed_size, turn, window_for

# Of HOG, intensity, colour contrasts and tokens.
_RIDGES = 0.04, 0.1, 0.02, 0.04
# Copies of the examples, all together and of each, moved about as the search grid would move them.
_COPIES, _MOST_COPIES = 400, 32
_COPY_SHIFT, _COPY_STRETCH = 0.3, 0.06
# Copies that are misplaced further, from which the box corrector learns.
_MISPLACED, _MISPLACED_SHIFT, _MISPLACED_ZOOM, _MISPLACED_STRETCH = 300, 0.07, 0.13, 0.08
_CORRECTOR_RIDGE = 3
# A lone example cannot be held out; its like score about this part of what it does.
_LONE_SHARE = 0.65
_ROUND_ASPECT, _ROUND_SHARE = 1.8, 0.85
_OVAL, _OVALS, _OVAL_HANDICAP = 1.6, 4, 0.05
_SHAPES_KNOWN, _OVAL_ASPECT = 5, 1.25
_SLACK = 2
# Examples are held out in this many groups.
_FOLDS = 6
_ZONES = (0, 0.45), (0.45, 0.9), (1, np.inf)
_COLOUR_PRIOR, _COLOUR_NOISE = 1.0, 0.02


@dataclass
class Template:
    """A filter, scaled so that background scores 0 and an example it has not seen scores 1."""

    weights: np.ndarray
    bias: float
    extent: np.ndarray
    separation: float
    """That score of 1, in standard deviations of the background."""
    examples: Sequence[Example]
    poses: list[np.ndarray]
    copies: np.ndarray
    """(examples, copies, features): the windows that it was fitted to."""
    held_out: np.ndarray
    """(examples, copies): their scores when their own example is left out."""
    handicap: float = 0
    """Taken off its scores, if it is less likely than others."""


class TemplateFitter:
    """Fits templates against one background.

    Parameters
    ----------
    features
    maps : list of (rows, columns, depth) arrays
        Cells of the training images, at about the scale of the examples.
    cells : float
        The side, in cells, of a square with a thing's area.
    mirror : bool
        Whether a mirror image is as good as the example.
    """

    def __init__(
        self, features: CellFeatures, maps: list[np.ndarray], cells: float, mirror: bool
    ) -> None:
        self._features, self._cells = features, cells
        self._flips = [np.eye(2), MIRROR] if mirror else [np.eye(2)]
        self._random = np.random.default_rng(0)
        ridge = np.repeat(_RIDGES, features.parts)
        self._chroma = np.repeat([False, False, True, False], features.parts)
        self._backgrounds = cache(lambda reach: Background(maps, reach, ridge))

    def upright(self, examples: Sequence[Example], angle: float = 0) -> Template:
        """Fit the examples as they stand, or all turned by an angle."""
        extent = posed_size(self._extent(examples), turn(angle))
        return self._fit(examples, extent, [flip @ turn(angle) for flip in self._flips])

    def plain(self, examples: Sequence[Example]) -> Template:
        """Fit the examples upright or, if that loses nothing, pooled over all angles.

        Cells have no up or down, and pooling makes each of them worth many examples.
        """
        upright = self.upright(examples)
        if upright.extent.max() > _ROUND_ASPECT * upright.extent.min():
            return upright
        pooled = self._pooled(examples, np.eye(2))
        return upright if pooled.separation < _ROUND_SHARE * upright.separation else pooled

    def with_ovals(self, examples: Sequence[Example]) -> list[Template]:
        """Add oval templates to a pooled one, unless enough examples show that things are round."""
        if len((pooled := self.plain(examples)).poses) == len(self._flips):
            return [pooled]
        drawn = [example for example in examples if example.drawn]
        aspect = np.median([example.size.max() / example.size.min() for example in drawn])
        if len(drawn) >= _SHAPES_KNOWN and aspect < _OVAL_ASPECT:
            return [pooled]
        stretch = np.diag([_OVAL**-0.5, _OVAL**0.5])
        angles = np.arange(_OVALS) * np.pi / _OVALS
        ovals = [self._pooled(examples, stretch @ turn(angle)) for angle in angles]
        return [pooled, *(replace(oval, handicap=_OVAL_HANDICAP) for oval in ovals)]

    def align(self, examples: Sequence[Example], angles: np.ndarray) -> list[Example]:
        """Find the pose in which each example looks most like the most oblong one."""
        model = max(examples, key=lambda example: example.size.max() / example.size.min())
        bank = FilterBank(self._fit([model], self._extent([model]), [np.eye(2)]).weights[None])
        # The middle of a thing's box moves as the thing turns, so nearby places are tried too.
        shape = bank.shape[0] + 2 * _SLACK, bank.shape[1] + 2 * _SLACK

        def attempt(example: Example, pose: np.ndarray) -> tuple[float, Example]:
            zoom = example.side / np.sqrt(posed_size(model.size, pose.T).prod())
            posed = replace(example, size=model.size * zoom, pose=pose)
            step = posed.side / self._cells
            cells = self._features.windows(
                [posed.grid(shape, np.eye(2) * step, np.zeros(2))], shape
            )
            scores = bank.score([*cells])[0][..., 0]
            shift = np.subtract(np.unravel_index(scores.argmax(), scores.shape), _SLACK)
            return scores.max(), replace(posed, centre=posed.centre + pose @ shift * step)

        poses = [turn(angle) @ flip for angle in angles for flip in self._flips]
        return [max((attempt(e, p) for p in poses), key=itemgetter(0))[1] for e in examples]

    def probes(self, template: Template, rough: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the filters and biases that correct a hit's box and measure its colour."""
        parts = [self._corrector(template, _MISPLACED // (4 if rough else 1))]
        if self._chroma.any():
            parts.append(self._colour_model(template))
        filters, biases = map(np.concatenate, zip(*parts, strict=True))
        return filters.reshape(-1, *template.weights.shape), biases

    def _pooled(self, examples: Sequence[Example], warp: np.ndarray) -> Template:
        # A stride of 5 sixteenths spreads even a short run of poses round the circle.
        poses = [flip @ turn(k * 5 * np.pi / 8) @ warp for k in range(16) for flip in self._flips]
        return self._fit(examples, posed_size(np.full(2, self._cells), warp), poses)

    def _background(self, shape: tuple[int, ...]) -> Background:
        # One that suits the ovals suits most other windows too.
        return self._backgrounds(max(*shape, *window_for(np.full(2, self._cells * _OVAL**0.5))))

    def _extent(self, examples: Sequence[Example]) -> np.ndarray:
        shapes = [np.log(example.size / example.side) for example in examples]
        return self._cells * np.exp(np.median(shapes, axis=0))

    def _fit(
        self, examples: Sequence[Example], extent: np.ndarray, poses: list[np.ndarray]
    ) -> Template:
        shape, count = window_for(extent), len(examples)
        each = int(np.clip(_COPIES // count // 2 * 2, 2, _MOST_COPIES))
        stretches = np.exp(self._random.normal(0, _COPY_STRETCH, (count * each, 2))) / self._cells
        shifts = self._random.normal(0, _COPY_SHIFT, (count * each, 2))
        grids = [
            (own := examples[i // each]).grid(shape, poses[i % len(poses)] * (own.side * by), shift)
            for i, (by, shift) in enumerate(zip(stretches, shifts, strict=True))
        ]
        copies = self._features.windows(grids, shape).reshape(count, each, -1)

        background, folds = self._background(shape), min(count, _FOLDS)
        mean = np.tile(background.mean, np.prod(shape))
        sums = np.array([(copies[fold::folds].mean(1) - mean).sum(0) for fold in range(folds)])
        solved = background.solve(sums.reshape(folds, *shape, -1)).reshape(folds, -1)
        # The first filter is fitted to all the examples, and each other one leaves a fold out.
        used = np.vstack([np.ones(folds), 1 - np.eye(folds) * (count > 1)]).astype(np.float32)
        lengths = np.sqrt(((used @ solved) * (used @ sums)).sum(1).clip(1e-12))
        if lengths[0] < 1e-2:
            raise ValueError("The examples look just like the background. Box something visible.")
        filters = used @ solved / lengths[:, None]
        biases, own_filter = -filters @ mean, 1 + np.arange(count) % folds
        held_out = np.einsum("ijk,ik->ij", copies, filters[own_filter]) + biases[own_filter, None]
        held_out *= _LONE_SHARE if count == 1 else 1
        # Examples that have nothing in common must still be found again themselves.
        least = float(lengths[0]) / count / 4
        separation = max(float(np.median(held_out[[each.drawn for each in examples]])), least)
        weights, bias = filters[0].reshape(*shape, -1) / separation, biases[0] / separation
        held_out /= separation
        return Template(weights, bias, extent, separation, examples, poses, copies, held_out)

    def _corrector(self, template: Template, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Regress, from misplaced windows, where the example really lies in them."""
        shape = template.weights.shape[:2]
        examples = [template.examples[i % len(template.examples)] for i in range(count)]
        poses = np.array(template.poses)[self._random.integers(len(template.poses), size=count)]
        zoom, stretch = self._random.normal(0, [_MISPLACED_ZOOM, _MISPLACED_STRETCH], (count, 2)).T
        sides = np.array([[example.side] for example in examples])
        steps = np.exp(np.c_[zoom + stretch, zoom - stretch]) * sides / self._cells
        shifts = self._random.normal(0, _MISPLACED_SHIFT, (count, 2))
        placed = zip(examples, poses * steps[:, None], shifts * template.extent, strict=True)
        grids = [example.grid(shape, axes, shift) for example, axes, shift in placed]
        samples = self._features.windows(grids, shape).reshape(count, -1)
        size = posed_size(np.array([[example.size] for example in examples]), poses) / steps
        targets = np.c_[shifts, np.log(size / template.extent)]
        mean = samples.mean(0)
        samples -= mean
        gram = (samples @ samples.T).astype(float)
        gram += (_CORRECTOR_RIDGE * gram.diagonal().mean() + 1e-6) * np.eye(len(gram))
        filters = np.linalg.solve(gram, targets - targets.mean(0)).T.astype(np.float32) @ samples
        return filters, targets.mean(0) - filters @ mean

    def _colour_model(self, template: Template) -> tuple[np.ndarray, np.ndarray]:
        """Fit a Gaussian to the examples' mean colours in their core, rim and surroundings.

        A linear filter rewards any excess of a colour; this says when there is too much.
        Intensity is left out, as it changes with lighting and exposure.
        """
        shape, depth = template.weights.shape[:2], self._features.depth
        offsets = np.moveaxis(np.indices(shape), 0, 2) + 0.5 - np.divide(shape, 2)
        radius = np.linalg.norm(offsets / (template.extent / 2), axis=2).ravel()
        zones = np.array([(radius >= inner) & (radius < outer) for inner, outer in _ZONES])
        zones = zones / zones.sum(1, keepdims=True).clip(1)
        pooling = np.kron(zones, np.eye(depth)[self._chroma])

        colours = template.copies[[each.drawn for each in template.examples]].mean(1) @ pooling.T
        mean = colours.mean(0)
        scatter = (colours - mean).T @ (colours - mean)
        scatter += _COLOUR_PRIOR * self._background(shape).covariance_of(
            pooling.reshape(-1, *shape, depth)
        )
        covariance = scatter / (len(colours) + 2) + _COLOUR_NOISE**2 * np.eye(len(mean))
        scaling = np.linalg.inv(np.linalg.cholesky(covariance * len(mean)))
        return scaling @ pooling, -scaling @ mean
