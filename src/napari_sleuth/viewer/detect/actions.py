"""The jobs that make detectors, and that run them on layers."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...files import PathLike
from ...images import read_image
from ...patches import Detectors, Patch
from ...patches.boxes import BOX
from ...progress import Progress
from ..jobs import Job, Steps, counted
from ..planes import Plane
from . import learning, overlays
from .boxes import layer_boxes
from .learning import Lesson
from .session import LOWEST_THRESHOLD, DetectSession


def train(session: DetectSession, image: ImageLayer, shapes: Shapes, **options: Any) -> Job:
    """Train from the shapes on a layer, then detect on the displayed slice."""
    plane = Plane.displayed(session.viewer, image)
    lesson = Lesson(plane, shapes, layer_boxes(session.viewer, shapes, plane), options)
    return _learn(session, lesson, [plane], None)


def retrain(session: DetectSession, image: ImageLayer) -> Job:
    """Train again from the examples and the marked hits, and search the same slices again."""
    bank, plane = session.bank(), Plane.displayed(session.viewer, image)
    hits = session.hits(image)
    searched = sorted({plane.index, *(hits.searched if hits else ())})
    planes = [replace(plane, index=index) for index in searched]
    return _learn(session, session.lesson.reread(session.viewer), planes, bank)


def discover(
    session: DetectSession,
    images: ImageLayer | PathLike,
    background: ImageLayer | PathLike | None,
    **options: Any,
) -> Job:
    """Discover detectors in a stack or a folder."""
    notes: list[str] = []
    work = learning.discover(session.viewer, images, background, warn=notes.append, **options)

    def finish(bank: Detectors) -> None:
        session.adopt(bank)
        session.message(" ".join([f"Discovered {counted(len(bank), 'detector')}.", *notes]))

    return Job(work, finish)


def detect(session: DetectSession, image: ImageLayer, all_slices: bool = False) -> Job:
    """Run the selected detectors, or all, on the displayed slice or on every slice."""
    return _detect_on(session, _scope(session, image, all_slices))


def detect_elsewhere(session: DetectSession, image: ImageLayer, all_slices: bool) -> Job | None:
    """Do as `detect`, but spare the slices that are up to date, and so their corrections."""
    hits = session.hits(image)
    planes = _scope(session, image, all_slices)
    if hits and hits.plane.axes == planes[0].axes:
        done = set(hits.complete_slices(session.chosen().names))
        planes = [plane for plane in planes if plane.index not in done]
    return _detect_on(session, planes) if planes else None


def heat_map(session: DetectSession, image: ImageLayer) -> Job:
    """Lay the scores of the selected detectors, or of all, over the displayed slice."""
    bank, plane = session.chosen(), Plane.displayed(session.viewer, image)
    pixels = plane.pixels
    return Job(
        lambda progress: bank.heat_map(pixels, progress=progress),
        lambda result: overlays.add_heat_map(session.viewer, plane, *result),
    )


def show_patch(session: DetectSession, patch: Patch) -> Job:
    """Go to a patch in its image, which is opened if it is a file."""
    viewer, source = session.viewer, patch.source
    is_file = Path(source).is_absolute() and Path(source).is_file()
    plane = None if is_file else overlays.find_plane(viewer, source)
    if not (is_file or plane):
        raise ValueError(f"Open {source or 'its image'} to see this patch in place.")

    def finish(pixels: np.ndarray) -> Steps:
        shown = plane or overlays.visit_file(viewer, source, pixels)
        yield
        overlays.frame_patch(viewer, shown, patch.box)

    return Job(lambda _: read_image(source) if is_file else None, finish)


def _scope(session: DetectSession, image: ImageLayer, all_slices: bool) -> list[Plane]:
    plane = Plane.displayed(session.viewer, image)
    return plane.parallels() if all_slices else [plane]


def _detect_on(session: DetectSession, planes: list[Plane]) -> Job:
    bank, labels = session.chosen(), session.selected or None
    return Job(
        lambda progress: _search(bank, planes, progress),
        lambda found: session.show(planes, found, labels),
    )


def _learn(
    session: DetectSession, lesson: Lesson, planes: list[Plane], old: Detectors | None
) -> Job:
    marks = [(hits.plane, hits.marked()) for hits in session.all_hits]
    notes: list[str] = []
    learn = learning.train(lesson, marks, old, notes.append)

    def work(progress: Progress) -> tuple[Detectors, pd.DataFrame]:
        bank = learn(progress)
        return bank, _search(bank, planes, progress)

    def finish(result: tuple[Detectors, pd.DataFrame]) -> Steps:
        session.adopt(result[0], lesson)
        yield from session.show(planes, result[1], None)
        advice = "To correct the hits, click one, press Right or Wrong, then Retrain."
        session.message(" ".join(notes) or ("Retrained." if old else advice))

    return Job(work, finish)


def _search(bank: Detectors, planes: list[Plane], progress: Progress) -> pd.DataFrame:
    if len(planes) == 1:
        found = bank.detect(planes[0].pixels, LOWEST_THRESHOLD, progress=progress).assign(image=0)
    else:
        found = bank.detect_many([p.pixels for p in planes], LOWEST_THRESHOLD, progress=progress)
    slices = pd.Series([planes[index].index for index in found.image], dtype=object)
    return found[[*BOX, "score"]].assign(label=found.detector, slice=slices)
