"""Reviewing as console lines. Objects are named by their ids, and by default are the selected."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes
from numpy.typing import ArrayLike

from ...objects import Objects
from ..finding.model import Finding
from ..objects.targets import with_objects
from ..tools import Tools
from ..trace.contours import objects_on
from ..trace.tool import MouseTool
from ..workspace import Workspace
from . import edits
from .tool import ReviewTool


def review(
    viewer: ViewerModel, image: ImageLayer | None = None, shapes: Shapes | None = None
) -> MouseTool:
    """Turn on the tool that adds, rejects, splits, merges and classes objects."""
    plane, view = with_objects(viewer, image, shapes)
    return Workspace.of(viewer).part(Tools).start(ReviewTool, plane.layer, view.layer)


def objects_in(viewer: ViewerModel, shapes: Shapes | None = None) -> Objects:
    """Return the table of objects behind a layer, with its `thresholds` and its `selected` ids."""
    return with_objects(viewer, None, shapes, any_plane=True)[1].objects


def add_object(viewer: ViewerModel, point: ArrayLike, shapes: Shapes | None = None) -> int:
    """Outline the missed object at a (row, column) of the displayed slice, and return its id."""
    plane, view = with_objects(viewer, None, shapes)
    finder, place = Workspace.of(viewer).part(Finding).finder, view.grid.slice_of(plane)
    others, accepted = view.objects.on(plane.position), objects_on(view, plane)
    each = edits.missed(finder, plane.pixels, np.asarray(point, float), others, accepted)
    return view.objects.edit([replace(each, **view.grid.place(place))], name="Add")[0].id


def mark_objects(
    viewer: ViewerModel,
    verdict: str,
    ids: Iterable[int] | None = None,
    shapes: Shapes | None = None,
) -> None:
    """Mark objects "right", "wrong" or "" (neither). Wrong ones are not counted, and both teach."""
    table = objects_in(viewer, shapes)
    edits.judge(table, _named(table, ids), verdict)


def classify_objects(
    viewer: ViewerModel, label: str, ids: Iterable[int] | None = None, shapes: Shapes | None = None
) -> None:
    """Give objects a class."""
    table = objects_in(viewer, shapes)
    edits.classify(table, _named(table, ids), label)


def merge_objects(
    viewer: ViewerModel, ids: Iterable[int] | None = None, shapes: Shapes | None = None
) -> int:
    """Make one object of several, and return its id."""
    table = objects_in(viewer, shapes)
    return edits.merged(table, _named(table, ids)).id


def split_objects(
    viewer: ViewerModel, stroke: ArrayLike, shapes: Shapes | None = None
) -> list[int]:
    """Split the objects that a line of (row, column) points runs across. Returns their ids."""
    plane, view = with_objects(viewer, None, shapes)
    pieces = edits.cut(objects_on(view, plane), np.asarray(stroke, float), plane.pixels)
    return [each.id for each in view.objects.edit(pieces, name="Split")]


def _named(table: Objects, ids: Iterable[int] | None) -> list[int]:
    if not (named := [int(id) for id in (table.selected if ids is None else ids)]):
        raise ValueError("Select some objects first.")
    return named
