"""Folders with a file for each image, which replace an earlier export and nothing else."""

import json
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

from ..files import atomic_write, move_into_place, parse_json
from .records import NOTE

MANIFEST = f"{NOTE}.json"
VERSION = 1
_IMAGE_SUFFIX = re.compile(r"(\.ome)?\.[a-z]\w{1,5}(?=( \[[^][]*\])*$)", re.IGNORECASE)


class Names:
    """Gives names that every system can store, and none twice in any letter case."""

    def __init__(self) -> None:
        self._times: dict[str, int] = {}

    def flat(self, name: str) -> str:
        """Return the name of a file, without a suffix."""
        return self._unique(_storable(name))

    def of_image(self, name: str, nested: bool = True) -> str:
        """Return an image's name without its suffix, with its subfolders if it is relative."""
        path = PureWindowsPath(_IMAGE_SUFFIX.sub("", name))
        parts = path.parts if nested and not path.anchor and path.parts else [path.name]
        return self._unique("/".join(map(_storable, parts)))

    def _unique(self, name: str) -> str:
        while times := self._times.get(name.lower()):
            self._times[name.lower()] += 1
            name += f"-{times + 1}"
        self._times[name.lower()] = 1
        return name


def check_folder(folder: Path, pattern: str) -> None:
    """Refuse a folder with files like `pattern` that no export wrote, or that have changed."""
    alike = {file for file in folder.glob(pattern) if file.name[0] != "."}
    _check(folder, alike - _unchanged(folder))


@contextmanager
def exported_folder(folder: Path, pattern: str, note: Mapping[str, Any]) -> Iterator[Path]:
    """Yield an empty folder, whose files take the place of the last export's if the block succeeds.

    Raises
    ------
    FileExistsError
        As `check_folder` does.
    """
    check_folder(folder, pattern)
    folder.mkdir(exist_ok=True)
    # Not a temporary directory, whose files only their owner could open on Windows.
    (draft := folder / f".{uuid.uuid4().hex[:8]}").mkdir()
    try:
        yield draft
        _move_in(draft, folder, note)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def remove_export(folder: Path, format: str) -> None:
    """Remove what is left unchanged of an export in some format, if there is one."""
    if _manifest(folder).get("format") == format:
        for file in (*_unchanged(folder), folder / MANIFEST):
            file.unlink()
        if not any(folder.iterdir()):
            folder.rmdir()


def _move_in(draft: Path, folder: Path, note: Mapping[str, Any]) -> None:
    files = {x.relative_to(draft).as_posix(): x for x in sorted(draft.rglob("*")) if x.is_file()}
    targets, ours = {folder / name for name in files}, _unchanged(folder)
    _check(folder, {target for target in targets if target.exists()} - ours)
    sums, locked = {name: _checksum(file) for name, file in files.items()}, []
    for target in sorted(targets | ours):
        name = target.relative_to(folder).as_posix()
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            move_into_place(files[name], target) if name in files else target.unlink()
        except PermissionError as error:  # it is open in Excel, and so stays as it was
            locked.append(error)
            sums[name] = _manifest(folder)["files"].get(name)
    with atomic_write(folder / MANIFEST) as manifest:
        contents = {"version": VERSION, **note, "files": sums}
        manifest.write_text(json.dumps(contents, indent=1, default=str))
    if locked:
        raise locked[0]


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = parse_json((folder / MANIFEST).read_bytes())
        return {**manifest, "files": dict(manifest["files"])}
    except FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError:
        return {"files": {}}


def _check(folder: Path, theirs: set[Path]) -> None:
    if theirs:
        raise FileExistsError(
            f"The folder {folder} has files of your own, such as {min(theirs).name}, which saving "
            "there would replace or mix with. Choose another name, or move them away."
        )


def _unchanged(folder: Path) -> set[Path]:
    """Return the files that the last export wrote, and that are still as it left them."""
    if not (sums := _manifest(folder)["files"]):
        return set()
    listed = ((x, sums.get(x.relative_to(folder).as_posix())) for x in folder.rglob("*"))
    return {x for x, known in listed if known is not None and x.is_file() and known == _checksum(x)}


def _checksum(file: Path) -> int:
    total = 0
    with file.open("rb") as stream:
        while chunk := stream.read(2**20):
            total = zlib.crc32(chunk, total)
    return total


def _storable(name: str) -> str:
    name = re.sub(r'[<>:"/\\|?*\0-\x1f\ud800-\udfff]', "_", name)[:120].strip(". ") or "_"
    return f"_{name}" if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)", name) else name
