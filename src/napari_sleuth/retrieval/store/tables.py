"""The index on disk: a manifest that names one complete set of tables.

A build writes a new set beside the old one and then replaces the manifest, so a reader finds the
old index or the new one whenever the writer stops.
"""

import json
import math
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock, Timeout

from ...files import atomic_write, parse_json
from ...progress import Progress, silent

VERSION = 2
MANIFEST = "sleuth-index.json"
TABLES = "sleuth-tables-"
MAPPED_FROM = 32 * 2**20  # bytes
DTYPES = ("|u1", "<i4", "<i8", "<f2", "<f4", "<f8")


class DamagedIndexError(ValueError):
    """The files of an index are incomplete or altered."""


@dataclass(frozen=True)
class StoredIndex:
    """The content of an index: JSON values and named arrays."""

    manifest: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def group(self, prefix: str) -> dict[str, np.ndarray]:
        """Return the arrays named "prefix/...", by the rest of their names."""
        start = f"{prefix}/"
        return {n.removeprefix(start): a for n, a in self.arrays.items() if n.startswith(start)}

    def row(self, column: str, item: int) -> np.ndarray:
        """Return an item's part of a column."""
        start, stop = self.arrays[f"starts/{column}"][item : item + 2]
        return self.arrays[f"columns/{column}"][start:stop]


@contextmanager
def locked(path: Path, progress: Progress = silent) -> Iterator[None]:
    """Be the only writer of an index. The system frees the lock of a process that dies."""
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / "sleuth-index.lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.1)
        except Timeout:
            progress("Waiting for another build of this index", 0, 0)
    with ExitStack() as leaving:
        leaving.callback(lock.release)
        leaving.callback(_remove_unused_tables, path)
        yield


def read_manifest(path: Path) -> dict[str, Any]:
    """Return the manifest of an index, checked."""
    if not (path / MANIFEST).is_file():
        raise FileNotFoundError(f"There is no index in {path}: it has no {MANIFEST}.")
    try:
        manifest = parse_json((path / MANIFEST).read_bytes())
        newer = manifest["version"] > VERSION
        if not newer and manifest.pop("checksum") != _checksum(manifest):
            raise ValueError("its content has changed")
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, f"{MANIFEST} cannot be read ({error})") from error
    if newer:
        raise ValueError(
            f"The index in {path} has format version {manifest['version']}, which is newer than "
            f"this release reads ({VERSION}). Upgrade napari-sleuth."
        )
    return manifest


def write_manifest(path: Path, manifest: dict[str, Any]) -> None:
    """Replace the manifest of an index in one step."""
    with atomic_write(path / MANIFEST) as draft:
        draft.write_text(json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=1))


def read(path: Path) -> StoredIndex:
    """Open an index. Large arrays are mapped, and the others are read and checked."""
    while True:
        manifest = read_manifest(path)
        try:
            return StoredIndex(
                manifest, _read_arrays(path / manifest["tables"], manifest["arrays"])
            )
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            # A build may have replaced the tables since the manifest was read.
            if read_manifest(path) == manifest:
                raise damaged(path, str(error)) from error


class Writer:
    """Writes a new set of tables, which counts only once it is committed. Hold the lock."""

    def __init__(self, path: Path) -> None:
        self._folder = path / f"{TABLES}{uuid.uuid4().hex}"
        self._entries: dict[str, dict[str, Any]] = {}
        self._files: dict[str, BinaryIO] = {}
        self._open_files = ExitStack()

    def __enter__(self) -> Writer:
        self._folder.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        self._open_files.close()

    def append(self, name: str, rows: np.ndarray) -> None:
        """Add rows to the end of an array."""
        rows = np.ascontiguousarray(rows, rows.dtype.newbyteorder("<"))
        if name not in self._entries:
            file, shape = f"{len(self._entries)}.bin", [0, *rows.shape[1:]]
            self._entries[name] = {"file": file, "dtype": rows.dtype.str, "shape": shape, "crc": 0}
            self._files[name] = self._open_files.enter_context((self._folder / file).open("wb"))
        entry = self._entries[name]
        entry["shape"][0] += len(rows)
        entry["crc"] = zlib.crc32(rows.data, entry["crc"])
        self._files[name].write(rows.data)

    def append_group(self, prefix: str, arrays: Mapping[str, np.ndarray]) -> None:
        """Write arrays under the names "prefix/..."."""
        for name, array in arrays.items():
            self.append(f"{prefix}/{name}", array)

    def written(self) -> StoredIndex:
        """Return the arrays written so far."""
        for file in self._files.values():
            file.flush()
        return StoredIndex({}, _read_arrays(self._folder, self._entries, check=False))

    def commit(self, manifest: dict[str, Any]) -> None:
        """Make these tables the index."""
        for file in self._files.values():
            file.flush()
            os.fsync(file.fileno())
        tables = {"tables": self._folder.name, "arrays": self._entries}
        write_manifest(self._folder.parent, manifest | tables | {"version": VERSION})


def _remove_unused_tables(path: Path) -> None:
    """Remove what was replaced, and what a build that failed or was killed left behind."""
    try:
        in_use = read_manifest(path)["tables"]
    except FileNotFoundError, DamagedIndexError:
        in_use = None
    except ValueError:  # the index belongs to a newer release
        return
    for folder in path.glob(f"{TABLES}*"):
        if folder.name != in_use:
            # Windows keeps files that a reader has mapped. A later build removes them.
            shutil.rmtree(folder, ignore_errors=True)


def _read_arrays(
    folder: Path, entries: Mapping[str, Any], check: bool = True
) -> dict[str, np.ndarray]:
    arrays = {}
    for name, entry in entries.items():
        file, dtype = folder / Path(entry["file"]).name, np.dtype(entry["dtype"])
        size = file.stat().st_size
        if dtype.str not in DTYPES or size != math.prod(entry["shape"]) * dtype.itemsize:
            raise ValueError(f"the table “{name}” has the wrong size")
        mapped = size >= MAPPED_FROM or (size and not check)
        array = np.asarray(np.memmap(file, dtype, "r")) if mapped else np.fromfile(file, dtype)
        # Integers are positions in other tables, so they are checked however many they are.
        if check and (not mapped or dtype.kind == "i") and zlib.crc32(array.data) != entry["crc"]:
            raise ValueError(f"the table “{name}” has changed")
        arrays[name] = array.reshape(entry["shape"])
    return arrays


def _checksum(manifest: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(manifest, sort_keys=True).encode())


def damaged(path: Path, cause: str) -> DamagedIndexError:
    """Return the error for an index that cannot be used."""
    return DamagedIndexError(f"The index in {path} is damaged: {cause}. Build it again.")
