"""Saving a Shapes layer as outlines or as a table, and opening outlines as one."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...files import PathLike, write_csv
from ...outlines import Outline, imagej, read_outlines, write_outlines
from ...progress import Progress, silent
from ..jobs import Job, console_line
from ..objects.features import COLUMNS
from ..objects.measuring import measuring
from ..objects.views import STYLE, view_of
from ..planes import placement, transfer_all

# What the axes before the rows and columns are taken to be.
LEADING_AXES = {2: "", 3: "z", 4: "tz", 5: "tcz"}
PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units")


def save_outlines(path: PathLike, shapes: Shapes, image: ImageLayer | None = None) -> None:
    """Save a Shapes layer, in the format that the name asks for.

    Parameters
    ----------
    path
        A .geojson file for QuPath, a .zip of ROIs for ImageJ, or a .csv of `measure_outlines`.
    shapes
        The layer.
    image
        The image whose pixels the coordinates count. By default they are the layer's own.
    """
    saving(path, shapes, image)(silent)


def saving(
    path: PathLike, shapes: Shapes, image: ImageLayer | None
) -> Callable[[Progress], object]:
    """Copy what `save_outlines` needs, and return the rest of it, to run in the background."""
    if Path(path).suffix.lower() == ".csv":
        table = measuring(shapes, image)
        return lambda progress: write_csv(table.work(progress), path)
    grid = shapes if image is None or image.ndim != shapes.ndim else image
    data = shapes.data if grid is shapes else transfer_all(shapes.data, shapes, grid)
    attributes = {"shape_type": shapes.shape_type, "features": shapes.features.copy()}
    attributes |= {**placement(grid), "metadata": shapes.metadata}
    return lambda _: write_layer(path, data, attributes)


@console_line
def open_outlines(viewer: ViewerModel, path: PathLike, image: ImageLayer | None = None) -> Job:
    """Open GeoJSON or ImageJ ROIs as a new layer, laid over `image` if that is given."""
    placing = None if image is None else placement(image)
    return Job(lambda _: read_layer(path, placing)[0], viewer.add_layer)


def write_layer(path: PathLike, data: list[np.ndarray], attributes: dict[str, Any]) -> list[str]:
    """The writer behind napari's *Save Selected Layers*."""
    if (ndim := attributes["ndim"]) not in LEADING_AXES:
        raise ValueError("QuPath and ImageJ know at most five axes: t, c, z, y and x.")
    # JSON has no NaN, and pandas knows how to write each type of column.
    table = pd.DataFrame(attributes["features"]).to_json(orient="records", double_precision=15)
    rows = json.loads(table) or [{}] * len(data)
    outlines = []
    for vertices, kind, features in zip(data, attributes["shape_type"], rows, strict=True):
        if np.ptp(vertices[:, :-2], axis=0).max(initial=0) > 0.5:
            raise ValueError("QuPath and ImageJ only have outlines in the plane of y and x.")
        position = dict(zip(LEADING_AXES[ndim], map(round, vertices[0]), strict=False))
        outlines.append(Outline(np.array(vertices[:, -2:], float), kind, position, features))
    layer = {key: np.asarray(attributes[key]).tolist() for key in PLACEMENT[:-1]}
    layer |= {"ndim": ndim, "units": [str(unit) for unit in attributes["units"]]}
    write_outlines(path, outlines, {**layer, "columns": attributes["metadata"].get(COLUMNS, {})})
    return [str(path)]


def read_layer(path: PathLike, placing: dict[str, Any] | None = None) -> list[Shapes]:
    """The reader behind dropping a file on napari."""
    outlines, layer = read_outlines(path)
    used = {axis for outline in outlines for axis, at in outline.position.items() if at}
    needed = min(ndim for ndim, axes in LEADING_AXES.items() if used - {"c"} <= set(axes))
    if placing is None:
        placing = {key: layer[key] for key in ("ndim", *PLACEMENT) if key in layer}
    ndim = placing.get("ndim", needed)
    # A film has one axis before its rows, like a stack.
    axes = "t" if (ndim, used - {"c"}) == (3, {"t"}) else LEADING_AXES.get(ndim, "")
    if used - {"c"} - set(axes) or ndim not in LEADING_AXES:
        raise ValueError(f"The planes of {Path(path).name} do not fit an image of {ndim} axes.")
    data = []
    for outline in outlines:
        plane = [outline.position.get(axis, 0) for axis in axes]
        data.append(np.hstack([np.tile(plane, (len(outline.vertices), 1)), outline.vertices]))
    attributes = {
        "name": Path(path).stem,
        "shape_type": [outline.kind for outline in outlines] or "polygon",
        "features": pd.DataFrame([outline.features for outline in outlines]).fillna(np.nan),
        "metadata": {COLUMNS: layer.get("columns", {})},
    }
    shapes = Shapes(data, **{"ndim": ndim, **placing, **STYLE, **attributes})
    view_of(shapes)
    return [shapes]


def get_reader(path: str | list[str]) -> Callable[[str], list[Shapes]] | None:
    """Offer `read_layer`, unless the file is a zip of something else."""
    if not isinstance(path, str):
        return None
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return read_layer if imagej.members(archive) else None
    return read_layer
