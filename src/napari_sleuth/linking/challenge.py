"""The Cell Tracking Challenge's format: a 16-bit mask for each frame, and a list of tracks."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

import numpy as np
import tifffile

from ..files import PathLike

MOST_LABELS = np.iinfo(np.uint16).max
TRACKS, MASK = "res_track.txt", re.compile(r"mask\d+\.tif")
CLUTTER = {".DS_Store", "Thumbs.db"}


def write(
    folder: PathLike, frames: Iterable[np.ndarray], count: int, parents: dict[int, int]
) -> None:
    """Write the label images of tracks into a folder, which changes only once all are written."""
    folder = Path(folder).resolve()
    if not folder.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {folder.name}: there is no folder {folder.parent}.")
    if folder.exists() and not _replaceable(folder):
        raise FileExistsError(f"{folder} holds other files. Choose a new or an empty folder.")
    draft, earlier = (folder.with_name(f".{uuid4().hex}") for _ in range(2))
    draft.mkdir()
    try:
        _write_files(draft, frames, max(3, len(str(count))), parents)
        if folder.exists():
            folder.rename(earlier)
        draft.rename(folder)
    finally:
        if earlier.exists() and not folder.exists():
            earlier.rename(folder)
        for leftover in (draft, earlier):
            shutil.rmtree(leftover, ignore_errors=True)


def _replaceable(folder: Path) -> bool:
    """Masks without a list of tracks are the user's own, not an earlier export."""
    names = {file.name for file in folder.iterdir()} - CLUTTER
    return not names or (TRACKS in names and all(map(MASK.fullmatch, names - {TRACKS})))


def _write_files(
    folder: Path, frames: Iterable[np.ndarray], digits: int, parents: dict[int, int]
) -> None:
    # The format has no gaps. After one, a track goes on under a new label, as its own child.
    lines: list[list[int]] = []  # label, first frame, last frame, parent
    latest: dict[int, list[int]] = {}
    for number, frame in enumerate(frames):
        tracks = np.union1d(frame, [0])
        for track in tracks[1:].tolist():
            if track not in latest or latest[track][2] < number - 1:
                before = latest.get(track) or latest.get(parents.get(track, 0), [0])
                latest[track] = [len(lines) + 1, number, number, before[0]]
                lines.append(latest[track])
            latest[track][2] = number
        if len(lines) > MOST_LABELS:
            raise ValueError(f"The format holds {MOST_LABELS:,} tracks, and this film has more.")
        labels = np.array([0, *(latest[track][0] for track in tracks[1:].tolist())], np.uint16)
        mask = labels[np.searchsorted(tracks, frame)]
        tifffile.imwrite(folder / f"mask{number:0{digits}}.tif", mask, compression="zlib")
    text = "".join(" ".join(map(str, line)) + "\n" for line in lines)
    (folder / TRACKS).write_text(text, "ascii", newline="")
