"""Taking a query from the viewer."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...objects import from_shape
from ...retrieval import Index
from ...retrieval.collection import crop_item, part_name
from ...retrieval.describing.cutouts import Cutout, box_round
from ...retrieval.objects import outline_of
from ...retrieval.ranking.ranker import Query
from ..layers import own_layers, unwrap
from ..planes import Plane
from ..project.session import Session
from .collections import under_shape

CONTEXT = 0.08  # of a shape's size, on each side


@dataclass(frozen=True)
class PendingQuery:
    """A query's name, and the work of reading it, which may be slow."""

    name: str
    read: Callable[[], Query]


def query_from(viewer: ViewerModel, index: Index, query: Any) -> PendingQuery:
    """Return the query for a layer, or for anything that `Index.search` takes.

    An image layer stands for its displayed slice, and a Shapes layer for the image under its
    selected shape, or else its last.
    """
    query = unwrap(query)
    if isinstance(query, PendingQuery):
        return query
    if isinstance(query, Shapes):
        return _from_shape(viewer, index, query)
    if isinstance(query, ImageLayer):
        return _from_layer(viewer, index, query)
    if isinstance(query, int | np.integer):
        name = Path(index.path_of(index.number(query))).name
    else:
        name = Path(query).name if isinstance(query, str | os.PathLike) else "an array"
    return PendingQuery(name, partial(index.read, query))


def current_shapes(viewer: ViewerModel) -> Shapes:
    """Return the selected Shapes layer, or else the top one."""
    if not (layers := own_layers(viewer, Shapes)):
        raise ValueError("There is no shape. Add a Shapes layer and draw round what you seek.")
    return max(layers, key=lambda layer: layer in viewer.layers.selection)


def _from_layer(viewer: ViewerModel, index: Index, layer: ImageLayer) -> PendingQuery:
    plane = Plane.displayed(viewer, layer)
    image = plane.image
    if image.path and index.folder and (path := part_name(str(image.path), image.part)) in index:
        return PendingQuery(layer.name, partial(index.read, path))
    name = f"{layer.name} {plane.position}" if plane.position else layer.name
    return _from_crop(index, plane, None, name)


def _from_shape(viewer: ViewerModel, index: Index, shapes: Shapes) -> PendingQuery:
    number = max(shapes.selected_data, default=shapes.nshapes - 1)
    plane, vertices = under_shape(viewer, shapes, number)
    name = f"shape {number} of {shapes.name}"
    if "objects" not in index.origin:
        return _from_crop(
            index, plane, box_round(shapely.MultiPoint(vertices), plane.image.shape, CONTEXT), name
        )
    outline = outline_of(from_shape(vertices, shapes.shape_type[number]))
    place = [*plane.position], box_round(outline, plane.image.shape)
    image = plane.layer.name if "layer" in index.origin else Session.of(viewer).name

    def read() -> Query:
        places = ((x.place["image"], (x.place["plane"], x.place["box"])) for x in index.items)
        same = next((n for n, theirs in enumerate(places) if theirs == (image, place)), None)
        return index.read(Cutout(pixels, outline), same)

    pixels = plane.image.plane(plane.position)
    return PendingQuery(name, read)


def _from_crop(index: Index, plane: Plane, box: list[int] | None, name: str) -> PendingQuery:
    crop = crop_item(name, plane.image.plane(plane.position), box)
    items = index.items if index.origin.get("layer") == plane.layer.name else ()

    def read() -> Query:
        assert crop.load is not None
        number = next((n for n, item in enumerate(items) if item.place == crop.place), None)
        return index.read(crop.load(), number)

    return PendingQuery(name, read)
