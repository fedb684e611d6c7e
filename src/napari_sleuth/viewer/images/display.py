"""An image as the data and settings of layers. Preparing it touches no layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.utils import Colormap

from ...images import Image, LazyPlane, intensity_range, upright
from ...images.colours import channel_colours
from ...images.units import METRES, PIXEL, unit_symbol

TILE = 1024
COARSEST_SIDE = 4096
COLORMAPS: dict[tuple[float, ...], str] = {
    (1, 0, 0): "red",
    (0, 1, 0): "green",
    (0, 0, 1): "blue",
    (1, 1, 1): "gray",
    (0, 1, 1): "cyan",
    (1, 0, 1): "magenta",
    (1, 1, 0): "yellow",
}


@dataclass(frozen=True)
class Display:
    """An image, and for each of its layers the arrays of every level and the contrast limits."""

    image: Image
    levels: list[list[Any]]
    limits: list[tuple[float, float]]

    @property
    def dims(self) -> tuple[str, ...]:
        """The name of each axis of the layers."""
        return (*self.image.axes, "y", "x")

    @property
    def data(self) -> list[Any]:
        """The data of each layer."""
        return [levels if levels[1:] else levels[0] for levels in self.levels]

    @property
    def names(self) -> list[str]:
        """The name of each layer."""
        return [*self.image.channels] if self.levels[1:] else [self.image.name]

    @property
    def placement(self) -> dict[str, Any]:
        """The keywords that give the layers their size, and stand a photograph upright."""
        image = self.image
        steps = [image.spacing.get(axis, (1, PIXEL)) for axis in image.axes]
        steps += [(size, image.unit) for size in image.pixel_size]
        scale, units = zip(*(s if s[1] in METRES else (1, PIXEL) for s in steps), strict=True)
        # Where the first pixel and its two neighbours land says how the axes turn.
        turned = upright(np.arange(4).reshape(2, 2), image.orientation)
        first, right, below = (np.argwhere(turned == n)[0] for n in range(3))
        affine = np.eye(len(scale) + 1)
        affine[-3:-1, -3:-1] = turn = np.transpose([below - first, right - first])
        affine[-3:-1, -1] = -np.minimum(turn @ ((np.array(image.shape) - 1) * scale[-2:]), 0)
        return {"scale": scale, "units": units, "affine": affine, "axis_labels": self.dims}

    def fits(self, layers: Sequence[ImageLayer]) -> bool:
        """Return whether layers can take these pixels, and their settings still mean the same."""
        kind = len(self.dims), self.levels[0][0].ndim > len(self.dims), self.image.dtype, False
        same_kind = all((x.ndim, x.rgb, x.dtype, x.multiscale) == kind for x in layers)
        same_names = not layers[1:] or [layer.name for layer in layers] == self.names
        return (
            len(layers) == len(self.levels) and same_kind and same_names and not self.levels[0][1:]
        )

    def lies_as(self, layer: ImageLayer) -> bool:
        """Return whether a layer that `fits` has this placement already."""
        scale, units, affine, labels = self.placement.values()
        return (
            np.array_equal(layer.scale, scale)
            and np.array_equal(layer.affine.affine_matrix, affine)
            and (tuple(map(unit_symbol, layer.units)), layer.axis_labels) == (units, labels)
        )

    def layers(self) -> list[ImageLayer]:
        """Return new layers."""
        count, colours = len(self.levels), self.image.colours
        colours = colours if len(colours) == count else channel_colours(count).tolist()
        layers = [
            ImageLayer(
                data,
                name=name,
                rgb=levels[0].ndim > len(self.dims),
                multiscale=len(levels) > 1,
                contrast_limits=limits,
                colormap=_colormap(tuple(colour)),
                blending="additive" if number else "translucent_no_depth",
                **self.placement,
            )
            for number, (data, name, levels, limits, colour) in enumerate(
                zip(self.data, self.names, self.levels, self.limits, colours, strict=True)
            )
        ]
        self.widen_sliders(layers)
        return layers

    def widen_sliders(self, layers: Sequence[ImageLayer]) -> None:
        """Let the contrast reach past the limits, which leave out the brightest pixels."""
        for layer, (low, high) in zip(layers, self.limits, strict=True):
            reach = (0, 255) if self.image.dtype == np.uint8 else (0, low, 2 * high - low)
            ends = [*reach, *layer.contrast_limits_range]
            layer.contrast_limits_range = min(ends), max(ends)


def prepare(image: Image) -> Display:
    """Read what showing an image needs: all of one plane, but little of a stack or a slide."""
    is_photo = image.rgb and image.dtype == np.uint8
    groups = [None] if is_photo else list(range(len(image.channels)))
    if not (image.axes or image.is_slide):
        pixels = np.atleast_3d(image.plane()[:, :])
        image = replace(image, levels=[pixels], dims=tuple("yxs"), convert=None)
        levels = [[pixels if group is None else pixels[..., group]] for group in groups]
    else:
        levels = [[_lazy(image, group, *each) for each in _resolutions(image)] for group in groups]
    if is_photo:
        return Display(image, levels, [(0, 255)])
    middle = [length // 2 for length in image.axes.values()]
    coarse = image.plane(middle, level=image.level_for(TILE**2))
    ranges = zip(*np.array(intensity_range(coarse, per_channel=True)).tolist(), strict=True)
    return Display(image, levels, [(low, high if high > low else low + 1) for low, high in ranges])


def _resolutions(image: Image) -> list[tuple[int, int]]:
    """Return the (level, stride) of each resolution. A slide without a pyramid skips pixels."""
    if not image.is_slide:
        return [(0, 1)]
    last = len(image.levels) - 1
    side = max(image.plane([0] * len(image.axes), level=last).shape[:2])
    halvings = max(0, math.ceil(math.log2(side / COARSEST_SIDE)))
    return [(level, 1) for level in range(last)] + [(last, 2**n) for n in range(halvings + 1)]


def _lazy(image: Image, channel: int | None, level: int, stride: int) -> Any:
    import dask.array as da  # slow to import, and a single plane needs none

    planes = _Planes(image, channel, level, stride)
    first = planes.plane((0,) * len(image.axes))
    side = TILE if image.is_slide and not first.in_memory else -1
    chunks = (*[1] * len(image.axes), side, side, *first.shape[2:])
    meta = np.empty((0,) * planes.ndim, planes.dtype)
    return da.from_array(planes, chunks, name=False, fancy=False, meta=meta)


class _Planes:
    """The planes of an image as an array of (*axes, rows, columns[, RGB]), for dask to read."""

    def __init__(self, image: Image, channel: int | None, level: int, stride: int) -> None:
        self._image, self._channel, self._level, self._stride = image, channel, level, stride
        self.shape = (*image.axes.values(), *self.plane((0,) * len(image.axes)).shape)
        self.dtype, self.ndim = image.dtype, len(self.shape)

    def plane(self, position: Sequence[int]) -> LazyPlane:
        every = slice(None, None, self._stride)
        return self._image.plane(position, self._channel, self._level).crop(every, every)

    def __getitem__(self, key: tuple) -> np.ndarray:
        count = len(self._image.axes)
        along = [np.arange(size)[at] for size, at in zip(self.shape[:count], key, strict=False)]
        blocks = [self.plane(at)[key[count:]] for at in product(*map(np.ravel, along))]
        lengths = [len(indices) for indices in along if indices.ndim]
        return np.reshape(blocks, (*lengths, *blocks[0].shape))


def _colormap(colour: tuple[float, ...]) -> str | Colormap:
    name = "#" + bytes(round(255 * part) for part in colour).hex()
    return COLORMAPS.get(colour) or Colormap([(0, 0, 0), colour], name=name)
