"""Coordinates between layers, and between a layer and the viewer, whose units may differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from numpy.typing import ArrayLike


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


def to_world(viewer: ViewerModel, layer: Layer, point: ArrayLike) -> np.ndarray:
    """Map a layer's data coordinates to the viewer's, along the layer's own axes."""
    return np.array(layer.data_to_world(point)) * _ratios(layer.units, _units(viewer))


def screen_map(viewer: ViewerModel, layer: Layer) -> np.ndarray:
    """Return the matrix whose rows are the screen vectors of one step along each data axis."""
    return linear_map(layer) * _ratios(layer.units, _units(viewer)) * viewer.scene.camera.zoom


def from_world(viewer: ViewerModel, layer: Layer, point: ArrayLike) -> np.ndarray:
    """Map the viewer's coordinates, such as those of the mouse, to a layer's data coordinates."""
    return np.array(layer.world_to_data(_in_units_of(viewer, layer, point)))


def slider_point(viewer: ViewerModel, layer: Layer) -> np.ndarray:
    """Return where the sliders stand, in a layer's units."""
    return _in_units_of(viewer, layer, viewer.dims.point)


def transfer(points: ArrayLike, source: Layer, target: Layer, world: ArrayLike = ()) -> np.ndarray:
    """Map (n, source.ndim) data coordinates of one layer to those of another.

    Leading axes that only the target has take their position from `world`, which is usually
    ``slider_point(viewer, target)``.
    """
    extra = np.asarray(world, float)[: -source.ndim]
    # The map is affine, so its action on a basis fixes it.
    basis = np.vstack([np.zeros(source.ndim), np.eye(source.ndim)])
    placed = np.array([source.data_to_world(p) for p in basis]) * _ratios(
        source.units, target.units
    )
    origin, *ends = (target.world_to_data([*extra, *p]) for p in placed)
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


def _in_units_of(viewer: ViewerModel, layer: Layer, point: ArrayLike) -> np.ndarray:
    point = np.array(point, float)
    point[-layer.ndim :] /= _ratios(layer.units, _units(viewer))[-len(point) :]
    return point


def _units(viewer: ViewerModel) -> Sequence[Any]:
    return viewer.dims.units or ()


def _ratios(units: Sequence[Any], wanted: Sequence[Any]) -> np.ndarray:
    """Return how many of the wanted unit each unit is, with the last axes aligned."""
    ratios = np.ones(len(units))
    for back, (unit, other) in enumerate(zip(units[::-1], wanted[::-1], strict=False), 1):
        if unit != other and unit.is_compatible_with(other):
            ratios[-back] = (1 * unit).m_as(other)
    return ratios
