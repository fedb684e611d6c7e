"""Contours as ordinary shapes of a Shapes layer.

A shape's `anchors` feature reads ``"37: 0 12 25"``: its number of vertices, then those that are
anchors. An interrupted path ends in ``" +"``. If the count no longer fits, anchors are guessed.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, groupby
from operator import itemgetter

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...livewire.contours import Contour
from ..planes import Plane, camera, linear_map, placement, transfer, transfer_all
from .measures import COLUMNS, EMPTY_VALUES, column, keep_measured

STYLE = {"edge_color": "#ffd21e", "face_color": "#ffd21e30", "opacity": 1}
_ANCHORS = re.compile(r"(\d+):((?: \d+)+)(?: \+)?")


def outline_layer(image: ImageLayer, word: str = "outlines") -> Shapes:
    """Return an empty layer for the outlines of an image, which is not in the viewer yet."""
    return Shapes(name=f"{image.name} {word}", **STYLE, **placement(image))


def new_target(viewer: ViewerModel, image: ImageLayer) -> Shapes:
    """Add an empty layer for the outlines of an image."""
    return viewer.add_layer(outline_layer(image))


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
        [
            shape
            for plane, placed in groupby(contours, itemgetter(0))
            for shape in _to_shapes(viewer, target, plane, [contour for _, contour in placed])
        ],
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
            shapes[index] = _to_shapes(viewer, target, plane, [new])[0], _kind(new)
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
    world = _world_point(viewer, plane)
    # Most shapes of a stack are on other planes, as their first vertices show.
    firsts = transfer([data[row][0] for row in rows], target, plane.layer, world)
    rows = list(compress(rows, _on_plane(firsts, plane)))
    shapes = transfer_all([data[row] for row in rows], target, plane.layer, world)
    for row, own in zip(rows, shapes, strict=True):
        if not _on_plane(own, plane).all():
            continue
        vertices, closed = plane.from_data(own), kinds[row] == "polygon"
        match = _ANCHORS.fullmatch(str(notes[row]))
        if match and int(match[1]) == len(vertices):
            yield row, Contour(vertices, np.array(match[2].split(), int), closed)
        elif not interrupted_only:
            yield row, Contour.with_corner_anchors(vertices, closed)


def _on_plane(points: np.ndarray, plane: Plane) -> np.ndarray:
    return (np.abs(np.delete(points - plane.index, plane.axes, axis=1)) <= 0.5).all(axis=1)


def _to_shapes(
    viewer: ViewerModel, target: Shapes, plane: Plane, contours: list[Contour]
) -> list[np.ndarray]:
    data = [plane.to_data(contour.vertices) for contour in contours]
    return transfer_all(data, plane.layer, target, _world_point(viewer, plane))


def _world_point(viewer: ViewerModel, plane: Plane) -> list[float]:
    """Return a world position in the plane, which need not be the displayed one."""
    return [*viewer.dims.point[: -plane.ndim], *plane.layer.data_to_world(plane.index)]


def _kind(contour: Contour) -> str:
    return "polygon" if contour.closed else "path"


def _describe(contour: Contour, interrupted: bool) -> str:
    return f"{len(contour.vertices)}: {' '.join(map(str, contour.anchors))}{' +' * interrupted}"
