"""Reading and writing outlines in the format that a file's name asks for."""

import struct
import warnings
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from shapely.errors import ShapelyError

from ..files import PathLike, atomic_write, check_size
from . import geojson, imagej
from .records import MOST_BYTES, Outline

FORMATS = {".geojson": geojson, ".json": geojson, ".zip": imagej, ".roi": imagej}
SUFFIXES = tuple(FORMATS)

_DAMAGE = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, RuntimeError, TypeError),
    *(ShapelyError, struct.error, zipfile.BadZipFile, zlib.error),
)


def write_outlines(path: PathLike, outlines: Sequence[Outline], layer: dict[str, Any]) -> None:
    """Write a .geojson file, or a .zip of ImageJ ROIs, with a note on the outlines' layer."""
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS or suffix == ".roi":
        raise ValueError("Outlines are saved as .geojson (QuPath) or .zip (ImageJ).")
    with atomic_write(path) as draft:
        FORMATS[suffix].write(draft, outlines, layer)


def read_outlines(
    path: PathLike, warn: Callable[[str], None] = warnings.warn
) -> tuple[list[Outline], dict[str, Any]]:
    """Return the outlines of a file, and the note on their layer if this package wrote it."""
    path = Path(path)
    try:
        if path.suffix.lower() not in FORMATS:
            raise ValueError(f"its name does not end in {', '.join(SUFFIXES)}")
        check_size(path.stat().st_size, MOST_BYTES)
        found, layer = FORMATS[path.suffix.lower()].read(path)
    except ValueError as error:
        raise ValueError(f"Cannot read outlines from {path.name}: {error}.") from error
    except _DAMAGE as error:
        cause = f"it is damaged, or holds something else ({error!r})"
        raise ValueError(f"Cannot read outlines from {path.name}: {cause}.") from error
    outlines = [outline for outline in found if outline is not None]
    if len(outlines) < len(found):
        warn(f"{path.name}: left out {len(found) - len(outlines)} points, which are not outlines.")
    return outlines, layer
