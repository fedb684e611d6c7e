"""Contours as ordinary shapes of a Shapes layer.

A shape's `anchors` feature reads ``"37: 0 12 25"``: its number of vertices, then those that are
anchors. An interrupted path ends in ``" +"``. If the count no longer fits, anchors are guessed.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...livewire.contours import Contour
from ..planes import Plane, camera, linear_map, placement, transfer
from .measures import COLUMNS, EMPTY_VALUES, column, keep_measured

STYLE = {"edge_color": "#ffd21e", "face_color": "#ffd21e30", "opacity": 1}
_ANCHORS = re.compile(r"(\d+):((?: \d+)+)(?: \+)?")


def new_target(viewer: ViewerModel, image: ImageLayer, word: str = "outlines") -> Shapes:
    """Add an empty layer for the outlines of an image."""
    return viewer.add_layer(Shapes(name=f"{image.name} {word}", **STYLE, **placement(image)))


def add_contours(
    viewer: ViewerModel,
    target: Shapes,
    contours: Sequence[tuple[Plane, Contour]],
    interrupted: bool = False,
) -> None:
    """Add contours to a layer, with their anchors and measures."""
    if not contours:
        return
    name, first = column(target, "anchors"), target.nshapes
    pixel_size = np.linalg.norm(linear_map(target), axis=1)[-2:].mean()
    target.add(
        [_to_shape(viewer, target, *each) for each in contours],
        shape_type=[_kind(contour) for _, contour in contours],
        # An outline traced from afar would be too thin to see.
        edge_width=max(target.current_edge_width, 1 / (camera(viewer).zoom * pixel_size)),
    )
    # napari gives a new shape the features of the one that was last selected.
    for ours, own in target.metadata[COLUMNS].items():
        if own in target.features:
            target.features.loc[first:, own] = EMPTY_VALUES[ours]
    target.features.loc[first:, name] = [_describe(each, interrupted) for _, each in contours]
    keep_measured(target)


def replace_contour(
    viewer: ViewerModel,
    target: Shapes,
    plane: Plane,
    old: Contour,
    new: Contour,
    interrupted: bool = False,
) -> bool:
    """Put a contour in the place of another, in its row and style. Return False if that is gone."""
    for index, contour in contours_on(viewer, target, plane):
        same_size = contour.vertices.shape == old.vertices.shape
        if same_size and np.allclose(contour.vertices, old.vertices, rtol=0, atol=0.1):
            shapes = list(zip(target.data, target.shape_type, strict=True))
            shapes[index] = _to_shape(viewer, target, plane, new), _kind(new)
            name = column(target, "anchors")
            target.data = shapes
            target.features.loc[index, name] = _describe(new, interrupted)
            keep_measured(target)
            return True
    return False


def contours_on(
    viewer: ViewerModel, target: Shapes, plane: Plane, *, interrupted_only: bool = False
) -> Iterator[tuple[int, Contour]]:
    """Yield the row of each polygon and path in a plane, and its contour."""
    name = target.metadata.get(COLUMNS, {}).get("anchors")
    notes = target.features[name].tolist() if name in target.features else [""] * target.nshapes
    data, kinds = target.data, target.shape_type
    rows = [
        row
        for row, kind in enumerate(kinds)
        if kind in ("polygon", "path") and (not interrupted_only or str(notes[row]).endswith("+"))
    ]
    if not rows:
        return
    points = np.concatenate([data[row] for row in rows])
    points = transfer(points, target, plane.layer, _world_point(viewer, plane))
    splits = np.cumsum([len(data[row]) for row in rows[:-1]], dtype=int)
    for row, own in zip(rows, np.split(points, splits), strict=True):
        if np.abs(np.delete(own - plane.index, plane.axes, axis=1)).max(initial=0) > 0.5:
            continue
        vertices, closed = plane.from_data(own), kinds[row] == "polygon"
        match = _ANCHORS.fullmatch(str(notes[row]))
        if match and int(match[1]) == len(vertices):
            yield row, Contour(vertices, np.array(match[2].split(), int), closed)
        elif not interrupted_only:
            yield row, Contour.with_corner_anchors(vertices, closed)


def _to_shape(viewer: ViewerModel, target: Shapes, plane: Plane, contour: Contour) -> np.ndarray:
    data = plane.to_data(contour.vertices)
    return transfer(data, plane.layer, target, _world_point(viewer, plane))


def _world_point(viewer: ViewerModel, plane: Plane) -> list[float]:
    """Return a world position in the plane, which need not be the displayed one."""
    return [*viewer.dims.point[: -plane.ndim], *plane.layer.data_to_world(plane.index)]


def _kind(contour: Contour) -> str:
    return "polygon" if contour.closed else "path"


def _describe(contour: Contour, interrupted: bool) -> str:
    return f"{len(contour.vertices)}: {' '.join(map(str, contour.anchors))}{' +' * interrupted}"
