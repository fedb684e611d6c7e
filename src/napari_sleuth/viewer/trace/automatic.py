"""Outlines that draw themselves: on other objects, on the next slice, and between two slices.

Each function returns a `Job`, whose outcome is the layer of outlines and what to tell the user.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Shapes

from ...images.blocks import cached
from ...livewire.contours import Contour
from ...livewire.evidence import Feature
from ...livewire.propagation import Carrier, blend
from ...progress import Progress, track
from ..jobs import SHAPES_A_STEP, Job, Steps, counted
from ..planes import Plane
from .labels import fill, fits_in_memory, new_labels
from .measures import column
from .shapes import add_contours, contours_on, outline_layer

Found = list[tuple[Plane, Contour, Any]]


def rest_job(viewer: ViewerModel, image: ImageLayer, shapes: Shapes, all_slices: bool) -> Job:
    """Outline the objects that are like those on the displayed slice, into new layers."""
    here = Plane.displayed(viewer, image)
    planes = _slices(viewer, here)[0] if all_slices and here.ndim > 2 else [here]
    known = {plane: [c for _, c in contours_on(viewer, shapes, plane)] for plane in planes}
    known = {plane: [c for c in contours if c.closed] for plane, contours in known.items()}
    if not any(known.values()):
        raise ValueError("There is no closed outline on this slice. Trace an object or two first.")
    traced: Found = [(plane, contour, 1.0) for plane in planes for contour in known[plane]]

    def work(progress: Progress) -> tuple[Shapes, Labels | None]:
        progress("Preparing", 0, 0)
        from ...finder.rays import ObjectFinder  # slow to import; plain tracing never needs it

        pixels = {plane: plane.pixels for plane in planes}
        finder = ObjectFinder([(pixels[p], c) for p in planes for c in known[p]], progress)
        found = list(traced)
        for number, plane in enumerate(planes, 1):
            report = (
                _within(progress, f"Slice {number} of {len(planes)}") if planes[1:] else progress
            )
            found += [(plane, *each) for each in finder.find(pixels[plane], known[plane], report)]
        progress("Making the layers", 0, 0)
        layer, labels = outline_layer(image, "objects"), None
        add_contours(viewer, layer, [(plane, contour) for plane, contour, _ in found])
        name = column(layer, "score")
        layer.features[name] = [score for *_, score in found]
        if fits_in_memory(image):
            fill(viewer, layer, labels := new_labels(image, "labels")).run(progress)
        return layer, labels

    def finish(layers: tuple[Shapes, Labels | None]) -> Steps:
        layer, labels = layers
        viewer.add_layer(layer)
        if labels is not None:
            yield
            labels.name, labels.visible = f"{layer.name} labels", False
            viewer.add_layer(labels)
            yield
        shapes.visible = False
        if layer in viewer.layers:
            viewer.layers.selection.active = layer
        return layer, f"Found {layer.nshapes - len(traced):,} more, {layer.nshapes:,} in all."

    return Job(work, finish)


def carry_job(
    viewer: ViewerModel, image: ImageLayer, shapes: Shapes, steps: int, feature: Feature
) -> Job:
    """Carry the displayed slice's contours over some slices, except where others are already."""
    here = Plane.displayed(viewer, image)
    planes, axis = _slices(viewer, here)
    start, direction = here.index[axis], 1 if steps > 0 else -1
    route = planes[start::direction][: abs(steps) + 1]
    if len(route) < 2:
        raise ValueError("There is no further slice in that direction.")
    if not (sources := _labelled(viewer, shapes, here)):
        raise ValueError("There is no outline on this slice to carry. Trace one first.")
    present = [[c for _, c in contours_on(viewer, shapes, plane)] for plane in route]

    def work(progress: Progress) -> Found:
        found, pixels = [], cached(here.pixels)
        alive = [
            (Carrier([(pixels, contour)], feature), contour, label)
            for contour, label in track(sources, "Learning", progress)
        ]
        for number, plane in enumerate(route[1:], 1):
            before, pixels, moved = pixels, cached(plane.pixels), []
            for carrier, contour, label in track(alive, f"Slice {number}", progress):
                new = carrier.carry(contour, before, pixels)
                if new is not None and _counterpart(new, present[number], 0.5) is None:
                    present[number].append(new)
                    moved.append((carrier, new, label))
            alive = moved
            found += [(plane, contour, label) for _, contour, label in alive]
        return found

    def finish(found: Found) -> Steps:
        yield from _add_linked(viewer, shapes, found)
        world_axis = axis - image.ndim
        viewer.dims.set_point(world_axis, image.data_to_world(route[-1].index)[world_axis])
        arrived = sum(plane == route[-1] for plane, *_ in found)
        return shapes, f"Carried {arrived} of {len(sources)} to this slice."

    return Job(work, finish)


def between_job(viewer: ViewerModel, image: ImageLayer, shapes: Shapes, feature: Feature) -> Job:
    """Fill the slices between each contour and the next that lies at the same place."""
    planes, _ = _slices(viewer, Plane.displayed(viewer, image))
    traced = {at: found for at, p in enumerate(planes) if (found := _labelled(viewer, shapes, p))}
    gaps = []
    for first, sources in traced.items():
        for contour, label in sources:
            for last in (at for at in traced if at > first):
                match = _counterpart(contour, [other for other, _ in traced[last]], 1)
                if match is not None:
                    gaps.append((first, contour, label, last, *traced[last][match]))
                    break
    if not any(last - first > 1 for first, _, _, last, _, _ in gaps):
        raise ValueError("Trace the same object on two slices, with untraced ones in between.")
    same_as: dict[int, int] = {}
    for _, _, label, _, _, later_label in gaps:
        same_as[later_label] = same_as.get(label, label)

    def work(progress: Progress) -> Found:
        found = []
        for first, start, label, last, end, _ in track(gaps, "Filling in", progress):
            if last - first < 2:
                continue
            ends = [(cached(planes[first].pixels), start), (cached(planes[last].pixels), end)]
            carrier = Carrier(ends, feature)
            for at in range(first + 1, last):
                guess = blend(start, end, (at - first) / (last - first))
                contour = carrier.refit(guess, start.closed, cached(planes[at].pixels))
                contour = contour or Contour.with_corner_anchors(
                    guess[: -1 if start.closed else None], start.closed
                )
                found.append((planes[at], contour, label))
        return found

    def finish(found: Found) -> Steps:
        yield from _add_linked(viewer, shapes, found)
        name = column(shapes, "label_id")
        shapes.features[name] = [same_as.get(label, label) for label in shapes.features[name]]
        return shapes, f"Added {counted(len(found), 'outline')}."

    return Job(work, finish)


def _slices(viewer: ViewerModel, plane: Plane) -> tuple[list[Plane], int]:
    """Return the planes along the slider that was last used, and the layer's axis for it."""
    shape = plane.layer.level_shapes[0]
    sliders = [axis for axis in range(plane.ndim) if axis not in plane.axes and shape[axis] > 1]
    if not sliders:
        raise ValueError(f"“{plane.layer.name}” has only one slice.")
    last_used = viewer.dims.last_used - viewer.dims.ndim + plane.ndim
    axis = last_used if last_used in sliders else sliders[-1]
    before, after = plane.index[:axis], plane.index[axis + 1 :]
    return [replace(plane, index=(*before, at, *after)) for at in range(shape[axis])], axis


def _labelled(viewer: ViewerModel, shapes: Shapes, plane: Plane) -> list[tuple[Contour, int]]:
    """Return a plane's contours, each with a label of its own that names it on other slices."""
    name, found = column(shapes, "label_id"), {}
    for row, contour in contours_on(viewer, shapes, plane):
        label = int(shapes.features[name][row])
        if not label or label in found:
            label = shapes.features.loc[row, name] = int(shapes.features[name].max()) + 1
        found[label] = contour
    return [(contour, label) for label, contour in found.items()]


def _counterpart(contour: Contour, others: list[Contour], reach: float) -> int | None:
    """Return which of the others has its middle nearest, if within some radii of the contour."""
    centre = np.array(shapely.LineString(contour.line).centroid.coords[0])
    radius = np.linalg.norm(contour.vertices - centre, axis=1).mean()
    lines = [shapely.LineString(x.line) if x.closed == contour.closed else None for x in others]
    distances = np.nan_to_num(
        shapely.distance(shapely.centroid(lines), shapely.Point(centre)), nan=np.inf
    )
    return int(distances.argmin()) if distances.min(initial=np.inf) <= reach * radius else None


def _add_linked(viewer: ViewerModel, shapes: Shapes, found: Found) -> Steps:
    for start in range(0, len(found), SHAPES_A_STEP // 2):  # polygons take longer than boxes
        first, batch = shapes.nshapes, found[start : start + SHAPES_A_STEP // 2]
        add_contours(viewer, shapes, [(plane, contour) for plane, contour, _ in batch])
        name = column(shapes, "label_id")
        shapes.features.loc[first:, name] = [label for *_, label in batch]
        yield


def _within(progress: Progress, prefix: str) -> Progress:
    return lambda stage, done, total: progress(f"{prefix}: {stage.lower()}", done, total)
