"""Running detectors on planes, and putting their hits in a table of objects."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...images import Image, LazyPlane, map_planes
from ...objects import Object, Objects, from_boxes, to_boxes
from ...objects.claims import unclaimed
from ...patches import Detectors
from ...patches.boxes import BOX
from ...progress import Progress
from ..jobs import Job, Steps
from ..objects.shapes import ShapesView
from ..planes import Plane
from .session import Detection

# Hits down to this score are kept, so that the threshold can move without detecting again.
LOWEST_THRESHOLD = 0.05

# The fields of an object that say in which slice it lies.
Place = dict[str, Any]


def guesses(hits: pd.DataFrame, position: tuple[int, ...]) -> list[Object]:
    """Return an object for each row of what `Detectors.detect` returned."""
    rows = zip(from_boxes(hits[BOX].to_numpy()), hits.detector, hits.score, strict=True)
    return [
        Object(box, position, kind="rectangle", label=label, score=score, maker="detector")
        for box, label, score in rows
    ]


def search(
    bank: Detectors, images: Any, warn: Any, progress: Progress
) -> Iterable[tuple[Image, tuple[int, ...], list[Object]]]:
    """Yield the guesses on each plane of whatever `map_planes` takes."""
    detect = partial(bank.detect, threshold=LOWEST_THRESHOLD)
    for image, at, hits in map_planes(
        detect, images, stage="Detecting", warn=warn, progress=progress
    ):
        yield image, at, guesses(hits, at)


def search_planes(
    bank: Detectors, pixels: Sequence[LazyPlane], progress: Progress
) -> list[list[Object]]:
    """Return the guesses on each of some planes, none of which may be left out."""

    def refuse(cause: str) -> None:
        raise ValueError(cause)

    return [found for *_, found in search(bank, pixels, refuse, progress)]


def renew(
    detection: Detection, table: Objects, found: list[tuple[Place, list[Object]]], bank: Detectors
) -> None:
    """Put a bank's new guesses in place of its last. What the user has judged or deleted stays."""
    present: dict[tuple, list[Object]] = {}
    for each in table:
        present.setdefault((each.plane, each.across), []).append(each)
    # The hits of detectors that were not run stay too, unless those detectors are gone.
    spared = set(detection.required().names) - set(bank.names)
    put, stale, searched = [], [], detection.searched.get(table, {})
    now = dict(searched)
    for place, new in found:
        here = present.get(key := _key(place), [])
        stale += [x.id for x in here if _is_hit(x) and x.label not in spared]
        if known := [each for each in here if not each.is_guess]:
            new = unclaimed(new, known)
        put += [replace(each, **place) for each in new]
        kept = {x.fingerprint for x in detection.required() if x.name in spared}
        now[key] = now.get(key, frozenset()) & kept | {x.fingerprint for x in bank}
    with table.history.step("Detect"):
        table.edit(put, stale)
        note = partial(detection.searched.__setitem__, table)
        note(now)
        table.history.record("", partial(note, searched), partial(note, now))


def forget(table: Objects, names: Collection[str]) -> None:
    """Remove the guesses of some detectors. The user's corrections stay."""
    table.edit(remove=[each.id for each in table if _is_hit(each) and each.label in names])


def place_of(view: ShapesView, plane: Plane) -> Place:
    """Return where a plane lies among the objects of a view."""
    return view.grid.place(view.grid.slice_of(plane))


def is_searched(detection: Detection, view: ShapesView | None, plane: Plane) -> bool:
    """Return whether the detectors in use have all run on a plane."""
    if view is None:
        return False
    ran = detection.searched.get(view.objects, {}).get(_key(place_of(view, plane)), frozenset())
    return ran.issuperset(each.fingerprint for each in detection.chosen())


def detecting(detection: Detection, planes: list[Plane]) -> Job:
    """Return the job that runs the detectors in use on planes of one image."""
    bank, pixels = detection.chosen(), [plane.pixels for plane in planes]
    before = detection.shared_table

    def finish(found: list[list[Object]]) -> Steps:
        view = view_for(detection, planes[0], before)
        yield
        with detection.deferred():
            put_on(detection, view, planes, found, bank)
        yield from bring_up(detection, view)

    return Job(partial(search_planes, bank, pixels), finish)


def view_for(detection: Detection, plane: Plane, shared: Objects | None) -> ShapesView | None:
    """Return the view for a plane's hits, or None if its image has gone since a job began."""
    moved_on = detection.shared_table is not shared
    if moved_on or plane.layer not in detection.workspace.viewer.layers:
        return None
    return detection.view_on(plane.layer) or detection.new_view(plane)


def put_on(
    detection: Detection,
    view: ShapesView | None,
    planes: list[Plane],
    found: list[list[Object]],
    bank: Detectors,
) -> None:
    """Do as `renew`, for planes of a view's image."""
    if view is not None:
        places = [place_of(view, plane) for plane in planes]
        renew(detection, view.objects, list(zip(places, found, strict=True)), bank)


def bring_up(detection: Detection, view: ShapesView | None) -> Steps:
    """Draw the hits, and make their layer the one that the mouse selects in."""
    viewer = detection.workspace.viewer
    if view is not None and view is not detection.shared and view.layer in viewer.layers:
        if sides := [np.sqrt(each.geometry.area) for each in view.objects]:
            view.layer.selected_data = set()
            view.layer.current_edge_width = max(float(np.median(sides)) / 20, 0.5)
        viewer.layers.selection.active = view.layer
        view.layer.visible, view.layer.mode = True, "select"
    yield from detection.drawing()


def box_table(objects: Sequence[Object]) -> pd.DataFrame:
    """Return a row for each object: top, left, bottom, right, score, label and mark."""
    boxes = np.reshape(to_boxes([each.geometry for each in objects]), (-1, 4))
    return pd.DataFrame(boxes, columns=BOX).assign(
        score=np.array([each.score for each in objects], float),
        label=np.array([each.label for each in objects], object),
        mark=np.array([each.verdict for each in objects], object),
    )


def _is_hit(each: Object) -> bool:
    return each.is_guess and each.maker == "detector"


def _key(place: Place) -> tuple:
    return place["plane"], place.get("across")
