"""The displayed 2-D slice of an image layer, and where its pixels lie."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer
from numpy.typing import ArrayLike

from ..images import Pixels


def unwrap(model: Any) -> Any:
    """Return the viewer or layer behind the proxy that napari hands to plugins."""
    return getattr(model, "__wrapped__", model)


def camera(viewer: ViewerModel) -> Any:
    """Return the viewer's camera, which moved to `viewer.scene` in napari 0.9."""
    return getattr(viewer, "scene", viewer).camera


def linear_map(layer: Layer) -> np.ndarray:
    """Return the matrix whose rows are the world vectors of one step along each data axis."""
    origin = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    return np.array([layer.data_to_world(step) for step in np.eye(layer.ndim)]) - origin


def placement(layer: Layer) -> dict[str, Any]:
    """Return the keywords that give a new layer the same coordinates as `layer`."""
    return {
        "ndim": layer.ndim,
        "scale": np.array(layer.scale),
        "translate": np.array(layer.translate),
        "rotate": np.array(layer.rotate),
        "shear": np.array(layer.shear),
        "affine": np.array(layer.affine.affine_matrix),
        "units": layer.units,
    }


def transfer(points: ArrayLike, source: Layer, target: Layer, world: ArrayLike = ()) -> np.ndarray:
    """Map (n, source.ndim) data coordinates of one layer to those of another.

    Leading axes that only the target has take their position from `world`, which is usually
    ``viewer.dims.point``.
    """
    extra = np.asarray(world, float)[: -source.ndim]
    # The map is affine, so its action on a basis fixes it.
    basis = np.vstack([np.zeros(source.ndim), np.eye(source.ndim)])
    origin, *ends = (target.world_to_data([*extra, *source.data_to_world(p)]) for p in basis)
    return np.asarray(points, float) @ (np.array(ends) - origin) + origin


def transfer_all(
    shapes: Sequence[np.ndarray], source: Layer, target: Layer, world: ArrayLike = ()
) -> list[np.ndarray]:
    """Do as `transfer` for the vertices of many shapes, at the cost of one."""
    if not shapes:
        return []
    points = transfer(np.concatenate(shapes), source, target, world)
    return np.split(points, first_rows(shapes)[1:])


def first_rows(shapes: Sequence[np.ndarray]) -> np.ndarray:
    """Return where each shape starts, once the vertices of all are concatenated."""
    return np.cumsum([0, *map(len, shapes[:-1])])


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
    """

    layer: ImageLayer = field(repr=False)
    axes: tuple[int, int]
    index: tuple[int, ...]
    level: int = 0

    @classmethod
    def displayed(cls, viewer: ViewerModel, layer: ImageLayer, level: int = 0) -> Self:
        """Return the plane of `layer` that the viewer shows."""
        if viewer.dims.ndisplay != 2:
            raise ValueError("This works on 2-D slices. Switch the viewer to 2-D.")
        first, second = sorted(d - viewer.dims.ndim + layer.ndim for d in viewer.dims.displayed)
        if first < 0:
            raise ValueError(f"“{layer.name}” is seen edge-on. Roll the axes until it shows.")
        index = np.round(layer.world_to_data(viewer.dims.point)).astype(int)
        index[[first, second]] = 0
        if np.any((index < 0) | (index >= layer.level_shapes[0][: layer.ndim])):
            raise ValueError(f"“{layer.name}” has no pixels on this slice.")
        return cls(unwrap(layer), (first, second), tuple(index.tolist()), level)

    @property
    def pixels(self) -> Pixels:
        """The (rows, columns[, RGB]) pixels. Nothing is loaded until they are sliced."""
        data = self.layer.data[self.level] if self.layer.multiscale else self.layer.data
        position = np.minimum(self.index // self._factors, np.array(data.shape[: self.ndim]) - 1)
        key: list[int | slice] = position.astype(int).tolist()
        for axis in self.axes:
            key[axis] = slice(None)
        if self.layer.rgb:
            key.append(slice(3))
        return (
            data[tuple(key)] if isinstance(data, np.ndarray) else _LazySlice(data, key, self.axes)
        )

    @property
    def ndim(self) -> int:
        """The number of axes of the layer."""
        return len(self.index)

    def parallels(self) -> list[Self]:
        """Return this plane and all those parallel to it in its layer, in order."""
        shape = self.layer.level_shapes[0][: self.ndim]
        ranges = [range(1 if axis in self.axes else length) for axis, length in enumerate(shape)]
        return [replace(self, index=index) for index in product(*ranges)]

    @property
    def position(self) -> list[int]:
        """Where the plane is on the layer's other axes."""
        return [at for axis, at in enumerate(self.index) if axis not in self.axes]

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


class _LazySlice:
    """A plane of an n-D array that reads only what is asked of it, as zarr's slices do not."""

    def __init__(self, data: Any, key: list[int | slice], axes: tuple[int, int]) -> None:
        self._data, self._key, self._axes = data, key, axes
        self.dtype = data.dtype
        self.shape = tuple(
            len(range(length)[part])
            for part, length in zip(key, data.shape, strict=True)
            if isinstance(part, slice)
        )

    def __getitem__(self, window: Any) -> np.ndarray:
        parts = window if isinstance(window, tuple) else (window,)
        rows, columns, channels = (*parts, slice(None), slice(None))[:3]
        key = list(self._key)
        key[self._axes[0]], key[self._axes[1]] = rows, columns
        block = np.asarray(self._data[tuple(key)])
        return block[..., channels] if len(parts) == 3 else block

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)
