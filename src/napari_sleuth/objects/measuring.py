"""Tables of what objects measure in their image."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product

import numpy as np
import pandas as pd
import shapely

from ..images import Image
from ..progress import Progress, silent, track
from . import intensity, shape
from .raster import covered, from_labels, paint
from .table import Object

_GEOMETRY = ("area", *shape.COLUMNS, "length", "width", "pixels", "row", "column", "on_border")
_LENGTHS = ("perimeter", "major_axis", "minor_axis", "length", "width", "distance")
_SUMMED = ("area", "length")


def measure(objects: Iterable[Object], image: Image, progress: Progress = silent) -> pd.DataFrame:
    """Return a row for each object, in their order.

    Only the part of an object that lies in the image is measured, and only the blocks of the
    image that objects lie on are read.

    Returns
    -------
    DataFrame
        `id`, a column for each of the image's axes, and `class`. In the image's unit, `area`,
        `perimeter`, `major_axis` and `minor_axis`, with `solidity`; or a path's `length` and
        `width`. `pixels`, the centroid's `row` and `column` in pixels, and `on_border`. For each
        channel, as in `mean_DAPI`: `mean`, `sd`, `min`, `max` and `sum`. Then `score`, `maker`,
        `verdict`, `whole`, and the objects' own properties.
    """
    listed, planes = list(objects), defaultdict(list)
    for place, each in enumerate(listed):
        planes[each.plane].append(place)
    geometries = np.array([each.geometry for each in listed], object)
    names = [*_GEOMETRY, *(f"{s}_{c}" for c, s in product(image.channels, intensity.STATISTICS))]
    values = np.empty((len(listed), len(names)))
    several = len(planes) > 1
    for plane, places in track(planes.items(), "Measuring", progress if several else silent):
        values[places] = _on_plane(
            geometries[places], image, plane, silent if several else progress
        )
    columns = {**_identity(listed, image), **dict(zip(names, values.T, strict=True))}
    columns["pixels"] = columns["pixels"].astype(int)
    columns["on_border"] = columns["on_border"].astype(bool)
    for name, dtype in (("score", float), ("maker", object), ("verdict", object), ("whole", int)):
        columns[name] = np.array([getattr(each, name) for each in listed], dtype)
    for name in dict.fromkeys(name for each in listed for name in each.properties):
        own = [each.properties.get(name, np.nan) for each in listed]
        columns[f"{name}_imported" if name in columns else name] = pd.Series(own)
    return pd.DataFrame(columns)


def profiles(objects: Iterable[Object], image: Image, progress: Progress = silent) -> pd.DataFrame:
    """Return the intensity along each open path: its `id`, the `distance`, and each channel."""
    columns = ["id", *image.axes, "distance", *image.channels]
    parts = [np.empty((0, len(columns)))]
    for each in track([x for x in objects if not x.closed], "Measuring paths", progress):
        distances, values = intensity.along(
            each.geometry, image.plane(each.plane), image.pixel_size
        )
        parts.append(np.c_[np.tile((each.id, *each.plane), (len(values), 1)), distances, values])
    table = pd.DataFrame(np.concatenate(parts), columns=columns)
    return table.astype(dict.fromkeys(["id", *image.axes], int))


def summarise(table: pd.DataFrame, image: Image) -> pd.DataFrame:
    """Return a row for each plane and class of what `measure` returned.

    It has the `count`, the total and the mean of the areas and lengths, and the mean of the
    objects' means in each channel. A plane without objects has a count of 0.
    """
    keys, means = [*image.axes, "class"], [f"mean_{channel}" for channel in image.channels]
    groups = table.groupby(keys)
    parts = [
        groups.size().rename("count"),
        groups[[*_SUMMED]].sum(min_count=1).add_prefix("total_"),
        groups[[*_SUMMED]].mean().add_prefix("average_"),
        groups[means].mean(),
    ]
    rows = pd.concat(parts, axis=1).reset_index().to_dict("records")
    filled = {tuple(row[axis] for axis in image.axes) for row in rows}
    for plane in set(image.positions()) - filled:
        rows.append({**dict(zip(keys, (*plane, ""), strict=True)), "count": 0, "total_area": 0})
    sizes = [f"{how}_{size}" for size, how in product(_SUMMED, ("total", "average"))]
    summary = pd.DataFrame(rows, columns=[*keys, "count", *sizes, *means])
    return summary.sort_values(keys, ignore_index=True)


def with_units(table: pd.DataFrame, image: Image) -> pd.DataFrame:
    """Return a table with units in its headings, as in "area (µm²)"."""
    unit = "px" if image.unit in ("", "pixel") else image.unit
    units = {"area": f"{unit}²", **dict.fromkeys(_LENGTHS, unit)}
    units |= {f"{how}_{size}": units[size] for size, how in product(_SUMMED, ("total", "average"))}
    units |= {"row": "px", "column": "px"}
    return table.rename(columns={name: f"{name} ({unit})" for name, unit in units.items()})


def without_blanks(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the columns that no row has a use for, such as lengths where there is no path."""
    blank = [name for name, column in table.items() if (column.isna() | (column == "")).all()]
    blank += ["whole"] if "whole" in table and not table["whole"].any() else []
    return table.drop(columns=[name for name in blank if name != "class"]) if len(table) else table


def compile_kernels() -> None:
    """Compile what measuring and painting use, so that the first real call is quick."""
    labels = paint([shapely.box(0, 0, 2, 2)], (3, 3))
    measure(map(Object, from_labels(labels).values()), Image.from_array(labels))


def _identity(objects: list[Object], image: Image) -> dict[str, np.ndarray]:
    planes = np.array([each.plane for each in objects], int).reshape(len(objects), len(image.axes))
    return {
        "id": np.array([each.id for each in objects], int),
        **dict(zip(image.axes, planes.T, strict=True)),
        "class": np.array([each.label for each in objects], object),
    }


def _on_plane(
    geometries: np.ndarray, image: Image, plane: tuple[int, ...], progress: Progress
) -> np.ndarray:
    """Return the `_GEOMETRY` and the intensities of objects on one plane."""
    if len(plane) != len(image.axes):
        raise ValueError(f"An object on plane {plane} is not one of “{image.name}”’s.")
    (rows, columns), size, pixels = image.shape, image.pixel_size, image.plane(plane)
    closed = shapely.get_dimensions(geometries) == 2
    runs, starts = found = covered(geometries, (slice(0, rows), slice(0, columns)))

    def total(values: np.ndarray) -> np.ndarray:
        return np.diff(np.r_[0, values.cumsum()][starts])

    frame = shapely.box(-0.5, -0.5, rows - 0.5, columns - 0.5)
    bounds, inside = shapely.bounds(geometries), geometries.copy()
    overhang = ((bounds[:, :2] < -0.5) | (bounds[:, 2:] > frame.bounds[2:])).any(axis=1)
    inside[overhang] = shapely.intersection(geometries[overhang], frame)

    areas = np.c_[shapely.area(inside) * size[0] * size[1], shape.shape_measures(found, size)]
    areas[~closed] = np.nan
    paths = np.full((len(geometries), 2), np.nan)
    paths[~closed, 0] = shapely.length(shapely.transform(inside[~closed], lambda x: x * size))
    paths[~closed, 1] = [intensity.width(path, pixels, size) for path in geometries[~closed]]
    outermost = np.isin(runs[:, 0], (0, rows - 1)) | (runs[:, 1] == 0) | (runs[:, 2] == columns)
    return np.c_[
        areas,
        paths,
        total(runs[:, 2] - runs[:, 1]),
        shapely.bounds(shapely.centroid(inside))[:, :2],
        overhang | (total(outermost) > 0),
        intensity.statistics(found, pixels, progress).reshape(len(geometries), -1),
    ]
