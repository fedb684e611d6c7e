"""The part of the Search panel that chooses a collection and builds its index."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari
from napari.layers import Image, Shapes
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QMenu, QPushButton, QWidget
from superqt import QElidingLabel

from ...files import PathLike, cache_folder
from ...progress import Progress
from ...project import Project
from ...retrieval import Index, open_index
from ...retrieval.describing.encoder import BUILT_IN, DEFAULT_FEATURES
from ...samples.collection import write_collection
from ...viewer.layers import own_layers
from ...viewer.project.session import Session
from ...viewer.search.actions import index_images
from ...viewer.search.model import Search
from ...viewer.workspace import Workspace
from ..controls import BOLD, SPACING, button
from ..dialogs import ask_folder
from ..gallery import plain_tooltip
from ..jobs import JobRunner
from .options import OptionsMenu

TILE_SIZES = (64, 128, 256, 512, 1024)


class SourceBar(QWidget):
    """Menus of collections and options. The panel shows the progress of the build, `jobs`."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer, self._search = viewer, Workspace.of(viewer).part(Search)
        self.jobs = JobRunner()
        self.summary = QElidingLabel("Nothing is indexed yet.")
        self.summary.setTextFormat(Qt.TextFormat.PlainText)
        self.summary.setWordWrap(False)
        self.menu, self.options = QMenu(self), OptionsMenu(self)
        self.menu.aboutToShow.connect(self._fill_menu)
        self.options.build_changed.connect(self._on_options)
        choose, tune = QPushButton("Collection"), QPushButton("Options")
        choose.setStyleSheet(BOLD)
        choose.setMenu(self.menu)
        tune.setMenu(self.options)
        tip = "Index what was added or changed, or resume a build."
        self.update_button = button("Update", tip, self._update, self.jobs).native

        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        for place, widget in enumerate((choose, tune, self.update_button)):
            layout.addWidget(widget, 0, place)
        layout.addWidget(self.summary, 1, 0, 1, 3)

    def index(self, source: Any, **options: Any) -> None:
        """Start to index a source with the ticked features, as `index_images` describes."""
        if "features" in options:
            self.options.show_features(options["features"])
        options["features"] = self.options.features
        if isinstance(source, Shapes | Project):  # they have features of their own
            options["features"] = [x for x in options["features"] if x not in DEFAULT_FEATURES]
        self.jobs.start(*index_images.job(self._viewer, source, **options))

    def open(self, path: PathLike, folder: PathLike | None = None) -> None:
        """Start to open a saved index, whose images may have moved to `folder`."""
        self.jobs.start(lambda _: open_index(path, folder=folder), self._use)

    def show_index(self, index: Index) -> None:
        """Say what is indexed, and how."""
        source = index.folder.name if index.folder else index.origin["name"]
        self.summary.setText(f"{len(index):,} indexed: {source}")
        self.summary.setToolTip(plain_tooltip(f"{index.folder or source}\nIndex: {index.path}"))
        self.options.show_index(index)
        self.update_button.setText("Locate…" if _has_moved(index) else "Update")
        if _has_moved(index):
            self.jobs.say("The images have moved. Press Locate to say where they are.")

    def _use(self, index: Index) -> None:
        index_images.job(self._viewer, index).run()

    def _fill_menu(self) -> None:
        self.menu.clear()
        self._offer(self.menu, "Folder…", self._choose_folder)
        self._offer(self.menu, "Saved index…", self._choose_index)
        self._offer(self.menu, "Sample collection", partial(self.index, _sample_folder))
        self.menu.addSeparator()
        if (project := Session.of(self._viewer).project) is not None:
            self._offer(self.menu, "Objects of the project", partial(self.index, project))
        for layer in own_layers(self._viewer, Shapes):
            self._offer(self.menu, f"Objects of “{layer.name}”", partial(self.index, layer))
        for layer in own_layers(self._viewer, Image):
            if layer.ndim > 2:
                self._offer(self.menu, f"Slices of “{layer.name}”", partial(self.index, layer))
            sizes = self.menu.addMenu(f"Tiles of “{layer.name}”".replace("&", "&&"))
            for size in TILE_SIZES:
                self._offer(sizes, f"{size} pixels", partial(self.index, layer, tile=size))

    def _offer(self, menu: QMenu, text: str, action: Callable[[], None]) -> None:
        entry = menu.addAction(text.replace("&", "&&"))
        entry.triggered.connect(lambda *_: self.jobs.attempt(action))

    def _choose_folder(self) -> None:
        if folder := ask_folder(self, "Folder of images to search"):
            self.index(folder)

    def _choose_index(self) -> None:
        if path := ask_folder(self, "Folder that holds the index", cache_folder() / "indexes"):
            self.open(path)

    def _update(self) -> None:
        index, request = self._search.index, self._search.request
        if request is None and index and _has_moved(index):
            if folder := ask_folder(self, "Where the images are now"):
                self.open(index.path, folder)
            return
        if request is None and index and index.folder and set(index.features) <= set(BUILT_IN):
            request = index.folder, {"path": index.path}
        if request is None:
            raise ValueError("There is no collection to update. Choose one under Collection.")
        source, options = request[0], request[1] | {"features": self.options.features}
        if index and isinstance(source, str | Path) and Path(source).resolve() == index.folder:
            options["channels"] = self.options.channels
        self.index(source, **options)

    def _on_options(self) -> None:
        if self._search.index:
            self.jobs.say("Press Update to index with these options.")


def _has_moved(index: Index) -> bool:
    return index.folder is not None and not index.folder.is_dir()


def _sample_folder(progress: Progress) -> Path:
    progress("Making the sample collection", 0, 0)
    return write_collection(cache_folder() / "sample collection")
