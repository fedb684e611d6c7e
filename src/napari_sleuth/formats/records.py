"""An object as a file has it, and the note that keeps what the file has no place for."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np
import shapely

from ..objects import Object, drawn, from_shape
from ..objects.table import Maker, Verdict

NOTE = "napari-sleuth"
VERSION = 2
Warn = Callable[[str], object]

_KINDS = ("polygon", "path", "rectangle", "ellipse", "line")
_CHOICES = {"maker": get_args(Maker), "verdict": get_args(Verdict)}
_NUMBERS = ("id", "whole")
_LISTS = ("anchors", "joins", "cuts")


class Record(NamedTuple):
    """An object, and its plane as ``{"t": ..., "z": ..., "c": ...}``, each from 0 and optional.

    ImageJ may instead give its place in the "stack" of all planes and channels, or -1 for none.
    """

    each: Object
    position: dict[str, int]


def note_of(each: Object) -> dict[str, Any]:
    """Return all that an object's outline does not say, as JSON can hold it."""
    note = {"version": VERSION, "kind": each.kind, "maker": each.maker}
    note |= {name: int(getattr(each, name)) for name in _NUMBERS}
    note |= {name: [*map(int, getattr(each, name))] for name in _LISTS}
    note |= {"label": each.label, "verdict": each.verdict, "unfinished": each.unfinished}
    note["features"] = {str(name): plain(value) for name, value in each.properties.items()}
    if each.vertices is not None or each.kind != _kind(each.geometry):
        note["corners"] = drawn(each).tolist()
    if each.anchors:
        note["vertices"] = len(drawn(each))
    score = {} if math.isnan(each.score) else {"score": float(each.score)}
    return {name: value for name, value in note.items() if value} | score


def restored(geometry: shapely.Geometry, note: Mapping[str, Any] | None, **fields: Any) -> Object:
    """Return the object that has a geometry, and `note_of` it if it has one."""
    each = Object(geometry, **{"kind": _kind(geometry), "maker": "import", **fields})
    if note is None:
        return each
    if note["version"] > VERSION:
        raise ValueError("it was written by a newer napari-sleuth. Please upgrade")
    if "corners" in note and note["kind"] in _KINDS:
        noted = from_shape(note["corners"], note["kind"])
        # Another program may have changed the shape since.
        if _alike(noted.geometry, geometry):
            each = replace(each, geometry=noted.geometry, kind=noted.kind, vertices=noted.vertices)
    known: dict[str, Any] = {name: int(note.get(name, 0)) for name in _NUMBERS}
    known |= {name: tuple(map(int, note.get(name, ()))) for name in _LISTS}
    known |= {name: note[name] for name in _CHOICES if note.get(name) in _CHOICES[name]}
    if known["anchors"] and note.get("vertices") != len(drawn(each)):
        known["anchors"] = ()
    features = {k: v for k, v in note.get("features", {}).items() if v is not None}
    return replace(
        each,
        **known,
        label=str(note.get("label", "")),
        score=float(note.get("score", math.nan)),
        unfinished=bool(note.get("unfinished")),
        properties=features,
    )


def without(each: Object, names: Collection[str]) -> Object:
    """Return an object without some of its properties."""
    return replace(each, properties={k: v for k, v in each.properties.items() if k not in names})


def upgraded(records: list[Record], columns: Mapping[str, str]) -> list[Record]:
    """Move into their fields what version 1 kept among the features, under `columns`' names."""
    numbers = [int(each.properties.get(columns.get("label_id", ""), 0)) for each, _ in records]
    objects, taken, highest = list[Record](), set(), max(numbers, default=0)
    for (each, position), number in zip(records, numbers, strict=True):
        ours = {name: each.properties[x] for name, x in columns.items() if x in each.properties}
        count, _, anchors = str(ours.get("anchors", "")).partition(":")
        words = anchors.split() if count == str(len(drawn(each))) else []
        # One object has one outline in each plane. A second is a copy, and another object.
        outline = number, *position.values()
        each = replace(
            without(each, ["class", *columns.values()]),
            id=highest + len(objects) + 1,
            whole=0 if outline in taken else number,
            label=str(each.properties.get("class", "")),
            maker="import" if "score" in ours else "user",
            score=float(ours.get("score", math.nan)),
            anchors=tuple(int(word) for word in words if word != "+"),
            unfinished="+" in words,
        )
        taken.add(outline)
        objects.append(Record(each, position))
    return objects


def _kind(geometry: shapely.Geometry) -> str:
    return ("point", "path", "polygon")[shapely.get_dimensions(geometry)]


def _alike(first: shapely.Geometry, second: shapely.Geometry) -> bool:
    near = np.allclose(first.bounds, second.bounds, rtol=0, atol=0.01)
    return near and abs(first.area - second.area) <= 0.01 * first.length


def plain(value: Any) -> Any:
    """Return a value as JSON can hold it."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, list | tuple):
        return [*map(plain, value)]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
