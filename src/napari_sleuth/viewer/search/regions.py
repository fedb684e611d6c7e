"""Slices, shapes and tiles of an image layer, as things to index and to search by."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...images import Pixels
from ...progress import Progress
from ...retrieval.collection import Collection, Item, from_regions, part_of, tile_boxes
from ...retrieval.describing.pictures import MOST_PIXELS
from ..planes import Plane, transfer_all

CONTEXT = 0.08  # of a shape's size, on each side


@dataclass(frozen=True)
class Crop:
    """A box on a plane: (top, left, bottom, right) in full-resolution pixels."""

    plane: Plane
    box: tuple[int, ...]

    @classmethod
    def whole(cls, plane: Plane) -> Self:
        """Return all of a plane."""
        return cls(plane, (0, 0, *_size(plane)))

    @property
    def place(self) -> dict[str, list[int]]:
        """Where the region lies, as JSON values."""
        plane = self.plane
        return {"axes": [*map(int, plane.axes)], "index": [*plane.index], "box": [*self.box]}

    def loader(self) -> Callable[[], Pixels]:
        """Return a function for the pixels, at the coarsest level that shows enough of them."""
        corners, layer = np.reshape(self.box, (2, 2)), self.plane.layer
        factors = np.array(layer.downsample_factors)[:, list(self.plane.axes)]
        enough = np.prod((corners[1] - corners[0]) / factors, 1) >= MOST_PIXELS
        level = int(np.flatnonzero(enough).max(initial=0))
        pixels = replace(self.plane, level=level).pixels
        if self.box == (0, 0, *_size(self.plane)):
            return partial(part_of, pixels)
        window = tuple(map(slice, *np.round(corners / factors[level]).astype(int).tolist()))
        if isinstance(pixels, np.ndarray):  # a view, so that a cluster is not sent the whole plane
            return partial(part_of, pixels[window])
        return partial(part_of, pixels, window)


def slices_of(viewer: ViewerModel, image: ImageLayer) -> Callable[[Progress], Collection]:
    """Return a job that collects every slice of a stack, along the axes that are displayed."""
    if image.ndim < 3:
        raise ValueError(f"“{image.name}” is one image, not a stack. Index its tiles or shapes.")
    regions = (
        ("slice " + ", ".join(map(str, plane.position)), Crop.whole(plane))
        for plane in Plane.displayed(viewer, image).parallels()
    )
    return partial(_collect, f"slices of {image.name}", image.name, regions)


def tiles_of(viewer: ViewerModel, image: ImageLayer, size: int) -> Callable[[Progress], Collection]:
    """Return a job that collects square tiles of the displayed slice."""
    plane = Plane.displayed(viewer, image)
    regions = ((name, Crop(plane, box)) for name, box in tile_boxes(_size(plane), size).items())
    return partial(_collect, f"{size} px tiles of {image.name}", image.name, regions)


def shapes_of(
    viewer: ViewerModel, shapes: Shapes, image: ImageLayer
) -> Callable[[Progress], Collection]:
    """Return a job that collects the part of the image under each shape, on every slice."""
    regions = under_shapes(viewer, shapes, image, shapes.data)
    named = ((f"shape {n}", region) for n, region in enumerate(regions) if region)
    return partial(_collect, f"{shapes.name} on {image.name}", image.name, named)


def under_shapes(
    viewer: ViewerModel, shapes: Shapes, image: ImageLayer, outlines: list[np.ndarray]
) -> Iterator[Crop | None]:
    """Return the region round each outline of a Shapes layer, or None where it misses the image."""
    if not outlines:
        raise ValueError(f"“{shapes.name}” has no shapes. Draw one on the image first.")
    shown, extent = Plane.displayed(viewer, image), image.level_shapes[0][: image.ndim]

    def region(outline: np.ndarray) -> Crop | None:
        index = np.round(outline.mean(0)).astype(int)
        index[list(shown.axes)] = 0
        flat = outline[:, list(shown.axes)] + 0.5
        low, high = flat.min(0), flat.max(0)
        margin = CONTEXT * math.dist(low, high) / math.sqrt(2) + 1
        corners = np.clip(np.round([low - margin, high + margin]), 0, _size(shown)).astype(int)
        if np.any(corners[1] <= corners[0]) or np.any((index < 0) | (index >= extent)):
            return None
        return Crop(replace(shown, index=tuple(index.tolist())), tuple(corners.ravel().tolist()))

    return map(region, transfer_all(outlines, shapes, image, viewer.dims.point))


def _collect(
    name: str, layer: str, regions: Iterator[tuple[str, Crop]], progress: Progress
) -> Collection:
    items = [Item(label, "", region.loader(), region.place) for label, region in regions]
    collection = from_regions(name, items, progress)
    return replace(collection, origin=collection.origin | {"layer": layer})


def _size(plane: Plane) -> tuple[int, ...]:
    return tuple(int(plane.layer.level_shapes[0][axis]) for axis in plane.axes)
