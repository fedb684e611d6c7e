"""Bringing a place or an image file into view."""

from pathlib import Path

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer
from numpy.typing import ArrayLike

from .planes import camera

OPENED_FROM = "path"
WHOLE_CANVAS = 0.95


def look_at(viewer: ViewerModel, layer: Layer, points: ArrayLike, share: float) -> None:
    """Move the sliders and the camera until points of a layer fill a share of the canvas."""
    dims = viewer.dims
    world = np.tile(np.array(dims.point, float), (len(points := np.asarray(points)), 1))
    world[:, -layer.ndim :] = [layer.data_to_world(point) for point in points]
    dims.point = tuple(world.mean(0))
    shown = world[:, list(dims.displayed)]
    # The zoom that fits all layers tells the size of the canvas, which has no public name.
    viewer.reset_view(margin=0)
    everything = np.ptp(viewer.layers.extent.world, axis=0)[list(dims.displayed)]
    lens = camera(viewer)
    lens.zoom *= share * np.min(
        np.maximum(everything, 1e-9) / np.maximum(np.ptp(shown, axis=0), 1e-9)
    )
    lens.center = tuple((shown.min(0) + shown.max(0)) / 2)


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
    look_at(viewer, layer, layer.extent.data, WHOLE_CANVAS)
    return layer
