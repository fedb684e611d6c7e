"""Writing users' files safely."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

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
    finally:
        draft.unlink(missing_ok=True)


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
