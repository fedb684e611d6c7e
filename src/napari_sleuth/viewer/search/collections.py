"""Slices, tiles and objects, as things to index and to search by."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...images import Channels, LazyPlane
from ...progress import Progress
from ...project import Project
from ...retrieval.collection import Collection, from_slices, from_tiles
from ...retrieval.objects import from_objects
from ..images.settings import chosen_channels
from ..layers import default_image, own_layers
from ..objects.measuring import on_image
from ..objects.views import known_view
from ..planes import Plane
from ..world import slider_point, transfer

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


def objects_of(shapes: Shapes, image: ImageLayer) -> Collect:
    """Return work that collects the objects of a Shapes layer that count, on every slice."""
    grid, objects = on_image(shapes, image)
    assert grid.home is not None
    # A layer's pixels may have changed since its file was read.
    images = {image.name: replace(grid.home.image, path=None)}
    collect = partial(from_objects, f"{shapes.name} on {image.name}", {image.name: objects}, images)
    return _on_layer(grid.home, collect)


def objects_in(project: Project) -> Collect:
    """Return work that collects the objects that count in all the images of a project."""

    def work(progress: Progress) -> Collection:
        name = f"objects of {project.folder.name}"
        collection = from_objects(name, project.accepted, project.images, progress)
        return replace(collection, origin=collection.origin | {"project": str(project.folder)})

    return work


def image_under(viewer: ViewerModel, shapes: Shapes) -> ImageLayer:
    """Return the image that shapes belong to, or else the one that they were drawn over."""
    view, images = known_view(shapes), own_layers(viewer, ImageLayer)
    if view is not None and view.grid.home is not None and view.grid.layer in images:
        return view.grid.layer
    height = viewer.layers.index(shapes) if shapes in viewer.layers else 0
    below = [image for image in images if viewer.layers.index(image) < height]
    return max(below, key=lambda image: image.visible) if below else default_image(viewer)


def under_shape(viewer: ViewerModel, shapes: Shapes, number: int) -> tuple[Plane, np.ndarray]:
    """Return the plane on which a shape lies, and its vertices there."""
    if not shapes.nshapes:
        raise ValueError(f"“{shapes.name}” has no shapes. Draw one on the image first.")
    shown = Plane.displayed(viewer, image := image_under(viewer, shapes))
    outline = transfer(shapes.data[number], shapes, image, slider_point(viewer, image))
    axes, extent = list(shown.axes), image.level_shapes[0][: image.ndim]
    low, high = np.round(outline.min(0)), np.round(outline.max(0))
    if np.any((high < 0) | (low >= extent)):
        raise ValueError(f"The shape lies outside “{image.name}”.")
    low[axes] = 0
    return replace(shown, index=tuple(low.astype(int).tolist())), outline[:, axes]


def _on_layer(plane: Plane, collect: Callable[..., Collection]) -> Collect:
    """Have a collection remember its layer, so that a result can be shown there."""
    where = {"layer": plane.layer.name, "axes": [*map(int, plane.axes)]}

    def work(progress: Progress) -> Collection:
        collection = collect(progress=progress)
        return replace(collection, origin=collection.origin | where)

    return work
