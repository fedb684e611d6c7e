"""Between the coordinates of objects and those of the layers that show them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import shapely
from napari.layers import Layer
from numpy.typing import ArrayLike

from ...objects import Object, drawn, from_shape
from ..planes import Plane
from ..world import linear_map, placement, transfer, transfer_all

PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units")


def copy_placement(source: Layer, target: Layer) -> None:
    """Give a layer the coordinates of another, which has as many axes."""
    present = placement(target)
    for name, value in placement(source).items():
        if name != "ndim" and not np.array_equal(value, present[name]):
            setattr(target, name, value)


@dataclass(frozen=True)
class Slice:
    """Two axes of a layer, and a position on all of them that is 0 on those two."""

    axes: tuple[int, int]
    index: tuple[int, ...]

    @property
    def key(self) -> tuple[int | slice, ...]:
        """What selects it from the layer's array."""
        return tuple(slice(None) if n in self.axes else at for n, at in enumerate(self.index))

    def to_data(self, points: ArrayLike) -> np.ndarray:
        """Map (n, 2) points to the layer's (n, ndim) data coordinates."""
        points = np.reshape(points, (-1, 2))
        data = np.tile(np.array(self.index, float), (len(points), 1))
        data[:, self.axes] = points
        return data

    @classmethod
    def through(cls, data: np.ndarray, usual: tuple[int, int]) -> Self:
        """Return the slice in which (n, ndim) vertices lie: along the usual axes if they can."""
        if data.shape[1] == 2:
            return cls((0, 1), (0, 0))
        spans = np.ptp(data, axis=0)
        spans[spans < 1e-3] = 0
        spans[list(usual)] += 1e-4
        first, second = sorted(np.argsort(spans)[-2:].tolist())
        index = np.round(data[0]).astype(int)
        index[[first, second]] = 0
        return cls((first, second), tuple(index.tolist()))


@dataclass(frozen=True)
class Grid:
    """The pixels that some objects count: an image layer's, or without one a Shapes layer's own."""

    layer: Layer
    axes: tuple[int, int]
    home: Plane | None = None

    @classmethod
    def of(cls, source: Plane | Layer) -> Self:
        """Return the grid of a plane's layer, or of a Shapes layer."""
        if isinstance(source, Plane):
            return cls(source.layer, source.axes, replace(source, level=0))
        return cls(source, (source.ndim - 2, source.ndim - 1))

    def slice_of(self, plane: Plane) -> Slice:
        """Return the slice in which a plane lies, of this image or of one laid over it."""
        if plane.layer is self.layer:
            return Slice(plane.axes, plane.index)
        world = self.layer.data_to_world(np.zeros(self.layer.ndim))
        corners = transfer(plane.to_data([(0, 0), (1, 0), (0, 1)]), plane.layer, self.layer, world)
        return Slice.through(corners, self.axes)

    def plane(self, where: Slice) -> Plane:
        """Return the pixels of a slice."""
        assert self.home is not None
        return replace(self.home, axes=where.axes, index=where.index)

    def place(self, where: Slice) -> dict[str, Any]:
        """Return the fields of an object that say in which slice it lies."""
        across = None if where.axes == self.axes else where.axes
        if self.home is None:
            others = tuple(at for n, at in enumerate(where.index) if n not in where.axes)
            return {"plane": others, "channel": None, "across": across}
        plane = self.plane(where)
        return {"plane": plane.position, "channel": plane.channel, "across": across}

    def slices(self, objects: Sequence[Object]) -> dict[Slice, list[Object]]:
        """Group objects by the slice in which they lie."""
        groups = defaultdict(list)
        for each in objects:
            groups[each.across or self.axes, each.plane, each.channel].append(each)
        slices = defaultdict[Slice, list[Object]](list)
        for (axes, position, channel), members in groups.items():
            if self.home is None:
                rest = iter(position)
                index = tuple(0 if n in axes else next(rest, 0) for n in range(self.layer.ndim))
            else:
                index = self.plane(Slice(axes, (0,) * self.layer.ndim)).at(position, channel).index
            slices[Slice(axes, index)] += members
        return slices

    def read(
        self, shapes: Sequence[np.ndarray], kinds: Sequence[str], layer: Layer, world: ArrayLike
    ) -> list[Object]:
        """Return an object for each shape of a layer. `world` gives the axes that it lacks."""
        places: dict[Slice, dict[str, Any]] = {}
        objects = []
        for data, kind in zip(self._moved(shapes, layer, self.layer, world), kinds, strict=True):
            if (where := Slice.through(data, self.axes)) not in places:
                places[where] = self.place(where)
            objects.append(from_shape(data[:, where.axes], kind, **places[where]))
        return objects

    def write(self, objects: Sequence[Object], layer: Layer, world: ArrayLike) -> list[np.ndarray]:
        """Return the vertices of each object in a layer's data coordinates."""
        data = {
            each: where.to_data(drawn(each))
            for where, members in self.slices(objects).items()
            for each in members
        }
        return self._moved([data[each] for each in objects], self.layer, layer, world)

    def to_world(self, data: np.ndarray) -> np.ndarray:
        """Map (n, ndim) data coordinates to the world's."""
        return data @ linear_map(self.layer) + self.layer.data_to_world(np.zeros(self.layer.ndim))

    def in_units(self, objects: Sequence[Object]) -> np.ndarray:
        """Return each object's geometry, stretched so that its length and area are true."""
        steps, stretched = linear_map(self.layer), dict[Object, Any]()
        for where, members in self.slices(objects).items():
            sides = steps[list(where.axes)]
            if self.home is not None:
                sizes = self.plane(where).image.pixel_size / np.linalg.norm(sides, axis=1)
                sides = sides * sizes[:, None]
            flat = np.linalg.cholesky(sides @ sides.T)
            geometries = [each.geometry for each in members]
            stretched |= zip(members, shapely.transform(geometries, flat.__rmatmul__), strict=True)
        return np.array([stretched[each] for each in objects], object)

    @staticmethod
    def _moved(
        shapes: Sequence[np.ndarray], source: Layer, target: Layer, world: ArrayLike
    ) -> list[np.ndarray]:
        if source is target:
            return [np.asarray(shape, float) for shape in shapes]
        # Between layers with one placement, vertices then come back to the last bit.
        return [shape.round(9) for shape in transfer_all(shapes, source, target, world)]
