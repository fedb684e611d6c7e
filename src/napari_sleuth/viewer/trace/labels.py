"""Filling outlines into a Labels layer."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Shapes
from skimage import draw

from ...livewire.grid import digital_line
from ..planes import placement, transfer
from .measures import OPEN_TYPES, boundary, column

MOST_PIXELS = 2**31
Index = tuple[np.ndarray, ...]


def new_labels(viewer: ViewerModel, image: ImageLayer, name: str) -> Labels:
    """Add an empty Labels layer on the pixel grid of an image."""
    shape = tuple(int(length) for length in image.level_shapes[0][: image.ndim])
    if np.prod(shape, dtype=float) > MOST_PIXELS:
        raise ValueError(
            f"A Labels layer for “{image.name}” would exceed {MOST_PIXELS:,} pixels. "
            "Save the outlines as GeoJSON instead, or crop the image."
        )
    keywords = placement(image)
    del keywords["ndim"]
    return viewer.add_layer(Labels(np.zeros(shape, np.int32), name=name, **keywords))


def fill(viewer: ViewerModel, shapes: Shapes, labels: Labels) -> int:
    """Paint every shape with a label of its own, as one undo step. Return how many were painted.

    The `label` feature links each shape to its label. Filling again updates the same labels, and
    leaves alone those that came from elsewhere.
    """
    if labels.multiscale:
        raise ValueError(f"“{labels.name}” is multiscale, and napari cannot paint on it.")
    name = column(shapes, "label")
    known = shapes.features[name].to_numpy()
    assigned, regions, stale = np.zeros(shapes.nshapes, int), [], []
    fresh = max(int(labels.data.max()), int(known.max(initial=0))) + 1
    for row, (data, kind) in enumerate(zip(shapes.data, shapes.shape_type, strict=True)):
        vertices = transfer(boundary(data, kind), shapes, labels, viewer.dims.point)
        region = rasterise(vertices, kind not in OPEN_TYPES, labels.data.shape)
        if not len(region[0]):
            continue
        label = int(known[row])
        if label and label not in assigned and (labels.data[region] == label).any():
            stale.append(_patch_under(labels, region, label))
        else:
            label, fresh = fresh, fresh + 1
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
    axes = np.sort(np.argsort(np.ptp(vertices, axis=0), kind="stable")[-2:])
    flat = vertices[:, axes]
    if closed:
        corner = np.floor(flat.min(axis=0)).clip(0).astype(int)
        size = np.array(shape)[axes] - corner
        pixels = np.transpose(draw.polygon(*(flat - corner).T, tuple(size.clip(0)))) + corner
    else:
        pixels = digital_line(flat)
    points = np.tile(np.round(vertices[0]).astype(int), (len(pixels), 1))
    points[:, axes] = pixels
    return tuple(points[((points >= 0) & (points < shape)).all(axis=1)].T)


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
