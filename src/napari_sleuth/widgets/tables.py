"""A table of results in a tab beside the panels, to sort, visit and save."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
import numpy as np
import pandas as pd
from magicgui.widgets import PushButton
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSignalBlocker, Qt, Signal
from qtpy.QtGui import QColor, QKeyEvent, QKeySequence, QMouseEvent, QPainter
from qtpy.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QLabel,
    QStyledItemDelegate,
    QTableView,
    QWidget,
)

from ..files import write_csv, write_rows
from ..viewer.jobs import Job, counted
from . import controls
from .dialogs import CSV_FILES, ask_where
from .docks import furnish
from .gallery import SELECTED
from .jobs import JobRunner


def save_table(jobs: JobRunner, table: pd.DataFrame, name: str, start: Path | None = None) -> None:
    """Ask where, and write a table as CSV in the background."""
    if path := ask_where(jobs, "Save the table", name, CSV_FILES, start):
        done = f"Saved {counted(len(table), 'row')} to {path.name}."
        jobs.start(lambda _: write_csv(table, path), lambda _: jobs.say(done))


class ResultTable(QWidget):
    """A table in a dock of its own, which takes the place of any with the same title.

    Parameters
    ----------
    title, summary
        The name of the dock, and a line above the table.
    visit
        Returns the job that shows a row in the viewer, given its position in `table`.
    name, folder
        What saving suggests.
    """

    def __init__(
        self,
        viewer: napari.Viewer,
        title: str,
        summary: str,
        table: pd.DataFrame,
        visit: Callable[[int], Job],
        name: str,
        folder: Path | None,
    ) -> None:
        super().__init__()
        self.table, self.jobs, self.view = table, JobRunner(), _View(table)
        self.view.chosen.connect(
            lambda row: self.jobs.attempt(lambda: self.jobs.start(*visit(row)))
        )
        self.summary = QLabel(f"{summary} Click a row to see it.", wordWrap=True)
        self.summary.setTextFormat(Qt.TextFormat.PlainText)
        self.buttons: dict[str, PushButton] = {}
        self._row = controls.row()
        self.offer("Save table…", "As CSV.", lambda: save_table(self.jobs, table, name, folder))
        body = controls.column(self._row).native
        body.layout().insertWidget(0, self.summary)
        body.layout().insertWidget(1, self.view, 1)
        furnish(self, body, self.jobs)
        title = title.replace("<", "\N{FULLWIDTH LESS-THAN SIGN}")  # napari would read it as HTML
        if (old := viewer.window.dock_widgets.get(title)) is not None:
            viewer.window.remove_dock_widget(old)
            old.deleteLater()
        viewer.window.add_dock_widget(self, name=title)

    def offer(self, text: str, tooltip: str, action: Callable[[], object]) -> None:
        """Add a button."""
        main = not self.buttons
        self.buttons[text] = controls.button(text, tooltip, action, self.jobs, main=main)
        self._row.append(self.buttons[text])


class TableView(QTableView):
    """A table that can be sorted, and asks for no more cells than it shows.

    The selection is a mask kept outside Qt, whose own takes seconds with a million rows.
    """

    picked = Signal(object, bool)
    """Which rows the user has chosen, and whether they add to the selection."""

    def __init__(self) -> None:
        super().__init__()
        self.cells = _Cells(self)
        self.setModel(self.cells)
        self.setItemDelegate(_Marker(self))
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setWordWrap(False)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.horizontalHeader().setResizeContentsPrecision(20)
        self.setSortingEnabled(True)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(0)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 3)
        self._anchor, self._sized = 0, list[str]()

    def show_table(self, table: pd.DataFrame) -> None:
        """Show other rows, sorted by the same column and scrolled as far."""
        scrolled, header = self.verticalScrollBar().value(), self.horizontalHeader()
        self.cells.load(table)
        self.updateGeometries()
        self.verticalScrollBar().setValue(scrolled)
        with QSignalBlocker(header):
            header.setSortIndicator(*self.cells.sorting())
        for place, name in enumerate(table):
            self.setColumnHidden(place, name == "class" and not (table[name] != "").any())
        if len(table) and self._sized != [*table]:
            self._sized = [*table]
            for place, name in enumerate(table):  # Qt would add room for an arrow to each heading
                heading = self.fontMetrics().horizontalAdvance(str(name)) + 16
                self.setColumnWidth(place, max(heading, min(self.sizeHintForColumn(place), 240)))

    def show_selection(self, selected: np.ndarray) -> None:
        """Mark rows, and scroll to the first unless one is in sight."""
        self.cells.selected = selected
        marked, top = selected[self.cells.rows], max(self.rowAt(0), 0)
        sight = self.viewport().height() // self.verticalHeader().defaultSectionSize()
        if marked.any() and not marked[top : top + max(sight, 1)].any():
            self.verticalScrollBar().setValue(int(marked.argmax()) - sight // 2)
        if marked.any() and not marked[self._anchor : self._anchor + 1].any():
            self._anchor = int(marked.argmax())
        self.viewport().update()

    def pick(self, place: int, modifiers: Any = Qt.KeyboardModifier.NoModifier) -> None:
        """Choose the row that is shown in a place, as a click does."""
        rows, chosen = self.cells.rows, np.zeros(len(self.cells.rows), bool)
        if modifiers & Qt.KeyboardModifier.ShiftModifier:
            chosen[rows[min(place, self._anchor) : max(place, self._anchor) + 1]] = True
            self.picked.emit(chosen, True)
            return
        self._anchor, chosen[rows[place]] = place, True
        if modifiers & Qt.KeyboardModifier.ControlModifier:
            chosen ^= self.cells.selected
        self.picked.emit(chosen, False)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (place := self.rowAt(event.pos().y())) >= 0:
            self.pick(place, event.modifiers())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        count, page, key = len(self.cells.rows), self.verticalScrollBar().pageStep(), Qt.Key
        steps = {key.Key_Up: -1, key.Key_Down: 1, key.Key_PageUp: -page, key.Key_PageDown: page}
        steps |= {key.Key_Home: -count, key.Key_End: count}
        if event.key() in steps and count:
            self.pick(int(np.clip(self._anchor + steps[event.key()], 0, count - 1)))
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self.picked.emit(np.ones(count, bool), True)
        elif event.matches(QKeySequence.StandardKey.Copy):
            rows, text = self.cells.rows[self.cells.selected[self.cells.rows]], io.StringIO()
            write_rows(self.cells.table.iloc[rows], text, separator="\t")  # as spreadsheets paste
            QApplication.clipboard().setText(text.getvalue())
        else:
            event.ignore()  # Delete and the like are for the layer


class _Marker(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: Any, index: QModelIndex) -> None:
        cells = index.model()
        if cells.selected[cells.rows[index.row()]]:
            painter.fillRect(option.rect, QColor(SELECTED.replace("#", "#80")))
        super().paint(painter, option, index)


class _Cells(QAbstractTableModel):
    """`rows` are the positions in `table`, in the order in which they are shown."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._by, self._order = None, Qt.SortOrder.AscendingOrder
        self.load(pd.DataFrame())

    def load(self, table: pd.DataFrame) -> None:
        self.beginResetModel()
        self.table, self.selected = table, np.zeros(len(table), bool)
        self._columns = [column.array for _, column in table.items()]
        self.rows = self._sorted()
        self.endResetModel()

    def sorting(self) -> tuple[int, Qt.SortOrder]:
        return [*self.table].index(self._by) if self._by in self.table else -1, self._order

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if column >= 0:
            self._by, self._order = self.table.columns[column], order
            self.rows = self._sorted()
            self.parent().viewport().update()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._columns)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        cell: Any = self._columns[index.column()][self.rows[index.row()]]
        if isinstance(cell, float | np.floating):
            return "" if np.isnan(cell) else f"{cell:z.5g}" if -1e4 < cell < 1e4 else f"{cell:.0f}"
        return "" if cell is None or cell is pd.NA else str(cell)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        named = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return str(self.table.columns[section]) if named else None

    def _sorted(self) -> np.ndarray:
        if self._by not in self.table:
            return np.arange(len(self.table))
        values = self.table[self._by].reset_index(drop=True)
        if values.dtype.kind == "O":  # few texts differ, so only those are compared
            codes, texts = pd.factorize(values, use_na_sentinel=False)
            values = pd.Series(np.argsort(np.argsort([*map(str, texts)]))[codes])
        ascending = self._order == Qt.SortOrder.AscendingOrder
        kind = "quicksort" if values.dtype.kind == "f" else "stable"  # which seldom tie
        return values.sort_values(ascending=ascending, kind=kind).index.to_numpy()


class _View(QTableView):
    chosen = Signal(int)

    def __init__(self, table: pd.DataFrame) -> None:
        super().__init__()
        self.setModel(_Model(table, self))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.horizontalHeader().setResizeContentsPrecision(20)
        self.setSortingEnabled(True)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.selectionModel().selectionChanged.connect(self._on_selection)

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self.resizeColumnsToContents()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        super().keyPressEvent(event)
        event.accept()  # or napari would take the arrow keys for its own sliders

    def _on_selection(self) -> None:
        for index in self.selectionModel().selectedRows():
            self.chosen.emit(int(self.model().rows[index.row()]))


class _Model(QAbstractTableModel):
    def __init__(self, table: pd.DataFrame, parent: QWidget) -> None:
        super().__init__(parent)
        self._table = table.reset_index(drop=True)
        self._cells = table.to_numpy(object)
        self.rows = np.arange(len(table))

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return self._cells.shape[0]

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return self._cells.shape[1]

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        cell = self._cells[self.rows[index.row()], index.column()]
        if isinstance(cell, float):
            return "" if np.isnan(cell) else f"{cell:.5g}" if abs(cell) < 1e4 else f"{cell:.0f}"
        return str(cell)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        named = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return str(self._table.columns[section]) if named else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if column >= 0:
            values = self._table.iloc[:, column]
            values = values.astype(str) if values.dtype == object else values
            self.beginResetModel()
            ascending = order == Qt.SortOrder.AscendingOrder
            self.rows = values.sort_values(ascending=ascending, kind="stable").index.to_numpy()
            self.endResetModel()
