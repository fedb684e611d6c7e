"""Taking outlines to the next slices, and to those between two traced ones."""

from dataclasses import replace

import numpy as np
import shapely
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...images.blocks import cached
from ...livewire.contours import Contour
from ...livewire.propagation import Carrier, blend
from ...objects import Object
from ...progress import Progress, track
from ..jobs import Job, Steps, console_line, counted
from ..objects.shapes import ShapesView
from ..objects.targets import with_objects
from ..planes import Plane
from ..tools import Tools
from ..workspace import Workspace
from ..world import to_world
from .contours import objects_on, to_contour, to_object

# Where an outline goes, its shape, and the object that it continues.
Carried = list[tuple[Plane, Contour, Object]]


@console_line
def carry(
    viewer: ViewerModel,
    steps: int = 1,
    image: ImageLayer | None = None,
    shapes: Shapes | None = None,
) -> Job:
    """Re-fit this slice's outlines on each of the next `steps` slices, or earlier ones if negative.

    An outline stops where its object fades, or where the object is outlined already. Returns the
    layer of outlines.
    """
    workspace, (here, view) = Workspace.of(viewer), with_objects(viewer, image, shapes)
    feature, (planes, axis) = workspace.part(Tools).settings.feature, _slices(viewer, here)
    route = planes[here.index[axis] :: 1 if steps > 0 else -1][: abs(steps) + 1]
    if len(route) < 2:
        raise ValueError("There is no further slice in that direction.")
    if not (sources := _contours(view, here)):
        raise ValueError("There is no outline on this slice to carry. Trace one first.")
    present = [list(_contours(view, plane).values()) for plane in route]
    slices = [plane.pixels for plane in route]

    def work(progress: Progress) -> Carried:
        found, pixels = [], cached(slices[0])
        alive = [
            (Carrier([(pixels, contour)], feature), contour, each)
            for each, contour in track(sources.items(), "Learning", progress)
        ]
        for number, plane in enumerate(route[1:], 1):
            before, pixels, moved = pixels, cached(slices[number]), []
            for carrier, contour, each in track(alive, f"Slice {number}", progress):
                new = carrier.carry(contour, before, pixels)
                if new is not None and _counterpart(new, present[number], 0.5) is None:
                    present[number].append(new)
                    moved.append((carrier, new, each))
            alive = moved
            found += [(plane, contour, each) for _, contour, each in alive]
        return found

    def finish(found: Carried) -> Steps:
        yield from _add(view, found, {}, "Carry")
        last = found[-1][0] if found else route[1]
        world_axis = axis - here.ndim
        viewer.dims.set_point(world_axis, to_world(viewer, here.layer, last.index)[world_axis])
        arrived = sum(plane == last for plane, *_ in found)
        workspace.message(f"Carried {arrived} of {len(sources)} to this slice.")
        return view.layer

    return Job(work, finish)


@console_line
def fill_between(
    viewer: ViewerModel, image: ImageLayer | None = None, shapes: Shapes | None = None
) -> Job:
    """Outline each object on the slices between two on which it is traced. Returns their layer."""
    workspace, (here, view) = Workspace.of(viewer), with_objects(viewer, image, shapes)
    feature, (planes, _) = workspace.part(Tools).settings.feature, _slices(viewer, here)
    traced = {at: found for at, plane in enumerate(planes) if (found := _contours(view, plane))}
    gaps, same_as = [], dict[int, int]()
    for first, sources in traced.items():
        for each, start in sources.items():
            for last in (at for at in traced if at > first):
                if (match := _counterpart(start, list(traced[last].values()), 1)) is not None:
                    later, end = list(traced[last].items())[match]
                    same_as[later.number] = same_as.get(each.number, each.number)
                    gaps += [(each, first, start, last, end)] * (last - first > 1)
                    break
    if not gaps:
        raise ValueError("Trace the same object on two slices, with untraced ones in between.")
    slices = [plane.pixels for plane in planes]

    def work(progress: Progress) -> Carried:
        found = []
        for each, first, start, last, end in track(gaps, "Filling in", progress):
            carrier = Carrier(
                [(cached(slices[first]), start), (cached(slices[last]), end)], feature
            )
            for at in range(first + 1, last):
                guess = blend(start, end, (at - first) / (last - first))
                contour = carrier.refit(guess, start.closed, cached(slices[at]))
                contour = contour or Contour.with_corner_anchors(
                    guess[: -1 if start.closed else None], start.closed
                )
                found.append((planes[at], contour, each))
        return found

    def finish(found: Carried) -> Steps:
        yield from _add(view, found, same_as, "Fill between")
        workspace.message(f"Added {counted(len(found), 'outline')}.")
        return view.layer

    return Job(work, finish)


def _slices(viewer: ViewerModel, plane: Plane) -> tuple[list[Plane], int]:
    """Return the planes along the slider that was last used, and the layer's axis for it."""
    shape, lines = plane.layer.level_shapes[0], {}
    for axis in (axis for axis in range(plane.ndim) if axis not in plane.axes):
        before, after = plane.index[:axis], plane.index[axis + 1 :]
        line = [replace(plane, index=(*before, at, *after)) for at in range(shape[axis])]
        if line[0].position != line[-1].position:  # not so along channels
            lines[axis] = line
    if not lines:
        raise ValueError(f"“{plane.layer.name}” has only one slice.")
    last_used = viewer.dims.last_used - viewer.dims.ndim + plane.ndim
    axis = last_used if last_used in lines else max(lines)
    return lines[axis], axis


def _contours(view: ShapesView, plane: Plane) -> dict[Object, Contour]:
    return {each: to_contour(view, plane, each) for each in objects_on(view, plane)}


def _counterpart(contour: Contour, others: list[Contour], reach: float) -> int | None:
    """Return which of the others has its middle nearest, if within some radii of the contour."""
    centre = np.array(shapely.LineString(contour.line).centroid.coords[0])
    radius = np.linalg.norm(contour.vertices - centre, axis=1).mean()
    lines = [shapely.LineString(x.line) if x.closed == contour.closed else None for x in others]
    distances = np.nan_to_num(
        shapely.distance(shapely.centroid(lines), shapely.Point(centre)), nan=np.inf
    )
    return int(distances.argmin()) if distances.min(initial=np.inf) <= reach * radius else None


def _add(view: ShapesView, found: Carried, same_as: dict[int, int], name: str) -> Steps:
    """Add carried outlines, and make each one whole object with those that it continues."""
    same_as = {each.number: each.number for *_, each in found} | same_as
    table, wholes = view.objects, set(same_as.values())
    linked = [
        replace(each, whole=same_as.get(each.number, each.number))
        for each in table
        if each.number in same_as or each.number in wholes
    ]
    new = [
        to_object(view, plane, contour, maker="carry", label=x.label, whole=same_as[x.number])
        for plane, contour, x in found
    ]
    with view.deferred():
        table.edit([*linked, *new], name=name)
    yield from view.drawing()
