"""The length and area of each shape, kept up to date as features of its layer."""

from typing import Any

import numpy as np
from napari.layers import Shapes

from ...outlines import OPEN_KINDS, boundary
from ..planes import linear_map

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
    to_world, lengths, areas = linear_map(layer), [], []
    for data, kind in zip(layer.data, layer.shape_type, strict=True):
        points = boundary(data, kind) @ to_world
        points -= points[0]
        closed = kind not in OPEN_KINDS
        steps = np.diff(points, axis=0, append=points[: int(closed)])
        lengths.append(np.linalg.norm(steps, axis=1).sum())
        # The shoelace formula, for a plane at any angle to the world's axes.
        moments = points[:-1].T @ points[1:]
        areas.append(np.linalg.norm(moments - moments.T) / np.sqrt(8) if closed else np.nan)
    for name, values in (("length", lengths), ("area", areas)):
        name = column(layer, name)
        layer.features[name] = np.array(values, float)
    layer.refresh_text()
    layer.events.features()


def _on_change(event: Any) -> None:
    # Before a change is complete, the layer's features do not match its shapes.
    if not str(getattr(event, "action", "")).endswith("ing"):
        measure(event.source)
