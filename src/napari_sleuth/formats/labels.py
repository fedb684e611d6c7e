"""Label images, in which each object's pixels hold its number and the rest hold 0."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
import tifffile

from ..files import atomic_write
from ..images import Image, Pixels
from ..images.arrays import tiles
from ..objects import Object, from_labels, paint
from ..progress import Progress, silent, track
from .planes import axis_names

TILE = 1024


def label_objects(labels: Image, progress: Progress = silent) -> list[Object]:
    """Return an object for each label on each plane, whose `number` is the label.

    In a black and white mask, each connected patch is an object.
    """
    # The colours of a palette only show the labels.
    labels = replace(labels, convert=None, channels=())
    if len(labels.channels) > 1:
        raise ValueError("it has colours or channels, where a label image has one number a pixel")
    planes = track(labels.positions(), "Outlining labels", progress)
    found = [(n, at, x) for at in planes for n, x in sorted(_outlines(labels.plane(at)).items())]
    times = Counter(number for number, _, _ in found)
    if labels.dtype == bool or [*times] in ([255], [65535]):
        patches = [(at, part) for _, at, area in found for part in shapely.get_parts(area)]
        return [Object(x, at, id, maker="import") for id, (at, x) in enumerate(patches, 1)]
    objects, spare, seen = [], max(times, default=0), set()
    for number, at, outline in found:
        spare += number in seen
        id, whole = spare if number in seen else number, number if times[number] > 1 else 0
        objects.append(Object(outline, at, id, maker="import", whole=whole))
        seen.add(number)
    return objects


def write_labels(path: Path, objects: Sequence[Object], image: Image) -> None:
    """Write an OME-TIFF with the image's planes and pixel size. A slide is written in tiles."""
    planes = defaultdict(list)
    for each in objects:
        planes[each.plane].append(each)
    values = {each: each.number or place for place, each in enumerate(objects, 1)}
    dtype = np.uint16 if max(values.values(), default=0) < 2**16 else np.uint32

    def blocks() -> Iterator[np.ndarray]:
        for own in (np.array(planes[at], object) for at in image.positions()):
            tree = shapely.STRtree([each.geometry for each in own])
            for rows, columns in tiles(image.shape, TILE if image.is_slide else max(image.shape)):
                reach = shapely.box(rows.start - 1, columns.start - 1, rows.stop, columns.stop)
                near = own[np.sort(tree.query(reach))]
                labels = paint(near, image.shape, (rows, columns), [values[x] for x in near])
                yield labels.astype(dtype)

    metadata: dict[str, object] = {"axes": "".join(axis_names([*image.axes])).upper() + "YX"}
    if image.unit != "pixel":
        for axis, size in zip("YX", image.pixel_size, strict=True):
            metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": image.unit}
    with atomic_write(path) as draft:
        tifffile.imwrite(
            draft,
            blocks(),
            shape=(*image.axes.values(), *image.shape),
            dtype=dtype,
            tile=(TILE, TILE) if image.is_slide else None,  # ImageJ cannot open tiles
            bigtiff=image.is_slide,
            ome=True,
            photometric="minisblack",
            compression="zlib",
            metadata=metadata,
        )


def _outlines(plane: Pixels) -> dict[int, shapely.Geometry]:
    pieces = defaultdict(list)
    for window in tiles(plane.shape, 4 * TILE):
        block = np.asarray(plane[window])
        if block.dtype.kind == "f":  # as ImageJ keeps labels past 65,535
            if not (np.isfinite(block).all() and (block == block.round()).all()):
                raise ValueError("its values are not whole numbers, so it is not a label image")
            block = block.astype(np.int64)
        if block.min() < 0 or block.max() >= 2**31:
            raise ValueError(f"labels must be from 0 to {2**31 - 1:,}")
        found, corner = from_labels(block), np.array([axis.start for axis in window])
        for number, piece in zip(
            found, shapely.transform([*found.values()], corner.__add__), strict=True
        ):
            pieces[number].append(piece)
    return {n: shapely.union_all(own) if own[1:] else own[0] for n, own in pieces.items()}
