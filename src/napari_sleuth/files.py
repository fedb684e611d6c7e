"""Reading and writing users' files safely."""

import json
import os
import uuid
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` if the block succeeds."""
    path = Path(path).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path.name}: there is no folder {path.parent}.")
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        # A full disk names no file, and the draft's name means nothing to the user.
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def cache_folder() -> Path:
    """Return the user's cache folder, or the one that NAPARI_SLEUTH_CACHE names."""
    return Path(
        os.environ.get("NAPARI_SLEUTH_CACHE") or platformdirs.user_cache_dir("napari-sleuth")
    )


def check_size(size: int, most: int, what: str = "it") -> None:
    """Refuse a file before it is read."""
    if size > most:
        raise ValueError(f"{what} is over the limit of {most >> 20:,} MB")


def unpack(
    archive: zipfile.ZipFile, members: Sequence[zipfile.ZipInfo], most: int
) -> Iterator[bytes]:
    """Yield the members of an archive, and unpack no more than `most` bytes whatever it claims."""
    check_size(sum(member.file_size for member in members), most, "what it unpacks to")
    for member in members:
        # zipfile bounds its output for these methods only, and only if it is asked for a length.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is compressed by another method than ZIP's usual Deflate")
        with archive.open(member) as file:
            yield file.read(member.file_size + 1)


def parse_json(text: str | bytes, **options: Any) -> Any:
    """Return what `json.loads` does, or raise a ValueError that says why not."""
    try:
        return json.loads(text, **options)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"it is not valid JSON ({error})") from error


def csv_text(table: "pd.DataFrame") -> str:
    """Return a table as CSV, with an apostrophe before text that looks like a formula."""
    inert = table.rename(columns=_inert).astype(object).map(_inert)
    return inert.to_csv(index=False, lineterminator="\n")


def write_csv(table: "pd.DataFrame", path: PathLike) -> None:
    """Write `csv_text` atomically."""
    with atomic_write(path) as draft:
        # Excel needs the byte-order mark to read UTF-8.
        draft.write_text(csv_text(table), "utf-8-sig", "backslashreplace", newline="")


def _inert(cell: object) -> object:
    text = os.fspath(cell) if isinstance(cell, os.PathLike) else cell
    return f"'{text}" if isinstance(text, str) and text.startswith(FORMULA_STARTS) else cell
