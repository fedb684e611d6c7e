"""What the user has done to a Shapes layer, worked out from what it held before."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from napari.layers import Shapes

from ...objects import Object
from .features import from_features

Reader = Callable[[Sequence[np.ndarray], Sequence[str]], list[Object]]


class Row(NamedTuple):
    """An object, and its shape as the layer last had it."""

    each: Object
    vertices: np.ndarray
    kind: str


class Edits(NamedTuple):
    """The object of each shape that is as it was, those of the other rows, and the ids gone."""

    kept: dict[int, Object]
    put: dict[int, Object]
    gone: list[int]


def edits_of(
    layer: Shapes,
    rows: list[Row],
    features: pd.DataFrame,
    names: Mapping[str, str],
    read: Reader,
    by_hand: Mapping[str, Any],
) -> Edits | None:
    """Return how a layer differs from its earlier rows and features, or None if it does not."""
    data, kinds = layer.data, layer.shape_type
    shapes_now = [vertices.tobytes() for vertices in data]
    origins = _origins([row.vertices.tobytes() for row in rows], shapes_now)
    altered = [
        n
        for n, at in enumerate(origins)
        if at is None or (rows[at].kind, rows[at].vertices.tobytes()) != (kinds[n], shapes_now[n])
    ]
    in_order = origins == [*range(len(rows))]
    if in_order and not altered and layer.features.equals(features):
        return None
    put, shapes = {}, read([data[n] for n in altered], [kinds[n] for n in altered])
    for n, each in zip(altered, shapes, strict=True):
        if (at := origins[n]) is None:
            given = from_features(_records(layer.features[n : n + 1], 1)[0], names)
            put[n] = replace(each, label=given["label"], properties=given["properties"], **by_hand)
        else:
            was = rows[at].each
            anchors = was.anchors if len(data[n]) == len(rows[at].vertices) else ()
            put[n] = was.at(each, maker="user", anchors=anchors, **{} if was.verdict else by_hand)
    # Features stay in their rows when data is assigned, so only in order are they an edit.
    if in_order and not layer.features.equals(features):
        pairs = zip(_records(features, len(rows)), _records(layer.features, len(rows)), strict=True)
        for n, pair in enumerate(pairs):
            old, new = (from_features(row, names) for row in pair)
            if fields := {
                k: v for k, v in new.items() if k != "score" and repr(v) != repr(old.get(k))
            }:
                each = put.get(n, rows[n].each)
                vouched: dict = {"verdict": "right"} if each.is_guess and "label" in fields else {}
                put[n] = replace(each, **vouched | fields)
    kept = {n: rows[at].each for n, at in enumerate(origins) if at is not None}
    return Edits(kept, put, [rows[n].each.id for n in {*range(len(rows))} - {*origins}])


def adopted(layer: Shapes, names: Mapping[str, str], read: Reader) -> Edits:
    """Return an object for each shape of a layer that had no view."""
    put, taken, features = {}, set(), _records(layer.features, layer.nshapes)
    for n, each in enumerate(read(layer.data, layer.shape_type)):
        each = replace(each, **from_features(features[n], names))
        # One object has one outline in each plane. A second is a copy, and another object.
        put[n] = replace(each, whole=0) if (each.whole, each.plane) in taken else each
        taken.add((each.whole, each.plane))
    return Edits({}, put, [])


def _origins(before: list[bytes], now: list[bytes]) -> list[int | None]:
    """Return the earlier row of each shape, or None for a new one."""
    if before == now:
        return list(range(len(now)))
    earlier = defaultdict(list)
    for n, shape in enumerate(before):
        earlier[shape].append(n)
    origins: list[int | None] = [same.pop(0) if (same := earlier.get(x)) else None for x in now]
    # As many unknown shapes as missing ones have been moved.
    unknown = [n for n, at in enumerate(origins) if at is None]
    if len(unknown) == len(missing := sorted({*range(len(before))} - {*origins})):
        for n, at in zip(unknown, missing, strict=True):
            origins[n] = at
    return origins


def _records(features: pd.DataFrame, count: int) -> list[dict[str, Any]]:
    return [*features.to_dict("records"), *[{}] * count][:count]
