"""Showing a result in the viewer: where it lies in its layer, or its file."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from ...retrieval import Index
from ...retrieval.verifying.inside import Location
from ..images.display import Display
from ..layers import PREVIEW, own_layers, remove_previews
from ..planes import Plane
from ..showing import WHOLE_CANVAS, bring_forward, look_at, show_image
from ..world import placement

FRAME = "search result"


def reveal(viewer: ViewerModel, index: Index, item: int, found: Location | None = None) -> None:
    """Move the sliders and the camera to an item of a layer, or to what was `found` in it."""
    name, place = index.origin["layer"], index.items[item].place
    layer = next((one for one in viewer.layers if one.name == name), None)
    if not isinstance(layer, ImageLayer):
        raise ValueError(f"Open the image layer “{name}” to see where this result lies.")
    try:
        if "index" in place:  # as version 1 has it
            plane = Plane(layer, tuple(place["axes"]), tuple(place["index"]))
        else:
            plane = Plane.of(layer, tuple(index.origin["axes"]), viewer).at(place["plane"])
        is_whole = place["box"] == [0, 0, *plane.image.shape]
    except ValueError, IndexError:
        raise ValueError(f"“{name}” is not the layer that was indexed. Press Update.") from None
    top, left, bottom, right = np.array(place["box"]) - 0.5
    corners = np.array([(top, left), (top, right), (bottom, right), (bottom, left)])
    if found is not None:
        _frame(viewer, plane, found.outline + place["box"][:2])
    elif is_whole:
        remove_previews(viewer, FRAME)
        look_at(viewer, layer, plane.to_data(corners), WHOLE_CANVAS)
    else:
        _frame(viewer, plane, corners)


def show_file(viewer: ViewerModel, display: Display, found: Location | None = None) -> None:
    """Show an image, and hide the others, with a frame round what was `found` in it."""
    remove_previews(viewer, FRAME)
    bring_forward(viewer, layers := show_image(viewer, display))
    for other in set(own_layers(viewer, ImageLayer)) - set(layers):
        other.visible = False
    if found is not None:
        _frame(viewer, Plane.of(layers[0], viewer=viewer).at(found.plane), found.outline)


def _frame(viewer: ViewerModel, plane: Plane, outline: np.ndarray) -> None:
    """Look at an outline, drawn in a layer that the tools leave alone."""
    layers, selected, corners = viewer.layers, list(viewer.layers.selection), plane.to_data(outline)
    remove_previews(viewer, FRAME)
    viewer.add_shapes(
        [corners],
        shape_type="polygon",
        edge_width=np.ptp(corners, axis=0).max() / 60,
        edge_color="yellow",
        face_color="transparent",
        name=FRAME,
        metadata={PREVIEW: FRAME},
        **placement(plane.layer),
    )
    layers.selection.clear()
    layers.selection.update(layer for layer in selected if layer in layers)
    look_at(viewer, plane.layer, corners, 0.35)
