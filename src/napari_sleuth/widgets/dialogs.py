"""Asking for files and folders."""

import re
from pathlib import Path

from napari.layers import Layer
from qtpy.QtWidgets import QFileDialog, QWidget

CSV_FILES = {"CSV (*.csv)": ".csv"}


def folder_of(layer: Layer | None) -> Path | None:
    """Return the folder that a layer was read from, which is where its dialogs start."""
    if layer is None or not layer.source.path:
        return None
    path = Path(layer.source.path)
    return path if path.is_dir() else path.parent


def ask_folder(parent: QWidget, title: str, start: Path | None = None) -> Path | None:
    """Ask for a folder that exists."""
    chosen = QFileDialog.getExistingDirectory(parent, title, str(start or ""))
    return Path(chosen) if chosen else None


def ask_file(parent: QWidget, title: str, kinds: str, start: Path | None = None) -> Path | None:
    """Ask for a file to read."""
    chosen, _ = QFileDialog.getOpenFileName(parent, title, str(start or ""), kinds)
    return Path(chosen) if chosen else None


def ask_where(
    parent: QWidget, title: str, name: str, kinds: dict[str, str], start: Path | None = None
) -> Path | None:
    """Ask for a file to write, given the suffix of each kind and a name to suggest."""
    suffix = next(iter(kinds.values()))
    suggested = Path(start or "", re.sub(r"[\\/:]", "", name) + suffix)
    chosen, kind = QFileDialog.getSaveFileName(parent, title, str(suggested), ";;".join(kinds))
    if not chosen:
        return None
    path = Path(chosen)
    if path.suffix.lower() not in kinds.values():
        path = path.with_name(path.name + kinds.get(kind, suffix))
        if path.exists():  # the dialog has only asked about the name as typed
            raise ValueError(f"{path.name} exists. Type its full name to replace it.")
    return path
