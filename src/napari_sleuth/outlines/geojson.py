"""GeoJSON as QuPath has it: x and y in pixels, from the top left corner of the first one."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..files import parse_json
from .records import Outline, boundary, restored

NOTE = "napari-sleuth"


def write(path: Path, outlines: Sequence[Outline], layer: dict[str, Any]) -> None:
    """Write a FeatureCollection of annotations."""
    collection = {"type": "FeatureCollection", NOTE: layer, "features": [*map(_feature, outlines)]}
    path.write_text(json.dumps(collection, allow_nan=False), "utf-8")


def read(path: Path) -> tuple[list[Outline | None], dict[str, Any]]:
    """Return each outline, or None for a point, and the note on the layer."""
    document = parse_json(path.read_bytes())
    layer = document.get(NOTE, {}) if isinstance(document, dict) else {}
    return list(_outlines(document, {})), layer


def _feature(outline: Outline) -> dict[str, Any]:
    line = (boundary(outline.vertices, outline.kind)[:, ::-1] + 0.5).tolist()
    geometry: dict[str, Any] = {"type": "LineString", "coordinates": line}
    if outline.closed:
        geometry = {"type": "Polygon", "coordinates": [line + line[:1]]}
    if outline.position:
        geometry["plane"] = {"c": -1, "z": 0, "t": 0, **outline.position}
    numbers = {key: value for key, value in outline.features.items() if type(value) in (int, float)}
    properties = {"objectType": "annotation", "measurements": numbers, NOTE: outline.note()}
    if name := outline.features.get("name"):
        properties["name"] = str(name)
    if name := outline.features.get("class"):
        properties["classification"] = {"name": str(name)}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _outlines(node: Any, properties: dict[str, Any]) -> Iterator[Outline | None]:
    if isinstance(node, list):
        for each in node:
            yield from _outlines(each, properties)
    elif (kind := node["type"]) in ("FeatureCollection", "GeometryCollection"):
        yield from _outlines(node.get("features", node.get("geometries")), properties)
    elif kind == "Feature":
        properties = node.get("properties") or {}
        yield from _outlines(node["geometry"] or [], properties)
        yield from _outlines(properties.get("childObjects", []), {})
    elif kind in ("Point", "MultiPoint"):
        yield None
    elif kind.removeprefix("Multi") not in ("Polygon", "LineString"):
        raise ValueError(f"{kind!r} is not one of GeoJSON's types")
    else:
        closed = kind.endswith("Polygon")
        position = {axis: int(at) for axis, at in node.get("plane", {}).items() if int(at) >= 0}
        for part in node["coordinates"] if kind.startswith("Multi") else [node["coordinates"]]:
            rings = [
                np.array(ring, float)[:, [1, 0]] - 0.5 for ring in (part if closed else [part])
            ]
            yield restored(rings, closed, position, _features(properties), properties.get(NOTE))


def _features(properties: dict[str, Any]) -> dict[str, Any]:
    if NOTE in properties:
        return {}
    features = {key: value for key, value in properties.items() if type(value) in (str, int, float)}
    features.pop("objectType", None)
    if isinstance(named := properties.get("classification"), dict):
        features["class"] = named.get("name") or ": ".join(named.get("names", []))
    measurements = properties.get("measurements", {})
    if isinstance(measurements, list):  # before QuPath 0.4
        measurements = {each["name"]: each["value"] for each in measurements}
    return features | {
        name: float(value) for name, value in measurements.items() if value is not None
    }
