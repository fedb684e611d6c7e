"""The layers that hold the channels of one image, and their pixels as one array."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from ..layers import own_layers, unwrap

# In the metadata of layers that were joined on purpose: what they share, and each one's place.
JOINED = "sleuth joined"


def channel_layers(viewer: ViewerModel | None, layer: ImageLayer) -> tuple[ImageLayer, ...]:
    """Return a layer with the others that were split from the same image, in channel order.

    They come from one array or one file, lie on the same grid, and are blended together or
    each in its own colour.
    """
    layer = unwrap(layer)
    if viewer is None or layer.rgb:
        return (layer,)
    origin = _origin(layer)
    layers = [
        other
        for other in reversed(own_layers(unwrap(viewer), ImageLayer))
        if _origin(other) == origin and on_same_grid(other, layer)
    ]
    places = [_place(other, number) for number, other in enumerate(layers)]
    opaque = [x for x in layers if x.blending not in ("additive", "multiplicative", "minimum")]
    colours = {other.colormap.name for other in layers}
    is_split = JOINED in layer.metadata or len(opaque) < 2 or len(colours) == len(layers)
    if layer not in layers or not is_split or len(set(places)) < len(places):
        return (layer,)
    return tuple(layers[number] for number in np.argsort(places))


def join(layers: Sequence[ImageLayer]) -> None:
    """Have some layers count as the channels of one image, in this order."""
    token = object()
    for number, layer in enumerate(layers):
        layer.metadata[JOINED] = token, number


def on_same_grid(first: ImageLayer, second: ImageLayer) -> bool:
    """Return whether the pixels of two layers lie exactly on each other."""
    if not np.array_equal(first.level_shapes, second.level_shapes) or first.rgb != second.rgb:
        return False
    corners = np.vstack([np.zeros(first.ndim), np.eye(first.ndim)])
    return first is second or all(
        np.allclose(first.data_to_world(corner), second.data_to_world(corner)) for corner in corners
    )


def levels_of(layer: ImageLayer) -> list[Any]:
    """Return a layer's arrays, from the full resolution down."""
    return list(layer.data) if layer.multiscale else [layer.data]


def stem(layer: ImageLayer) -> str:
    """Return a layer's name without the number that napari adds to those of a split."""
    return re.sub(r"( layer \d+)?( \[\d+\])?$", "", layer.name)


def are_interleaved(layers: Sequence[ImageLayer]) -> bool:
    """Return whether layers were split from the last axis of an array, as colours are."""
    first, second = (levels_of(layer)[0] for layer in layers[:2])
    if not (isinstance(first, np.ndarray) and isinstance(second, np.ndarray)):
        return False
    return second.ctypes.data - first.ctypes.data == first.itemsize


class Stacked:
    """Arrays of one shape along a new first axis, without copying or loading them."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self._arrays = arrays
        self.shape = (len(arrays), *arrays[0].shape)
        self.dtype = np.result_type(*(array.dtype for array in arrays))
        self.in_memory = all(isinstance(array, np.ndarray) for array in arrays)

    def __getitem__(self, key: tuple) -> np.ndarray:
        parts = [np.asarray(array[key[1:]], self.dtype) for array in self._arrays[key[0]]]
        return np.stack(parts) if parts[1:] else parts[0][None]


def _origin(layer: ImageLayer) -> Hashable:
    if JOINED in layer.metadata:
        return layer.metadata[JOINED][0]
    if layer.source.path:
        return layer.source.path
    data = levels_of(layer)[0]
    if isinstance(data, np.ndarray):
        return id(data if data.base is None else data.base)
    if graph := getattr(data, "dask", None):
        return frozenset(graph.dependencies.get(data.name) or [data.name])
    return id(data)


def _place(layer: ImageLayer, number: int) -> int:
    """Return what orders the channels. Views of one array keep theirs if layers are dragged."""
    if JOINED in layer.metadata:
        return layer.metadata[JOINED][1]
    data = levels_of(layer)[0]
    is_view = isinstance(data, np.ndarray) and data.base is not None
    return data.ctypes.data if is_view and data.size < np.size(data.base) else number
