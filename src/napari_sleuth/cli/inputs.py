"""Matching a table of boxes to the images that it names."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from ..images import list_images
from ..images.slides import Slide, is_slide
from ..patches.boxes import BOX


def boxes_by_image(
    table: pd.DataFrame, images: Path, labels: list[str] | None
) -> tuple[list[Any], list[np.ndarray], list[list[str]]]:
    """Return the images, and the boxes and labels of each, as `train_detectors` takes them."""
    labels = [normalize("NFC", label) for label in labels or ()]
    if unknown := set(labels) - set(table["label"]):
        known = ", ".join(table["label"].unique())
        raise ValueError(f"No box has the label {min(unknown)!r}. The labels are {known}.")
    table = table[table["label"].isin(labels)] if labels else table
    groups = dict(list(table.groupby("image")))
    if images.is_dir() and not is_slide(images):
        by_stem = defaultdict(list)
        for file in list_images(images):
            by_stem[_plain(file.stem)].append(file)
        files = [_find(name, by_stem, images) for name in groups]
    elif len(groups) > 1:
        raise ValueError(f"The boxes are of {len(groups)} images. Give the folder that holds them.")
    else:
        files = [images for _ in groups]
    sources = [Slide(file) if is_slide(file) else file for file in files]
    boxes = [rows[list(BOX)].to_numpy() for rows in groups.values()]
    return sources, boxes, [rows["label"].tolist() for rows in groups.values()]


def _find(name: str, by_stem: dict[str, list[Path]], folder: Path) -> Path:
    """Return the file whose path ends most like a name, which may be from another computer."""
    if not name:
        raise ValueError(
            "Some boxes do not name their image. Add the column image, or give that one file."
        )
    wanted = PureWindowsPath(_plain(name))

    def likeness(file: Path) -> int:
        pairs = zip(reversed(wanted.parts), reversed(file.parts), strict=False)
        return int(np.cumprod([ours == _plain(theirs) for ours, theirs in pairs]).sum())

    candidates = by_stem.get(wanted.name) or by_stem.get(wanted.stem)
    if not candidates:
        raise ValueError(f"The boxes name the image {name!r}, which is not in {folder}.")
    best, *others = sorted(candidates, key=likeness, reverse=True)
    if others and likeness(others[0]) == likeness(best):
        raise ValueError(f"The image {name!r} could be {best} or {others[0]}. Give its folder too.")
    return best


def _plain(name: str) -> str:
    """Return a name without its letter case, or the way in which macOS stores accents."""
    return normalize("NFC", name.lower())
