"""Showing where a result lies in its layer."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from ...retrieval import Index
from ..layers import PREVIEW, remove_previews
from ..planes import Plane, placement
from ..showing import WHOLE_CANVAS, look_at
from .regions import Crop

FRAME = "search result"


def reveal(viewer: ViewerModel, index: Index, item: int) -> None:
    """Move the sliders and the camera to an item that is a region of a layer."""
    name, place = index.origin["layer"], index.items[item].place
    layer = next((one for one in viewer.layers if one.name == name), None)
    if not isinstance(layer, ImageLayer) or layer.ndim != len(place["index"]):
        raise ValueError(f"Open the image layer “{name}” to see where this result lies.")
    plane = Plane(layer, tuple(place["axes"]), tuple(place["index"]))
    top, left, bottom, right = np.array(place["box"]) - 0.5
    corners = plane.to_data([(top, left), (top, right), (bottom, right), (bottom, left)])
    if Crop.whole(plane).place == place:
        look_at(viewer, layer, corners, WHOLE_CANVAS)
    else:
        _frame(viewer, corners, layer)
        look_at(viewer, layer, corners, 0.35)


def _frame(viewer: ViewerModel, corners: np.ndarray, image: ImageLayer) -> None:
    """Draw a frame through data coordinates of an image, in a layer that the tools leave alone."""
    layers, selected = viewer.layers, list(viewer.layers.selection)
    remove_previews(viewer, FRAME)
    viewer.add_shapes(
        [corners],
        shape_type="polygon",
        edge_width=np.ptp(corners, axis=0).max() / 60,
        edge_color="yellow",
        face_color="transparent",
        name=FRAME,
        metadata={PREVIEW: FRAME},
        **placement(image),
    )
    layers.selection.clear()
    layers.selection.update(layer for layer in selected if layer in layers)
