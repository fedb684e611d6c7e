"""The cost map, as an image layer over the part of the image on screen."""

from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer

from ...livewire import LiveWire
from ...progress import Progress
from ..layers import PREVIEW
from ..planes import Plane
from ..world import linear_map

LONGEST_SIDE = 1536


def visible_window(plane: Plane, longest: int = LONGEST_SIDE) -> tuple[slice, slice]:
    """Return the rows and columns of a plane that are on screen, or the middle of them."""
    layer, size = plane.layer, np.array(plane.pixels.shape[:2])
    corners = layer.corner_pixels * layer.downsample_factors[layer.data_level][: layer.ndim]
    low, high = np.round(plane.from_data(corners)).clip(0, size - 1).astype(int)
    if np.array_equal(low, high):  # it has not been drawn yet
        low, high = np.zeros(2, int), size - 1
    trim = np.maximum(high + 1 - low - longest, 0) // 2
    rows, columns = map(slice, (low + trim).tolist(), (high + 1 - trim).tolist())
    return rows, columns


def cost_layer(
    plane: Plane, wire: LiveWire, window: tuple[slice, slice], progress: Progress
) -> dict[str, Any]:
    """Return the data and affine of a layer that lays the costs over a window of the plane."""
    costs = wire.cost_map(*window, progress)
    corner = np.array([window[0].start, window[1].start])
    origin, *ends = plane.to_data(corner + np.array([(0, 0), (1, 0), (0, 1)]))
    steps = np.eye(plane.ndim)
    steps[list(plane.axes)] = ends - origin
    affine = np.eye(plane.ndim + 1)
    affine[:-1, :-1] = (steps @ linear_map(plane.layer)).T
    affine[:-1, -1] = plane.layer.data_to_world(origin)
    others = tuple(axis for axis in range(plane.ndim) if axis not in plane.axes)
    return {"data": np.expand_dims(costs, others), "affine": affine}


def new_cost_layer(image: ImageLayer, contents: dict[str, Any]) -> ImageLayer:
    """Return a layer in which the cheap pixels, where the wire likes to run, are bright."""
    style = {"colormap": "gray_r", "contrast_limits": (0, 1), "opacity": 0.85, "rgb": False}
    name, metadata = f"{image.name} costs", {PREVIEW: "costs"}
    return ImageLayer(name=name, metadata=metadata, units=image.units, **style, **contents)
