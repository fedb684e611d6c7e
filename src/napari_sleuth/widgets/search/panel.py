"""The Search panel."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import napari
import pandas as pd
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

from ...images import read_image
from ...images.reading import SUFFIXES
from ...progress import Progress
from ...retrieval import Explanation, Index
from ...retrieval.ranking.ranker import Query
from ...viewer.jobs import counted
from ...viewer.layers import default_image, remove_previews
from ...viewer.planes import unwrap
from ...viewer.search.queries import PendingQuery, current_shapes, query_from
from ...viewer.search.results import FRAME, reveal
from ...viewer.showing import add_file
from ..controls import SPACING, button
from ..dialogs import ask_file
from ..docks import furnish
from ..jobs import JobRunner
from ..tables import save_table
from .query import QueryStrip
from .sources import SourceBar
from .tabs import GalleryTabs

MOST_RESULTS = 10_000


class SearchPanel(QWidget):
    """Indexes a collection, and shows the items most like a query.

    Attributes
    ----------
    index
        The index that is being searched.
    marks
        Whether each item that the user has judged for this query is right.
    """

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer = unwrap(napari_viewer)
        self.index: Index | None = None
        self.marks: dict[int, bool] = {}
        self._pending: PendingQuery | None = None
        self.sources, self.strip, self.tabs = SourceBar(self.viewer), QueryStrip(), GalleryTabs()
        self.searches = JobRunner()
        self.size_slider = QSlider(Qt.Orientation.Horizontal, minimum=48, maximum=192, value=96)
        self.size_slider.setToolTip("Thumbnail size")
        self.limit = QSpinBox(minimum=1, maximum=MOST_RESULTS, value=50, keyboardTracking=False)
        self.limit.setSuffix(" results")
        self.buttons: dict[str, QPushButton] = {}
        self._lay_out()

        self.sources.changed.connect(self._on_index)
        self.sources.jobs.busy_changed.connect(self.tabs.show_building)
        self.limit.valueChanged.connect(self._refresh)
        self.tabs.currentChanged.connect(self._on_tab)
        for gallery in self.tabs.galleries:
            self.size_slider.valueChanged.connect(gallery.set_thumbnail_size)
            gallery.chosen.connect(self._on_chosen)
            gallery.opened.connect(self.buttons["Open"].click)
        self._enable()

    def search(
        self,
        query: Any,
        limit: int | None = None,
        right: Iterable[Any] = (),
        wrong: Iterable[Any] = (),
    ) -> None:
        """Start a search, as `find_similar` describes."""
        if (index := self.index) is None:
            raise ValueError("There is nothing to search yet. Index a collection first.")
        if limit is not None and not 1 <= limit <= MOST_RESULTS:
            raise ValueError(f"The gallery shows 1 to {MOST_RESULTS:,} results, not {limit}.")
        pending = query_from(self.viewer, index, query)
        marks = {index.number(x): True for x in right} | {index.number(x): False for x in wrong}
        self._pending = None
        self.limit.setValue(limit or self.limit.value())
        self._start(pending, marks)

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
                "The image under the selected shape, or the last one drawn",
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
        rows = [[self.sources], by, [self.strip], [self.tabs], on_item]
        layout = QVBoxLayout(body := QWidget())
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        for widgets in (*rows, [self.size_slider, self.limit, export]):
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
        """The number of the highlighted item, or None."""
        card = None if self.tabs.gallery is None else self.tabs.gallery.current
        return None if card is None else card.key

    def _enable(self) -> None:
        chosen = self._item is not None
        states = dict.fromkeys(self.buttons, self.index is not None)
        states |= dict.fromkeys(("More like this", "Open"), chosen)
        states |= dict.fromkeys(("Right", "Wrong"), chosen and self._pending is not None)
        for text, enabled in states.items():
            self.buttons[text].setEnabled(enabled)

    def _on_index(self, index: Index) -> None:
        self.searches.cancel()
        self.searches.say("")
        self.index, self._pending, self.marks = index, None, {}
        self.strip.hide()
        remove_previews(self.viewer, FRAME)
        self.tabs.show_index(index)
        self._on_tab()

    def _on_tab(self) -> None:
        self._enable()
        tabs, index = self.tabs, self.index
        if index and tabs.currentWidget() is tabs.duplicates and tabs.table is None:
            self.searches.start(lambda p: index.near_duplicates(progress=p), self._on_duplicates)

    def _on_duplicates(self, groups: pd.DataFrame) -> None:
        self.tabs.show_duplicates(groups)
        if len(groups):
            found = f"{counted(len(groups), 'image')} in {counted(groups.group.nunique(), 'group')}"
            self.searches.say(f"Near-duplicates: {found}. Export… saves the list.")

    def _on_chosen(self) -> None:
        self._enable()
        if self.index and "layer" in self.index.origin and self._item is not None:
            self.searches.attempt(self._open)

    def _search_item(self) -> None:
        self.search(self._item)

    def _search_file(self, kinds: str) -> None:
        if file := ask_file(self, "Image to search by", kinds):
            self.search(file)

    def _mark(self, right: bool) -> None:
        """Mark the highlighted result, or take the same mark back."""
        item, marks = self._item, dict(self.marks)
        if marks.pop(item, None) != right:
            marks[item] = right
        if self._pending is not None and self.tabs.gallery is not None:
            self._start(self._pending, marks, self.tabs.gallery.currentIndex().row() + right)

    def _refresh(self) -> None:
        if self._pending is not None:
            self._start(self._pending, self.marks)

    def _start(self, pending: PendingQuery, marks: dict[int, bool], row: int | None = None) -> None:
        """Search in the background, then highlight a row so that the user can go on marking."""
        index, limit = self.index, self.limit.value()
        assert index is not None
        right, wrong = ([item for item in marks if marks[item] == kind] for kind in (True, False))

        def work(progress: Progress) -> tuple[Query, Explanation]:
            progress("Searching", 0, 0)
            query = pending.encode()
            return query, index.explain(query, limit, right=right, wrong=wrong)

        def show(outcome: tuple[Query, Explanation]) -> None:
            query, found = outcome
            self._pending, self.marks = replace(pending, encode=lambda: query), marks
            self.strip.show_query(pending.name, index.thumbnail(query), found.weights)
            self.tabs.show_results(found, marks)
            if (gallery := self.tabs.gallery) is not None and gallery.cards:
                gallery.scrollToTop()
                if row is not None:
                    gallery.choose(min(row, len(gallery.cards) - 1))
            self._enable()

        self.searches.start(work, show)

    def _open(self) -> None:
        assert self.index is not None
        if self.index.folder:
            path = self.index.path_of(self._item)
            self.searches.start(lambda _: read_image(path), partial(add_file, self.viewer, path))
        elif "layer" in self.index.origin:
            reveal(self.viewer, self.index, self._item)
        else:
            raise ValueError("This index was built from arrays, so there is no image to open.")

    def _export(self) -> None:
        if (table := self.tabs.table) is None:
            raise ValueError("This tab has nothing to export yet.")
        assert self.index is not None
        name, folder = self.tabs.tabText(self.tabs.currentIndex()).lower(), self.index.folder
        save_table(self.searches, table, name, folder and folder.parent)
