"""The table that every format is read into and written from."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import charset_normalizer
import pandas as pd

from ..images import open_images
from .planes import plane_name, split_plane_name

BOX = ["top", "left", "bottom", "right"]
DEFAULT_LABEL = "object"
COLUMNS = {"image": str, **dict.fromkeys([*BOX, "score"], float), "label": str}
AXIS = re.compile(r"t|z|slice|axis ?\d")
MOST_BOXES = 2_000_000
_LARGEST = 1e9
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class Row(NamedTuple):
    """A box, perhaps with its outline as COCO has it, our note, and its place along named axes."""

    image: str
    top: float
    left: float
    bottom: float
    right: float
    score: float
    label: str
    outline: Any = None
    note: Any = None
    position: Mapping[str, int] | None = None


def make_row(image: str, corners: Iterable[float], score: float | None, label: str) -> Row:
    """Return a row, given (top, left, bottom, right) of a box that was dragged in any direction."""
    y0, x0, y1, x1 = corners
    score = math.nan if score is None else float(score)
    if not all(abs(value) < _LARGEST for value in (y0, x0, y1, x1)) or abs(score) >= _LARGEST:
        raise ValueError(f"the box {y0, x0, y1, x1} has a corner or a score that is out of range")
    box = min(y0, y1), min(x0, x1), max(y0, y1), max(x0, x1)
    # An accent that macOS stores as a character of its own must not make a second label.
    return Row(image.strip(), *box, score, normalize("NFC", label.strip()) or DEFAULT_LABEL)


def check_count(boxes: int) -> None:
    """Refuse too many boxes. A reader counts them in its text, before it parses anything."""
    if boxes > MOST_BOXES:
        raise ValueError(f"it is over the limit of {MOST_BOXES:,} boxes. Split it by image")


def as_table(rows: Sequence[Row]) -> pd.DataFrame:
    """Return rows as a table with fixed column types, and a column for each axis that they have."""
    table = pd.DataFrame([row[: len(COLUMNS)] for row in rows], columns=[*COLUMNS]).astype(COLUMNS)
    for place, axis in enumerate(dict.fromkeys(x for row in rows for x in row.position or ()), 1):
        table.insert(place, axis, pd.array([(x.position or {}).get(axis) for x in rows], "Int64"))
    return table


def standard_table(boxes: pd.DataFrame) -> pd.DataFrame:
    """Bring a table of hits or boxes to the `COLUMNS`, and those of its axes."""
    if not set(BOX) <= set(boxes):
        raise ValueError(f"A table of boxes needs the columns {', '.join(BOX)}.")
    defaults = {"image": "", "score": math.nan, "label": boxes.get("detector", DEFAULT_LABEL)}
    filled = boxes.assign(**{name: value for name, value in defaults.items() if name not in boxes})
    axes = {name: "Int64" for name in boxes if AXIS.fullmatch(str(name))}
    kinds = {"image": str, **axes, **COLUMNS}
    return filled[[*kinds]].astype(kinds).reset_index(drop=True)


def by_plane(table: pd.DataFrame) -> pd.DataFrame:
    """Move a standard table's axes into its images' names, for a format that knows no planes."""
    if not (axes := [name for name in table if name not in COLUMNS]):
        return table
    planes = (tuple(at for at in row if at is not pd.NA) for row in table[axes].itertuples(False))
    return table[[*COLUMNS]].assign(image=[*map(plane_name, table["image"], planes)])


def image_shape(image: str, shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...] | None:
    """Return the shape of a named image, if it is given or the name is that of a file."""
    for name in (image, split_plane_name(image)[0]):
        if name in shapes:
            return tuple(map(int, shapes[name]))
    # The boxes are worth saving even if their image can no longer be read.
    with suppress(OSError, ValueError):
        first = open_images(split_plane_name(image)[0])[0]
        return *first.shape, len(first.channels)
    return None


def read_text(path: Path) -> str:
    """Return the text of a file in any of the encodings that spreadsheets save."""
    readings = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=1)
    if not readings:
        raise ValueError("it is not text in a known encoding. Save it as UTF-8")
    # Not the likeliest reading: that of UTF-8 in two scripts can be Windows-1252.
    return str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))
