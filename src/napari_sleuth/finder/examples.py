"""What the user marked: reading it, checking it, and cutting the image round it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from ..images import LazyPlane
from ..objects import from_labels, from_vertices, paint
from .exposure import LEAST_BLOCK, MOST_BLOCK, Resized, Window
from .network import STRIDE
from .targets import RADIUS

SMALLEST_AREA = 12
PAGE, PAGE_MARGIN = 640, 48


class Marks(NamedTuple):
    """A plane, its examples with their classes, and the outlines that were marked wrong."""

    plane: LazyPlane
    examples: np.ndarray
    classes: list[str]
    wrong: np.ndarray


class Page(NamedTuple):
    """A piece of a resized image, with label images of its examples and its wrong marks."""

    pixels: np.ndarray
    examples: np.ndarray
    classes: np.ndarray  # the number of each example's class
    wrong: np.ndarray
    new: np.ndarray  # for each example and then each wrong mark, whether it is a correction


def to_geometries(outlines: Any, plane: LazyPlane) -> np.ndarray:
    """Return the geometry of each of some vertices, geometries or objects, or of each label."""
    if getattr(outlines, "ndim", 0) == 2 and np.dtype(outlines.dtype).kind in "biu":
        if outlines.shape != plane.shape[:2]:
            raise ValueError(
                f"Give a list of outlines, or a label image as large as “{plane.image.name}”: "
                f"{plane.shape[:2]}, not {outlines.shape}."
            )
        return np.array([*from_labels(outlines).values()], object)
    geometries = []
    for outline in () if outlines is None else outlines:
        geometry = getattr(outline, "geometry", outline)
        if not isinstance(geometry, shapely.Geometry):
            vertices = np.asarray(outline, float)
            if vertices.ndim != 2 or vertices.shape[1] != 2 or len(vertices) < 3:
                raise ValueError(
                    "Give a list of outlines, each of at least three (row, column) points, "
                    "or a label image."
                )
            geometry = from_vertices(vertices)
        geometries.append(geometry)
    return shapely.make_valid(np.array(geometries, object))


def read_marks(plane: LazyPlane, outlines: Any, classes: Sequence[str] | None, wrong: Any) -> Marks:
    """Return the marks on a plane, or raise an error that says what is wrong with them."""
    name, shape = plane.image.name, plane.shape[:2]
    frame = shapely.box(-0.5, -0.5, shape[0] - 0.5, shape[1] - 0.5)
    examples, mistakes = to_geometries(outlines, plane), to_geometries(wrong, plane)
    if not shapely.intersects(examples, frame).all():
        raise ValueError(f"An outline lies outside “{name}”, whose shape is {shape}.")
    classes = [""] * len(examples) if classes is None else [*map(str, classes)]
    if len(classes) != len(examples):
        raise ValueError(f"“{name}” has {len(examples)} outlines, but {len(classes)} classes.")
    # Buffering by nothing leaves only areas.
    examples, mistakes = (shapely.buffer(each & frame, 0) for each in (examples, mistakes))
    closed = ~shapely.is_empty(examples)
    classes = [each for each, kept in zip(classes, closed, strict=True) if kept]
    return Marks(plane, examples[closed], classes, mistakes[~shapely.is_empty(mistakes)])


def block_for(examples: np.ndarray) -> int:
    """Return the `Resized.block` at which some examples have the size that the network knows."""
    if not len(examples):
        raise ValueError("There is no closed outline to learn from. Trace an object first.")
    if np.median(shapely.area(examples)) < SMALLEST_AREA:
        raise ValueError(
            f"The outlines are too small to learn from: most cover under {SMALLEST_AREA} pixels. "
            "Outline larger objects, or use Detect to count spots."
        )
    some = examples[:: len(examples) // 50 + 1]
    thickness = shapely.length(shapely.maximum_inscribed_circle(some, 0.25))
    sizes = np.sqrt(np.maximum(thickness, 0.5) * np.sqrt(shapely.area(some) / np.pi))
    block = round(np.exp(np.log(sizes).mean()) * STRIDE / RADIUS)
    return min(max(block, LEAST_BLOCK), MOST_BLOCK)


def windows(marks: Marks, resized: Resized) -> Iterator[Window]:
    """Yield pieces of the image that between them hold each mark whole."""
    bounds = shapely.bounds(resized.inward(np.r_[marks.examples, marks.wrong])).reshape(-1, 2, 2)
    counts = np.ceil(np.divide(resized.shape, PAGE)).astype(int)
    sides = np.divide(resized.shape, counts)
    places = np.clip(bounds.mean(axis=1) // sides, 0, counts - 1)
    for place in np.unique(places, axis=0):
        own = bounds[(places == place).all(axis=1)]
        low = np.minimum(own[:, 0].min(axis=0) - PAGE_MARGIN, place * sides)
        high = np.maximum(own[:, 1].max(axis=0) + PAGE_MARGIN, (place + 1) * sides)
        yield resized.around(low, high, 0)


def to_page(marks: Marks, resized: Resized, window: Window, classes: Sequence[str]) -> Page:
    """Paint the marks that lie in a window, numbered from 1 without gaps. Its pixels are blank."""
    painted = [
        paint(resized.inward(x), resized.shape, window) for x in (marks.examples, marks.wrong)
    ]
    painted[1][painted[0] > 0] = 0
    present = [np.unique(np.r_[0, labels[labels > 0]]) for labels in painted]
    examples, wrong = map(np.searchsorted, present, painted)
    numbers = [classes.index(marks.classes[label - 1]) for label in present[0][1:]]
    new = np.zeros(len(numbers) + len(present[1]) - 1, bool)
    blank = np.zeros((*examples.shape, 1), np.float32)
    return Page(blank, examples.astype("i4"), np.array(numbers, int), wrong.astype("i4"), new)
