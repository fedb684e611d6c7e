"""Outline the rest: a finder learns from a viewer's objects, and finds more."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Shapes
from psygnal import Signal

from ..files import PathLike
from ..images import LazyPlane
from ..objects import Object, Thresholds, from_vertices
from ..objects.claims import unclaimed
from ..progress import Progress
from .jobs import Job, Steps, console_line, counted
from .layers import unwrap
from .objects.grid import Grid
from .objects.importing import labelled_objects
from .objects.labels import fits_in_memory, new_labels
from .objects.measuring import labels_view
from .objects.shapes import ShapesView
from .objects.targets import FOUND, chosen
from .objects.views import is_on, new_view, views_on
from .planes import Plane
from .tools import Tools
from .wholes import ALONG, link, show_links
from .workspace import Workspace
from .world import slider_point

if TYPE_CHECKING:
    from ..finder import Finder
    from ..linking import Wholes

# Guesses are kept down to this score, so that the slider can bring them in.
LOWEST_SCORE = 0.2
# The work numbers new objects from here, as only the table can give them their ids.
_PROVISIONAL = 2**30


class Finding:
    """A viewer's finder, and the views whose objects it learns from."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._history = workspace.history
        self.finder: Finder | None = None
        self.teachers: list[ShapesView] = []

    def adopt(self, finder: "Finder", teachers: list[ShapesView]) -> None:
        """Go on with another finder, as a step that can be undone."""
        undo = partial(self._set, self.finder, self.teachers)
        self._set(finder, teachers)
        self._history.record("Change the finder", undo, partial(self._set, finder, teachers))

    def _set(self, finder: "Finder | None", teachers: list[ShapesView]) -> None:
        self.finder, self.teachers = finder, teachers
        self.changed.emit()


@console_line
def outline_rest(
    viewer: ViewerModel,
    image: ImageLayer | None = None,
    shapes: Shapes | Labels | None = None,
    *,
    all_slices: bool = False,
) -> Job:
    """Find and outline the objects that are like the user's, on this slice or on all.

    The examples are the closed shapes or the labels of a layer, with any corrections made since.
    An image with no examples is searched with the last finder. Objects on all slices are linked.

    Returns
    -------
    Shapes
        The image's layer of objects, examples included. A hidden Labels layer follows it.
    """
    workspace = Workspace.of(viewer)
    workspace.part(Tools).stop()
    finding, labels = workspace.part(Finding), unwrap(shapes)
    labels, shapes = (labels, None) if isinstance(labels, Labels) else (None, shapes)
    here, given = chosen(viewer, image, shapes)
    grid, target = Grid.of(here), found_view(viewer, here)
    own = given if given is not target and given and is_on(given, here.layer) else None
    known = [x for x in target.objects if not x.is_guess] if target else []
    new = unclaimed_on_planes(own.objects.accepted() if own else [], known)
    outlining = (
        None if labels is None else labelled_objects(labels, grid, slider_point(viewer, here.layer))
    )

    goes_on = target in finding.teachers or not (known or new or outlining)
    others = [view for view in finding.teachers if goes_on and view is not target]
    if given not in (own, target) and len(given.objects):  # its examples are on its own image
        others, goes_on = [given], False
    lessons = [_lesson(view.grid, list(view.objects)) for view in others]
    start = finding.finder if goes_on else None
    planes = {plane.position: plane.pixels for plane in here.parallels()}
    wanted = list(planes) if all_slices else [here.position]
    whole_image, channel = here.image, here.channel
    across = None if target is None else target.grid.place(grid.slice_of(here))["across"]
    earlier = {*target.objects} if target else set()
    thresholds = target.objects.thresholds if target else Thresholds()
    axis = target and target.layer.metadata.get(ALONG)

    def work(progress: Progress) -> tuple["Finder", list[Object], "Wholes | None"]:
        progress("Preparing", 0, 0)
        examples = new + (unclaimed_on_planes(outlining(progress), known) if outlining else [])
        marks = defaultdict(list)
        for each in (x for x in [*known, *examples] if x.across == across):
            marks[each.plane].append(each)
        lesson = [(planes[at], objects) for at, objects in marks.items() if at in planes]
        finder, found = (
            _taught([x for part in (*lessons, lesson) for x in part], start, progress),
            [],
        )
        for number, at in enumerate(wanted, 1):
            report = (
                _within(progress, f"Slice {number} of {len(wanted)}") if wanted[1:] else progress
            )
            table = finder.find(
                planes[at], threshold=LOWEST_SCORE, known=marks[at], progress=report
            )
            found += guesses(table, plane=at, channel=channel, across=across)
        added = _renumbered([*examples, *found], _PROVISIONAL)
        if not wanted[1:] or across:
            return finder, added, None
        kept = [x for x in earlier if not (x.is_guess and x.maker == "finder")]
        accepted = sorted(filter(thresholds.accepts, [*kept, *added]), key=lambda each: each.id)
        return finder, added, link(accepted, whole_image, axis, progress)

    def finish(result: tuple["Finder", list[Object], "Wholes | None"]) -> Steps:
        finder, added, wholes = result
        view = found_view(viewer, here) or new_view(viewer, here, FOUND)
        table, is_new = view.objects, target is None
        yield
        stale = [x.id for x in table if x.is_guess and x.maker == "finder" and x.plane in wanted]
        # The user may have drawn or judged more while it was searching.
        since = [x for x in table if not x.is_guess and x not in earlier]
        offset = table.last_id - _PROVISIONAL
        added = unclaimed_on_planes(_renumbered(added, table.last_id), since)
        with workspace.history.step("Outline the rest"), view.deferred():
            table.edit(added, stale)
            finding.adopt(finder, [*others, view])
            if own is not None and own.layer.visible:
                show = partial(setattr, own.layer, "visible")
                show(False)
                workspace.history.record("", partial(show, True), partial(show, False))
            if wholes is not None:
                show_links(view, wholes, lambda id: id + offset * (id > _PROVISIONAL))
        yield from view.drawing()
        if is_new and fits_in_memory(here.layer):
            layer = new_labels(here.layer, f"{view.layer.name} labels")
            layer.visible = False
            labels_view(layer, view).update()
            viewer.add_layer(layer)
            yield
        if view.layer in viewer.layers:
            view.layer.visible, viewer.layers.selection.active = True, view.layer
        workspace.message(_summary(table.accepted(), wanted))
        return view.layer

    return Job(work, finish)


@console_line
def open_finder(viewer: ViewerModel, finder: "Finder | PathLike") -> Job:
    """Make a finder, or a saved one, the one that `outline_rest` uses where there is no example."""
    workspace = Workspace.of(viewer)

    def work(progress: Progress) -> "Finder":
        from ..finder import Finder, load_finder

        return finder if isinstance(finder, Finder) else load_finder(finder)

    def finish(loaded: "Finder") -> "Finder":
        workspace.part(Finding).adopt(loaded, [])
        workspace.message("Opened the finder. Press Outline the rest to use it.")
        return loaded

    return Job(work, finish)


@console_line
def save_finder(viewer: ViewerModel, path: PathLike) -> Job:
    """Save what `outline_rest` has learned, as a .finder file."""
    workspace = Workspace.of(viewer)
    if (finder := workspace.part(Finding).finder) is None:
        raise ValueError("Nothing has been learned yet. Press Outline the rest first.")
    return Job(lambda _: finder.save(path), lambda _: workspace.message("Saved the finder."))


@console_line
def import_labels(viewer: ViewerModel, labels: Labels, image: ImageLayer | None = None) -> Job:
    """Turn the labels of a layer into objects, to correct and measure. Returns their layer."""
    here, _ = chosen(viewer, image, None)

    def finish(objects: list[Object]) -> Steps:
        view = found_view(viewer, here) or new_view(viewer, here, FOUND)
        objects = _renumbered(unclaimed_on_planes(objects, view.objects), view.objects.last_id)
        with view.deferred():
            view.objects.edit(objects, name="Import labels")
        yield from view.drawing()
        Workspace.of(viewer).message(f"Imported {counted(len(objects), 'outline')}.")
        return view.layer

    return Job(
        labelled_objects(unwrap(labels), Grid.of(here), slider_point(viewer, here.layer)), finish
    )


def found_view(viewer: ViewerModel, plane: Plane) -> ShapesView | None:
    """Return the view that holds an image's examples together with what was found."""
    return next((view for view in views_on(viewer, plane.layer) if view.role == FOUND), None)


def guesses(table: pd.DataFrame, **place: object) -> list[Object]:
    """Return the objects for the rows that a finder returned."""
    return [
        Object(from_vertices(outline), label=label, score=score, maker="finder", **place)
        for outline, label, score in table[["outline", "class", "score"]].itertuples(index=False)
    ]


def unclaimed_on_planes(objects: list[Object], known: list[Object]) -> list[Object]:
    """Return the objects that repeat no known one of their plane."""
    planes = defaultdict[tuple, tuple[list, list]](lambda: ([], []))
    for side, members in enumerate((objects, known)):
        for each in members:
            planes[each.plane, each.across][side].append(each)
    kept = {x for sides in planes.values() for x in (unclaimed(*sides) if all(sides) else sides[0])}
    paths = {each.geometry for each in known if not each.closed}
    return [each for each in objects if each in kept and each.geometry not in paths]


def _lesson(grid: Grid, objects: list[Object]) -> list[tuple[LazyPlane, list[Object]]]:
    slices = grid.slices([each for each in objects if not each.is_guess])
    return [(grid.plane(where).pixels, members) for where, members in slices.items()]


def _taught(
    lesson: list[tuple[LazyPlane, list[Object]]], start: "Finder | None", progress: Progress
) -> "Finder":
    """Return a finder that has learned from marks on some planes, or `start` if none is right."""
    from ..finder import train_finder  # slow to import, and plain tracing never needs it

    right = [[x for x in marks if x.closed and not x.rejected] for _, marks in lesson]
    if not any(right):
        if start is None:
            raise ValueError("There is no closed outline to learn from. Trace an object or two.")
        return start
    return train_finder(
        [pixels for pixels, _ in lesson],
        right,
        [[x for x in marks if x.verdict == "wrong"] for _, marks in lesson],
        classes=[[x.label for x in marks] for marks in right],
        start=start,
        progress=progress,
    )


def _renumbered(objects: list[Object], last_id: int) -> list[Object]:
    """Return objects of another table with ids past a table's last, and still linked."""
    ids, wholes = range(last_id + 1, last_id + 1 + len(objects)), dict[int, int]()
    new_ids = {each.id: id for each, id in zip(objects, ids, strict=True)}
    return [
        replace(
            each,
            id=id,
            whole=each.whole and wholes.setdefault(each.whole, id),
            joins=tuple(new_ids[x] for x in each.joins if x in new_ids),
            cuts=tuple(new_ids[x] for x in each.cuts if x in new_ids),
        )
        for each, id in zip(objects, ids, strict=True)
    ]


def _summary(accepted: list[Object], planes: list[tuple[int, ...]]) -> str:
    here = [each for each in accepted if each.plane in planes]
    if not (more := sum(each.is_guess for each in here)):
        return "Found no more. Outline one that it missed, or lower the score."
    wholes = f", of {counted(len({x.number for x in here}), 'object')}" if planes[1:] else ""
    return f"Found {more:,} more, {len(here):,} in all{wholes}."


def _within(progress: Progress, prefix: str) -> Progress:
    return lambda stage, done, total: progress(f"{prefix}: {stage.lower()}", done, total)
