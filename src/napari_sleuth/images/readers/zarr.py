"""OME-Zarr images, collections and plates, and bare Zarr arrays."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..model import Image
from .stored import Key, StoredArray, check_decoded_size, guess_dims

AXIS_TYPES = {"channel": "c", "time": "t"}


def is_zarr(path: Path) -> bool:
    """Return whether a path is the folder of a Zarr group or array."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def read(path: Path) -> list[Image]:
    """Return every image under a folder, but not the label images that belong to them."""
    import zarr  # slow to import, and most folders have none

    if not is_zarr(path):
        raise ValueError("it is a folder, and no OME-Zarr image.")
    return list(_images(zarr.open(path, mode="r"), path))


def _images(node: Any, path: Path) -> Iterator[Image]:
    known = node.attrs.get("ome", node.attrs)
    if hasattr(node, "shape"):
        if node.ndim > 1:
            dims = guess_dims(node.shape)
            yield Image.from_array(_Chunks(path, node), dims, path=path, part=node.path)
    elif known.get("multiscales"):
        yield _multiscale(node, known, path)
    else:
        # By length first, so that well 10 follows well 9.
        for name in sorted(node.keys(), key=lambda name: (len(name), name)):
            yield from _images(node[name], path)


def _multiscale(group: Any, known: Any, path: Path) -> Image:
    pyramid = known["multiscales"][0]
    # Before version 0.4, axes were bare names; before 0.3, always these five.
    axes = [a if isinstance(a, dict) else {"name": a} for a in pyramid.get("axes", "tczyx")]
    dims = [AXIS_TYPES.get(axis.get("type", ""), axis["name"].lower()) for axis in axes]
    dims = [AXIS_TYPES.get(dim.removesuffix("s"), dim) for dim in dims]
    if not {"y", "x"} <= set(dims):
        dims[-2:] = "y", "x"
    scale = np.ones(len(dims))
    for holder in (pyramid, pyramid["datasets"][0]):
        for transform in holder.get("coordinateTransformations", ()):
            scale *= transform.get("scale", 1)
    shown = known.get("omero", {}).get("channels", ())
    colours = [bytes.fromhex(each["color"].lstrip("#")) for each in shown if each.get("color")]
    image = Image.from_array(
        [_Chunks(path, group[level["path"]]) for level in pyramid["datasets"]],
        dims,
        path=path,
        part=group.path.replace("/", " "),
        channels=tuple(str(channel.get("label") or "") for channel in shown),
        colours=tuple(tuple(value / 255 for value in colour[:3]) for colour in colours),
    )
    steps = zip(scale, (axis.get("unit") for axis in axes), strict=True)
    return image.with_steps(dict(zip(dims, steps, strict=True)))


class _Chunks(StoredArray):
    def __init__(self, path: Path, array: Any) -> None:
        # However small a window is, its chunks are decoded whole.
        check_decoded_size(math.prod(array.chunks), array.dtype)
        super().__init__(path, array.shape, array.dtype)
        self._array = array

    def read(self, key: Key) -> np.ndarray:
        return self._array[key]
