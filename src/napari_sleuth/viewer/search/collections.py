"""Slices, tiles and shapes of an image layer, as things to index and to search by."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...images import Channels, LazyPlane
from ...progress import Progress
from ...retrieval.collection import Collection, crop_item, from_crops, from_slices, from_tiles
from ..images.settings import chosen_channels
from ..planes import Plane
from ..world import slider_point, transfer_all

CONTEXT = 0.08  # of a shape's size, on each side

Collect = Callable[[Progress], Collection]


def pixels_of(plane: Plane, channels: Channels = None) -> LazyPlane:
    """Return the given channels of a plane, or those that the user chose, or else all."""
    chosen = chosen_channels(plane.layer, plane.image) if channels is None else channels
    return plane.image.plane(plane.position, None if chosen in ((), []) else chosen)


def slices_of(viewer: ViewerModel, image: ImageLayer, channels: Channels = None) -> Collect:
    """Return work that collects every slice of a stack, along the axes that are displayed."""
    plane = Plane.displayed(viewer, image)
    if not plane.image.axes:
        raise ValueError(f"“{image.name}” is one image, not a stack. Index its tiles or shapes.")
    chosen = pixels_of(plane, channels).chosen
    return _on_layer(plane, partial(from_slices, image.name, plane.image, chosen))


def tiles_of(
    viewer: ViewerModel, image: ImageLayer, size: int, channels: Channels = None
) -> Collect:
    """Return work that collects square tiles of the displayed slice."""
    plane = Plane.displayed(viewer, image)
    return _on_layer(plane, partial(from_tiles, image.name, pixels_of(plane, channels), size))


def shapes_of(
    viewer: ViewerModel, shapes: Shapes, image: ImageLayer, channels: Channels = None
) -> Collect:
    """Return work that collects the part of the image under each shape, on every slice."""
    places = under_shapes(viewer, shapes, image, shapes.data)
    planes = {plane: pixels_of(plane, channels) for plane in {at[0] for at in places if at}}
    items = [crop_item(f"shape {n}", planes[at[0]], at[1]) for n, at in enumerate(places) if at]
    collect = partial(from_crops, f"{shapes.name} on {image.name}", items)
    return _on_layer(Plane.displayed(viewer, image), collect)


def under_shapes(
    viewer: ViewerModel, shapes: Shapes, image: ImageLayer, outlines: list[np.ndarray]
) -> list[tuple[Plane, list[int]] | None]:
    """Return the plane and box round each outline of a layer, or None where it misses the image."""
    if not outlines:
        raise ValueError(f"“{shapes.name}” has no shapes. Draw one on the image first.")
    shown, extent = Plane.displayed(viewer, image), image.level_shapes[0][: image.ndim]
    size = extent[list(shown.axes)]

    def place(outline: np.ndarray) -> tuple[Plane, list[int]] | None:
        index = np.round(outline.mean(0)).astype(int)
        index[list(shown.axes)] = 0
        flat = outline[:, list(shown.axes)] + 0.5
        low, high = flat.min(0), flat.max(0)
        margin = CONTEXT * math.dist(low, high) / math.sqrt(2) + 1
        corners = np.clip(np.round([low - margin, high + margin]), 0, size).astype(int)
        if np.any(corners[1] <= corners[0]) or np.any((index < 0) | (index >= extent)):
            return None
        return replace(shown, index=tuple(index.tolist())), corners.ravel().tolist()

    return [*map(place, transfer_all(outlines, shapes, image, slider_point(viewer, image)))]


def _on_layer(plane: Plane, collect: Callable[..., Collection]) -> Collect:
    """Have a collection remember its layer, so that a result can be shown there."""
    where = {"layer": plane.layer.name, "axes": [*map(int, plane.axes)]}

    def work(progress: Progress) -> Collection:
        collection = collect(progress=progress)
        return replace(collection, origin=collection.origin | where)

    return work
