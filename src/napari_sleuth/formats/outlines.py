"""The files of QuPath and ImageJ, by their names: plain, zipped or gzipped."""

import gzip
import io
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import shapely
from shapely.errors import ShapelyError

from ..files import PathLike, atomic_write, check_size, parse_json, unpack
from . import geojson, imagej
from .records import VERSION, Record, Warn, upgraded, without

JSON = (".geojson", ".json")
SUFFIXES = (*JSON, ".gz", ".zip", ".roi")
MOST_BYTES = 2**29
# What version 1 took the axes before the rows and columns to be, whatever they were.
_OLD_AXES = {2: "", 3: "z", 4: "tz", 5: "tcz"}
_DAMAGE = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, RuntimeError, TypeError),
    *(ShapelyError, struct.error, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error),
)


def write_outlines(path: PathLike, records: Sequence[Record], layer: dict[str, Any]) -> None:
    """Write a .geojson file, or a .zip of ImageJ ROIs, with a note on the whole of it."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*JSON, ".zip"):
        raise ValueError("Outlines are saved as .geojson (QuPath) or .zip (ImageJ).")
    with atomic_write(path) as draft:
        (imagej if suffix == ".zip" else geojson).write(
            draft, records, {"version": VERSION} | layer
        )


def read_outlines(
    path: PathLike, warn: Warn = warnings.warn
) -> tuple[list[Record], dict[str, Any]]:
    """Return the objects of a file, and the note on the whole of it if this package wrote it."""
    path, remarks = Path(path), list[str]()
    with naming(path, "outlines"):
        if path.suffix.lower() not in SUFFIXES:
            raise ValueError(f"its name does not end in {', '.join(SUFFIXES)}")
        check_size(path.stat().st_size, MOST_BYTES)
        found, layer = _read(path, remarks.append)
        if layer and "version" not in layer:
            found = upgraded(found, layer.get("columns", {}))
            layer |= {"version": 1, "axes": [*_OLD_AXES[layer["ndim"]]]}
        elif measured := layer.get("measured"):  # written for other programs to read
            found = [Record(without(each, measured), position) for each, position in found]
    records = [x for x in found if shapely.get_dimensions(x.each.geometry) or x.each.id]
    if len(records) < len(found):
        remarks.append(f"left out {len(found) - len(records)} points, which are not outlines")
    for remark in remarks:
        warn(f"{path.name}: {remark}.")
    return records, layer


def members(archive: zipfile.ZipFile, *suffixes: str) -> list[zipfile.ZipInfo]:
    """Return some files of an archive, without the hidden twins that macOS adds."""
    names = ((each, PurePosixPath(each.filename).name.lower()) for each in archive.infolist())
    return [each for each, name in names if name.endswith(suffixes) and not name.startswith("._")]


@contextmanager
def naming(path: Path, what: str) -> Iterator[None]:
    """Turn whatever a damaged file raises into a ValueError that names the file and the cause."""
    try:
        yield
    except ValueError as error:
        cause = str(error).removesuffix(".")
        raise ValueError(f"Cannot read {what} from {path.name}: {cause}.") from error
    except _DAMAGE as error:
        cause = f"it is damaged, or holds something else ({error!r})"
        raise ValueError(f"Cannot read {what} from {path.name}: {cause}.") from error


def _read(path: Path, warn: Warn) -> tuple[list[Record], dict[str, Any]]:
    suffix = path.suffix.lower()
    if suffix == ".roi":
        return imagej.read([(path.stem, path.read_bytes())], warn)
    if suffix != ".zip":
        with (gzip.open if suffix == ".gz" else open)(path, "rb") as file:
            contents = file.read(MOST_BYTES + 1 if suffix == ".gz" else -1)
        check_size(len(contents), MOST_BYTES, "what it unpacks to")
        return geojson.read(parse_json(contents))
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
        if (rois := members(archive, ".roi")) or not archive.namelist():
            stems = (PurePosixPath(each.filename).stem for each in rois)
            return imagej.read(zip(stems, unpack(archive, rois, MOST_BYTES), strict=True), warn)
        if not (files := members(archive, *JSON)):
            raise ValueError("it holds neither ImageJ ROIs nor GeoJSON")
        documents = [*map(parse_json, unpack(archive, files, MOST_BYTES))]
    return geojson.read(documents if documents[1:] else documents[0])
