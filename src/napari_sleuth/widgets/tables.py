"""A table of results in a tab beside the panels, to sort, visit and save."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
import numpy as np
import pandas as pd
from magicgui.widgets import PushButton
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QKeyEvent
from qtpy.QtWidgets import QAbstractItemView, QLabel, QTableView, QWidget

from ..files import write_csv
from ..viewer.jobs import Job, counted
from . import controls
from .dialogs import CSV_FILES, ask_where
from .docks import furnish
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
