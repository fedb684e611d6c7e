"""Outline the rest, and its finder and its examples, as console lines."""

from functools import partial
from typing import TYPE_CHECKING

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Shapes

from ...files import PathLike
from ...objects import Object, Objects
from ...objects.claims import renumbered, unclaimed_on_planes
from ...progress import Progress
from ..jobs import Job, Steps, console_line, counted
from ..layers import unwrap
from ..objects.grid import Grid
from ..objects.importing import labelled_objects
from ..objects.labels import fits_in_memory, new_labels
from ..objects.measuring import labels_view
from ..objects.shapes import ShapesView
from ..objects.targets import FOUND, chosen
from ..objects.views import is_on, new_view, views_on
from ..planes import Plane
from ..tools import Tools
from ..wholes import chosen_axis, show_links
from ..workspace import Workspace
from ..world import slider_point
from .model import Finding
from .search import PROVISIONAL, Found, Marked, Search

if TYPE_CHECKING:
    from ...finder import Finder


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
    labels = unwrap(shapes) if isinstance(unwrap(shapes), Labels) else None
    here, given = chosen(viewer, image, shapes if labels is None else None)
    target, finding = _found_view(viewer, here), workspace.part(Finding)
    table = target.objects if target else Objects()
    # Examples in another layer of the same image are copied. Those of another image stay there.
    own = given if given and given is not target and is_on(given, here.layer) else None
    judged = [each for each in table if not each.is_guess]
    examples = unclaimed_on_planes(own.objects.accepted() if own else [], judged)
    world = slider_point(viewer, here.layer)
    outlining = None if labels is None else labelled_objects(labels, Grid.of(here), world)
    teachers, start = list[ShapesView](), None
    if given and given not in (own, target) and len(given.objects):
        teachers = [given]
    elif target in finding.teachers or not (judged or examples or outlining):
        teachers, start = [view for view in finding.teachers if view is not target], finding.finder
    search = _search(here, target, all_slices, teachers, start)

    def work(progress: Progress) -> Found:
        progress("Preparing", 0, 0)
        labelled = unclaimed_on_planes(outlining(progress), judged) if outlining else []
        return search.run([*examples, *labelled], progress)

    def finish(found: Found) -> Steps:
        view = _found_view(viewer, here) or new_view(viewer, here, FOUND)
        yield
        with workspace.history.step("Outline the rest"), view.deferred():
            _take_in(view, search, found)
            finding.adopt(found.finder, [*teachers, view])
            if own is not None and own.layer.visible:
                show = partial(setattr, own.layer, "visible")
                show(False)
                workspace.history.record("", partial(show, True), partial(show, False))
        yield from view.drawing()
        yield
        if target is None and fits_in_memory(here.layer):
            layer = new_labels(here.layer, f"{view.layer.name} labels")
            layer.visible = False
            labels_view(layer, view).update()
            viewer.add_layer(layer)
            yield
        if view.layer in viewer.layers:
            view.layer.visible, viewer.layers.selection.active = True, view.layer
        workspace.message(_summary(view.objects.accepted(), search.wanted))
        return view.layer

    return Job(work, finish)


@console_line
def open_finder(viewer: ViewerModel, finder: "Finder | PathLike") -> Job:
    """Make a finder, or a saved one, the one that `outline_rest` uses where there is no example."""
    workspace = Workspace.of(viewer)

    def work(progress: Progress) -> "Finder":
        from ...finder import Finder, load_finder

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
        view = _found_view(viewer, here) or new_view(viewer, here, FOUND)
        objects = renumbered(unclaimed_on_planes(objects, view.objects), view.objects.last_id)
        with view.deferred():
            view.objects.edit(objects, name="Import labels")
        yield from view.drawing()
        Workspace.of(viewer).message(f"Imported {counted(len(objects), 'outline')}.")
        return view.layer

    return Job(
        labelled_objects(unwrap(labels), Grid.of(here), slider_point(viewer, here.layer)), finish
    )


def _found_view(viewer: ViewerModel, plane: Plane) -> ShapesView | None:
    """Return the view that holds an image's examples together with what was found."""
    return next((view for view in views_on(viewer, plane.layer) if view.role == FOUND), None)


def _search(
    here: Plane,
    target: ShapesView | None,
    all_slices: bool,
    teachers: list[ShapesView],
    start: "Finder | None",
) -> Search:
    table, grid = (target.objects, target.grid) if target else (Objects(), Grid.of(here))
    planes = {plane.position: plane.pixels for plane in here.parallels()}
    place = grid.place(grid.slice_of(here))
    return Search(
        here.image,
        planes,
        wanted=list(planes) if all_slices else [here.position],
        place={name: place[name] for name in ("channel", "across")},
        present=list(table),
        thresholds=table.thresholds,
        elsewhere=[plane for view in teachers for plane in _marked(view)],
        start=start,
        axis=chosen_axis(here.layer, here.image),
    )


def _marked(view: ShapesView) -> list[Marked]:
    slices = view.grid.slices([each for each in view.objects if not each.is_guess])
    return [(view.grid.plane(where).pixels, members) for where, members in slices.items()]


def _take_in(view: ShapesView, search: Search, found: Found) -> None:
    """Put what was found in the place of the earlier guesses."""
    table, before = view.objects, set(search.present)
    # The user may have drawn or judged more while it was searching.
    since = [each for each in table if not each.is_guess and each not in before]
    offset = table.last_id - PROVISIONAL
    new = unclaimed_on_planes(renumbered(found.objects, table.last_id), since)
    table.edit(new, [each.id for each in table if search.replaces(each)])
    if found.wholes is not None:
        show_links(view, found.wholes, lambda id: id + offset * (id > PROVISIONAL))


def _summary(accepted: list[Object], planes: list[tuple[int, ...]]) -> str:
    here = [each for each in accepted if each.plane in planes]
    if not (more := sum(each.is_guess for each in here)):
        return "Found no more. Outline one that it missed, or lower the score."
    wholes = f", of {counted(len({x.number for x in here}), 'object')}" if planes[1:] else ""
    return f"Found {more:,} more, {len(here):,} in all{wholes}."
