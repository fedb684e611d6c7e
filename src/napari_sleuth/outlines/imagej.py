"""ImageJ ROI sets. Areas count from the corner of the first pixel, and lines from its centre."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import shapely
from roifile import ROI_TYPE, ImagejRoi

from ..files import parse_json, unpack
from .records import MOST_BYTES, Outline, boundary, restored

NOTE = "napari-sleuth: "  # a line of a ROI's properties
LINES = (ROI_TYPE.LINE, ROI_TYPE.FREELINE, ROI_TYPE.POLYLINE, ROI_TYPE.ANGLE)
FARTHEST = 60_535  # the format keeps a ROI's box in 16 bits


def write(path: Path, outlines: Sequence[Outline], layer: dict[str, Any]) -> None:
    """Write a zip of ROIs, as the ROI Manager saves it."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, outline in enumerate(outlines, 1):
            points = boundary(outline.vertices, outline.kind)[:, ::-1] + 0.5 * outline.closed
            if points.max() >= FARTHEST or points.min() < -5000:
                raise ValueError(
                    f"ImageJ ROIs end at {FARTHEST:,} pixels. Save as GeoJSON instead."
                )
            name = str(outline.features.get("name") or f"{number:04}")
            planes: dict[str, Any] = outline.position
            if list(planes) == ["z"]:
                planes = {"position": planes["z"]}
            roi = ImagejRoi.frompoints(points, name=name, **planes)
            roi.roitype = ROI_TYPE.POLYGON if outline.closed else ROI_TYPE.POLYLINE
            roi.props = f"{NOTE}{json.dumps({**outline.note(), 'layer': layer}, allow_nan=False)}\n"
            archive.writestr(f"{number:04}.roi", roi.tobytes())


def read(path: Path) -> tuple[list[Outline | None], dict[str, Any]]:
    """Return each outline of a .roi or .zip file, or None for a point, and the layer's note."""
    outlines: list[Outline | None] = []
    layer: dict[str, Any] = {}
    for roi in map(ImagejRoi.frombytes, _contents(path)):
        notes = [parse_json(x[len(NOTE) :]) for x in roi.props.split("\n") if x.startswith(NOTE)]
        note = notes[0] if notes else None
        layer = note["layer"] if note else layer
        if roi.roitype == ROI_TYPE.POINT:
            outlines.append(None)
            continue
        closed = roi.roitype not in LINES
        planes = {"t": roi.t_position, "c": roi.c_position, "z": roi.z_position or roi.position}
        position = {axis: at - 1 for axis, at in planes.items() if at > 0}
        rings = [np.array(xy, float)[:, ::-1] - 0.5 * closed for xy in roi.coordinates(multi=True)]
        features = {} if note else {"name": roi.name}
        outlines += [restored(part, closed, position, features, note) for part in _nested(rings)]
    return outlines, layer


def members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Return the ROIs of an archive, without the hidden twins that macOS adds."""
    names = ((each, PurePosixPath(each.filename).name.lower()) for each in archive.infolist())
    return [each for each, name in names if name.endswith(".roi") and not name.startswith("._")]


def _contents(path: Path) -> Iterator[bytes]:
    if path.suffix.lower() == ".roi":
        yield path.read_bytes()
        return
    with zipfile.ZipFile(path) as archive:
        yield from unpack(archive, members(archive), MOST_BYTES)


def _nested(rings: list[np.ndarray]) -> list[list[np.ndarray]]:
    """Group a composite ROI's rings into polygons, each followed by its holes."""
    if len(rings) == 1:
        return [rings]
    area = shapely.build_area(shapely.MultiLineString([[*ring, ring[0]] for ring in rings]))
    return [[*map(shapely.get_coordinates, shapely.get_rings(x))] for x in shapely.get_parts(area)]
