"""What a project file holds about an image and about an object, and their rows."""

import json
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, fields
from functools import cache
from typing import Any

import numpy as np
import shapely

from ..objects import Object

Row = tuple[Any, ...]

_COLUMNS = ("geometry", "plane", "id", "kind", "label", "score", "maker", "verdict", "whole")
_DEFAULTS = {
    each.name: getattr(Object(None), each.name)
    for each in fields(Object)
    if each.name not in _COLUMNS
}


@dataclass(frozen=True)
class Entry:
    """An image of a project.

    Attributes
    ----------
    name
        What tables call it: its `file`, and its series if the file holds several.
    file, series
        The path within the project's folder, with forward slashes, and which of the file's images.
    stamp, fingerprint
        The size and time by which a change of the file is noticed, and the digest by which the file
        is known again after a move.
    reviewed
        Whether the user has said that its objects are right.
    searched
        For each tool and plane: the key of the lesson that last searched it, then its classes.
    """

    name: str
    file: str
    series: int = 0
    stamp: str = ""
    fingerprint: str = ""
    reviewed: bool = False
    searched: Mapping[str, Sequence[str]] = field(default_factory=dict)
    id: int | None = None


def entry_row(entry: Entry) -> Row:
    """Return the columns of the table `images`."""
    name, file, *rest, reviewed, searched, id = astuple(entry)
    # JSON can spell the names that are not valid Unicode, which SQLite's text cannot hold.
    return sealed((id, *map(json.dumps, (name, file)), *rest, int(reviewed), json.dumps(searched)))


def read_entry(row: Row) -> Entry:
    """Return the entry of an `entry_row`."""
    id, name, file, series, stamp, fingerprint, reviewed, searched = unsealed(row)
    name, file, searched = json.loads(f"[{name},{file},{searched}]")
    return Entry(name, file, series, stamp, fingerprint, bool(reviewed), searched, id)


def object_rows(objects: Sequence[Object]) -> list[Row]:
    """Return the columns of the table `objects` that follow the image."""
    geometries = [each.geometry for each in objects]
    shapes = zip(shapely.area(geometries).tolist(), shapely.to_wkb(geometries), strict=True)
    rows = []
    for each, (area, wkb) in zip(objects, shapes, strict=True):
        score = None if math.isnan(each.score) else float(each.score) + 0.0
        row = int(each.id), ",".join(map(str, each.plane)), str(each.kind), str(each.label), score
        rest = str(each.maker), str(each.verdict), int(each.whole), area, _details(each), wkb
        rows.append(sealed((*row, *rest)))
    return rows


def read_objects(rows: Sequence[Row]) -> list[Object]:
    """Return the objects of `object_rows`."""
    rows, objects = list(map(unsealed, rows)), []
    for row, geometry in zip(rows, shapely.from_wkb([row[-1] for row in rows]), strict=True):
        id, plane, kind, label, score, maker, verdict, whole, _, details = row[:-1]
        score = math.nan if score is None else score
        values: Row = geometry, _plane(plane), id, kind, label, score, maker, verdict, whole
        objects.append(Object(**dict(zip(_COLUMNS, values, strict=True)), **_read_details(details)))
    return objects


def sealed(row: Row) -> Row:
    """Return a row followed by its checksum, which SQLite itself does not keep."""
    if isinstance(row[-1], bytes):
        return *row, zlib.crc32(row[-1], zlib.crc32(ascii(row[:-1]).encode()))
    return *row, zlib.crc32(ascii(row).encode())


def unsealed(row: Row) -> Row:
    """Return what was `sealed`, or raise a ValueError if it has been altered."""
    if sealed(row[:-1]) != row:
        raise ValueError("a row does not match its checksum")
    return row[:-1]


@cache
def _plane(text: str) -> tuple[int, ...]:
    return tuple(int(index) for index in text.split(",") if index)


def _details(each: Object) -> str:
    """Return as JSON the fields that have no column, where they are not at their defaults."""
    values = {name: getattr(each, name) for name in _DEFAULTS}
    given = {
        name: value
        for name, value in values.items()
        if isinstance(value, np.ndarray) or value != _DEFAULTS[name]
    }
    return json.dumps(given, default=_plain) if given else ""


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else str(value)


def _read_details(text: str) -> dict[str, Any]:
    details = json.loads(text) if text else {}
    for name, value in details.items():
        if isinstance(value, list):
            details[name] = np.array(value) if name == "vertices" else tuple(value)
    return details
