"""Matching a table of boxes to the planes that it names."""

from collections import defaultdict
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from ..formats.planes import split_plane_name
from ..images import Channels, Image, LazyPlane, all_images, match_names
from ..patches.boxes import BOX
from .running import say


def boxes_by_plane(
    table: pd.DataFrame, source: Path, labels: list[str] | None, channels: Channels
) -> tuple[list[LazyPlane], list[np.ndarray], list[list[str]]]:
    """Return the planes, and the boxes and labels of each, as `train_detectors` takes them."""
    labels = [normalize("NFC", label) for label in labels or ()]
    if unknown := set(labels) - set(table["label"]):
        known = ", ".join(table["label"].unique())
        raise ValueError(f"No box has the label {min(unknown)!r}. The labels are {known}.")
    table = table[table["label"].isin(labels)] if labels else table
    places = {name: split_plane_name(name) for name in table["image"].unique()}
    images = _images([*dict.fromkeys(name for name, _ in places.values())], source)
    groups = defaultdict(list)
    for row in table.to_dict("records"):
        name, position = places[row["image"]]
        axes = images[name].axes
        if not position and any(row.get(axis) is None for axis in axes):
            raise ValueError(
                f"{images[name].name} is a stack, and its boxes do not say which plane they are "
                f"on. Add the column {' and '.join(axes)}, counted from 0."
            )
        groups[images[name], position or tuple(row[axis] for axis in axes)].append(row)
    planes = [image.plane(position, channels) for image, position in groups]
    boxes = [np.array([[row[side] for side in BOX] for row in rows]) for rows in groups.values()]
    return planes, boxes, [[row["label"] for row in rows] for rows in groups.values()]


def _images(names: list[str], source: Path) -> dict[str, Image]:
    images = all_images(source, warn=say)
    if len(images) == 1 and images[0].path == source.absolute():
        if len(names) == 1:
            return {names[0]: images[0]}
        raise ValueError(f"The boxes are of {len(names)} images. Give the folder that holds them.")
    if "" in names:
        raise ValueError(
            "Some boxes do not name their image. Add the column image, or give that one file."
        )
    matched = match_names(names, images)
    if missing := [name for name in names if name not in matched]:
        raise ValueError(f"The boxes name the image {missing[0]!r}, which is not in {source}.")
    return matched
