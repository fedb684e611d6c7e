"""Heat maps and single patches, laid over image layers."""

from dataclasses import replace

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer

from ..patches.boxes import BOX
from .boxes import add_box_layer, named_slice, rectangles
from .planes import Plane, camera, linear_map

ROLE = "sleuth role"
HEAT_MAP, PATCH, PATCH_IMAGE = "heat map", "patch", "image of a patch"
_PATCHES_ACROSS = 5


def add_heat_map(viewer: ViewerModel, plane: Plane, heat: np.ndarray, pitch: int) -> ImageLayer:
    """Lay a map with one value for every `pitch` pixels over a plane, in place of the last."""
    spanned = np.isin(np.arange(plane.ndim), plane.axes)
    first_pixel = np.where(spanned, (pitch - 1) / 2, plane.index)
    affine = np.eye(plane.ndim + 1)
    affine[:-1, :-1] = linear_map(plane.layer).T * np.where(spanned, pitch, 1)
    affine[:-1, -1] = plane.layer.data_to_world(first_pixel)
    remove_role(viewer, HEAT_MAP)
    layer = ImageLayer(
        np.expand_dims(heat, tuple(np.flatnonzero(~spanned))),
        name=f"{plane.layer.name} scores",
        rgb=False,
        affine=affine,
        units=plane.layer.units,
        colormap="inferno",
        contrast_limits=(0, 1),
        opacity=0.65,
        metadata={ROLE: HEAT_MAP},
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


def add_patch_image(viewer: ViewerModel, pixels: np.ndarray, name: str) -> Plane:
    """Show the image that a patch is from, in place of the last such image."""
    remove_role(viewer, PATCH_IMAGE)
    rgb = pixels.shape[2:] == (3,)
    shown = pixels if rgb or pixels.ndim == 2 else pixels.mean(2)
    layer = viewer.add_image(shown, name=name, rgb=rgb, metadata={ROLE: PATCH_IMAGE})
    return Plane(layer, (0, 1), (0, 0))


def frame_patch(viewer: ViewerModel, plane: Plane, box: tuple[float, ...]) -> None:
    """Draw a box on a plane, and move the sliders and the camera to it."""
    table = pd.DataFrame([box], columns=BOX).assign(slice=[plane.index])
    remove_role(viewer, PATCH)
    add_box_layer(viewer, plane, table, "patch").metadata[ROLE] = PATCH
    plane.layer.visible = True
    corners = np.array([plane.layer.data_to_world(c) for c in rectangles(plane, table)[0]])
    point = np.array(viewer.dims.point, float)
    point[-plane.ndim :] = corners.mean(0)
    viewer.dims.point = tuple(point)
    viewer.reset_view()
    shown = list(viewer.dims.displayed)
    whole = np.ptp(viewer.layers.extent.world, axis=0)[shown].min()
    view = camera(viewer)
    view.center = tuple(point[shown])
    view.zoom *= max(whole / (_PATCHES_ACROSS * np.ptp(corners, axis=0).max()), 1)


def has_role(layer: Layer, *roles: str) -> bool:
    """Say whether a layer is one of these kinds of overlay."""
    return layer.metadata.get(ROLE) in roles


def remove_role(viewer: ViewerModel, role: str) -> None:
    """Remove the overlays of one kind."""
    for layer in [layer for layer in viewer.layers if has_role(layer, role)]:
        viewer.layers.remove(layer)
