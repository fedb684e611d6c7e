"""Training detectors from boxes."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...images import ChannelChoice, Channels, LazyPlane, as_plane
from ...parallel import one_blas_thread, parallel_map
from ...progress import Progress, silent, track
from ..bank import Detectors
from ..boxes import centres, clip, contains, sizes
from ..detector import PATCHES_KEPT, Detector, Patch
from ..features.cells import CellFeatures, uses_tokens
from ..features.contrast import Prominence, quiet_levels
from ..features.resampling import Resampler
from ..features.tokens import Tokens, learn_tokens, tokens_in
from ..scanning.scanner import tile_boxes
from .checking import LabelBoxes, boxes_by_label
from .examples import Example
from .refinement import TrainingTile, centred, refine
from .self_training import count_rounds, recruit
from .templates import Template, TemplateFitter

_CELL, _HEADROOM = 4, 20
# An octave has three levels, or four where cells span this many pixels and so are few.
_COARSE_STEP = 16
# Sizes are searched this many deviations down and up, but no more octaves than this. The finest
# levels take most of the time.
_SMALLER, _LARGER, _MOST_OCTAVES = 1.3, 2.5, 1.1
# A thing covers this many cells squared, unless that makes cells too small or the window too long.
_CELLS, _FINEST_STEP, _LONGEST, _LONGEST_TURNED = 7, 2, 24, 13
_FIRST_LEVEL = 2
_ANGLES = np.arange(24) * np.pi / 12
_MOST_EXAMPLES, _PROMINENCE_EXAMPLES = 300, 20
# Boxes whose aspect ratios differ by more than this get templates of their own.
_ASPECT_RANGE = 3.5
# How much of the images is studied, in sides and areas of a thing.
_REGION_SIDE, _MOST_AREA, _MOST_REGIONS, _BACKGROUND_REGIONS = 20, 6000, 80, 30
_SMALL_PENALTY, _LARGE_PENALTY, _COLOUR_PENALTY, _BORDER_PENALTY = 0.14, 0.03, 0.25, 0.6
# Mirroring makes up things at the border, but only as good as the background's usual matches.
_BORDER_DEVIATIONS = 2.7
_OVERHANG, _OVERLAP = 0.3, 0.7
# A thing is this many tokens across, which become this many channels that saturate here.
_TOKENS, _TOKEN_CHANNELS, _TOKEN_LIMIT, _TOKEN_REGIONS = 4, 12, 0.1, 20


def train_detectors(
    images: Sequence[Any],
    boxes: Sequence[ArrayLike],
    labels: Sequence[Sequence[str]] | str | None = None,
    *,
    wrong: Sequence[ArrayLike] | None = None,
    wrong_labels: Sequence[Sequence[str]] | None = None,
    channels: Channels = None,
    mirror: bool = True,
    rotate: bool = False,
    colour: bool = True,
    features: str = "hog",
    size_range: tuple[float, float] | None = None,
    warn: Callable[[str], None] = warnings.warn,
    progress: Progress = silent,
) -> Detectors:
    """Train one detector for each label from boxes around examples.

    One example is enough, and other objects in the same images may stay unboxed.

    Parameters
    ----------
    images : sequence of arrays, paths or planes
        Each is 2-D, or 3-D with channels last. Of a lazy image, only parts are read.
    boxes : sequence of (n, 4) arrays
        For each image, its boxes as (top, left, bottom, right).
    labels : sequence of sequences of str, or str, optional
        For each image, the label of each box; or one label for all. The default is "object".
    wrong : sequence of (n, 4) arrays, optional
        For each image, boxes of things that must not be found.
    wrong_labels : sequence of sequences of str, optional
        The label for which each of those is wrong. By default it is wrong for all.
    channels : names or numbers, optional
        Those to look at, if not all. The detectors remember them.
    mirror : bool
        Also find left-right mirror images of the examples.
    rotate : bool
        Search at 24 angles. Roundish things, such as cells, are found at any angle without it.
    colour : bool
        Use intensity and colour as well as edges.
    features : {"hog", "dinov2"}
        "dinov2" adds that network's feature map to HOG. It needs the `deep` extra, and is slower.
    size_range : (float, float), optional
        The smallest and largest size to search for, in pixels (the square root of a box's area).
        By default it follows from the boxes, and reaches from about 0.7 to 2 times their size.
    warn : callable
        Is told of boxes that are left out, and why.
    progress : callable
        See `napari_sleuth.progress`.

    Returns
    -------
    Detectors

    Examples
    --------
    >>> detectors = train_detectors([image], [[(10, 20, 50, 60), (80, 15, 122, 58)]])
    >>> hits = detectors.detect(image)
    """
    if size_range is not None and not 0 < size_range[0] <= size_range[1] < np.inf:
        raise ValueError(f"size_range must be (smallest, largest) in pixels, not {size_range}.")
    if len(boxes) != len(images):
        raise ValueError(
            f"There are {len(images)} images and {len(boxes)} arrays of boxes. "
            "Give a list of images, and a list with one (n, 4) array for each."
        )
    deep = uses_tokens(features, progress)
    opened = [as_plane(image, channels) for image in track(images, "Reading images", progress)]
    shapes = [image.shape for image in opened]
    marks = boxes_by_label(shapes, boxes, labels, wrong, wrong_labels, warn)
    choice = max(map(ChannelChoice.of, opened), key=len)  # colour wins over grey
    plain = CellFeatures(choice, _CELL, colour, headroom=_HEADROOM)
    trainer = _Trainer([*map(plain.open, opened)], opened, plain, deep, mirror, rotate, size_range)
    with one_blas_thread():
        return Detectors([trainer.train(*item, progress) for item in marks.items()])


@dataclass
class _Trainer:
    resamplers: list[Resampler]
    planes: list[LazyPlane]
    features: CellFeatures
    deep: bool
    mirror: bool
    rotate: bool
    size_range: tuple[float, float] | None

    def train(self, name: str, marks: LabelBoxes, progress: Progress) -> Detector:
        size = sizes(marks.boxes)
        side = float(np.median(np.sqrt(size.prod(1))))
        oblong = float(np.sqrt(np.median(size.max(1) / size.min(1))))
        longest = _LONGEST_TURNED if self.rotate else _LONGEST
        cells = min(_CELLS, side / _FINEST_STEP, longest / oblong)
        regions = self._regions(marks, side)
        per_octave = 4 if side / cells >= _COARSE_STEP else 3
        tokens = _learn_tokens(regions, side, progress) if self.deep else None
        features = replace(self.features, tokens=tokens, levels_per_octave=per_octave)

        cut = partial(Example.cut, self.resamplers, features, cells)
        rows = np.unique(np.linspace(0, len(size) - 1, _MOST_EXAMPLES).round().astype(int))
        reading = track(rows, f"Reading examples of {name}", progress)
        examples = [cut(marks.images[row], marks.boxes[row]) for row in reading]
        study = partial(_background_cells, features, side / cells)
        studied = parallel_map(
            study, regions[:_BACKGROUND_REGIONS], "Studying background", progress
        )
        maps = [cell_map for part in studied for cell_map in part]
        fitter = TemplateFitter(features, maps, cells, self.mirror)

        stage = f"Training {name}"
        if self.rotate:
            examples = fitter.align(examples, _ANGLES)
        prior = self._size_prior(
            np.array([each.side for each in examples]) / cells, cells, per_octave
        )
        assemble = partial(self._assemble, name, features, prior)
        if self.rotate:
            templates = [fitter.upright(examples, a) for a in track(_ANGLES, stage, progress)]
        else:
            found: list[Example] = []
            for _ in track(range(count_rounds(len(examples))), stage, progress):
                drafts = [fitter.plain(kind) for kind in _kinds(examples + found)]
                draft = assemble(drafts, [fitter.probes(each, rough=True) for each in drafts])
                hits = recruit(draft, regions, lone=len(examples) == 1)
                if not (found := [replace(cut(*hit), drawn=False) for hit in hits]):
                    break
            kinds = track(_kinds(examples + found), stage, progress)
            templates = [template for kind in kinds for template in fitter.with_ovals(kind)]
        probes = [fitter.probes(each) for each in track(templates, f"Fitting {name}", progress)]
        detector = refine(assemble(templates, probes), templates, regions, self.rotate, progress)
        return replace(detector, prominence=self._prominence(examples, detector.window, cells))

    def _regions(self, marks: LabelBoxes, side: float) -> list[TrainingTile]:
        """Choose a bounded part of the images: first what holds wrong marks, then examples."""
        ranked = []
        for image, resampler in enumerate(self.resamplers):
            right, wrong = marks.boxes[marks.images == image], marks.wrong[image]
            pitch = int(_REGION_SIDE * side)
            boxes = tile_boxes(resampler.shape, pitch)
            priority = np.zeros(len(boxes))
            for rank, own in enumerate([right, wrong], 1):
                row, column = (centres(own) // pitch).astype(int).T
                priority[row * -(-resampler.shape[1] // pitch) + column] = rank
            for tile in np.argsort(-priority, kind="stable")[:_MOST_REGIONS]:
                ranked.append(
                    (priority[tile], TrainingTile(image, resampler, boxes[tile], right, wrong))
                )
        ranked = [ranked[i] for i in np.random.default_rng(0).permutation(len(ranked))]
        ranked.sort(key=lambda pair: -pair[0])
        regions: list[TrainingTile] = []
        area = 0.0
        for rank, region in ranked:
            if rank == 2 or (area < _MOST_AREA * side**2 and len(regions) < _MOST_REGIONS):
                regions.append(region)
                area += region.area
        return regions

    def _size_prior(
        self, steps: np.ndarray, cells: float, per_octave: int
    ) -> tuple[int, np.ndarray]:
        """Return the first level to search, and a bias that favours the examples' sizes."""
        octaves = np.log2(steps)
        middle = np.median(octaves)
        # A few examples say little about the spread of sizes, so half an octave is assumed too.
        spread = np.sqrt((octaves.var() * len(octaves) + 3 * 0.5**2) / (len(octaves) + 3))
        if self.size_range is None:
            smallest, largest = np.percentile(octaves, [2, 98])
            down, up = np.minimum(np.array([_SMALLER, _LARGER]) * spread, _MOST_OCTAVES)
            ends = np.array([min(smallest - 0.2, middle - down), max(largest + 0.2, middle + up)])
        else:
            ends, spread = np.log2(np.divide(self.size_range, cells)), np.inf
        first, last = np.round(ends * per_octave).astype(int).clip(_FIRST_LEVEL)
        searched = np.arange(first, last + 1) / per_octave
        # A part of a large thing can pass for a small one, but seldom the other way round.
        penalty = np.where(searched < middle, _SMALL_PENALTY, _LARGE_PENALTY)
        return int(first), -penalty * ((searched - middle) / spread) ** 2

    def _assemble(
        self,
        name: str,
        features: CellFeatures,
        size_prior: tuple[int, np.ndarray],
        templates: list[Template],
        probes: list[tuple[np.ndarray, np.ndarray]],
    ) -> Detector:
        """Put the templates in one window, so that they are scored as one bank."""
        shape = np.max([template.weights.shape for template in templates], axis=0)
        filters = np.zeros((len(templates), 1 + len(probes[0][0]), *shape), np.float32)
        for own, template, (probe, _) in zip(filters, templates, probes, strict=True):
            own[:, *centred(own.shape[1:], template.weights.shape)] = [template.weights, *probe]
        extent = np.array([template.extent for template in templates], np.float32)
        rows, columns = np.ceil(shape[:2] / 2 - (0.5 - _OVERHANG) * extent.min(0)).astype(int)
        ranked = [templates[0].examples[i] for i in np.argsort(-templates[0].held_out.mean(1))]
        best = [example for example in ranked if example.drawn][:PATCHES_KEPT]
        return Detector(
            name,
            features,
            weights=filters[:, 0].copy(),
            bias=np.array([each.bias - each.handicap for each in templates], np.float32),
            extent=extent,
            first_level=size_prior[0],
            size_bias=size_prior[1].astype(np.float32),
            probes=filters[:, 1:].copy(),
            probe_bias=np.array([bias for _, bias in probes], np.float32),
            colour_penalty=_COLOUR_PENALTY,
            border_penalty=min(_BORDER_PENALTY, _BORDER_DEVIATIONS / templates[0].separation),
            overhang=(int(rows), int(columns)),
            overlap=_OVERLAP,
            quality=templates[0].separation,
            patches=tuple(map(self._patch, best)),
        )

    def _patch(self, example: Example) -> Patch:
        image = int(example.image)
        return Patch.cut(image, self.planes[image], self.resamplers[image], example.box)

    def _prominence(
        self, examples: list[Example], window: tuple[int, int], cells: float
    ) -> Prominence:
        examples = examples[:: -(-len(examples) // _PROMINENCE_EXAMPLES)]
        step = float(np.median([example.side for example in examples])) / cells
        images = {example.image for example in examples}
        quiet = {image: quiet_levels(self.resamplers[image], step, window) for image in images}
        contrasts = []
        for example in examples:
            crop, corner, axes = example.grid(window, np.eye(2) * example.side / cells, np.zeros(2))
            contrasts.append(crop.pixels.sample(corner, axes, window).std((1, 2)))
        return Prominence.learn(
            step, np.array(contrasts), np.array([quiet[x.image] for x in examples])
        )


def _learn_tokens(regions: list[TrainingTile], side: float, progress: Progress) -> Tokens:
    """Choose channels that describe the examples as well as the rest, however rare they are."""
    pitch, things, rest = side / _TOKENS, [], []
    for region in track(regions[:_TOKEN_REGIONS], "Running DINOv2", progress):
        rest.append(tokens_in(region.resampler, pitch, clip(region.box, region.resampler.shape)))
        boxes = region.right[contains(region.box, centres(region.right))]
        things += [tokens_in(region.resampler, pitch, box) for box in boxes]
    samples = [np.concatenate(part) for part in (things, rest) if part]
    return learn_tokens(pitch, samples, _TOKEN_CHANNELS, _TOKEN_LIMIT)


def _background_cells(
    features: CellFeatures, step: float, region: TrainingTile
) -> list[np.ndarray]:
    """Return the cells of a region at a few scales around that of the examples."""
    box = clip(region.box, region.resampler.shape)
    steps = step * 2.0 ** np.array([-0.5, 0, 0.5, 1])
    crop = features.read(region.resampler, box, steps.tolist())
    return [
        features.cells(crop, box[:2], np.eye(2) * own, np.ceil(sizes(box) / own).astype(int))
        for own in steps
    ]


def _kinds(examples: list[Example]) -> list[list[Example]]:
    """Split examples until the aspect ratios in each group suit one window."""
    aspects = np.log([example.size[0] / example.size[1] for example in examples])
    low, high = np.percentile(aspects[[example.drawn for example in examples]], [5, 95])
    if high - low <= np.log(_ASPECT_RANGE):
        return [examples]
    tall = aspects > (low + high) / 2
    halves = ([e for e, t in zip(examples, tall, strict=True) if t == side] for side in (1, 0))
    return sorted((kind for half in halves for kind in _kinds(half)), key=len, reverse=True)
