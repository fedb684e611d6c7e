"""GeoJSON as QuPath has it: x and y in pixels, from the top left corner of the first one."""

import colorsys
import json
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..objects import Object, from_boxes, from_shape, from_vertices, to_boxes, to_vertices
from ..objects.geometry import checked, even_odd
from .records import NOTE, Record, note_of, restored

ID = "qupath_id"
_NOT_FEATURES = ("objectType", "object_type", "classification", "color")


def write(path: Path, records: Sequence[Record], layer: dict[str, Any]) -> None:
    """Write a FeatureCollection of annotations, with a note on the whole of it."""
    ids: set[str] = set()
    shifted = shapely.transform([x.each.geometry for x in records], lambda x: x[:, ::-1] + 0.5)
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{{"type": "FeatureCollection", "{NOTE}": {json.dumps(layer)}, "features": [')
        for number, (each, position) in enumerate(records):
            # Spliced in as text, since GEOS writes numbers several times as fast as Python.
            geometry = shapely.to_geojson(shifted[number]).removesuffix("}")
            if position:
                geometry += f', "plane": {json.dumps({"c": -1, "z": 0, "t": 0, **position})}'
            feature = json.dumps(_feature(each, ids), allow_nan=False).removesuffix("}")
            file.write(",\n"[not number :] + f'{feature}, "geometry": {geometry}}}}}')
        file.write("\n]}\n")


def read(document: Any) -> tuple[list[Record], dict[str, Any]]:
    """Return the objects of a parsed file, and the note on the whole of it."""
    layer = document.get(NOTE, {}) if isinstance(document, dict) else {}
    return list(_records(document)), layer


def _feature(each: Object, ids: set[str]) -> dict[str, Any]:
    """Return a feature, all but its geometry."""
    note = note_of(each)
    features = note.get("features", {})
    numbers = {key: value for key, value in features.items() if type(value) in (int, float)}
    properties = {"objectType": "annotation", "measurements": numbers, NOTE: note}
    if "score" in note:
        numbers.setdefault("score", note["score"])
    if name := features.get("name"):
        properties["name"] = str(name)
    if each.label.strip():
        # QuPath refuses a class that has no colour, or has a line break.
        hue = zlib.crc32(each.label.encode(errors="replace")) % 360 / 360
        colour = [round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.8, 0.9)]
        properties["classification"] = {"name": _one_line(each.label), "color": colour}
    feature = {"type": "Feature", "properties": properties}
    # The pieces of a split object have the same.
    if isinstance(id := features.get(ID), str) and id not in ids:
        feature["id"] = id
        ids.add(id)
    return feature


def _records(node: Any) -> Iterator[Record]:
    if isinstance(node, list):
        for each in node:
            yield from _records(each)
    elif node["type"] == "FeatureCollection":
        yield from _records(node["features"])
    else:
        feature = node if node["type"] == "Feature" else {"geometry": node}
        properties = feature.get("properties") or {}
        features, note = _features(feature, properties), properties.get(NOTE)
        label = _label(properties.get("classification") or features.pop("class", None))
        for shape, position in _shapes(feature["geometry"]):
            fields = {"kind": shape.kind, "vertices": shape.vertices}
            each = restored(shape.geometry, note, label=label, properties=features, **fields)
            if note and note["version"] > 1:  # another program may have changed these since
                each = each if _one_line(each.label) == label else replace(each, label=label)
                if (name := features.get("name", "")) != str(each.properties.get("name") or ""):
                    each = replace(each, properties={**each.properties, "name": name})
            yield Record(each, position)
        for shape, position in _shapes(feature.get("nucleusGeometry")):
            parent = {"cell": features[ID]} if ID in features else {}
            nucleus = f"{label}: nucleus" if label else "nucleus"
            yield Record(replace(shape, label=nucleus, maker="import", properties=parent), position)
        yield from _records(properties.get("childObjects") or [])


def _shapes(node: Any) -> Iterator[tuple[Object, dict[str, int]]]:
    if not node:  # the root of QuPath's hierarchy has none
        return
    if (kind := node["type"]) == "GeometryCollection":
        for each in node["geometries"]:
            yield from _shapes({"plane": node.get("plane", {}), **each})
        return
    position = {axis: int(at) for axis, at in node.get("plane", {}).items() if axis in [*"tzc"]}
    parts = node["coordinates"] if kind.startswith("Multi") else [node["coordinates"]]
    match kind.removeprefix("Multi"):
        case "Point":
            shapes = [Object(from_vertices(_points([part]))) for part in parts]
        case "LineString":
            shapes = [from_shape(_points(part), "path") for part in parts if part]
        case "Polygon":
            polygons = [[_points(ring) for ring in part] for part in parts if part]
            shapes = [_area(polygons, node.get("isEllipse", False))] if polygons else []
        case _:
            raise ValueError(f"{kind!r} is not one of GeoJSON's types")
    yield from ((shape, position) for shape in shapes)


def _area(polygons: list[list[np.ndarray]], is_ellipse: bool) -> Object:
    outer = polygons[0][0]
    first = from_shape(outer[:-1] if len(outer) > 1 and (outer[0] == outer[-1]).all() else outer)
    if is_ellipse:
        return from_shape(to_vertices(from_boxes(to_boxes([first.geometry]))[0]), "ellipse")
    if len(polygons) == len(polygons[0]) == 1:
        return first
    area = shapely.union_all([*map(even_odd, polygons)])
    return first if area.is_empty else Object(area)


def _points(coordinates: Any) -> np.ndarray:
    return checked(np.array(coordinates, float)[:, [1, 0]] - 0.5)


def _label(classification: Any) -> str:
    """Return a class in any of QuPath's forms. A derived one is "Tumor: Positive"."""
    if not isinstance(classification, dict):
        return "" if classification is None else str(classification)
    names = classification.get("names") or [
        _label(classification.get("parentClass")),
        classification.get("name"),
    ]
    return ": ".join(filter(None, names))


def _features(feature: dict[str, Any], properties: dict[str, Any]) -> dict[str, Any]:
    features = {
        key: value
        for key, value in ((properties.get("metadata") or {}) | properties).items()
        if type(value) in (str, int, float) and key not in _NOT_FEATURES
    }
    with suppress(ValueError):  # QuPath 0.2 kept the kind of object there
        features[ID] = str(uuid.UUID(str(feature.get("id"))))
    measurements = properties.get("measurements") or {}
    if isinstance(measurements, list):  # before QuPath 0.4
        measurements = {each["name"]: each["value"] for each in measurements}
    return features | {
        name: float(value) for name, value in measurements.items() if value is not None
    }


def _one_line(label: str) -> str:
    return " ".join(label.split())
