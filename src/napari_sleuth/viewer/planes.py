"""The displayed 2-D slice of an image layer, and where its pixels lie."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Self

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from numpy.typing import ArrayLike

from ..images import Image, LazyPlane
from ..images.lazy import CHANNEL_DIMS
from .images.reading import Reading, read_layers
from .images.settings import chosen_channels
from .images.siblings import channel_layers
from .layers import unwrap
from .world import from_world


def image_of(viewer: ViewerModel | None, layer: ImageLayer) -> Image:
    """Return the image of a layer, with the channels that the viewer has in sibling layers."""
    return read_layers(unwrap(layer), channel_layers(viewer, layer)).image


@dataclass(frozen=True)
class Plane:
    """One 2-D slice of an image layer.

    Attributes
    ----------
    layer
        The image layer.
    axes
        The layer's two axes that span the plane, in ascending order.
    index
        The plane's full-resolution position on every axis of the layer, 0 on its own two.
    level
        The resolution level that (row, column) coordinates refer to.
    siblings
        The layers that hold the image's channels, if it is split.
    """

    layer: ImageLayer = field(repr=False)
    axes: tuple[int, int]
    index: tuple[int, ...]
    level: int = 0
    siblings: tuple[ImageLayer, ...] = field(default=(), repr=False, compare=False)

    @classmethod
    def of(
        cls,
        layer: ImageLayer,
        axes: tuple[int, int] | None = None,
        viewer: ViewerModel | None = None,
    ) -> Self:
        """Return a layer's first plane: by default, along the rows and columns of its image."""
        layer, siblings = unwrap(layer), channel_layers(viewer, layer)
        if axes is None:
            dims = read_layers(layer, siblings).dims
            axes = min(dims.index("y"), dims.index("x")), max(dims.index("y"), dims.index("x"))
        return cls(layer, axes, (0,) * layer.ndim, 0, siblings)

    @classmethod
    def displayed(cls, viewer: ViewerModel, layer: ImageLayer, level: int = 0) -> Self:
        """Return the plane of `layer` that the viewer shows."""
        if viewer.dims.ndisplay != 2:
            raise ValueError("This works on 2-D slices. Switch the viewer to 2-D.")
        first, second = sorted(d - viewer.dims.ndim + layer.ndim for d in viewer.dims.displayed)
        if first < 0:
            raise ValueError(f"“{layer.name}” is seen edge-on. Roll the axes until it shows.")
        index = np.round(from_world(viewer, layer, viewer.dims.point)).astype(int)
        index[[first, second]] = 0
        if np.any((index < 0) | (index >= layer.level_shapes[0][: layer.ndim])):
            raise ValueError(f"“{layer.name}” has no pixels on this slice.")
        siblings = channel_layers(viewer, layer)
        return cls(unwrap(layer), (first, second), tuple(index.tolist()), level, siblings)

    @property
    def image(self) -> Image:
        """The image that this is a plane of."""
        return self._reading.image

    @property
    def dims(self) -> Sequence[str]:
        """What `image` calls each axis of the layer."""
        return self._reading.dims

    @property
    def position(self) -> tuple[int, ...]:
        """Where the plane is along the axes of `image`."""
        image, dims, _ = self._reading
        return tuple(self.index[dims.index(axis)] for axis in image.axes)

    @property
    def channel(self) -> int | None:
        """Where the plane is on the layer's slider for channels, if it has one."""
        return None if (axis := self._channel_axis) is None else self.index[axis]

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the channels of `pixels`."""
        return self.pixels.channels

    @property
    def pixels(self) -> LazyPlane:
        """The channels that the user chose or else those that the layer shows, not yet read."""
        image, dims, own = self._reading
        pixels = image.plane(self.position, level=self.level)
        if chosen := chosen_channels(self.layer, image):
            return pixels.select(chosen)
        shown = np.arange(image.stored_channels).reshape(
            [image.sizes.get(d, 1) for d in CHANNEL_DIMS]
        )
        at = dict(zip(dims, self.index, strict=True))
        shown = shown[tuple(at.get(dim, slice(None)) for dim in CHANNEL_DIMS)]
        numbers = np.ravel(shown if own is None else own).tolist()
        if image.convert or len(numbers) == len(image.channels):
            return pixels
        return replace(pixels.select(numbers), is_guess=True)

    @property
    def ndim(self) -> int:
        """The number of axes of the layer."""
        return len(self.index)

    def at(self, position: Sequence[int], channel: int | None = None) -> Self:
        """Return the plane at another position, and on the same channel unless one is given."""
        (image, dims, _), index = self._reading, list(self.index)
        for axis, at in zip(image.axes, position, strict=True):
            index[dims.index(axis)] = int(at)
        if channel is not None and (channel_axis := self._channel_axis) is not None:
            index[channel_axis] = channel
        return replace(self, index=tuple(index))

    def parallels(self) -> list[Self]:
        """Return the plane at each position of the image, in order and on the same channel."""
        image, dims, _ = self._reading
        ranges = [
            range(image.axes[dim]) if dim in image.axes else [at]
            for dim, at in zip(dims, self.index, strict=True)
        ]
        return [replace(self, index=index) for index in product(*ranges)]

    def to_data(self, points: ArrayLike) -> np.ndarray:
        """Map (n, 2) pixel positions to the layer's (n, ndim) data coordinates."""
        points = np.asarray(points, float).reshape(-1, 2)
        data = np.tile(np.array(self.index, float), (len(points), 1))
        data[:, self.axes] = (points + 0.5) * self._factors[list(self.axes)] - 0.5
        return data

    def from_data(self, data: ArrayLike) -> np.ndarray:
        """Map the layer's (..., ndim) data coordinates to (..., 2) pixel positions."""
        return (np.asarray(data)[..., self.axes] + 0.5) / self._factors[list(self.axes)] - 0.5

    @property
    def _factors(self) -> np.ndarray:
        return np.asarray(self.layer.downsample_factors[self.level][: self.ndim], float)

    @property
    def _reading(self) -> Reading:
        return read_layers(self.layer, self.siblings, self.axes)

    @property
    def _channel_axis(self) -> int | None:
        return next((n for n, dim in enumerate(self._reading.dims) if dim in CHANNEL_DIMS), None)
