"""The part of the Search panel that chooses a collection and builds its index."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import napari
from napari.layers import Image, Shapes
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QGridLayout, QMenu, QPushButton, QWidget
from superqt import QElidingLabel

from ...files import PathLike, cache_folder
from ...images import dinov2
from ...progress import Progress
from ...retrieval import Index, build_index, open_index
from ...retrieval.describing.encoder import BUILT_IN, DEFAULT_FEATURES
from ...samples.collection import write_collection
from ...viewer.layers import default_image, own_layers
from ...viewer.planes import unwrap
from ...viewer.search.regions import shapes_of, slices_of, tiles_of
from ..controls import BOLD, SPACING, button
from ..dialogs import ask_folder
from ..gallery import plain_tooltip
from ..jobs import JobRunner

FEATURE_LABELS = {
    "bow": "BOW: the same details",
    "vlad": "VLAD: similar details",
    "gist": "GIST: layout and texture",
    "hsv": "HSV: colours",
    "dinov2": "DINOv2: meaning (downloads a model once)",
}
TILE_SIZES = (64, 128, 256, 512, 1024)


class SourceBar(QWidget):
    """Menus of collections and features. The panel shows the progress of the build, `jobs`.

    `changed` is emitted with each index that is built or opened.
    """

    changed = Signal(object)

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self._repeat: Callable[[], None] | None = None
        self.jobs = JobRunner()
        self.summary = QElidingLabel()
        self.summary.setTextFormat(Qt.TextFormat.PlainText)
        self.summary.hide()
        self.menu, features = QMenu(self), QMenu(self)
        self.menu.aboutToShow.connect(self._fill_menu)
        self.features = {name: features.addAction(FEATURE_LABELS[name]) for name in BUILT_IN}
        for name, action in self.features.items():
            action.setCheckable(True)
            action.setChecked(name in DEFAULT_FEATURES)
            action.triggered.connect(self._on_features)
        if not dinov2.is_installed():
            self.features["dinov2"].setText(dinov2.INSTALL_HINT)
            self.features["dinov2"].setEnabled(False)
        choose, tune = QPushButton("Collection"), QPushButton("Features")
        choose.setStyleSheet(BOLD)
        choose.setMenu(self.menu)
        tune.setMenu(features)
        tip = "Index what was added or changed, or resume a build."
        self.update_button = button("Update", tip, self._update, self.jobs).native
        self.update_button.setEnabled(False)

        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        for place, widget in enumerate((choose, tune, self.update_button)):
            layout.addWidget(widget, 0, place)
        layout.addWidget(self.summary, 1, 0, 1, 3)

    def index(
        self, source: Any, tile: int | None = None, image: Image | None = None, **options: Any
    ) -> None:
        """Start to index a source, as `index_images` describes."""
        source = unwrap(source)
        if isinstance(source, Index):
            self.jobs.start(lambda _: source, self._on_opened)
            return
        collect: Callable[[Progress], Any]
        if isinstance(source, Shapes):
            image = unwrap(image or default_image(self._viewer))
            collect = shapes_of(self._viewer, source, image)
        elif isinstance(source, Image):
            collect = (
                tiles_of(self._viewer, source, tile) if tile else slices_of(self._viewer, source)
            )
        else:
            collect = source if callable(source) else lambda _: source
        checked = [name for name, action in self.features.items() if action.isChecked()]
        features = options.pop("features", checked)

        def build(progress: Progress) -> Index:
            return build_index(collect(progress), features, progress=progress, **options)

        self._set_repeat(partial(self.index, source, tile, image, **options))
        self._check(features)
        self.jobs.start(build, self._show)

    def open(self, path: PathLike, folder: PathLike | None = None) -> None:
        """Start to open a saved index, whose images may have moved to `folder`."""
        self.jobs.start(lambda _: open_index(path, folder=folder), self._on_opened)

    def _fill_menu(self) -> None:
        self.menu.clear()
        self._offer(self.menu, "Folder…", self._choose_folder)
        self._offer(self.menu, "Saved index…", self._choose_index)
        self._offer(self.menu, "Sample collection", partial(self.index, _sample_folder))
        self.menu.addSeparator()
        for layer in own_layers(self._viewer, Shapes):
            self._offer(self.menu, f"Shapes of “{layer.name}”", partial(self.index, layer))
        for layer in own_layers(self._viewer, Image):
            if layer.ndim > 2:
                self._offer(self.menu, f"Slices of “{layer.name}”", partial(self.index, layer))
            sizes = self.menu.addMenu(f"Tiles of “{layer.name}”".replace("&", "&&"))
            for size in TILE_SIZES:
                self._offer(sizes, f"{size} pixels", partial(self.index, layer, size))

    def _offer(self, menu: QMenu, text: str, action: Callable[[], None]) -> None:
        entry = menu.addAction(text.replace("&", "&&"))
        entry.triggered.connect(lambda *_: self.jobs.attempt(action))

    def _choose_folder(self) -> None:
        if folder := ask_folder(self, "Folder of images to search"):
            self.index(folder)

    def _choose_index(self) -> None:
        if path := ask_folder(self, "Folder that holds the index", cache_folder() / "indexes"):
            self.open(path)

    def _locate(self, index: Index) -> None:
        if folder := ask_folder(self, "Where the images are now"):
            self.open(index.path, folder)

    def _update(self) -> None:
        if self._repeat:
            self._repeat()

    def _on_features(self) -> None:
        if self._repeat:
            self.jobs.say("Press Update to index with these features.")

    def _set_repeat(self, action: Callable[[], None] | None, text: str = "Update") -> None:
        self._repeat = action
        self.update_button.setEnabled(action is not None)
        self.update_button.setText(text)

    def _on_opened(self, index: Index) -> None:
        self._set_repeat(None)
        self._check([name for name in index.features if name in BUILT_IN] or DEFAULT_FEATURES)
        if index.folder and not index.folder.is_dir():
            self._set_repeat(partial(self._locate, index), "Locate…")
            self.jobs.say("The images have moved. Press Locate to say where they are.")
        elif index.folder and set(index.features) <= set(BUILT_IN):
            self._set_repeat(partial(self.index, index.folder, path=index.path))
        self._show(index)

    def _check(self, features: Sequence[str]) -> None:
        for name, action in self.features.items():
            action.setChecked(name in features)

    def _show(self, index: Index) -> None:
        source = index.folder.name if index.folder else index.origin["name"]
        self.summary.setText(f"{len(index):,} indexed: {source}")
        self.summary.setToolTip(plain_tooltip(f"{index.folder or source}\nIndex: {index.path}"))
        self.summary.show()
        self.changed.emit(index)


def _sample_folder(progress: Progress) -> Path:
    progress("Making the sample collection", 0, 0)
    return write_collection(cache_folder() / "sample collection")
