"""Filling outlines into a Labels layer."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Shapes
from skimage import draw

from ...livewire.grid import digital_line
from ...outlines import OPEN_KINDS, boundary
from ...progress import Progress, track
from ..jobs import Job, Steps
from ..planes import placement, transfer_all
from .measures import column

MOST_PIXELS = 2**31
PIXELS_A_STEP = 200_000
Index = tuple[np.ndarray, ...]
# For each label, or (row,) for a shape without one: its row and its pixels in each plane.
Objects = dict[Any, dict[tuple, tuple[int, Index]]]


def fits_in_memory(image: ImageLayer) -> bool:
    """Return whether a Labels layer may be made for an image."""
    return np.prod(image.level_shapes[0][: image.ndim], dtype=float) <= MOST_PIXELS


def new_labels(image: ImageLayer, name: str) -> Labels:
    """Return an empty Labels layer on the grid of an image, which is not in the viewer yet."""
    shape = tuple(int(length) for length in image.level_shapes[0][: image.ndim])
    if not fits_in_memory(image):
        raise ValueError(
            f"A Labels layer for “{image.name}” would exceed {MOST_PIXELS:,} pixels. "
            "Save the outlines as GeoJSON instead, or crop the image."
        )
    keywords = placement(image)
    del keywords["ndim"]
    return Labels(np.zeros(shape, np.int32), name=name, **keywords)


def fill(viewer: ViewerModel, shapes: Shapes, labels: Labels) -> Job:
    """Paint every shape as its own object, in one undo step.

    The `label_id` feature links each shape to its label, which shapes on several slices may share.
    Filling again updates the same labels, and leaves alone those that came from elsewhere.
    """
    if labels.multiscale:
        raise ValueError(f"“{labels.name}” is multiscale, and napari cannot paint on it.")
    name, kinds = column(shapes, "label_id"), shapes.shape_type
    known = shapes.features[name].tolist()
    outlines = list(map(boundary, shapes.data, kinds))
    outlines = transfer_all(outlines, shapes, labels, viewer.dims.point)

    def work(progress: Progress) -> tuple[np.ndarray, list[tuple[Index, np.ndarray]]]:
        objects = _objects(track(outlines, "Filling", progress), kinds, known, labels.data.shape)
        assigned, strokes = _assign(labels, objects, known, progress)
        return assigned, _merged(strokes, labels.data.shape)

    def finish(plan: tuple[np.ndarray, list[tuple[Index, np.ndarray]]]) -> Steps:
        assigned, batches = plan
        if shapes.nshapes != len(assigned):
            raise ValueError(f"“{shapes.name}” has changed meanwhile. Fill the labels again.")
        shapes.features[name] = assigned
        shapes.events.features()
        with labels.block_history():
            for pixels, values in batches:
                labels.data_setitem(pixels, values.astype(labels.data.dtype), refresh=False)
                yield
        labels.refresh()

    return Job(work, finish)


def _objects(
    outlines: Iterable[np.ndarray], kinds: list[str], known: list[int], shape: tuple[int, ...]
) -> Objects:
    objects: Objects = defaultdict(dict)
    for row, (vertices, kind) in enumerate(zip(outlines, kinds, strict=True)):
        region = rasterise(vertices, kind not in OPEN_KINDS, shape)
        plane = tuple(np.round(np.delete(vertices[0], _spanned(vertices))))
        if len(region[0]):
            # One object has one shape in each plane. A second is a copy, and another object.
            alone = not known[row] or plane in objects.get(known[row], ())
            objects[(row,) if alone else known[row]][plane] = row, region
    return objects


def _assign(
    labels: Labels, objects: Objects, known: list[int], progress: Progress
) -> tuple[np.ndarray, list[tuple[Index, int]]]:
    """Return the label of each shape, and the regions to erase and to paint, in that order."""
    highest, assigned = int(labels.data.max()), np.zeros(len(known), int)
    fresh, regions, stale = max([highest, *known]) + 1, [], []
    for label, parts in track(objects.items(), "Labelling", progress):
        painted = [region for _, region in parts.values() if _shows(labels, region, label)]
        stale += [(_patch_under(labels, region, label), 0) for region in painted]
        if not painted and (isinstance(label, tuple) or label <= highest):
            label, fresh = fresh, fresh + 1
        for row, region in parts.values():
            assigned[row] = label
            regions.append((region, label))
    if assigned.max(initial=0) > np.iinfo(labels.data.dtype).max:
        raise ValueError(f"“{labels.name}” holds {labels.data.dtype}, too small for more labels.")
    return assigned, stale + regions


def _merged(
    strokes: list[tuple[Index, int]], shape: tuple[int, ...]
) -> list[tuple[Index, np.ndarray]]:
    """Return batches of pixels, each with the last label that it was given."""
    if not strokes:
        return []
    strokes = strokes[::-1]
    flat = np.concatenate([np.ravel_multi_index(region, shape) for region, _ in strokes])
    values = np.repeat([label for _, label in strokes], [len(region[0]) for region, _ in strokes])
    flat, last = np.unique(flat, return_index=True)
    parts = (slice(at, at + PIXELS_A_STEP) for at in range(0, len(flat), PIXELS_A_STEP))
    return [(np.unravel_index(flat[part], shape), values[last[part]]) for part in parts]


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
