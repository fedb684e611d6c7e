"""Filling outlines into a Labels layer."""

from collections import defaultdict
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Shapes
from skimage import draw

from ...livewire.grid import digital_line
from ...outlines import OPEN_KINDS, boundary
from ..planes import placement, transfer
from .measures import column

MOST_PIXELS = 2**31
Index = tuple[np.ndarray, ...]


def fits_in_memory(image: ImageLayer) -> bool:
    """Return whether a Labels layer may be made for an image."""
    return np.prod(image.level_shapes[0][: image.ndim], dtype=float) <= MOST_PIXELS


def new_labels(viewer: ViewerModel, image: ImageLayer, name: str) -> Labels:
    """Add an empty Labels layer on the pixel grid of an image."""
    shape = tuple(int(length) for length in image.level_shapes[0][: image.ndim])
    if not fits_in_memory(image):
        raise ValueError(
            f"A Labels layer for “{image.name}” would exceed {MOST_PIXELS:,} pixels. "
            "Save the outlines as GeoJSON instead, or crop the image."
        )
    keywords = placement(image)
    del keywords["ndim"]
    return viewer.add_layer(Labels(np.zeros(shape, np.int32), name=name, **keywords))


def fill(viewer: ViewerModel, shapes: Shapes, labels: Labels) -> int:
    """Paint every shape as its own object, in one undo step. Return how many were painted.

    The `label_id` feature links each shape to its label, which shapes on several slices may share.
    Filling again updates the same labels, and leaves alone those that came from elsewhere.
    """
    if labels.multiscale:
        raise ValueError(f"“{labels.name}” is multiscale, and napari cannot paint on it.")
    name = column(shapes, "label_id")
    known, assigned = shapes.features[name].tolist(), np.zeros(shapes.nshapes, int)
    objects: dict[Any, dict[tuple, tuple[int, Index]]] = defaultdict(dict)
    for row, (data, kind) in enumerate(zip(shapes.data, shapes.shape_type, strict=True)):
        vertices = transfer(boundary(data, kind), shapes, labels, viewer.dims.point)
        region = rasterise(vertices, kind not in OPEN_KINDS, labels.data.shape)
        plane = tuple(np.round(np.delete(vertices[0], _spanned(vertices))))
        if len(region[0]):
            # One object has one shape in each plane. A second is a copy, and another object.
            alone = not known[row] or plane in objects.get(known[row], ())
            objects[(row,) if alone else known[row]][plane] = row, region

    highest = int(labels.data.max())
    fresh, regions, stale = max([highest, *known]) + 1, [], []
    for label, parts in objects.items():
        painted = [region for _, region in parts.values() if _shows(labels, region, label)]
        stale += [_patch_under(labels, region, label) for region in painted]
        if not painted and (isinstance(label, tuple) or label <= highest):
            label, fresh = fresh, fresh + 1
        for row, region in parts.values():
            assigned[row] = label
            regions.append((region, label))
    if assigned.max(initial=0) > np.iinfo(labels.data.dtype).max:
        raise ValueError(f"“{labels.name}” holds {labels.data.dtype}, too small for more labels.")
    with labels.block_history():
        for region, label in [*((patch, 0) for patch in stale), *regions]:
            labels.data_setitem(region, label, refresh=False)
    labels.refresh()
    shapes.features[name] = assigned
    shapes.events.features()
    return len(regions)


def rasterise(vertices: np.ndarray, closed: bool, shape: tuple[int, ...]) -> Index:
    """Index the pixels whose centres a flat polygon covers, or that a path visits."""
    axes = _spanned(vertices)
    flat = vertices[:, axes]
    if closed:
        corner = np.floor(flat.min(axis=0)).clip(0).astype(int)
        size = np.array(shape)[axes] - corner
        rows, columns = (flat - corner).T
        pixels = np.transpose(draw.polygon(rows, columns, tuple(size.clip(0)))) + corner
    else:
        pixels = digital_line(flat)
    points = np.tile(np.round(vertices[0]).astype(int), (len(pixels), 1))
    points[:, axes] = pixels
    return tuple(points[((points >= 0) & (points < shape)).all(axis=1)].T)


def _spanned(vertices: np.ndarray) -> np.ndarray:
    """Return the two axes in whose plane a shape lies."""
    return np.sort(np.argsort(np.ptp(vertices, axis=0), kind="stable")[-2:])


def _shows(labels: Labels, region: Index, label: Any) -> bool:
    return not isinstance(label, tuple) and bool((labels.data[region] == label).any())


def _patch_under(labels: Labels, region: Index, label: int) -> Index:
    """Return the pixels of a label in and around a region, in its own plane."""
    low, high = np.min(region, axis=1), np.max(region, axis=1)
    reach = np.where(high > low, (high - low).max(), 0)
    while True:
        start = np.maximum(low - reach, 0)
        window = tuple(map(slice, start, high + reach + 1))
        found = np.argwhere(np.asarray(labels.data[window]) == label) + start
        if not (((found == low - reach) | (found == high + reach)) & (reach > 0)).any():
            return tuple(found.T)
        reach *= 2
