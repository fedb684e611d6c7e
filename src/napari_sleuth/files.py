"""Reading and writing users' files safely."""

import json
import os
import time
import uuid
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import platformdirs

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
RETRY_SECONDS = (0.05, 0.2, 0.5, 0)
IS_LOCKED = "is open in another program or read-only"


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` if the block succeeds.

    If `path` cannot be replaced, the file is kept beside it, under a name that the error gives.
    """
    path = Path(path).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path.name}: there is no folder {path.parent}.")
    draft = _draft_of(path)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        move_into_place(draft, path)
    except OSError as error:
        # A full disk names no file, and the draft's name means nothing to the user.
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Refuse, before any work is done, a file that could not be written after it."""
    if path.is_dir() or not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: name a file in an existing folder.")
    try:
        # Windows knows only by trying.
        (probe := _draft_of(path)).touch()
        probe.unlink()
    except PermissionError:
        raise PermissionError(f"Cannot write {path}: its folder is read-only.") from None
    try:
        with suppress(FileNotFoundError):
            path.open("rb+").close()
    except PermissionError:
        raise PermissionError(f"Cannot write {path}: it {IS_LOCKED}.") from None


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


def write_rows(table: "pd.DataFrame", file: TextIO, separator: str = ",") -> None:
    """Write a table as CSV, with an apostrophe before text that looks like a formula."""
    inert = table.rename(columns=_inert)
    for number, kind in enumerate(table.dtypes):
        if kind.kind not in "biuf":
            inert.isetitem(number, table.iloc[:, number].map(_inert))
    inert.to_csv(file, sep=separator, index=False, lineterminator="\n")


def write_csv(table: "pd.DataFrame", path: PathLike) -> None:
    """Do `write_rows` atomically."""
    with (
        atomic_write(path) as draft,
        # Excel needs the byte-order mark to read UTF-8.
        draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        write_rows(table, file)


def _draft_of(path: Path) -> Path:
    # Short, because a path on Windows may have 260 characters.
    return path.with_name(f".{uuid.uuid4().hex[:12]}{path.suffix}")


def move_into_place(draft: Path, path: Path) -> None:
    """Replace a file, or else keep the draft beside it and raise a PermissionError that says so.

    Windows replaces no file that is open, whether in Excel or briefly in a virus scanner.
    """
    for pause in RETRY_SECONDS:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    spares = (path.with_stem(f"{path.stem} ({number})") for number in count(2))
    draft.rename(spare := next(each for each in spares if not each.exists()))
    raise PermissionError(f"{path.name} {IS_LOCKED}, so this was saved as {spare.name}.")


def _inert(cell: object) -> object:
    text = os.fspath(cell) if isinstance(cell, os.PathLike) else cell
    return f"'{text}" if isinstance(text, str) and text.startswith(FORMULA_STARTS) else cell
