"""Taking a query from the viewer, and showing a result in it."""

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

from ..retrieval import Index
from ..retrieval.ranking import Query
from .layers import PREVIEW, default_image, own_layers
from .planes import Plane, camera, placement, unwrap
from .search_regions import Region, under_shapes

OPENED_FROM = "path"
FRAME = "search result"


@dataclass(frozen=True)
class Question:
    """A query's name, and the work of reading it, which may be slow."""

    name: str
    encode: Callable[[], Query]


def ask(viewer: ViewerModel, index: Index, query: Any) -> Question:
    """Return the question for a layer, or for anything that `Index.search` takes.

    An image layer stands for its displayed slice, and a Shapes layer for the image under its
    selected shape, or else its last.
    """
    query = unwrap(query)
    if isinstance(query, Shapes):
        return _ask_shape(viewer, index, query)
    if isinstance(query, ImageLayer):
        return _ask_layer(viewer, index, query)
    if isinstance(query, int | np.integer):
        name = Path(index.path_of(index.number(query))).name
    else:
        name = Path(query).name if isinstance(query, str | os.PathLike) else "an array"
    return Question(name, partial(index.encode, query))


def current_image(viewer: ViewerModel) -> ImageLayer:
    """Return the selected image layer, or else the top one that is visible."""
    if not own_layers(viewer, ImageLayer):
        raise ValueError("There is no image layer. Open an image first.")
    return default_image(viewer)


def current_shapes(viewer: ViewerModel) -> Shapes:
    """Return the selected Shapes layer, or else the top one."""
    if not (layers := own_layers(viewer, Shapes)):
        raise ValueError("There is no shape. Add a Shapes layer and draw round what you seek.")
    return max(layers, key=lambda layer: layer in viewer.layers.selection)


def add_file(viewer: ViewerModel, path: str, pixels: np.ndarray) -> ImageLayer:
    """Show an image file's pixels as the top layer, which is made only once for each file."""
    layers = viewer.layers
    layer = next((x for x in layers if x.metadata.get(OPENED_FROM) == path), None)
    if layer is None:
        rgb = pixels.shape[2:] == (3,) and pixels.dtype == np.uint8
        data = pixels if rgb or pixels.ndim == 2 else np.moveaxis(pixels, -1, 0)
        layer = viewer.add_image(data, rgb=rgb, name=Path(path).stem, metadata={OPENED_FROM: path})
    layers.move(layers.index(layer), len(layers))
    layer.visible, layers.selection.active = True, layer
    _look_at(viewer, layer.extent.world, 0.95)
    return layer


def reveal(viewer: ViewerModel, index: Index, item: int) -> None:
    """Move the sliders and the camera to an item that is a region of a layer."""
    name, place = index.origin["layer"], index.items[item].place
    layer = next((one for one in viewer.layers if one.name == name), None)
    if not isinstance(layer, ImageLayer) or layer.ndim != len(place["index"]):
        raise ValueError(f"Open the image layer “{name}” to see where this result lies.")
    plane = Plane(layer, tuple(place["axes"]), tuple(place["index"]))
    top, left, bottom, right = np.array(place["box"]) - 0.5
    corners = plane.to_data([(top, left), (top, right), (bottom, right), (bottom, left)])
    world = np.array([layer.data_to_world(corner) for corner in corners])
    for axis in set(range(layer.ndim)) - set(plane.axes):
        viewer.dims.set_point(viewer.dims.ndim - layer.ndim + axis, world[:, axis].mean())
    if Region.whole(plane).place == place:
        _look_at(viewer, world, 0.95)
    else:
        _frame(viewer, corners, layer)
        _look_at(viewer, world, 0.35)


def remove_frame(viewer: ViewerModel) -> None:
    """Remove the frame that `reveal` drew."""
    for layer in [one for one in viewer.layers if FRAME in one.metadata]:
        viewer.layers.remove(layer)


def _frame(viewer: ViewerModel, corners: np.ndarray, image: ImageLayer) -> None:
    """Draw a frame through data coordinates of an image, in a layer that the tools leave alone."""
    layers, selected = viewer.layers, list(viewer.layers.selection)
    remove_frame(viewer)
    viewer.add_shapes(
        [corners],
        shape_type="polygon",
        edge_width=np.ptp(corners, axis=0).max() / 60,
        edge_color="yellow",
        face_color="transparent",
        name=FRAME,
        metadata={FRAME: True, PREVIEW: True},
        **placement(image),
    )
    layers.selection.clear()
    layers.selection.update(layer for layer in selected if layer in layers)


def _ask_layer(viewer: ViewerModel, index: Index, layer: ImageLayer) -> Question:
    path = layer.metadata.get(OPENED_FROM) or (layer.ndim == 2 and layer.source.path)
    if isinstance(path, str) and path in index:
        return Question(layer.name, partial(index.encode, path))
    plane = Plane.displayed(viewer, layer)
    position = ", ".join(str(n) for axis, n in enumerate(plane.index) if axis not in plane.axes)
    return _ask_region(index, Region.whole(plane), layer.name + f" [{position}]" * bool(position))


def _ask_shape(viewer: ViewerModel, index: Index, shapes: Shapes) -> Question:
    number = max(shapes.selected_data, default=shapes.nshapes - 1)
    (region,) = under_shapes(viewer, shapes, current_image(viewer), shapes.data[number:][:1])
    if region is None:
        raise ValueError(f"The shape lies outside “{current_image(viewer).name}”.")
    return _ask_region(index, region, f"shape {number} of {shapes.name}")


def _ask_region(index: Index, region: Region, name: str) -> Question:
    load, place = region.loader(), region.place
    items = index.items if index.origin.get("layer") == region.plane.layer.name else ()

    def encode() -> Query:
        number = next((n for n, item in enumerate(items) if item.place == place), None)
        return index.encode(load(), item=number)

    return Question(name, encode)


def _look_at(viewer: ViewerModel, world: np.ndarray, share: float) -> None:
    """Centre the view on (n, ndim) world points, so that they fill a share of the canvas."""
    points = np.pad(world, ((0, 0), (viewer.dims.ndim - world.shape[1], 0)))
    shown = points[:, list(viewer.dims.displayed)]
    # The zoom that fits all layers tells the size of the canvas, which has no public name.
    viewer.reset_view(margin=0)
    everything = np.ptp(viewer.layers.extent.world, axis=0)[list(viewer.dims.displayed)]
    lens = camera(viewer)
    lens.zoom *= share * np.min(
        np.maximum(everything, 1e-9) / np.maximum(np.ptp(shown, axis=0), 1e-9)
    )
    lens.center = tuple((shown.min(0) + shown.max(0)) / 2)
