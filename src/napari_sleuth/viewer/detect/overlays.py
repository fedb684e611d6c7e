"""Heat maps, and a look at a patch or at the hits in a file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...patches.boxes import BOX
from ..layers import PREVIEW, remove_previews
from ..planes import Plane, linear_map
from ..showing import OPENED_FROM, WHOLE_CANVAS, look_at
from .boxes import box_layer, named_slice

HEAT_MAP, BOXES = "heat map", "boxes"
# Not a preview, so that the tools work on it, but the next one takes its place all the same.
_VISITED = "sleuth visited"
_PATCH_SHARE = 0.2


def add_heat_map(viewer: ViewerModel, plane: Plane, heat: np.ndarray, pitch: int) -> ImageLayer:
    """Lay a map with one value for every `pitch` pixels over a plane, in place of the last."""
    spanned = np.isin(np.arange(plane.ndim), plane.axes)
    first_pixel = np.where(spanned, (pitch - 1) / 2, plane.index)
    affine = np.eye(plane.ndim + 1)
    affine[:-1, :-1] = linear_map(plane.layer).T * np.where(spanned, pitch, 1)
    affine[:-1, -1] = plane.layer.data_to_world(first_pixel)
    remove_previews(viewer, HEAT_MAP)
    layer = ImageLayer(
        np.expand_dims(heat, tuple(np.flatnonzero(~spanned))),
        name=f"{plane.layer.name} scores",
        rgb=False,
        affine=affine,
        units=plane.layer.units,
        colormap="inferno",
        contrast_limits=(0, 1),
        opacity=0.65,
        metadata={PREVIEW: HEAT_MAP},
    )
    layers = list(viewer.layers)
    viewer.layers.insert(layers.index(plane.layer) + 1 if plane.layer in layers else 0, layer)
    return layer


def find_plane(viewer: ViewerModel, name: str) -> Plane | None:
    """Return the plane that `plane_name` gives this name, if its layer is open."""
    for layer in viewer.layers:
        if isinstance(layer, ImageLayer):
            first, second = sorted(
                d - viewer.dims.ndim + layer.ndim for d in viewer.dims.displayed[-2:]
            )
            plane = Plane(layer, (first, second), (0,) * layer.ndim)
            if first >= 0 and (index := named_slice(plane, name)):
                return replace(plane, index=index)
    return None


def visit_file(viewer: ViewerModel, path: str, pixels: np.ndarray) -> Plane:
    """Show an image file, in place of the last one that was visited."""
    for layer in [layer for layer in viewer.layers if _VISITED in layer.metadata]:
        viewer.layers.remove(layer)
    rgb = pixels.shape[2:] == (3,)
    shown = pixels if rgb or pixels.ndim == 2 else pixels.mean(2)
    metadata = {_VISITED: True, OPENED_FROM: path}
    layer = viewer.add_image(shown, name=Path(path).name, rgb=rgb, metadata=metadata)
    look_at(viewer, layer, layer.extent.data, WHOLE_CANVAS)
    return Plane(layer, (0, 1), (0, 0))


def show_boxes(viewer: ViewerModel, plane: Plane, table: pd.DataFrame, name: str) -> Shapes:
    """Draw boxes on a plane, in place of the last that were shown."""
    remove_previews(viewer, BOXES)
    layer = box_layer(plane, table.assign(slice=[plane.index] * len(table)), name)
    layer.metadata[PREVIEW], plane.layer.visible = BOXES, True
    return viewer.add_layer(layer)


def frame_patch(viewer: ViewerModel, plane: Plane, box: tuple[float, ...]) -> None:
    """Draw a box on a plane, and move the sliders and the camera to it."""
    layer = show_boxes(viewer, plane, pd.DataFrame([box], columns=BOX), "patch")
    look_at(viewer, layer, layer.data[0], _PATCH_SHARE)
