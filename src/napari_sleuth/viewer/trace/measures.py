"""The length and area of each shape, kept up to date as features of its layer."""

from typing import Any

import numpy as np
from napari.layers import Shapes

from ...outlines import OPEN_KINDS, boundary
from ..planes import first_rows, linear_map

PLACEMENT_EVENTS = ("scale", "translate", "rotate", "shear", "affine")
COLUMNS = "traced features"  # in a layer's metadata: the name that each of ours has there
EMPTY_VALUES = {"length": np.nan, "area": np.nan, "anchors": "", "label_id": 0, "score": np.nan}


def column(layer: Shapes, name: str) -> str:
    """Return the layer's column for one of our features, added if need be.

    A column of the user's that has the same name is left alone.
    """
    names = layer.metadata.setdefault(COLUMNS, {})
    names.setdefault(name, f"{name}_traced" if name in layer.features else name)
    if names[name] not in layer.features:
        empty, defaults = {names[name]: EMPTY_VALUES[name]}, layer.feature_defaults.copy()
        layer.features = layer.features.assign(**empty)
        layer.feature_defaults = defaults.reindex([0]).assign(**empty)
    return names[name]


def keep_measured(layer: Shapes) -> None:
    """Measure the shapes now, and again whenever napari's own tools or a script change them."""
    for name in ("data", *PLACEMENT_EVENTS):
        layer.events[name].connect(_on_change)
    measure(layer)


def measure(layer: Shapes) -> None:
    """Set the `length` and `area` features, in world units. An open shape has no area."""
    lengths, areas = _sizes(layer) if layer.nshapes else ([], [])
    for name, values in (("length", lengths), ("area", areas)):
        name = column(layer, name)
        layer.features[name] = np.array(values, float)
    layer.refresh_text()
    layer.events.features()


def _sizes(layer: Shapes) -> tuple[np.ndarray, np.ndarray]:
    kinds = layer.shape_type
    shapes = list(map(boundary, layer.data, kinds))
    starts, closed = first_rows(shapes), ~np.isin(kinds, list(OPEN_KINDS))
    points = np.concatenate(shapes) @ linear_map(layer)
    points -= np.repeat(points[starts], [len(shape) for shape in shapes], axis=0)
    # Every shape now starts at the origin, so the step into the next one closes it.
    ends = np.roll(points, -1, axis=0)
    steps = np.linalg.norm(ends - points, axis=1)
    steps[np.roll(starts, -1) - 1] *= closed
    # The shoelace formula, for a plane at any angle to the world's axes.
    first, second = np.triu_indices(layer.ndim, 1)
    wedges = points[:, first] * ends[:, second] - points[:, second] * ends[:, first]
    areas = np.linalg.norm(np.add.reduceat(wedges, starts), axis=1) / 2
    return np.add.reduceat(steps, starts), np.where(closed, areas, np.nan)


def _on_change(event: Any) -> None:
    # Before a change is complete, the layer's features do not match its shapes.
    if not str(getattr(event, "action", "")).endswith("ing"):
        measure(event.source)
