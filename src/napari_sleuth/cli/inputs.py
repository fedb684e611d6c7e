"""Matching a table of boxes to the planes that it names."""

from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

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
    images = _images(list(table["image"].unique()), source)
    planes, boxes, names = [], [], []
    for image, of_image in table.groupby(table["image"].map(images), sort=False):
        if lacking := [a for a in image.axes if a not in table or of_image[a].isna().any()]:
            raise ValueError(
                f"{image.name} is a stack, and its boxes do not say which plane they are on. "
                f"Add the column {lacking[0]}, counted from 0."
            )
        for position, rows in of_image.groupby([*image.axes]) if image.axes else [((), of_image)]:
            planes.append(image.plane(position, channels))
            boxes.append(rows[list(BOX)].to_numpy())
            names.append(rows["label"].tolist())
    return planes, boxes, names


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
