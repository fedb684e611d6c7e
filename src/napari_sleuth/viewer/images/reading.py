"""The image that a layer shows, with what its file says of axes, channels and pixel size."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import imageio.v3 as iio
import numpy as np
from napari.layers import Image as ImageLayer

from ...images import Image, open_images
from ...images.lazy import CHANNEL_DIMS
from ...images.readers import pillow
from ...images.units import PIXEL, unit_symbol
from ..world import linear_map
from .siblings import Stacked, are_interleaved, levels_of, stem

# In a layer's metadata: its file, a `Shown`, and the (pixel size, unit) that the user typed.
FILE, SHOWN, PIXEL_SIZE = "sleuth file", "sleuth image", "sleuth pixel size"

AXIS_LABELS = {"t": "t", "time": "t", "z": "z", "c": "c", "ch": "c", "channel": "c"}


class Reading(NamedTuple):
    """An image, the name in it of each axis of a layer, and which one channel the layer holds."""

    image: Image
    dims: tuple[str, ...]
    channel: int | None = None


class Shown(NamedTuple):
    """What a layer was made to show. It holds for as long as the layer has these pixels."""

    reading: Reading
    pixels: Any


_readings: WeakKeyDictionary[ImageLayer, tuple[tuple, list, Reading]] = WeakKeyDictionary()


def read_layers(
    layer: ImageLayer, siblings: Sequence[ImageLayer] = (), axes: tuple[int, int] | None = None
) -> Reading:
    """Return the image of a layer and its sibling channels, whose planes span two of its axes."""
    layers = siblings or [layer]
    arrays = [each.data for each in layers]
    state = (
        *(axes, layer.rgb, layer.axis_labels, layer.units, layer.metadata.get(PIXEL_SIZE)),
        *(layer.scale.tobytes(), layer.affine.affine_matrix.tobytes()),
        id(layer.metadata.get(SHOWN)),
        *((id(each.data), each.name) for each in layers),
    )
    # Keeping the arrays stops their ids from being used again.
    if layer not in _readings or _readings[layer][0] != state:
        _readings[layer] = state, arrays, _placed(_read(layer, layers), layer, axes)
    return _readings[layer][2]


def _read(layer: ImageLayer, layers: Sequence[ImageLayer]) -> Reading:
    shown = layer.metadata.get(SHOWN)
    if shown and shown.pixels is levels_of(layer)[0]:
        return shown.reading
    is_split, shape = len(layers) > 1, tuple(levels_of(layer)[0].shape)
    # napari's Split Stack keeps a layer's metadata, but not its source.
    if layer.source.path:
        layer.metadata[FILE] = layer.source.path
    files = _file_images(layers[0].source.path or layers[0].metadata.get(FILE))
    fits = ((file, _fit(file, shape, len(layers))) for file in files)
    file, dims = next(((file, dims) for file, dims in fits if dims), (None, None))
    if files and not is_split and _is_decoded_otherwise(layer, files[0], bool(dims)):
        return Reading(files[0], ("t", "y", "x", "s")[len(shape) < 4 :][: layer.ndim])

    levels, known = levels_of(layer), dict[str, Any](name=layer.name)
    dims = dims or _labelled_dims(layer)
    if is_split and set(dims) & set(CHANNEL_DIMS):
        return _read(layer, [layer])
    if is_split:
        levels = [Stacked(arrays) for arrays in zip(*map(levels_of, layers), strict=True)]
        is_named = len({stem(each) for each in layers}) > 1
        colours = [each.colormap.name for each in layers[:3]]
        is_colour = are_interleaved(layers) or colours == ["red", "green", "blue"]
        dims = ["s" if is_colour else "c", *dims]
        names = tuple(each.name for each in layers) if is_named else ()
        known = {"name": stem(layers[0]), "channels": names}
    image = Image.from_array(levels, dims, **known)
    if file:
        same = image.stored_channels == file.stored_channels
        image = replace(
            file,
            levels=image.levels,
            dims=image.dims,
            channels=file.channels if same else image.channels,
            convert=file.convert if same and image.dtype.kind in "bu" else None,
        )
    channel = layers.index(layer) if is_split else None
    return Reading(image, image.dims[is_split:][: layer.ndim], channel)


def _file_images(path: str | None) -> list[Image]:
    """Return the images of a file, or none if it is of a kind that only a plugin reads."""
    with suppress(OSError, ValueError):
        return _opened(path, os.stat(path).st_mtime_ns) if path else []  # noqa: PTH116
    return []


@lru_cache(maxsize=16)
def _opened(path: str, changed: int) -> list[Image]:
    return open_images(path)


def _fit(file: Image, shape: tuple[int, ...], layers: int) -> list[str] | None:
    """Return the file's name for each axis of an array that holds all of it, or one channel."""
    sizes = {dim: size for dim, size in file.sizes.items() if size > 1}
    split_along = [dim for dim in sizes if dim in CHANNEL_DIMS]
    split_along = split_along or [dim for dim in file.axes if sizes[dim] == layers]
    for gone in [*split_along, None] if layers > 1 else [None, *split_along]:
        kept = {dim: size for dim, size in sizes.items() if dim != gone}
        if [*kept.values()] == [size for size in shape if size > 1] and {"y", "x"} <= set(kept):
            names = iter(kept)
            return [next(names) if size > 1 else "" for size in shape]
    return None


def _is_decoded_otherwise(layer: ImageLayer, file: Image, fits: bool) -> bool:
    """Return whether napari read a picture with other samples: 8 bits of 16, inks, or no alpha."""
    if (fits and layer.dtype == file.dtype) or layer.multiscale or file.path is None:
        return False
    is_picture = file.path.suffix.lower() in pillow.SUFFIXES
    return is_picture and np.array_equal(iio.imread(file.path), layer.data)


def _labelled_dims(layer: ImageLayer) -> list[str]:
    names = [AXIS_LABELS.get(label.lower(), "") for label in layer.axis_labels]
    names = [name if names.count(name) == 1 else "" for name in names]
    spanning = [axis for axis, name in enumerate(names) if name != "c"][-2:]
    for axis, name in zip(spanning, "yx", strict=False):
        names[axis] = name
    return [*names, *"s" * layer.rgb]


def _placed(reading: Reading, layer: ImageLayer, axes: tuple[int, int] | None) -> Reading:
    """Give an image the layer's scale, and the planes that the viewer shows if axes are rolled."""
    image, dims = reading.image, reading.dims
    steps = {"y": (image.pixel_size[0], image.unit), "x": (image.pixel_size[1], image.unit)}
    steps |= image.spacing
    lengths = np.linalg.norm(linear_map(layer), axis=1).tolist()
    on_layer = dict(
        zip(dims, zip(lengths, map(unit_symbol, layer.units), strict=True), strict=True)
    )
    for group in (("y", "x"), *((dim,) for dim in image.axes)):
        if any(_overrides(on_layer[dim], steps.get(dim), dim in image.axes) for dim in group):
            steps |= {dim: on_layer[dim] for dim in group}
    if typed := layer.metadata.get(PIXEL_SIZE):
        steps |= {dim: (size, typed[1]) for dim, size in zip("yx", typed[0], strict=True)}

    spanning = [dims[axis] for axis in axes] if axes else ["y", "x"]
    if set(spanning) & set(CHANNEL_DIMS):
        raise ValueError(
            f"“{layer.name}” is seen edge-on, with its channels along one side. "
            "Roll the axes until the picture shows."
        )
    renamed = {"y": "row", "x": "column", spanning[0]: "y", spanning[1]: "x"}
    steps = {renamed.get(dim, dim): step for dim, step in steps.items()}
    image = replace(image, dims=tuple(renamed.get(dim, dim) for dim in image.dims))
    dims = tuple(renamed.get(dim, dim) for dim in dims)
    return Reading(image.with_steps(steps), dims, reading.channel)


def _overrides(step: tuple[float, str], known: tuple[float, str] | None, is_slider: bool) -> bool:
    """Return whether a layer's step along an axis says more than its file's."""
    if step[1] != PIXEL:
        return True
    is_known = known is not None and known[1] != PIXEL
    if is_known and (is_slider or np.isclose(step[0], known[0])):  # type: ignore[index]
        return False
    return not np.isclose(step[0], 1)
