"""Detection over a mixture of images, folders and slides."""

from functools import partial
from pathlib import Path

import pandas as pd

from ..images import list_images
from ..images.slides import Slide, is_slide
from ..parallel import parallel_map
from ..patches import Detectors
from ..patches.sources import attempt, successes
from ..progress import Progress
from .running import say


def detect_in(
    bank: Detectors, paths: list[Path], threshold: float, limit: int | None, progress: Progress
) -> dict[str, pd.DataFrame]:
    """Return the hits of each image that could be read."""
    detect = partial(bank.detect, threshold=threshold, limit=limit)
    files = [f for p in paths for f in (list_images(p) if p.is_dir() and not is_slide(p) else [p])]
    slides = dict.fromkeys(filter(is_slide, files))
    # A slide's tiles are spread over the workers; small images go to them whole.
    found = {str(slide): detect(Slide(slide), progress=progress) for slide in slides}
    if small := [file for file in files if file not in slides]:
        results = parallel_map(partial(attempt, detect), small, "Detecting", progress)
        found |= {str(small[number]): hits for number, hits in successes(results, say)}
    return found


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
