"""The Results dock: a table and a plot under the canvas, which select each other's rows."""

from collections.abc import Callable
from typing import Any

import napari
import numpy as np
import pandas as pd
from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLabel,
    QSizePolicy,
    QSplitter,
    QVBoxLayout,
    QWidget,
)

from ..viewer.layers import unwrap
from ..viewer.plots import Histogram, Scatter, numeric_columns
from ..viewer.results import Results
from . import controls
from .dialogs import CSV_FILES, ask_where
from .docks import TITLE_END, connect_while_open
from .gallery import plain_tooltip
from .jobs import JobRunner
from .plots import PlotView
from .tables import TableView

TITLE = "Results" + TITLE_END
HEIGHT = 220
SETTLE_MS = 60  # a dragged slider makes many changes
COUNT = "count"


def open_results(viewer: napari.Viewer) -> ResultsPanel:
    """Return the Results dock, opened under the canvas."""
    window = unwrap(viewer).window
    if (panel := window.dock_widgets.get(TITLE)) is None:
        panel = ResultsPanel(Results.of(viewer))
        dock = window.add_dock_widget(panel, name=TITLE, area="bottom")
        # The layers and the tool keep the window's whole height.
        dock.window().setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        dock.window().setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        dock.window().resizeDocks([dock], [HEIGHT], Qt.Orientation.Vertical)
    panel.parent().show()
    panel.parent().raise_()
    return panel


class ResultsPanel(QWidget):
    """A view of `Results`, which has them measured for as long as it is shown."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results, self.view, self.plot = results, TableView(), PlotView()
        # Looking at a row must not cancel the measuring, nor either of them a save.
        self.updates, self.visits, self.profiles, self.jobs = (JobRunner() for _ in range(4))
        self.summary = QLabel(textFormat=Qt.TextFormat.PlainText)
        self.summary.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.up, self.across = self._chooser("Up the plot", 4), self._chooser("Across the plot", 7)
        self.buttons: dict[str, Any] = {}
        self._buttons = controls.row()
        self._timer = QTimer(self, interval=SETTLE_MS, singleShot=True)
        self._timer.timeout.connect(self._update)
        self.view.picked.connect(self._pick)
        self.plot.picked.connect(self._pick)
        self._lay_out()
        links = [
            (results.outdated, self._update_soon),
            (results.changed, self._show_table),
            (results.selection_changed, self._show_selection),
        ]
        connect_while_open(self, links)
        self._show_table()

    def wait(self) -> pd.DataFrame:
        """Return the table, once it is up to date."""
        self._timer.stop()
        self._update()
        self.updates.wait()
        return self.results.table

    def sizeHint(self) -> QSize:
        return QSize(600, HEIGHT)

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._update()

    def _lay_out(self) -> None:
        head, axes, side, halves = QHBoxLayout(), QHBoxLayout(), QWidget(), QSplitter()
        head.addWidget(self.summary, 1)
        head.addWidget(self._buttons.native)
        for widget, share in ((self.up, 1), (QLabel("by"), 0), (self.across, 2)):
            axes.addWidget(widget, share)
        column = QVBoxLayout(side)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        column.addWidget(self.plot, 1)
        column.addLayout(axes)
        halves.addWidget(self.view)
        halves.addWidget(side)
        halves.setSizes([2000, 1000])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 2, 6, 2)
        layout.setSpacing(2)
        layout.addLayout(head)
        layout.addWidget(halves, 1)
        for runner in (self.updates, self.visits, self.profiles, self.jobs):
            layout.addWidget(runner)

    def _chooser(self, tooltip: str, letters: int) -> QComboBox:
        box = QComboBox(toolTip=tooltip, minimumContentsLength=letters, maxVisibleItems=20)
        box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        box.currentIndexChanged.connect(self._show_plot)
        return box

    def _update_soon(self) -> None:
        if self.isVisible() and not self._timer.isActive():
            self._timer.start()

    def _update(self) -> None:
        if self.results.stale:
            self.updates.attempt(lambda: self.updates.start(*self.results.updating()))

    def _show_table(self) -> None:
        results = self.results
        self.view.show_table(results.table)
        if len(results.table):
            columns = numeric_columns(results.table)
            for box, names in ((self.up, [COUNT, *columns]), (self.across, columns)):
                _offer(box, names)
        self._show_buttons()
        self._show_plot()
        self._show_selection()

    def _show_buttons(self) -> None:
        results, kinds = self.results, {"Save table…": "table"}
        kinds |= {} if results.objects is None else {"Summary…": "summary"}
        kinds |= {"Profiles…": "profiles"} if results.has_paths else {}
        if [*self.buttons] == (texts := [*kinds, *results.sheet.actions]):
            return

        def action(text: str) -> Callable[[], object]:
            return lambda: (
                self._save(kinds[text]) if text in kinds else results.sheet.actions[text]()
            )

        tooltips = {text: f"Save the {what} as CSV." for text, what in kinds.items()}
        self.buttons = {
            text: controls.button(text, tooltips.get(text, ""), action(text), self.jobs, main=not n)
            for n, text in enumerate(texts)
        }
        self._buttons.clear()
        self._buttons.extend(self.buttons.values())

    def _show_plot(self, *_: object) -> None:
        table, x, y = self.results.table, self.across.currentText(), self.up.currentText()
        plot: Histogram | Scatter | None = None
        if len(table) and x in table:
            scatter = self.up.currentIndex() > 0 and y in table
            plot = Scatter(table[x], table[y]) if scatter else Histogram(table[x])
        self.plot.draw_profile(None)
        self.plot.draw(plot, self.results.selected)

    def _show_selection(self) -> None:
        results = self.results
        self.summary.setText(results.summary)
        self.summary.setToolTip(plain_tooltip(results.summary))
        self.view.show_selection(results.selected)
        self.plot.draw(self.plot.plot, results.selected)
        if self.isVisible() and (load := results.profiling()):
            self.profiles.start(load, self._show_profile)
        else:
            self.plot.draw_profile(None)

    def _show_profile(self, profile: pd.DataFrame) -> None:
        if self.results.profiling():
            first = profile.columns.str.startswith("distance").argmax()
            self.plot.draw_profile(profile.iloc[:, first:])

    def _pick(self, rows: np.ndarray, adding: bool) -> None:
        self.results.select(rows | self.results.selected if adding else rows)
        if rows.sum() == 1 and not adding:
            self.visits.attempt(lambda: self._visit(int(rows.argmax())))

    def _visit(self, row: int) -> None:
        if job := self.results.visit(row):
            self.visits.start(*job)

    def _save(self, what: str) -> None:
        sheet = self.results.sheet
        name = (sheet.name or sheet.title).removesuffix(".csv") + f" {what}" * (what != "table")
        if path := ask_where(self, f"Save the {what}", name, CSV_FILES, sheet.folder):
            self.jobs.start(self.results.saving(path, what).work, self.jobs.say)


def _offer(box: QComboBox, names: list[str]) -> None:
    """Change a list's entries, and keep the one that was chosen if it is still there."""
    if names != [box.itemText(n) for n in range(box.count())]:
        chosen = box.currentText()
        box.blockSignals(True)
        box.clear()
        box.addItems(names)
        box.view().setMinimumWidth(box.view().sizeHintForColumn(0) + 24)
        box.setCurrentIndex(max(box.findText(chosen), 0))
        box.blockSignals(False)
