"""Work that is kept outside the index, so that a build that was stopped can resume."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..collection import digest
from ..describing.encoder import Arrays


class Journal:
    """A folder with one file of arrays for each key.

    A file that a crash left incomplete counts as missing, so nothing needs to be flushed to disk.
    """

    def __init__(self, folder: Path, recipe: str) -> None:
        self._folder, self._recipe = folder, recipe

    def __contains__(self, key: str) -> bool:
        return self._file(key).exists()

    def get(self, key: str) -> Arrays | None:
        """Return what was stored under a key, if anything."""
        try:
            with self._file(key).open("rb") as file, np.load(file) as arrays:
                return dict(arrays)
        except FileNotFoundError, BadZipFile, EOFError, ValueError:
            return None

    def put(self, key: str, arrays: Arrays) -> None:
        """Store arrays under a key."""
        self._folder.mkdir(exist_ok=True)
        np.savez(self._file(key), **arrays)  # type: ignore[arg-type]

    def keep_only(self, keys: Iterable[str]) -> None:
        """Forget all else."""
        for file in set(self._folder.glob("*.npz")) - set(map(self._file, keys)):
            file.unlink()

    def clear(self) -> None:
        """Forget everything."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _file(self, key: str) -> Path:
        return self._folder / f"{digest(self._recipe, key)}.npz"
