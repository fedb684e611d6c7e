"""Checking the boxes that training is given, and sorting them by label."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..boxes import clip, sizes

DEFAULT_LABEL = "object"
_THINNEST, _SMALLEST = 2, 4
# A box this many times smaller than is usual for its label is a slip of the mouse.
_SLIP = 5
_MOST_NAMED = 5


class LabelBoxes(NamedTuple):
    """The examples of one label, and for each image the boxes that are wrong for it."""

    images: np.ndarray
    boxes: np.ndarray
    wrong: list[np.ndarray]


def boxes_by_label(
    shapes: Sequence[tuple[int, ...]],
    boxes: Sequence[ArrayLike],
    labels: Sequence[Sequence[str]] | str | None,
    wrong: Sequence[ArrayLike] | None,
    wrong_labels: Sequence[Sequence[str]] | None,
    warn: Callable[[str], None],
) -> dict[str, LabelBoxes]:
    """Return the usable boxes of each label, cut to their images, and report the others."""
    images, given, names = _flatten(shapes, boxes, DEFAULT_LABEL if labels is None else labels)
    inside = _inside(shapes, images, given)
    size = sizes(inside).clip(0)
    side = np.sqrt(size.prod(1))
    faults = np.select(
        [~(sizes(given) > 0).all(1), side == 0, (size.min(1) < _THINNEST) | (side < _SMALLEST)],
        ["has no area", "lies outside the image", f"is under {_SMALLEST} pixels across"],
        "",
    ).astype(object)
    for name in set(names[faults == ""]):
        own = (names == name) & (faults == "")
        faults[own & (side * _SLIP < np.median(side[own]))] = "is far smaller than the others"
    usable = faults == ""
    if not usable.any():
        found = f" {_describe(images, given, faults)}." if len(given) else ""
        raise ValueError(
            f"There is no usable box.{found} Draw a box, at least {_SMALLEST} pixels across, "
            "around one example or more. A box is (top, left, bottom, right)."
        )
    if not usable.all():
        described = _describe(images, given, faults)
        warn(f"Left out {np.count_nonzero(~usable)} of {len(given)} boxes. {described}.")

    wrong = [()] * len(shapes) if wrong is None else wrong
    wrong_images, wrong_boxes, wrong_names = _flatten(shapes, wrong, wrong_labels or "")
    wrong_boxes = _inside(shapes, wrong_images, wrong_boxes)
    marks = {}
    for name in dict.fromkeys(names[usable]):
        own = usable & (names == name)
        against = np.isin(wrong_names, ["", name]) & (sizes(wrong_boxes) > 0).all(1)
        by_image = [wrong_boxes[against & (wrong_images == i)] for i in range(len(shapes))]
        marks[name] = LabelBoxes(images[own], inside[own], by_image)
    return marks


def _flatten(
    shapes: Sequence[tuple[int, ...]],
    boxes: Sequence[ArrayLike],
    labels: Sequence[Sequence[str]] | str,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the image, the corners and the label of every box."""
    arrays = [np.asarray(own, float) for own in boxes]
    if len(arrays) != len(shapes) or any(a.size and a.shape[-1:] != (4,) for a in arrays):
        raise ValueError("Give one (n, 4) array of (top, left, bottom, right) for each image.")
    counts = [array.size // 4 for array in arrays]
    if isinstance(labels, str):
        labels = [labels] * len(counts)
    nested = [
        [own] * count if isinstance(own, str) else np.atleast_1d(own).tolist()
        for own, count in zip(labels, counts, strict=False)
    ]
    if len(labels) != len(counts) or [len(own) for own in nested] != counts:
        raise ValueError("Give one list of labels for each image, with one label for each box.")
    return (
        np.repeat(np.arange(len(counts)), counts),
        np.concatenate([np.empty((0, 4)), *(array.reshape(-1, 4) for array in arrays)]),
        np.array([str(label) for own in nested for label in own], object),
    )


def _inside(shapes: Sequence[tuple[int, ...]], images: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    cut = [clip(box, shapes[image]) for image, box in zip(images, boxes, strict=True)]
    return np.nan_to_num(np.reshape(cut, (-1, 4)))


def _describe(images: np.ndarray, boxes: np.ndarray, faults: np.ndarray) -> str:
    rows = np.flatnonzero(faults != "")
    named = [
        f"Box ({', '.join(f'{edge:.0f}' for edge in boxes[row])}) "
        f"{f'of image {images[row]} ' if images.any() else ''}{faults[row]}"
        for row in rows[:_MOST_NAMED]
    ]
    return ". ".join(named) + (
        f", and {len(rows) - len(named)} more" if rows[len(named) :].size else ""
    )
