"""The objects of one image, from a file in any of the formats."""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from ..files import PathLike
from ..images import Image, match_names, open_images
from ..objects import Object, from_boxes, from_shape, to_vertices
from ..progress import Progress, silent
from . import outlines
from .boxes import read_rows
from .coco import segmented
from .labels import label_objects
from .planes import image_axes, on_image, split_plane_name
from .records import Record, Warn, restored
from .table import DEFAULT_LABEL, Row

LABEL_SUFFIXES = (".tif", ".tiff", ".png", ".zarr")
_GEOJSON = re.compile(rb'"type"\s*:\s*"(Feature\w*|(Multi)?(Polygon|LineString|Point))"')


def read_objects(
    path: PathLike, image: Image, warn: Warn = warnings.warn, progress: Progress = silent
) -> list[Object]:
    """Return the objects that a file has of an image, each on its plane.

    Parameters
    ----------
    path
        GeoJSON, ImageJ ROIs, COCO, PASCAL VOC or a folder of it, YOLO, CSV, or a label image.
    image
        Of a file that has the objects of several images, those of this one are taken.
    warn
        Is told of anything that is left out.
    """
    path = Path(path)
    if is_outlines(path):
        return placed(path, *outlines.read_outlines(path, warn), image, warn)
    if path.suffix.lower() in LABEL_SUFFIXES:
        with outlines.naming(path, "labels"):
            return _labels(path, image, progress)
    rows = read_rows(path, warn, image.shape)
    with outlines.naming(path, "objects"):
        return _boxed(rows, image, warn)


def is_outlines(path: Path) -> bool:
    """Return whether a file is QuPath's or ImageJ's. GeoJSON and COCO both end in .json."""
    if path.suffix.lower() != ".json":
        return path.suffix.lower() in outlines.SUFFIXES
    with path.open("rb") as file:
        return bool(_GEOJSON.search(file.read(2**24)))


def placed(
    path: Path, records: Sequence[Record], layer: dict[str, Any], image: Image, warn: Warn
) -> list[Object]:
    """Return what `read_outlines` did as objects on the planes of an image."""
    # QuPath leaves out the first plane, but to ImageJ a ROI without a plane is on all of them.
    if image.axes and (count := sum(position.get("stack") == -1 for _, position in records)):
        warn(f"{path.name}: {count} ROIs have no plane of their own, and were put on the first.")
    leading = [dim for dim in image.dims if dim not in ("y", "x", "s")]
    with outlines.naming(path, "outlines"):
        if layer.get("version") == 1 and len(leading) == len(layer["axes"]):
            # Version 1 named the axes of a layer by their order alone.
            names = dict(zip(image.axes, image_axes(image), strict=True)) | {"c": "c"}
            pairs = zip(layer["axes"], leading, strict=True)
            meant = {old: names[dim] for old, dim in pairs if dim in names}
            records = [
                Record(each, {new: position.get(old, 0) for old, new in meant.items()})
                for each, position in records
            ]
        return on_image(records, image)


def _labels(path: Path, image: Image, progress: Progress) -> list[Object]:
    found = open_images(path)
    sizes = [" × ".join(map(str, (*x.axes.values(), *x.shape))) for x in (found[0], image)]
    if len(found) > 1:
        raise ValueError(f"it holds {len(found)} images. Save the labels of each by themselves")
    if sizes[0] != sizes[1]:
        raise ValueError(f"it has {sizes[0]} pixels, and “{image.name}” has {sizes[1]}")
    if path.suffix.lower() == ".png" and not image.axes:  # whose palette is applied on reading
        with PIL.Image.open(path) as picture:
            found = [Image.from_array(np.asarray(picture))]
    return label_objects(found[0], progress)


def _boxed(rows: list[Row], image: Image, warn: Warn) -> list[Object]:
    by_name = defaultdict(list)
    for row in rows:
        by_name[split_plane_name(row.image)[0] if image.axes else row.image].append(row)
    names = [*match_names(by_name, [image])]
    if not names and len(by_name) > 1:
        some = ", ".join([*by_name][:3])
        raise ValueError(f"it has objects of images such as {some}, but none of “{image.name}”")
    if not names and any(names := [*by_name]):  # the user may have renamed the image
        warn(f"The objects are of {names[0]}, and were put on “{image.name}”.")
    objects = []
    for row in (row for name in names for row in by_name[name]):
        plane = _plane(row, image)
        if not row.outline or (geometry := segmented(row.outline)).is_empty:
            shape = from_shape(to_vertices(from_boxes(row[1:5])[0]), "rectangle")
        else:
            shape = Object(geometry)
        fields = {"kind": shape.kind, "vertices": shape.vertices, "plane": plane}
        each = restored(shape.geometry, row.note, **fields)
        unnamed = row.label == DEFAULT_LABEL and not each.label
        score = each.score if row.note else row.score
        objects.append(replace(each, label="" if unnamed else row.label, score=score))
    return objects


def _plane(row: Row, image: Image) -> tuple[int, ...]:
    """Return the plane that a box's columns or its image's name give."""
    at = row.position or {}
    if all(axis in at for axis in image.axes):
        plane = tuple(at[axis] for axis in image.axes)
    elif len(at) == len(image.axes):  # ImageJ's Frame and Slice
        by_name = {"z" if axis == "slice" else axis: place for axis, place in at.items()}
        plane = tuple(map(by_name.__getitem__, image_axes(image)) if len(at) > 1 else at.values())
    elif not (plane := split_plane_name(row.image)[1]):
        raise ValueError(
            f"“{image.name}” is a stack, and the file does not say which plane a box is on. "
            f"Add the columns {', '.join(image.axes)}, counted from 0"
        )
    return image.plane(plane).position
