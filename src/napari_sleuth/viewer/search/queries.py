"""Taking a query from the viewer."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...retrieval import Index
from ...retrieval.ranking.ranker import Query
from ..layers import default_image, own_layers
from ..planes import Plane, unwrap
from ..showing import OPENED_FROM
from .regions import Crop, under_shapes


@dataclass(frozen=True)
class PendingQuery:
    """A query's name, and the work of reading it, which may be slow."""

    name: str
    encode: Callable[[], Query]


def query_from(viewer: ViewerModel, index: Index, query: Any) -> PendingQuery:
    """Return the pending for a layer, or for anything that `Index.search` takes.

    An image layer stands for its displayed slice, and a Shapes layer for the image under its
    selected shape, or else its last.
    """
    query = unwrap(query)
    if isinstance(query, Shapes):
        return _from_shape(viewer, index, query)
    if isinstance(query, ImageLayer):
        return _from_layer(viewer, index, query)
    if isinstance(query, int | np.integer):
        name = Path(index.path_of(index.number(query))).name
    else:
        name = Path(query).name if isinstance(query, str | os.PathLike) else "an array"
    return PendingQuery(name, partial(index.encode, query))


def current_shapes(viewer: ViewerModel) -> Shapes:
    """Return the selected Shapes layer, or else the top one."""
    if not (layers := own_layers(viewer, Shapes)):
        raise ValueError("There is no shape. Add a Shapes layer and draw round what you seek.")
    return max(layers, key=lambda layer: layer in viewer.layers.selection)


def _from_layer(viewer: ViewerModel, index: Index, layer: ImageLayer) -> PendingQuery:
    path = layer.metadata.get(OPENED_FROM) or (layer.ndim == 2 and layer.source.path)
    if isinstance(path, str) and path in index:
        return PendingQuery(layer.name, partial(index.encode, path))
    plane = Plane.displayed(viewer, layer)
    name = f"{layer.name} {list(plane.position)}" if plane.position else layer.name
    return _from_region(index, Crop.whole(plane), name)


def _from_shape(viewer: ViewerModel, index: Index, shapes: Shapes) -> PendingQuery:
    number = max(shapes.selected_data, default=shapes.nshapes - 1)
    (region,) = under_shapes(viewer, shapes, default_image(viewer), shapes.data[number:][:1])
    if region is None:
        raise ValueError(f"The shape lies outside “{default_image(viewer).name}”.")
    return _from_region(index, region, f"shape {number} of {shapes.name}")


def _from_region(index: Index, region: Crop, name: str) -> PendingQuery:
    load, place = region.loader(), region.place
    items = index.items if index.origin.get("layer") == region.plane.layer.name else ()

    def encode() -> Query:
        number = next((n for n, item in enumerate(items) if item.place == place), None)
        return index.encode(load(), item=number)

    return PendingQuery(name, encode)
