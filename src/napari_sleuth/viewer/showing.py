"""Bringing a place or an image into view."""

from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer
from numpy.typing import ArrayLike

from ..images import Image
from .images.display import Display, prepare
from .images.reading import PIXEL_SIZE, SHOWN, Reading, Shown
from .images.siblings import join
from .layers import own_layers, unwrap
from .world import to_world

WHOLE_CANVAS = 0.95


def look_at(viewer: ViewerModel, layer: Layer, points: ArrayLike, share: float) -> None:
    """Move the sliders and the camera until points of a layer fill a share of the canvas."""
    dims = viewer.dims
    world = np.tile(np.array(dims.point, float), (len(points := np.asarray(points)), 1))
    world[:, -layer.ndim :] = [to_world(viewer, layer, point) for point in points]
    dims.point = tuple(world.mean(0))
    shown = world[:, list(dims.displayed)]
    # The zoom that fits all layers tells the size of the canvas, which has no public name.
    viewer.reset_view(margin=0)
    everything = np.ptp(viewer.layers.extent.world, axis=0)[list(dims.displayed)]
    lens = viewer.scene.camera
    lens.zoom *= share * np.min(
        np.maximum(everything, 1e-9) / np.maximum(np.ptp(shown, axis=0), 1e-9)
    )
    lens.center = tuple((shown.min(0) + shown.max(0)) / 2)


def show_image(
    viewer: ViewerModel, image: Image | Display, reuse: Sequence[ImageLayer] | None = None
) -> list[ImageLayer]:
    """Show an image as a layer for each channel, or one for RGB, and return the layers.

    Parameters
    ----------
    image
        The image, or what `prepare` made of it in the background.
    reuse
        Layers to take the place of. If they are of the same kind they get the new pixels, and
        keep their colours, contrast and visibility. By default, those that show the same file.
    """
    viewer, display = unwrap(viewer), prepare(image) if isinstance(image, Image) else image
    given = layers_showing(viewer, display.image) if reuse is None else map(unwrap, reuse)
    layers = [layer for layer in given if layer in viewer.layers]
    if display.fits(layers):
        for layer, data, name in zip(layers, display.data, display.names, strict=True):
            if reuse is not None:  # it was typed for another file
                layer.metadata.pop(PIXEL_SIZE, None)
            layer.data, layer.name = data, name
            if not display.lies_as(layer):
                for key, value in display.placement.items():
                    setattr(layer, key, value)
        display.widen_sliders(layers)
        _mark(layers, display)
        return layers
    old, layers = layers, display.layers()
    _mark(layers, display)
    place = min(map(viewer.layers.index, old), default=len(viewer.layers))
    for layer in old:
        viewer.layers.remove(layer)
    for layer in reversed(layers):
        viewer.layers.insert(place, layer)
    return layers


def layers_showing(viewer: ViewerModel, image: Image) -> list[ImageLayer]:
    """Return the layers that `show_image` made of an image's file, in channel order."""
    layers = [x for x in own_layers(unwrap(viewer), ImageLayer) if SHOWN in x.metadata]
    readings = {layer: layer.metadata[SHOWN].reading for layer in layers}
    same = [
        x for x, r in readings.items() if (r.image.path, r.image.part) == (image.path, image.part)
    ]
    return sorted(same, key=lambda layer: readings[layer].channel or 0) if image.path else []


def bring_forward(viewer: ViewerModel, layers: Sequence[ImageLayer]) -> None:
    """Put the layers of an image on top, and fill the canvas with them."""
    for layer in layers:
        viewer.layers.move(viewer.layers.index(layer), len(viewer.layers))
        layer.visible = True
    viewer.layers.selection.active = layers[0]
    look_at(viewer, layers[0], layers[0].extent.data, WHOLE_CANVAS)


def _mark(layers: Sequence[ImageLayer], display: Display) -> None:
    join(layers)
    for number, (layer, levels) in enumerate(zip(layers, display.levels, strict=True)):
        reading = Reading(display.image, display.dims, number if layers[1:] else None)
        layer.metadata = layer.metadata | {SHOWN: Shown(reading, levels[0])}
