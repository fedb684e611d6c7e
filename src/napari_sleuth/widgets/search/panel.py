"""The Search panel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import napari
from qtpy.QtCore import Qt
from qtpy.QtGui import QAction
from qtpy.QtWidgets import (
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSlider,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from ...images import SUFFIXES
from ...retrieval import PublishedMethod
from ...viewer.layers import default_image, unwrap
from ...viewer.search.actions import find_duplicates, find_similar, show_result
from ...viewer.search.model import MOST_RESULTS, Search
from ...viewer.search.queries import PendingQuery, current_shapes
from ...viewer.warming import prepare_kernels
from ...viewer.workspace import Workspace
from ..controls import SPACING, button
from ..dialogs import ask_file
from ..docks import connect_while_open, furnish, show_messages
from ..jobs import JobRunner
from ..tables import save_table
from .query import QueryStrip
from .sorting import SortTab
from .sources import SourceBar
from .tabs import GalleryTabs


class SearchPanel(QWidget):
    """Indexes a collection, and shows the items most like a query. Its state is in `model`."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer = unwrap(napari_viewer)
        self.model = model = Workspace.of(self.viewer).part(Search)
        self.sources, self.strip, self.searches = SourceBar(self.viewer), QueryStrip(), JobRunner()
        self.tabs = GalleryTabs(SortTab(self.viewer, self.searches))
        self.size_slider = QSlider(Qt.Orientation.Horizontal, minimum=48, maximum=192, value=96)
        self.size_slider.setToolTip("Thumbnail size")
        self.limit = QSpinBox(minimum=1, maximum=MOST_RESULTS, keyboardTracking=False)
        self.limit.setSuffix(" results")
        self.limit.setValue(model.limit)
        self.buttons: dict[str, QPushButton] = {}
        self._next_row: int | None = None
        self._lay_out()

        self.sources.jobs.busy_changed.connect(self.tabs.show_building)
        self.sources.options.ranking_chosen.connect(self._on_ranking)
        self.limit.valueChanged.connect(self._on_limit)
        self.tabs.currentChanged.connect(self._on_tab)
        for gallery in self.tabs.galleries:
            self.size_slider.valueChanged.connect(gallery.set_thumbnail_size)
            gallery.chosen.connect(self._on_chosen)
            gallery.opened.connect(self.buttons["Open"].click)
        links = [
            (model.index_changed, self._show_index),
            (model.results_changed, self._show_results),
            (model.duplicates_changed, self._show_duplicates),
        ]
        connect_while_open(self, links)
        prepare_kernels("retrieval.warming")
        show_messages(self, self.viewer, self.searches)
        for _, show in links:
            show()

    def search(self, query: Any, **options: Any) -> None:
        """Start a search, as `find_similar` describes."""
        self.searches.start(*find_similar.job(self.viewer, query, **options))

    def _lay_out(self) -> None:
        viewer, files = self.viewer, " ".join(f"*{suffix}" for suffix in SUFFIXES)
        by = [
            QLabel("Search by"),
            self._button(
                "Layer",
                "The displayed slice of the selected image layer",
                lambda: self.search(default_image(viewer)),
            ),
            self._button(
                "Shape",
                "Find what is under the selected shape, or the last one drawn, inside the images",
                lambda: self.search(current_shapes(viewer)),
            ),
            self._button("File…", "An image file", partial(self._search_file, f"Images ({files})")),
        ]
        on_item = [
            self._button("More like this", "Search by this image", self._search_item, "M"),
            self._button("Right", "Bring up more like this result", partial(self._mark, True), "R"),
            self._button("Wrong", "Drop this result and its like", partial(self._mark, False), "W"),
            self._button("Open", "Show it in the viewer (double-click)", self._open, "O"),
        ]
        export = self._button("Export…", "Save what this tab shows as CSV", self._export)
        # Every control is above the galleries, which give way when a message needs room.
        rows = [[self.sources], by, on_item, [self.size_slider, self.limit, export]]
        layout = QVBoxLayout(body := QWidget())
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        for widgets in (*rows, [self.strip], [self.tabs]):
            row = QHBoxLayout()
            for widget in widgets:
                row.addWidget(widget)
            layout.addLayout(row, stretch=self.tabs in widgets)
        furnish(self, body, self.sources.jobs, self.searches)

    def _button(self, text: str, tip: str, act: Callable[[], None], key: str = "") -> QPushButton:
        """Return a button. With a key, it is also in the galleries' context menus."""
        tip, main = f"{tip}. Key: {key}" if key else f"{tip}.", key == "M"
        self.buttons[text] = widget = button(text, tip, act, self.searches, main=main).native
        if key:
            action = QAction(text, self)
            action.setShortcut(key)
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            action.triggered.connect(widget.click)
            for gallery in self.tabs.galleries:
                gallery.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
                gallery.addAction(action)
        return widget

    @property
    def _item(self) -> Any:
        """The number of the highlighted item."""
        self.model.need_index()
        if self.tabs.gallery is None or (card := self.tabs.gallery.current) is None:
            raise ValueError("Click a thumbnail first.")
        return card.key

    def _show_index(self) -> None:
        if (index := self.model.index) is not None:
            self.sources.show_index(index)
            self.tabs.show_index(index)
            self._on_tab()

    def _show_results(self) -> None:
        model, row, self._next_row = self.model, self._next_row, None
        self.sources.options.show_ranking(model.rerank)
        if (results := model.results) is None:
            return
        self.limit.setValue(model.limit)
        thumbnail = model.need_index().thumbnail(results.query)
        self.strip.show_query(results.name, thumbnail, results.explanation.weights)
        self.tabs.show_results(results.explanation, results.marks)
        if (gallery := self.tabs.gallery) is not None and gallery.cards:
            gallery.scrollToTop()
            if row is not None:  # so that the user can go on marking
                gallery.choose(min(row, len(gallery.cards) - 1))

    def _show_duplicates(self) -> None:
        if self.model.duplicates is not None:
            self.tabs.show_duplicates(self.model.duplicates)

    def _on_tab(self) -> None:
        self.strip.setVisible(
            bool(self.model.results) and self.tabs.currentWidget() is not self.tabs.sort
        )
        is_open = self.tabs.currentWidget() is self.tabs.duplicates
        if is_open and self.model.index and self.model.duplicates is None:
            self.searches.start(*find_duplicates.job(self.viewer))

    def _on_chosen(self) -> None:
        if "layer" in self.model.need_index().origin:
            self.searches.attempt(lambda: show_result.job(self.viewer, self._item).run())

    def _on_limit(self, limit: int) -> None:
        if limit != self.model.limit:
            self.model.limit = limit
            self._repeat()

    def _on_ranking(self, method: bool | PublishedMethod) -> None:
        self.model.rerank = method
        self._repeat({})

    def _search_item(self) -> None:
        self.search(self._item)

    def _search_file(self, kinds: str) -> None:
        if file := ask_file(self, "Image to search by", kinds):
            self.search(file)

    def _mark(self, right: bool) -> None:
        """Mark the highlighted result, or take the same mark back."""
        if self.model.results is None or self.tabs.gallery is None:
            raise ValueError("Search first. Then mark the results that are right or wrong.")
        if self.model.rerank is not True:
            raise ValueError("Marks work with the automatic ranking. Choose it under Options.")
        item, marks = self._item, dict(self.model.results.marks)
        if marks.pop(item, None) != right:
            marks[item] = right
        self._next_row = self.tabs.gallery.currentIndex().row() + right
        self._repeat(marks)

    def _repeat(self, marks: dict[int, bool] | None = None) -> None:
        """Search by the same query again, with its marks or with others."""
        if (results := self.model.results) is not None:
            judged = results.marks if marks is None else marks
            right, wrong = ([x for x in judged if judged[x] == kind] for kind in (True, False))
            self.search(PendingQuery(results.name, lambda: results.query), right=right, wrong=wrong)

    def _open(self) -> None:
        self.searches.start(*show_result.job(self.viewer, self._item))

    def _export(self) -> None:
        if (table := self.tabs.table) is None:
            raise ValueError("This tab has nothing to export yet.")
        name, folder = (
            self.tabs.tabText(self.tabs.currentIndex()).lower(),
            self.model.need_index().folder,
        )
        save_table(self.searches, table, name, folder and folder.parent)
