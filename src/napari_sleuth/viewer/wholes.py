"""Whole objects: the outlines of a stack or a film, linked into solids or tracks."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ..files import PathLike
from ..images import Image
from ..objects import Object
from ..progress import Progress
from .jobs import Job, console_line, counted
from .objects.shapes import ShapesView
from .objects.targets import with_objects
from .objects.tracks import show_tracks
from .showing import look_at
from .workspace import Workspace

if TYPE_CHECKING:
    from ..linking import Wholes

OBJECT_SHARE = 0.15
Axis = Literal["z", "t"] | None
# In an image layer's metadata: the axis that the user has said its objects run along.
ALONG = "sleuth linked along"


@console_line
def link_outlines(viewer: ViewerModel, shapes: Shapes | None = None, axis: Axis = None) -> Job:
    """Give the outlines of each solid or track one `label_id`. A film gets a Tracks layer.

    `axis` says whether the planes are depths or times, where the image does not.
    """
    return _linking(_view(viewer, shapes), [], "Link", axis)


@console_line
def join_objects(
    viewer: ViewerModel, ids: Iterable[int] | None = None, shapes: Shapes | None = None
) -> Job:
    """Say that outlines on different planes, by default the selected, are one object."""
    view = _view(viewer, shapes)
    chosen = [view.objects[id] for id in sorted(view.objects.selected if ids is None else ids)]
    chosen.sort(key=lambda each: each.plane)
    pairs = [(a, b) for a, b in combinations(chosen, 2) if a.plane != b.plane]
    if not pairs:
        raise ValueError("Select outlines on two slices first. Shift+click adds one.")
    return _linking(view, _constrained(pairs, "joins", "cuts"), "Join")


@console_line
def cut_objects(
    viewer: ViewerModel, ids: Iterable[int] | None = None, shapes: Shapes | None = None
) -> Job:
    """Say that some outlines, by default the selected, each begin a new object."""
    view = _view(viewer, shapes)
    table, pairs = view.objects, []
    for each in (table[id] for id in (table.selected if ids is None else ids)):
        before = [x for x in table.accepted() if x.number == each.number and x.plane < each.plane]
        pairs += [(earlier, each) for earlier in sorted(before, key=lambda x: x.plane)[-1:]]
    if not pairs:
        raise ValueError("Select an outline that goes on from an earlier slice.")
    return _linking(view, _constrained(pairs, "cuts", "joins"), "Cut")


@console_line
def measure_wholes(viewer: ViewerModel, shapes: Shapes | None = None, axis: Axis = None) -> Job:
    """Link the outlines as `link_outlines` does, and return a row for each solid or track."""
    view = _view(viewer, shapes)
    return _linking(view, [], "Link", axis, lambda wholes, progress: wholes.measure(progress))


@console_line
def save_tracks(viewer: ViewerModel, folder: PathLike, shapes: Shapes | None = None) -> Job:
    """Link a film's outlines, and save them in the format of the Cell Tracking Challenge."""

    def write(wholes: "Wholes", progress: Progress) -> None:
        if wholes.others:
            raise ValueError("Only a film of single planes can be saved as tracks.")
        wholes.stacks[()].write_ctc(folder, progress)

    return _linking(_view(viewer, shapes), [], "Link", "t", write)


def link(objects: Iterable[Object], image: Image, axis: Axis, progress: Progress) -> "Wholes":
    """Link the closed ones of some objects."""
    from ..linking import link_table  # slow to import

    return link_table([x for x in objects if x.closed and not x.across], image, axis, progress)


def show_links(view: ShapesView, wholes: "Wholes", numbers: Callable[[int], int] = int) -> None:
    """Give a table's objects the wholes that were found, whose ids `numbers` may translate."""
    table = view.objects
    found = {numbers(each.id): numbers(each.whole) for each in wholes.objects}
    table.edit(replace(x, whole=found.get(x.id, 0)) for x in table if _is_news(x, found))
    if all(links.axis == "t" for links in wholes.stacks.values()):
        lineage = (pair for links in wholes.stacks.values() for pair in links.parents.items())
        show_tracks(view, wholes.along, {numbers(a): numbers(b) for a, b in lineage})


def show_whole(view: ShapesView, number: int) -> None:
    """Select the outlines of a whole object, and go to the middle one."""
    outlines = sorted((x for x in view.objects if x.number == number), key=lambda x: x.plane)
    if not outlines or view.viewer is None:
        raise ValueError("That object has changed. List the whole objects again.")
    view.objects.selected = [each.id for each in outlines]
    (vertices,) = view.grid.write([outlines[len(outlines) // 2]], view.layer, view.world)
    look_at(view.viewer, view.layer, vertices, OBJECT_SHARE)


def possible_axes(image: Image) -> list[str]:
    """Return what an image's planes can be linked along. An axis with no name may be either."""
    return [axis for axis in "zt" if axis in image.axes or image.axes.keys() - {"z", "t"}]


def chosen_axis(layer: ImageLayer, image: Image) -> Axis:
    """Return the axis that the user has chosen for a layer, if its present image has it."""
    return axis if (axis := layer.metadata.get(ALONG)) in possible_axes(image) else None


def _view(viewer: ViewerModel, shapes: Shapes | None) -> ShapesView:
    return with_objects(viewer, None, shapes, any_plane=True)[1]


def _is_news(each: Object, found: dict[int, int]) -> bool:
    return each.closed and each.whole != found.get(each.id, 0)


def _linking(
    view: ShapesView,
    edited: list[Object],
    name: str,
    axis: Axis = None,
    then: Callable[["Wholes", Progress], Any] | None = None,
) -> Job:
    assert view.grid.home is not None and view.viewer is not None
    table, image, workspace = view.objects, view.grid.home.image, Workspace.of(view.viewer)
    objects = {each.id: each for each in [*table.accepted(), *edited]}
    layer = view.grid.home.layer
    axis = axis or chosen_axis(layer, image)

    def work(progress: Progress) -> tuple["Wholes", Any]:
        wholes = link(objects.values(), image, axis, progress)
        return wholes, view.layer if then is None else then(wholes, progress)

    def finish(result: tuple["Wholes", Any]) -> Any:
        wholes, outcome = result
        if axis is not None:
            layer.metadata[ALONG] = axis
        with table.history.step(name):
            table.edit(x.at(table[x.id]) for x in edited)
            show_links(view, wholes)
        count = len({each.whole for each in wholes.objects})
        workspace.message(f"{counted(count, 'object')} in {len(wholes.objects):,} outlines.")
        return outcome

    return Job(work, finish)


def _constrained(pairs: list[tuple[Object, Object]], kind: str, opposite: str) -> list[Object]:
    """Return objects with a join or a cut between each pair, in place of its opposite."""
    edited: dict[int, Object] = {}
    for pair in pairs:
        for each, other in (pair, pair[::-1]):
            each = edited.get(each.id, each)
            fields: dict[str, Any] = {
                kind: tuple({*getattr(each, kind), other.id}),
                opposite: tuple({*getattr(each, opposite)} - {other.id}),
            }
            # A new search would replace a guess, and the correction with it.
            edited[each.id] = replace(each, **fields, verdict=each.verdict or "right")
    return list(edited.values())
