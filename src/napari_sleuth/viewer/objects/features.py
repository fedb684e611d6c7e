"""Between the fields of objects and the features of a Shapes layer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely
from napari.layers import Shapes

from ...objects import Object
from .grid import Grid

# The feature that shows each field or measurement.
OUTLINES = {
    "length": "length",
    "area": "area",
    "number": "label_id",
    "label": "class",
    "score": "score",
    "verdict": "mark",
}
COLUMNS = "traced features"  # in a layer's metadata, so that a copy of it knows which are ours
# These are features only once some object has one, unless they are all that a layer shows.
_OPTIONAL = ("label", "score", "verdict")


def column_names(layer: Shapes, wanted: Mapping[str, str]) -> dict[str, str]:
    """Return the layer's name for each of our features. The user's own columns are left alone."""
    known = layer.metadata.get(COLUMNS, {})
    shared = ("label", "number") if "area" in wanted else wanted
    names = {
        field: known.get(name, name if field in shared or name not in layer.features else "")
        or f"{name}_traced"
        for field, name in wanted.items()
    }
    layer.metadata[COLUMNS] = known | {wanted[field]: name for field, name in names.items()}
    return names


def to_features(
    objects: Sequence[Object], grid: Grid, names: Mapping[str, str], present: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each object, with the columns that are `present` still in their order."""
    table = pd.DataFrame([each.properties for each in objects], index=range(len(objects)))
    table = table.reindex(columns=[*dict.fromkeys([*present.columns, *table.columns])])
    for name in table.columns[table.isna().any()].difference([*names.values()], sort=False):
        if pd.api.types.infer_dtype(table[name]) == "string":
            table[name] = table[name].fillna("")
    if "area" in names:
        sized, closed = grid.in_units(objects), [each.closed for each in objects]
        table[names["length"]] = shapely.length(sized)
        table[names["area"]] = np.where(closed, shapely.area(sized), np.nan)
    for field, kind in {"number": int, "label": object, "score": float, "verdict": object}.items():
        if field in names:
            values = pd.Series([getattr(each, field) for each in objects], dtype=kind)
            unused = field in _OPTIONAL and not (values.notna() & (values != "")).any()
            if names[field] in present or "area" not in names or not unused:
                table[names[field]] = values
    return table


def from_features(row: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """Return the fields of an object that a row of features gives."""
    given = {name: value for name, value in row.items() if np.ndim(value) or pd.notna(value)}
    ours = {field: given.pop(name) for field, name in names.items() if name in given}
    fields: dict[str, Any] = {"label": str(ours.get("label", "")).strip(), "properties": given}
    if ours.get("verdict") in ("", "right", "wrong"):
        fields["verdict"] = ours["verdict"]
    if isinstance(score := ours.get("score"), float):
        fields["score"] = score
    if isinstance(number := ours.get("number"), int | float) and 0 < number < 2**31:
        fields["whole"] = int(number)
    return fields
