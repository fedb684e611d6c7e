"""A view of a table of any length, to sort and to pick rows from."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSignalBlocker, Qt, Signal
from qtpy.QtGui import QColor, QKeyEvent, QKeySequence, QMouseEvent, QPainter
from qtpy.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QStyledItemDelegate,
    QTableView,
    QWidget,
)

from ..files import write_csv, write_rows
from ..viewer.jobs import counted
from .dialogs import CSV_FILES, ask_where
from .gallery import SELECTED
from .jobs import JobRunner


def save_table(jobs: JobRunner, table: pd.DataFrame, name: str, start: Path | None = None) -> None:
    """Ask where, and write a table as CSV in the background."""
    if path := ask_where(jobs, "Save the table", name, CSV_FILES, start):
        done = f"Saved {counted(len(table), 'row')} to {path.name}."
        jobs.start(lambda _: write_csv(table, path), lambda _: jobs.say(done))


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
