"""Detecting, correcting and editing the bank, as console lines.

`image` is an image layer. By default it is the selected one, or else the top one that is visible.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from ...files import PathLike, check_writable
from ..jobs import Job, Steps, console_line
from ..layers import unwrap
from ..objects.classes import Classes
from ..objects.shapes import ShapesView
from ..planes import Plane
from ..review.edits import judge
from . import hits
from .counts import Counts, counting, of_view
from .session import Detection


@console_line
def detect_in(
    viewer: ViewerModel,
    image: ImageLayer | PathLike | None = None,
    *,
    all_slices: bool = False,
    output: PathLike | None = None,
    counts: bool = False,
) -> Job:
    """Detect on an image layer or in a folder, and return the hits above the threshold.

    The hits of a layer become a Shapes layer. With `output`, they are also saved as `write_boxes`
    saves them. With `counts`, the result is the number of hits in each image or slice.
    """
    detection = Detection.of(viewer)
    if image is not None and not isinstance(unwrap(image), ImageLayer):
        job = counting(detection, image, output)

        def finish_folder(found: object) -> Steps:
            result = yield from job.steps(found)
            return result.table() if counts else result.hits()

        return Job(job.work, finish_folder)
    plane = detection.plane(image)
    job = hits.detecting(detection, plane.parallels() if all_slices else [plane])
    if output is not None:
        check_writable(Path(output))

    def finish(found: object) -> Steps:
        yield from job.steps(found)
        if detection.view_on(plane.layer) is None:  # the image was closed meanwhile
            return None
        if output is not None:
            all_hits(detection, plane).saving(output, detection.workspace.message).run()
        return _table(detection, plane, counts)

    return Job(job.work, finish)


def counting_slices(viewer: ViewerModel, image: ImageLayer | None, all_slices: bool) -> Job:
    """Return the job that shows the counts of a layer, after searching what is not up to date."""
    detection = Detection.of(viewer)
    plane = detection.plane(image)
    view, planes = detection.view_on(plane.layer), plane.parallels() if all_slices else [plane]
    due = [each for each in planes if not hits.is_searched(detection, view, each)]
    job = hits.detecting(detection, due) if due else Job(lambda _: None, lambda _: None)
    return job.then(lambda _: _table(detection, plane, counts=True))


def hits_table(
    viewer: ViewerModel, image: ImageLayer | None = None, *, counts: bool = False
) -> pd.DataFrame:
    """Return the accepted hits on an image: image, top, left, bottom, right, score, label, mark.

    With `counts`, show and return a row for each slice, with the number of hits of each label.
    """
    detection = Detection.of(viewer)
    return _table(detection, detection.plane(image), counts)


def set_threshold(viewer: ViewerModel, threshold: float, *names: str) -> None:
    """Accept the hits that score at least this, from 0.05 to 1: of some detectors, or of all."""
    detection = Detection.of(viewer)
    if not hits.LOWEST_THRESHOLD <= threshold <= 1:
        raise ValueError(f"The threshold runs from {hits.LOWEST_THRESHOLD} to 1, not {threshold}.")
    now, own = detection.thresholds, detection.bank.names if detection.bank else []
    if names:
        given = dict.fromkeys(detection.required()[list(names)].names, threshold)
        detection.thresholds = replace(now, by_label={**now.by_label, **given})
    else:
        others = {label: least for label, least in now.by_label.items() if label not in own}
        detection.thresholds = replace(now, score=threshold, by_label=others)


def mark_hits(
    viewer: ViewerModel,
    verdict: str,
    rows: Sequence[int] | None = None,
    image: ImageLayer | None = None,
) -> None:
    """Mark the selected hits, or these rows of their layer, "right", "wrong" or "" (neither)."""
    detection = Detection.of(viewer)
    view = hits_view(detection, detection.plane(image))
    ids = {view.shown[row].id for row in (view.layer.selected_data if rows is None else rows)}
    if rows is None:
        ids |= view.objects.selected
    if not ids:
        raise ValueError(f"Select some boxes in “{view.layer.name}” first.")
    judge(view.objects, ids, verdict)
    view.objects.selected, view.layer.selected_data = (), set()


def select_detectors(viewer: ViewerModel, *names: str) -> None:
    """Use and show only these detectors; with none, all."""
    Detection.of(viewer).select(names)


def rename_detector(viewer: ViewerModel, old: str, new: str) -> None:
    """Rename a detector, its class and its hits."""
    detection, new = Detection.of(viewer), new.strip()
    detection.required().rename({old: new})  # which refuses a name that is taken
    detection.workspace.part(Classes).rename(old, new)


def delete_detectors(viewer: ViewerModel, *names: str) -> None:
    """Delete detectors and their hits. Your marks, and the boxes that you drew, stay."""
    detection, step = Detection.of(viewer), "Delete detectors"
    with detection.workspace.history.step(step):
        detection.adopt(detection.required().drop(*names), step, detection.examples)
        for view in detection.views:
            hits.forget(view.objects, names)


def undo_detectors(viewer: ViewerModel) -> None:
    """Go back to the detectors before the last change."""
    detection = Detection.of(viewer)
    detection.go_back()
    detection.workspace.message("The earlier detectors are back.")


def hits_view(detection: Detection, plane: Plane) -> ShapesView:
    """Return the view of an image's hits, which it must have."""
    if (view := detection.view_on(plane.layer)) is None:
        raise ValueError("There are no hits on this image yet. Press Detect.")
    return view


def all_hits(detection: Detection, plane: Plane) -> Counts:
    """Return the hits on a plane and on those parallel to it."""
    return of_view(detection, hits_view(detection, plane), plane.parallels())


def _table(detection: Detection, plane: Plane, counts: bool) -> pd.DataFrame:
    if not counts:
        return all_hits(detection, plane).hits()
    view = hits_view(detection, plane)
    if not (planes := [x for x in plane.parallels() if hits.is_searched(detection, view, x)]):
        raise ValueError("These hits are from other detectors. Detect again first.")
    (result := of_view(detection, view, planes)).show(detection)
    return result.table()
