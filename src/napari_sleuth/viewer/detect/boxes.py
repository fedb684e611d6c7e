"""Between shapes in the viewer and tables of boxes on the planes of an image layer.

A table has the columns top, left, bottom and right, and "slice": the `Plane.index` of each box.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Shapes

from ...patches.boxes import BOX, around, centres, sizes
from ..planes import Plane, first_rows, placement, transfer_all

# Bright, so that they show on dark and on stained images, and apart from the marks' colours.
PALETTE = ("#ffd400", "#00d5ff", "#ff5cd6", "#ff9a1f", "#b48cff", "#a6f03c", "#5c9dff", "#ffb3a7")
EXAMPLE_COLOUR = "#00e0a0"


def plane_name(plane: Plane) -> str:
    """Name a plane as exported files do: "cells", or "cells [3]" for a slice of a stack."""
    file = plane.layer.source.path if plane.ndim == 2 else None
    name = PureWindowsPath(file).name if file else plane.layer.name
    return f"{name} {list(plane.position)}" if plane.position else name


def named_slice(plane: Plane, name: str) -> tuple[int, ...] | None:
    """Return the index of the plane of this layer that has a name, in any folder or letter case."""
    own, _ = _split_name(plane_name(plane))
    given, position = _split_name(name)
    if own != given or len(position) != plane.ndim - 2:
        return None
    numbers = iter(position)
    return tuple(0 if axis in plane.axes else next(numbers) for axis in range(plane.ndim))


def bounding_boxes(
    plane: Plane, vertices: Sequence[np.ndarray], kinds: Sequence[str]
) -> pd.DataFrame:
    """Return the table of the boxes around shapes given in the image's data coordinates."""
    boxes, index = np.empty((0, 4)), np.empty((0, plane.ndim), int)
    if len(vertices):
        starts, points = first_rows(vertices), np.concatenate(vertices)
        flat = plane.from_data(points) + 0.5
        boxes = np.hstack([np.minimum.reduceat(flat, starts), np.maximum.reduceat(flat, starts)])
        # An ellipse is stored as the corners of its own, possibly turned, rectangle.
        for row in np.flatnonzero(np.equal(kinds, "ellipse")):
            sides = np.diff(flat[starts[row] : starts[row] + 3], axis=0)
            boxes[row] = around(centres(boxes[row]), np.linalg.norm(sides, axis=0))
        index = points[starts].round().astype(int)
        index[:, plane.axes] = 0
    slices = pd.Series([tuple(row) for row in index.tolist()], dtype=object)
    return pd.DataFrame(boxes, columns=BOX).assign(slice=slices)


def layer_boxes(viewer: ViewerModel, shapes: Shapes, plane: Plane) -> pd.DataFrame:
    """Return the table of a layer's shapes on an image, with their "label" and "score".

    A shape without a label takes the name of its layer.
    """
    vertices = transfer_all(shapes.data, shapes, plane.layer, viewer.dims.point)
    table = bounding_boxes(plane, vertices, shapes.shape_type)
    features = shapes.features.reindex(index=table.index, columns=["label", "score"])
    labels = features.label.astype(object).fillna("").astype(str).str.strip()
    scores = pd.to_numeric(features.score, errors="coerce")
    return table.assign(score=scores, label=labels.where(labels != "", shapes.name))


def rectangles(plane: Plane, table: pd.DataFrame) -> np.ndarray:
    """Return the (n, 4, ndim) corners, in the image's data coordinates, of a table's boxes."""
    corners = table[BOX].to_numpy(float)[:, [0, 1, 0, 3, 2, 3, 2, 1]] - 0.5
    vertices = np.repeat(np.array([*table["slice"]], float).reshape(-1, 1, plane.ndim), 4, axis=1)
    vertices[..., plane.axes] = corners.reshape(-1, 4, 2)
    return vertices


def line_width(table: pd.DataFrame) -> float:
    """Return a width of outline that suits the size of a table's boxes."""
    return max(float(np.median(sizes(table[BOX].to_numpy(float)))) / 20, 0.5) if len(table) else 1


def box_layer(plane: Plane, table: pd.DataFrame, name: str) -> Shapes:
    """Return a layer of labelled boxes on an image, which is not in the viewer yet."""
    features = table.reindex(columns=["label", "score"]).astype({"label": object, "score": float})
    return Shapes(
        list(rectangles(plane, table)),
        shape_type="rectangle",
        name=name,
        features=features.reset_index(drop=True),
        feature_defaults={"label": "", "score": np.nan},
        edge_color=EXAMPLE_COLOUR,
        edge_width=line_width(table) if len(table) else max(plane.pixels.shape[:2]) / 300,
        face_color="transparent",
        opacity=1,
        **placement(plane.layer),
    )


def label_shapes(shapes: Shapes, label: str) -> None:
    """Give a label to the selected shapes of a layer, and to those that are drawn next."""
    if "label" not in shapes.features and not label:
        return
    defaults = shapes.feature_defaults.assign(label=label)
    labels = shapes.features.get("label", pd.Series("", range(shapes.nshapes))).astype(object)
    # While drawing, the last shape stays selected, and is not what a new label is meant for.
    if not shapes.mode.startswith("add"):
        labels = labels.mask(labels.index.isin(list(shapes.selected_data)), label)
    shapes.features = shapes.features.assign(label=labels)
    shapes.feature_defaults = defaults
    shapes.text = {"string": "{label}", "anchor": "upper_left", "size": 9, "color": EXAMPLE_COLOUR}


def boxes_of_plane(plane: Plane, table: pd.DataFrame) -> pd.DataFrame:
    """Pick from a table that `read_boxes` returned the boxes of an image layer."""
    names = table.image.unique()
    slices = {name: index for name in names if (index := named_slice(plane, name))}
    if not slices and len(names) == 1:
        slices = {names[0]: plane.index}
    if not slices:
        held = f"has boxes of {', '.join(names[:3])} and others," if len(names) else "has no boxes"
        raise ValueError(f"The file {held} but none of “{plane_name(plane)}”.")
    own = table[table.image.isin(list(slices))]
    return own.assign(slice=[slices[name] for name in own.image])


def with_image_names(plane: Plane, table: pd.DataFrame) -> pd.DataFrame:
    """Replace a table's "slice" by the "image" that `write_boxes` takes."""
    names = {index: plane_name(replace(plane, index=index)) for index in set(table["slice"])}
    return table.assign(image=[names[index] for index in table["slice"]]).drop(columns="slice")


def _split_name(name: str) -> tuple[str, list[int]]:
    """Return the file name without its suffix, and the numbers in any closing brackets."""
    base, numbers, *_ = *re.split(r" \[(\d+(?:, \d+)*)\]$", name), ""
    stem = re.sub(r"\.[a-z]\w{1,3}$", "", PureWindowsPath(base).name.lower())
    return stem, [int(number) for number in numbers.split(",")] if numbers else []
