"""Saving a Shapes layer as outlines or as a table, and opening outlines as one."""

import math
import warnings
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...files import PathLike, write_csv
from ...formats import read_objects, write_objects
from ...formats.outlines import JSON, members, read_outlines, write_outlines
from ...formats.planes import ORDER, axis_names, image_axes, named, to_records
from ...formats.reading import is_outlines, placed
from ...formats.records import Record
from ...objects import Object, Thresholds
from ...progress import Progress, silent
from ..jobs import Job, Steps, console_line, counted
from ..layers import default_image, own_layers, unwrap
from ..objects.classes import Classes
from ..objects.features import COLUMNS, OUTLINES, column_names, to_features
from ..objects.grid import PLACEMENT, Grid
from ..objects.measuring import measuring, on_image
from ..objects.views import IN_PIXELS, STYLE, VIEW, numbered_view, view_of
from ..planes import Plane
from ..window import current_viewer
from ..workspace import Workspace
from ..world import placement


def save_outlines(path: PathLike, shapes: Shapes, image: ImageLayer | None = None) -> None:
    """Save the accepted objects of a Shapes layer, in the format that the name asks for.

    Parameters
    ----------
    path
        A .geojson file for QuPath, a .zip of ROIs for ImageJ, a .tif of labels, or a .csv of
        `measure_outlines`.
    shapes
        The layer.
    image
        The image whose pixels the coordinates count. By default it is the one that the outlines
        were drawn on or used with, and without one the coordinates are the layer's own.
    """
    saving(path, shapes, image)(silent)


def saving(
    path: PathLike, shapes: Shapes, image: ImageLayer | None
) -> Callable[[Progress], object]:
    """Copy what `save_outlines` needs, and return the rest of it, to run in the background."""
    if (suffix := Path(path).suffix.lower()) == ".csv":
        table = measuring(shapes, image)
        return lambda progress: write_csv(table.work(progress), path)
    grid, objects = on_image(shapes, image)
    if suffix in (".tif", ".tiff"):
        if grid.home is None:
            raise ValueError("A label image has the size of its image. Give that too.")
        pixels = grid.home.image
        return lambda _: write_objects(path, objects, pixels)
    names = column_names(shapes, OUTLINES)
    features = to_features(objects, grid, names, shapes.features)
    # Other programs get these as measurements. Here they are worked out again.
    sizes = features[[names["length"], names["area"]]]
    objects = [
        replace(each, properties={**each.properties, **row})
        for each, row in zip(objects, sizes.to_dict("records"), strict=True)
    ]
    records, axes = _records(objects, grid)
    note = {
        "measured": [*sizes],
        "columns": shapes.metadata[COLUMNS],
        "order": [*map(str, features)],
    }
    if grid.axes == (len(axes), len(axes) + 1):
        note |= {key: np.asarray(value).tolist() for key, value in placement(grid.layer).items()}
        note |= {"axes": axes, "units": [*map(str, grid.layer.units)]}
    return lambda _: write_outlines(path, records, note)


@console_line
def open_outlines(viewer: ViewerModel, path: PathLike, image: ImageLayer | None = None) -> Job:
    """Open GeoJSON or ImageJ ROIs as a new layer, laid over `image` if that is given.

    With an image it also opens COCO, PASCAL VOC, YOLO, CSV and label images.
    """
    viewer, path, said = unwrap(viewer), Path(path), list[str]()
    plane = None if image is None else Plane.of(image, viewer=viewer)
    pixels = None if plane is None else plane.image

    def work(progress: Progress) -> tuple[list[Object], dict[str, Any]]:
        if pixels is not None and not is_outlines(path):
            return read_objects(path, pixels, said.append, progress), {}
        records, note = read_outlines(path, said.append)
        if pixels is None:
            return _by_themselves(records, note)
        return placed(path, records, note, pixels, said.append), note

    def finish(found: tuple[list[Object], dict[str, Any]]) -> Steps:
        layer = yield from _layer(path, *found, plane, viewer)
        viewer.add_layer(layer)
        done = f"Opened {counted(len(found[0]), 'outline')}."
        Workspace.of(viewer).message(" ".join([done, *said]))
        for text in said:
            warnings.warn(text, stacklevel=1)
        return layer

    return Job(work, finish)


def write_layer(path: PathLike, data: list[np.ndarray], attributes: dict[str, Any]) -> list[str]:
    """The writer behind napari's *Save Selected Layers*, which is not given the layer itself."""
    view = numbered_view(attributes["metadata"].get(VIEW))
    if view and len(data) == view.layer.nshapes and all(map(np.array_equal, data, view.layer.data)):
        layer = view.layer
    else:
        keys = ("ndim", "shape_type", "features", *PLACEMENT)
        layer = Shapes(
            data, **{key: attributes[key] for key in keys if key != "shape_type" or data}
        )
        layer.metadata[COLUMNS] = dict(attributes["metadata"].get(COLUMNS, {}))
    save_outlines(path, layer)
    return [str(path)]


def read_layer(path: PathLike) -> list[Shapes]:
    """The reader behind dropping a file on napari. Outlines in bare pixels go on its image."""
    path, viewer = Path(path), unwrap(current_viewer())
    records, note = read_outlines(path)
    if "ndim" in note or viewer is None or not own_layers(viewer, ImageLayer):
        steps = _layer(path, *_by_themselves(records, note), None, None)
    else:
        plane = Plane.of(default_image(viewer), viewer=viewer)
        objects = placed(path, records, note, plane.image, warnings.warn)
        steps = _layer(path, objects, note, plane, viewer)
    return [Job(lambda _: None, lambda _: steps).run()]


def get_reader(path: str | list[str]) -> Callable[[str], list[Shapes]] | None:
    """Offer `read_layer`, unless the file is a zip of something else."""
    if not isinstance(path, str):
        return None
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return read_layer if members(archive, ".roi", JSON[0]) or not archive.filelist else None
    return read_layer


def _records(objects: list[Object], grid: Grid) -> tuple[list[Record], list[str]]:
    """Return objects with named positions, and the names of the layer's leading axes."""
    if (home := grid.home) is None:
        axes = axis_names([""] * (grid.layer.ndim - 2))
        return [named(each, axes) for each in objects], axes
    names = dict(zip(home.image.axes, image_axes(home.image), strict=False)) | {"c": "c"}
    leading = [dim for n, dim in enumerate(home.dims) if n not in grid.axes]
    return to_records(objects, home.image), [names.get(dim, "") for dim in leading]


def _by_themselves(
    records: Sequence[Record], note: dict[str, Any]
) -> tuple[list[Object], dict[str, Any]]:
    """Return objects with the axes that the note gives, or else with those that they need."""
    positions = [
        {"z" if x == "stack" else x: at for x, at in place.items()} for _, place in records
    ]
    used = {axis for position in positions for axis, at in position.items() if at > 0}
    if "ndim" not in note:
        needed = used - {"c"}
        note = {**note, "axes": [axis for axis in ORDER if axis in needed], IN_PIXELS: True}
    elif lacking := used - {"c", *note["axes"]}:
        raise ValueError(f"Its outlines lie along {min(lacking)}. Choose their image, and open it.")
    objects = [
        replace(each, plane=tuple(max(position.get(axis, 0), 0) for axis in note["axes"]))
        for (each, _), position in zip(records, positions, strict=True)
    ]
    return objects, {"ndim": len(note["axes"]) + 2, **note}


def _layer(
    path: Path,
    objects: list[Object],
    note: dict[str, Any],
    plane: Plane | None,
    viewer: ViewerModel | None,
) -> Steps:
    """Draw objects in a new layer, which is not in the viewer yet, and return it."""
    own = {key: note[key] for key in ("ndim", *PLACEMENT) if key in note}
    theirs = [name for each in objects for name in each.properties]
    layer = Shapes(
        name=path.stem.removesuffix(JSON[0]),
        features=pd.DataFrame(columns=[*dict.fromkeys([*note.get("order", ()), *theirs])]),
        metadata={COLUMNS: dict(note.get("columns", {})), IN_PIXELS: IN_PIXELS in note},
        **STYLE,
        **(own if plane is None else placement(plane.layer)),
    )
    style = viewer and Workspace.of(viewer).part(Classes).style
    view = view_of(layer, plane, viewer, style=style)
    with view.deferred(), view.objects.history.unrecorded():
        # What was saved had been accepted, at whatever threshold.
        scores = [each.score for each in objects if not math.isnan(each.score)]
        view.objects.thresholds = Thresholds(min([Thresholds().score, *scores]))
        view.objects.edit(
            replace(x, maker="user")
            if x.maker == "import" and not x.id and math.isnan(x.score)
            else x
            for x in objects
        )
    yield from view.drawing()
    return layer
