"""Turning layers and marked hits into calls of training and discovery."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ... import patches  # whose learners are slow to import, so they load in the background
from ...files import PathLike, cache_folder
from ...patches import Detectors
from ...patches.boxes import BOX
from ...progress import Progress
from ..planes import Plane
from .boxes import layer_boxes, plane_name
from .hits import RIGHT, WRONG

Learner = Callable[[Progress], Detectors]


@dataclass(frozen=True)
class Lesson:
    """The examples that a bank was trained from, kept for retraining. Other banks have none."""

    plane: Plane | None = None
    shapes: Shapes | None = None
    examples: pd.DataFrame | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)
    """What each label's detector has been renamed to."""

    def reread(self, viewer: ViewerModel) -> Self:
        """Take in what the user has drawn since, if the layers are still open."""
        if self.plane is None or self.shapes is None:
            return self
        if not {self.shapes, self.plane.layer} <= set(viewer.layers):
            return self
        examples = layer_boxes(viewer, self.shapes, self.plane)
        if self.shapes.ndim < self.plane.ndim:  # flat shapes stay on the slice they were used on
            examples["slice"] = pd.Series([self.plane.index] * len(examples), dtype=object)
        return replace(self, examples=examples)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Follow a renaming of detectors."""
        earlier = {label: names.get(name, name) for label, name in self.names.items()}
        return replace(self, names={**names, **earlier})


def train(
    lesson: Lesson,
    marks: Sequence[tuple[Plane, pd.DataFrame]],
    old: Detectors | None,
    warn: Callable[[str], None],
) -> Learner:
    """Prepare training from a lesson and marked hits; with `old`, of that bank's detectors."""
    tables = list(marks)
    labels = set(old.names if old else ())
    if lesson.plane is not None and lesson.examples is not None:
        named = lesson.examples.label.map(lambda label: lesson.names.get(label, label))
        tables.insert(0, (lesson.plane, lesson.examples.assign(label=named, mark=RIGHT)))
        labels = labels or set(named)
    groups: dict[Plane, list[pd.DataFrame]] = {}
    for plane, table in tables:
        parallel = {each.index: each for each in plane.parallels()}
        for index, own in table[table.label.isin(labels)].groupby("slice"):
            if index in parallel:
                groups.setdefault(parallel[index], []).append(own)
    images, names = [plane.pixels for plane in groups], [plane_name(plane) for plane in groups]
    merged = [pd.concat(parts) for parts in groups.values()]
    right, wrong = ([table[table.mark == mark] for table in merged] for mark in (RIGHT, WRONG))
    if old is not None and not any(map(len, right)):
        raise ValueError("These detectors came without examples. Mark some hits right first.")
    options = dict(lesson.options)
    if old is not None:  # an opened or discovered bank has no lesson to say how it was made
        deep = any(detector.features.tokens is not None for detector in old)
        options.setdefault("features", "dinov2" if deep else "hog")

    def learn(progress: Progress) -> Detectors:
        bank = patches.train_detectors(
            images,
            [table[BOX].to_numpy() for table in right],
            [list(table.label) for table in right],
            wrong=[table[BOX].to_numpy() for table in wrong],
            wrong_labels=[list(table.label) for table in wrong],
            warn=warn,
            progress=progress,
            **options,
        )
        bank = _with_sources(bank, names)
        if old is None:
            return bank
        new = {detector.name: detector for detector in bank}
        return Detectors([new.get(detector.name, detector) for detector in old])

    return learn


def discover(
    viewer: ViewerModel,
    images: ImageLayer | PathLike,
    background: ImageLayer | PathLike | None,
    **options: Any,
) -> Learner:
    """Prepare discovery in stacks or folders."""

    def sources(given: ImageLayer | PathLike) -> tuple[Any, list[str]]:
        if not isinstance(given, ImageLayer):
            return Path(given).absolute(), []
        planes = Plane.displayed(viewer, given).parallels()
        return [plane.pixels for plane in planes], [plane_name(plane) for plane in planes]

    own, names = sources(images)
    others = None if background is None else sources(background)[0]

    def learn(progress: Progress) -> Detectors:
        progress("Preparing", 0, 0)
        options.setdefault("checkpoint", cache_folder() / "discoveries")
        bank = patches.discover_patches(own, others, progress=progress, **options)
        return _with_sources(bank, names) if names else bank

    return learn


def _with_sources(bank: Detectors, names: Sequence[str]) -> Detectors:
    """Record in each patch the name of its plane, so that it can be found again."""
    named = [
        replace(each, patches=tuple(p._replace(source=names[p.image]) for p in each.patches))
        for each in bank
    ]
    return Detectors(named)
