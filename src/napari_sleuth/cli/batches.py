"""Detection over a mixture of images, folders and slides."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..images import list_images
from ..images.slides import Slide, is_slide
from ..patches import Detectors
from ..patches.sources import attempt, attempt_each, successes
from ..progress import Progress
from .running import say


def detect_in(
    bank: Detectors, paths: list[Path], threshold: float, limit: int | None, progress: Progress
) -> dict[str, pd.DataFrame]:
    """Return the hits of each image that could be read."""
    detect = partial(bank.detect, threshold=threshold, limit=limit)

    def detect_in_slide(path: Any) -> pd.DataFrame:
        return detect(Slide(path), progress=progress)

    files = [f for p in paths for f in (list_images(p) if p.is_dir() and not is_slide(p) else [p])]
    slides = dict.fromkeys(filter(is_slide, files))
    small = [file for file in dict.fromkeys(files) if file not in slides]
    # A slide's tiles are spread over the workers; small images go to them whole.
    results = [attempt(detect_in_slide, slide) for slide in slides]
    results += attempt_each(detect, small, "Detecting", progress)
    names = [*map(str, slides), *map(str, small)]
    return {names[number]: hits for number, hits in successes(results, say)}


def list_hits(found: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return one row for each hit."""
    return pd.concat(found, names=["image", None]).reset_index("image")


def count_hits(found: dict[str, pd.DataFrame], names: list[str]) -> pd.DataFrame:
    """Return one row for each image and detector, also where there is no hit."""
    rows = [
        (image, name, count)
        for image, hits in found.items()
        for name, count in hits["detector"].value_counts().reindex(names, fill_value=0).items()
    ]
    return pd.DataFrame(rows, columns=["image", "detector", "count"])
