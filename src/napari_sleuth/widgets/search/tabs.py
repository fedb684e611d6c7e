"""The Search panel's galleries, one for each way of looking at a collection."""

from collections.abc import Mapping

import pandas as pd
from qtpy.QtWidgets import QGridLayout, QLabel, QPlainTextEdit, QTabWidget, QWidget

from ...retrieval import Explanation, Index
from ..gallery import Gallery
from . import cards
from .sorting import SortTab

START = "Press Collection, and choose a folder, a layer or the sample."
BUILDING = "The images will show here once they are indexed."
NOT_YET = "Copies of the same image will be grouped here."
NO_QUERY = "Choose an image and press “More like this”, or search by a layer, a shape or a file."


class GalleryTabs(QTabWidget):
    """All items, results, classes, two rankings side by side, duplicates and skipped files."""

    def __init__(self, sort: SortTab) -> None:
        super().__init__()
        self.sort = sort
        self.setStyleSheet("QTabBar::tab { padding: 3px 3px; }")  # so that all fit a narrow dock
        self._index: Index | None = None
        self._tables: dict[QWidget, pd.DataFrame] = {}
        self.everything, self.results, self.duplicates = (Gallery(START) for _ in range(3))
        self.plain, self.diffused = Gallery(), Gallery()
        self.galleries = (
            self.everything,
            self.results,
            self.plain,
            self.diffused,
            self.duplicates,
            sort.gallery,
        )
        self.skipped = QPlainTextEdit(readOnly=True)
        self.comparison = QWidget()
        grid = QGridLayout(self.comparison)
        grid.setContentsMargins(0, 0, 0, 0)
        for place, (title, gallery) in enumerate(
            {"Plain": self.plain, "Re-ranked": self.diffused}.items()
        ):
            grid.addWidget(QLabel(title), 0, place)
            grid.addWidget(gallery, 1, place)
        for one, other in ((self.plain, self.diffused), (self.diffused, self.plain)):
            one.verticalScrollBar().valueChanged.connect(other.verticalScrollBar().setValue)
            one.chosen.connect(self._mirror)
        self.addTab(self.everything, "All")
        self.addTab(self.results, "Results")
        self.addTab(sort, "Sort")
        self.addTab(self.comparison, "Compare")
        self.addTab(self.duplicates, "Duplicates")
        self.setTabVisible(self.addTab(self.skipped, "Skipped"), False)

    @property
    def gallery(self) -> Gallery | None:
        """The gallery that the user is working in."""
        page = self.currentWidget()
        if page is self.comparison:
            return self.plain if self.plain.current else self.diffused
        page = self.sort.gallery if page is self.sort else page
        return page if isinstance(page, Gallery) else None

    @property
    def table(self) -> pd.DataFrame | None:
        """What the current tab shows."""
        if self._index is not None and self.currentWidget() is self.everything:
            return pd.DataFrame({"path": self._index.paths})
        if self.currentWidget() is self.sort:
            return self.sort.table
        return self._tables.get(self.currentWidget())

    def show_building(self, building: bool) -> None:
        """Say in the empty galleries whether the first index is on its way."""
        if self._index is None:
            for gallery in (self.everything, self.results, self.duplicates):
                gallery.placeholder = BUILDING if building else START
                gallery.viewport().update()

    def show_index(self, index: Index) -> None:
        """Show a whole collection, and forget all about the previous one."""
        self._index = index
        self._tables = {
            self.skipped: pd.DataFrame(index.skipped.items(), columns=["path", "cause"])
        }
        for gallery in self.galleries[:-1]:
            gallery.set_cards((), index.thumbnail)
        self.everything.set_cards(cards.AllCards(index), index.thumbnail)
        self.results.placeholder, self.duplicates.placeholder = NO_QUERY, NOT_YET
        self.skipped.setPlainText("\n\n".join(f"{f}\n{why}" for f, why in index.skipped.items()))
        self.setTabText(self.indexOf(self.skipped), f"Skipped ({len(index.skipped):,})")
        self.setTabVisible(self.indexOf(self.skipped), bool(index.skipped))
        if self.currentWidget() not in (self.duplicates, self.sort):
            self.setCurrentWidget(self.everything)

    def show_results(self, found: Explanation, marks: Mapping[int, bool]) -> None:
        """Show a search, and turn to it unless it is in view."""
        assert self._index is not None
        self._tables |= {self.results: found.results, self.comparison: found.results}
        load = self._index.thumbnail
        self.results.placeholder = "The collection has no other items."
        self.results.set_cards(cards.result_cards(found, marks, self._index), load)
        self.plain.set_cards(cards.plain_cards(found.plain), load)
        self.diffused.set_cards(cards.moved_cards(found.results), load)
        if self.currentWidget() is not self.comparison:
            self.setCurrentWidget(self.results)

    def show_duplicates(self, groups: pd.DataFrame) -> None:
        """Show groups of near-duplicates."""
        assert self._index is not None
        self._tables[self.duplicates] = groups
        self.duplicates.placeholder = "No image is a copy of another."
        self.duplicates.set_cards(cards.group_cards(groups), self._index.thumbnail)

    def _mirror(self) -> None:
        """Keep the highlight on one side of the comparison only."""
        (self.diffused if self.sender() is self.plain else self.plain).selectionModel().clear()
