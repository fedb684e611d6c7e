"""The corrections, as edits of a table of objects."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np
import shapely

from ...images import LazyPlane
from ...objects import Object, Objects, from_boxes, merge, to_boxes
from ...objects.guesses import outlined
from .cutting import pieces

if TYPE_CHECKING:
    from ...finder import Finder


def under(objects: Sequence[Object], point: np.ndarray, reach: float = 0) -> Object | None:
    """Return the smallest object at a point, or else the nearest within reach of it."""
    geometries = np.array([each.geometry for each in objects], object)
    distances = shapely.distance(geometries, shapely.Point(point))
    order = np.lexsort([shapely.area(geometries), distances])
    return objects[order[0]] if len(order) and distances[order[0]] <= reach else None


def missed(
    finder: "Finder | None",
    pixels: LazyPlane,
    point: np.ndarray,
    others: Sequence[Object],
    accepted: Sequence[Object],
) -> Object:
    """Return the object at a point: a doubtful one of the plane's others, or else a new one.

    Among boxes, a new one is a box of their size.
    """
    if doubtful := under([each for each in others if each.is_guess], point):
        return replace(doubtful, verdict="right")
    if 2 * len(boxes := [each for each in accepted if each.kind == "rectangle"]) > len(accepted):
        like = cast(Object, under(boxes, point, np.inf))
        corners = to_boxes([each.geometry for each in boxes if each.label == like.label])
        half = np.median(corners[:, 2:] - corners[:, :2], axis=0) / 2
        (box,) = from_boxes(np.r_[point - half, point + half] + 0.5)
        return Object(box, pixels.position, kind="rectangle", label=like.label, verdict="right")
    if finder is None:
        raise ValueError("Nothing has been learned yet. Trace it, or press Outline the rest first.")
    found = outlined(finder.outline_at(pixels, point, known=accepted), plane=pixels.position)
    if not found:
        raise ValueError("There is nothing like your examples here. Trace it, and it will learn.")
    return replace(found[0], verdict="right")


def judge(table: Objects, ids: Iterable[int], verdict: str) -> None:
    """Mark objects right or wrong, or take the mark back."""
    if verdict not in ("right", "wrong", ""):
        raise ValueError(f"A mark is 'right', 'wrong' or '', not {verdict!r}.")
    table.update(ids, f"Mark {verdict}" if verdict else "Unmark", verdict=verdict)


def classify(table: Objects, ids: Iterable[int], label: str) -> None:
    """Give a class to objects, on all their planes. Those named become examples of it."""
    ids = set(ids)
    numbers = {table[id].number for id in ids}
    vouched = (replace(x, verdict="right") if x.id in ids and x.is_guess else x for x in table)
    table.edit([replace(x, label=label) for x in vouched if x.number in numbers], name="Class")


def merged(table: Objects, ids: Iterable[int]) -> Object:
    """Make one object of several on a plane. It keeps the id of the largest."""
    parts = sorted((table[id] for id in ids), key=lambda each: -each.geometry.area)
    if len(parts) < 2:
        raise ValueError("Select two or more objects to merge. Shift+click adds one.")
    if len({(each.plane, each.across) for each in parts}) > 1:
        raise ValueError("These objects are on different slices. Join them instead.")
    whole = parts[0].redrawn(merge([each.geometry for each in parts]))
    return table.edit([whole], [each.id for each in parts], "Merge")[0]


def cut(objects: Sequence[Object], stroke: np.ndarray, pixels: LazyPlane) -> list[Object]:
    """Return the pieces of the objects that a stroke runs across. The largest keeps the id."""
    line, result = shapely.LineString(stroke), []
    for each in (each for each in objects if each.geometry.intersects(line)):
        largest, *rest = pieces(each.geometry, line, pixels)
        new = replace(each, id=0, whole=0, joins=(), cuts=())
        result += [each.redrawn(largest), *(new.redrawn(x) for x in rest)] if rest else []
    if not result:
        raise ValueError("To split an object, drag right across it.")
    return result
