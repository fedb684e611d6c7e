"""Slides on disk, read a window at a time: OME-Zarr, and tiled or pyramidal TIFF."""

import math
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import zarr

from ..files import PathLike
from .reading import check_decoded_size, decoding

LONGEST_SIDE = 10**6


class Slide:
    """The full-resolution level of a slide, as a lazy (rows, columns[, channels]) image.

    Of a stack, it shows the first frame and the middle Z slice, as `read_image` does.
    It can be sent to a cluster whose workers see the same path.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).resolve()
        with decoding(self.path):
            self._array, axes = (_open_zarr if self.path.is_dir() else _open_tiff)(self.path)
            sizes = dict(zip(axes.lower().replace("s", "c"), self._array.shape, strict=True))
            if not {"y", "x"} <= set(sizes) or len(sizes) < len(axes):
                raise ValueError(f"its axes are {axes}.")
            if max(sizes["y"], sizes["x"]) > LONGEST_SIDE:
                raise ValueError(f"it is over the limit of {LONGEST_SIDE:,} pixels a side.")
            # However small a window is, its chunks are decoded whole.
            check_decoded_size(math.prod(self._array.chunks), self._array.dtype)
        self._fixed = {axis: size // 2 if axis == "z" else 0 for axis, size in sizes.items()}
        self._shown = "yxc" if sizes.get("c", 1) > 1 else "yx"
        self.shape = tuple(sizes[axis] for axis in self._shown)
        self.dtype = self._array.dtype

    def __getitem__(self, window: tuple[slice, ...]) -> np.ndarray:
        key = self._fixed | dict(zip(self._shown, (*window, slice(None)), strict=False))
        order = [axis for axis in key if axis in self._shown]
        with decoding(self.path):
            pixels = self._array[tuple(key.values())]
        return pixels.transpose([*map(order.index, self._shown)])

    def __reduce__(self) -> tuple:
        return Slide, (self.path,)


def is_slide(path: PathLike) -> bool:
    """Return whether a path is an OME-Zarr folder or a tiled TIFF."""
    path = Path(path)
    if path.is_dir():
        return (path / "zarr.json").exists() or (path / ".zgroup").exists()
    if path.suffix.lower() not in (".tif", ".tiff", ".svs", ".btf"):
        return False
    # Whoever reads a damaged file next will say what is wrong with it.
    with suppress(ValueError, OSError), decoding(path), tifffile.TiffFile(path) as file:
        return file.pages.first.is_tiled
    return False


def _open_tiff(path: Path) -> tuple[Any, str]:
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        array = zarr.open_array(series.aszarr(level=0), mode="r")
    # The store reopens the file to read, and leaves it open.
    weakref.finalize(array, file.close)
    return array, series.axes


def _open_zarr(path: Path) -> tuple[Any, str]:
    group: Any = zarr.open_group(path, mode="r")
    if "bioformats2raw.layout" in group.attrs.get("ome", group.attrs):
        group = group["0"]
    if not (pyramids := group.attrs.get("ome", group.attrs).get("multiscales")):
        raise ValueError("it is no OME-Zarr image. Of a plate, give the folder of one field.")
    pyramid = pyramids[0]
    # Before version 0.4, axes were bare names; before 0.3, always these five.
    names = [a["name"] if isinstance(a, dict) else a for a in pyramid.get("axes", "tczyx")]
    return group[pyramid["datasets"][0]["path"]], "".join(name[0] for name in names)
