"""The table that every format is read into and written from."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import pandas as pd

from ...images import read_image
from ..boxes import BOX
from ..marks import DEFAULT_LABEL


class Row(NamedTuple):
    image: str
    top: float
    left: float
    bottom: float
    right: float
    score: float
    label: str


def make_row(image: str, corners: Iterable[float], score: float | None, label: str) -> Row:
    """Return a row, given (top, left, bottom, right) of a box that was dragged in any direction."""
    y0, x0, y1, x1 = corners
    if not all(map(math.isfinite, (y0, x0, y1, x1))):
        raise ValueError(f"the box {y0, x0, y1, x1} has a corner that is not a number.")
    score = math.nan if score is None else float(score)
    box = min(y0, y1), min(x0, x1), max(y0, y1), max(x0, x1)
    return Row(image.strip(), *box, score, label.strip() or DEFAULT_LABEL)


def as_table(rows: Iterable[Row]) -> pd.DataFrame:
    """Return rows as a table with fixed column types."""
    return pd.DataFrame(list(rows), columns=Row._fields).astype(Row.__annotations__)


def standard_table(boxes: pd.DataFrame) -> pd.DataFrame:
    """Bring a table of hits or boxes to the columns of `Row`."""
    if not set(BOX) <= set(boxes):
        raise ValueError(f"A table of boxes needs the columns {', '.join(BOX)}.")
    defaults = {"image": "", "score": math.nan, "label": boxes.get("detector", DEFAULT_LABEL)}
    filled = boxes.assign(**{name: value for name, value in defaults.items() if name not in boxes})
    return filled[list(Row._fields)].astype(Row.__annotations__).reset_index(drop=True)


def image_shape(image: str, shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...] | None:
    """Return the shape of a named image, if it is given or the name is that of a file."""
    if image in shapes:
        return tuple(map(int, shapes[image]))
    return read_image(image).shape if Path(image).is_file() else None


def read_text(path: Path) -> str:
    """Return the text of a file in any of the encodings that spreadsheets save."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    return str(charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1).best() or "")
