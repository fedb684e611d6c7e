"""Teaching a finder from outlines and wrong marks."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..images import ChannelChoice, as_plane
from ..objects import paint
from ..objects.table import DEFAULT_THRESHOLD
from ..parallel import one_blas_thread
from ..progress import Progress, silent, track
from . import network
from .candidates import Regions, propose
from .description import Description, describe
from .examples import Marks, Page, block_for, read_marks, to_page, windows
from .exposure import Contrast, Resized, Window, polarity, visibility
from .model import Finder
from .practice import Survey, practise
from .scoring import Kind, fitted
from .storage import MOST_CHANNELS, MOST_CLASSES, MOST_EXAMPLES
from .targets import INSIDE, MAPS, draw_targets, map_count, to_maps

MOST_PIXELS = 6 * 2**20  # of the resized images that are learned from
SURVEYED = 300_000  # pixels in which it looks for more to learn from, given three examples
# For each round, whether it first finds more to learn from, and its steps given three examples.
FIRST, AGAIN = ((False, 30), (True, 40), (True, 50)), ((True, 24),)
SURE = 0.7  # the share of its finds that it learns from


@one_blas_thread()
def train_finder(
    images: Sequence[Any],
    outlines: Sequence[Any],
    wrong: Sequence[Any] | None = None,
    *,
    classes: Sequence[Sequence[str] | None] | None = None,
    start: Finder | None = None,
    progress: Progress = silent,
) -> Finder:
    """Learn to find and outline objects like a few examples.

    What is neither outlined nor marked wrong is unknown, so there is no need to outline all the
    objects of an image. The same inputs give the same finder.

    Parameters
    ----------
    images
        Files, planes, or arrays that are 2-D or have their channels last. Of a lazy one, only the
        parts near the marks are read. The first one's channels are used in all.
    outlines
        For each image a list, perhaps empty, of (n, 2) rows and columns, of shapely polygons or
        of objects; or a label image.
    wrong
        For each image, in the same way, what must not be found.
    classes
        For each image the class of each outline, or of each label in ascending order.
    start
        An earlier finder to go on from, which is quicker. Give all the marks, not only the new
        ones. If its channels, classes or size of object no longer fit, training starts anew.
    progress
        See `napari_sleuth.progress`.
    """
    progress("Learning", 0, 0)
    channels, marks = _read(images, outlines, wrong, classes)
    names = tuple(sorted({name for each in marks for name in each.classes}))
    if len(names) > MOST_CLASSES or len(channels) > MOST_CHANNELS:
        raise ValueError(
            f"A finder takes up to {MOST_CLASSES} classes and {MOST_CHANNELS} channels, "
            f"not {len(names)} and {len(channels)}. Choose fewer."
        )
    examples = np.concatenate([each.examples for each in marks])
    block = block_for(examples)
    if (
        start
        and (start.channels, start.classes) == (channels, names)
        and (2 / 3 <= start.block / block <= 3 / 2)
    ):
        block = start.block
    else:
        start = None
    pages, contrast = _pages(marks, block, names, start, progress)
    holes = shapely.get_num_interior_rings(shapely.get_parts(examples)).sum() > len(examples) / 2
    if start and not np.array_equal(contrast.signs, start.contrast.signs):
        start = None
    used = int(np.count_nonzero(contrast.signs))
    weights = start.weights if start else _starting_weights(used, len(names))
    right = Description.joined([_describe(page.examples, page) for page in pages])
    numbers = np.concatenate([page.classes for page in pages])
    kinds = [
        Kind.of(right.take(numbers == number).at_most(MOST_EXAMPLES))
        for number in range(len(names))
    ]
    mistakes = Description.joined([_describe(page.wrong, page) for page in pages])
    mistakes = mistakes.at_most(MOST_EXAMPLES)
    if start:
        kinds = [
            new._replace(typical=old.typical) for new, old in zip(kinds, start.kinds, strict=True)
        ]
    finder = Finder(channels, names, block, bool(holes), contrast, weights, tuple(kinds), mistakes)
    effort = min(max(len(numbers) / 3, 1) ** 0.5, 6)
    return _learn(finder, pages, effort, start is not None, progress)


def outline_objects(image: Any, outlines: Any, *, progress: Progress = silent) -> pd.DataFrame:
    """Find and outline the other objects of an image that are like one or a few outlined ones.

    Parameters
    ----------
    image
        2-D, or 3-D with channels last. A lazy image is read piece by piece.
    outlines
        The (n, 2) vertices of each example, such as `LiveWire.close` returns.
    progress
        See `napari_sleuth.progress`.

    Returns
    -------
    DataFrame
        One row for each new object, best first: `outline` (its (n, 2) vertices), `score`,
        and `area` in pixels.
    """
    plane = as_plane(image)
    finder = train_finder([plane], [outlines], progress=progress)
    return finder.find(plane, known=outlines, progress=progress).drop(columns="class")


def compile_kernels() -> None:
    """Have numba compile, or load from its cache, everything that a finder needs."""
    pixels, labels = np.zeros((48, 48, 1), np.float32), np.pad(np.ones((16, 16), np.int32), 16)
    maps, backward = network.run(_starting_weights(1, 1), pixels[None], learning=True)
    backward(maps)
    describe(propose(draw_targets(labels), labels.size)[0], pixels, maps[0])
    paint([shapely.box(0, 0, 2, 2)], labels.shape)


def _read(
    images: Any, outlines: Any, wrong: Any, classes: Any
) -> tuple[ChannelChoice, list[Marks]]:
    if not isinstance(images, Sequence) or isinstance(images, str) or not images:
        raise ValueError("Give a list of images, and for each a list of outlines.")
    wrong = [()] * len(images) if wrong is None else wrong
    classes = [None] * len(images) if classes is None else classes
    if not len(images) == len(outlines) == len(wrong) == len(classes):
        raise ValueError(
            f"There are {len(images)} image(s). Give one list of outlines for each, "
            "and as many of wrong outlines and of classes if there are any."
        )
    channels = ChannelChoice.of(images[0])
    return channels, [*map(read_marks, map(channels.apply, images), outlines, classes, wrong)]


def _pages(
    marks: list[Marks], block: int, names: Sequence[str], start: Finder | None, progress: Progress
) -> tuple[list[Page], Contrast]:
    """Return the pieces of image round the marks, as the network takes them."""
    pieces = [
        (number, window)
        for number, each in enumerate(marks)
        for window in windows(each, Resized(each.plane, block))
    ]
    most = MOST_PIXELS / max(len(marks[0].plane.channels) / 4, 1)

    def unread(number: int, window: Window) -> Page:
        page = to_page(marks[number], Resized(marks[number].plane, block), window, names)
        return _with_corrections(page, start) if start else page

    if sum((y.stop - y.start) * (x.stop - x.start) for _, (y, x) in pieces) > most:
        pieces = [pieces[i] for i in np.random.default_rng(0).permutation(len(pieces))]
    if start:
        pieces.sort(key=lambda piece: not unread(*piece).new.any())
    pages, own, exposures, used = [], [], {}, 0
    seen: set[int] = set()
    for number, window in track(pieces, "Reading", progress):
        # Past the limit, only what shows a class for the first time is read.
        if used > most and seen >= {*map(names.index, marks[number].classes)}:
            continue
        page, resized = unread(number, window), Resized(marks[number].plane, block)
        if used > most and seen >= set(page.classes):
            continue
        if number not in exposures:
            exposures[number] = resized.exposure()
        pages.append(page._replace(pixels=resized.read(window)))
        own.append(exposures[number])
        seen, used = seen | set(page.classes), used + page.examples.size
    if missing := [name for number, name in enumerate(names) if number not in seen]:
        which = f" of “{missing[0]}”" if missing[0] else ""
        raise ValueError(
            f"The outlines{which} are too thin to learn from, or are covered by others. "
            "Outline wider objects, or give a class of small ones a finder of its own."
        )
    brightness = sum(
        len(page.classes) * polarity(page.pixels, page.examples > 0) / exposure.spread
        for page, exposure in zip(pages, own, strict=True)
    )
    shown = [each for each, page in zip(own, pages, strict=True) if len(page.classes)]
    clarity = np.min([each.spread / (each.noise + each.spread / 100) for each in shown], axis=0)
    # A marker that none of the examples carries must not decide which objects are found.
    visible = np.max(
        [
            visibility(page.pixels, labels, exposure)
            for page, exposure in zip(pages, own, strict=True)
            for labels in (page.examples, page.wrong)
        ],
        axis=0,
    )
    signs = np.where(brightness < 0, -1, 1) * (visible >= min(1, visible.max() / 3))
    if start and np.array_equal(abs(signs), abs(start.contrast.signs)):
        signs = start.contrast.signs
    contrast = Contrast(signs.astype(np.float32), clarity.astype(np.float32))
    pages = [
        page._replace(pixels=contrast.apply(page.pixels, exposure))
        for page, exposure in zip(pages, own, strict=True)
    ]
    return pages, contrast


def _describe(labels: np.ndarray, page: Page) -> Description:
    maps = np.zeros((*labels.shape, MAPS), np.float32)
    return describe(Regions.of(labels, labels.max()), page.pixels, maps)


def _with_corrections(page: Page, start: Finder) -> Page:
    """Note which marks an earlier finder has not seen. Their shapes tell them apart."""
    seen = np.concatenate([kind.examples.shape for kind in start.kinds]), start.wrong.shape
    new = [
        ~np.isclose(_describe(labels, page).shape[:, None], shapes).all(axis=2).any(axis=1)
        for labels, shapes in zip((page.examples, page.wrong), seen, strict=True)
    ]
    return page._replace(new=np.concatenate(new))


def _learn(
    finder: Finder, pages: list[Page], effort: float, again: bool, progress: Progress
) -> Finder:
    """Take turns at finding objects beside the marks, and at learning from both."""
    rounds = [(surveyed, round(steps * effort)) for surveyed, steps in (AGAIN if again else FIRST)]
    rng, done, total = np.random.default_rng(0), count(1), sum(steps for _, steps in rounds)

    def stepped() -> None:
        progress("Learning", next(done), total)

    for surveyed, steps in rounds:
        finder, surveys = _survey(finder, pages, SURVEYED * effort) if surveyed else (finder, {})
        weights = practise(finder.weights, pages, surveys, len(finder.classes), steps, rng, stepped)
        finder = replace(finder, weights=weights)
    return finder


def _survey(finder: Finder, pages: list[Page], most: float) -> tuple[Finder, dict[int, Survey]]:
    """Find the objects of the first pages, and tell the finder how they vary."""
    surveys, found, scores, classes = {}, [], [], []
    for at, page in enumerate(pages):
        maps = to_maps(network.predict(finder.weights, page.pixels))
        candidates = finder.candidates(page.pixels, maps)
        marked = page.examples + page.wrong > 0
        labels, chosen, own_scores = candidates.choose(marked, DEFAULT_THRESHOLD)
        labels[labels > np.ceil(SURE * len(chosen))] = 0
        surveys[at] = Survey(maps[..., INSIDE], labels)
        found.append(candidates.description.take(chosen))
        scores.append(own_scores)
        classes.append(candidates.classes[chosen])
        if (most := most - labels.size) <= 0:
            break
    kinds = tuple(
        kind.among(Description.joined(found).take(own), np.concatenate(scores)[own])
        for number, kind in enumerate(finder.kinds)
        for own in [np.concatenate(classes) == number]
    )
    return replace(finder, kinds=kinds), surveys


def _starting_weights(channels: int, classes: int) -> network.Weights:
    """Spread the shipped weights' three channels over the image's, and add a map for each class."""
    weights = dict(fitted("starting_weights"))
    shares = np.arange(channels)[:, None] % 3 == np.arange(3)
    shares[:, channels:] = True
    kernel = weights["fine1"].reshape(3, 3, 4, 3, -1)
    kernel = np.einsum("yxpso,cs->yxpco", kernel, shares / shares.sum(axis=0))
    weights["fine1"] = kernel.reshape(3, 3, 4 * channels, -1).astype(np.float32)
    for name in ("head", "head_bias"):
        maps = weights[name].reshape(-1, 4, MAPS)
        maps = np.pad(maps, [(0, 0), (0, 0), (0, map_count(classes) - MAPS)])
        weights[name] = maps.reshape(*weights[name].shape[:-1], -1)
    return weights
