"""The controls for going through a table of objects, which the Trace and Project panels share."""

import math
from dataclasses import replace

import napari
import numpy as np
from magicgui.widgets import FloatSlider, Label
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QInputDialog
from superqt import QDoubleRangeSlider

from ..objects import Object, Objects
from ..objects.guesses import LOWEST_SCORE
from ..viewer.jobs import counted
from ..viewer.objects.classes import UNCLASSED, Classes
from ..viewer.review import edits
from ..viewer.workspace import Workspace, redo, undo
from .controls import button, chooser, column, field, row
from .docks import connect_while_open
from .jobs import JobRunner

SETTLE_MS = 60


class ReviewControls:
    """Undo and redo, the classes, and sliders that filter guesses by score and by size."""

    def __init__(self, viewer: napari.Viewer, jobs: JobRunner) -> None:
        self._workspace, self._jobs = Workspace.of(viewer), jobs
        self._classes = self._workspace.part(Classes)
        self._table: Objects | None = None
        self.undo = button("Undo", "", lambda: undo(viewer), jobs)
        self.redo = button("Redo", "", lambda: redo(viewer), jobs)
        self.count = Label()
        self.label = chooser(self._class_choices, tooltip="The class of the selected objects.")
        self.label.native.activated.connect(lambda _: jobs.attempt(self._give_class))
        name = button("Name…", "Name the class shown, or add one.", self._name_class, jobs)
        self.score = FloatSlider(min=LOWEST_SCORE, max=1, step=0.01, value=0.5, readout=False)
        self.score.tooltip = "The least score of the found objects that count, in the class shown."
        # By the logarithm of the area, between the smallest and the largest guess.
        self.size = QDoubleRangeSlider(Qt.Orientation.Horizontal)
        self.size.setToolTip("The smallest and the largest of the found objects that count.")
        self.size.setRange(0, 1)
        self.size.setValue((0, 1))
        self._level, self._areas = Label(), (1.0, 1.0)
        size = field("Size", Label())
        size.native.layout().insertWidget(1, self.size, 9)
        self.sliders = column(field("Score", self.score, self._level), size)
        self.classes = field("Class", self.label, name)
        self.widget = column(row(self.count, self.undo, self.redo), self.sliders, self.classes)
        self.widget[0].native.layout().setStretch(0, 1)

        self._settle = QTimer(self.widget.native, singleShot=True, interval=SETTLE_MS)
        self._settle.timeout.connect(lambda: jobs.attempt(self._apply))
        self.score.changed.connect(self._on_slider)
        self.size.valueChanged.connect(self._on_slider)
        links = [(self._workspace.history.changed, self._show), (self._classes.changed, self._show)]
        connect_while_open(self.widget.native, links)
        self._follow = connect_while_open(self.widget.native)
        self._show()

    def show(self, table: Objects | None) -> None:
        """Work on another table, or on none."""
        self._table = table
        names = () if table is None else ("changed", "thresholds_changed", "selection_changed")
        self._follow((getattr(table, name), self._show) for name in names)
        self._show()

    def _class_choices(self) -> list[tuple[str, str]]:
        names = enumerate(self._classes.names, 1)
        return [("0  no class", ""), *((f"{key}  {name}", name) for key, name in names)]

    def _show(self) -> None:
        history, table = self._workspace.history, self._table or Objects()
        for widget, name in ((self.undo, history.undo_name), (self.redo, history.redo_name)):
            widget.enabled = bool(name)
            widget.tooltip = (
                f"{widget.text}: {name}" if name else f"Nothing to {widget.text.lower()}"
            )
        count = len({each.number for each in table.accepted()})
        self.count.value = "" if self._table is None else counted(count, "object")
        self.classes.native.setVisible(bool(len(table)))
        self._show_classes([table[id] for id in table.selected])
        guesses = [each.geometry.area for each in table if each.is_guess]
        self.sliders.native.setVisible(bool(guesses))
        if guesses and not self._settle.isActive():
            thresholds, self._areas = table.thresholds, (max(min(guesses), 1), max(guesses) + 2)
            score = thresholds.by_label.get(self.label.value, thresholds.score)
            places = np.interp(np.log(np.add(thresholds.areas, 1e-9)), np.log(self._areas), (0, 1))
            with self.score.changed.blocked():
                self.score.value = float(np.clip(score, LOWEST_SCORE, 1))
            self.size.blockSignals(True)
            self.size.setValue(tuple(places.tolist()))
            self.size.blockSignals(False)
            self._level.value = f"≥ {score:.2f}"

    def _show_classes(self, selected: list[Object]) -> None:
        with self.label.changed.blocked():
            self.label.reset_choices()
            if selected and selected[0].label in self.label.choices:
                self.label.value = selected[0].label
        for number, name in enumerate(self.label.choices):
            (swatch := QPixmap(10, 10)).fill(
                QColor(self._classes.colour(name) if name else UNCLASSED)
            )
            self.label.native.setItemIcon(number, QIcon(swatch))

    def _on_slider(self, _: object) -> None:
        self._level.value = f"≥ {self.score.value:.2f}"
        self._settle.start()

    def _apply(self) -> None:
        if self._table is None:
            return
        low, high = self.size.value()
        least, most = np.exp(np.interp((low, high), (0, 1), np.log(self._areas))).tolist()
        areas = (least if low > 0 else 0, most if high < 1 else math.inf)
        new, score = replace(self._table.thresholds, areas=areas), round(self.score.value, 2)
        if label := self.label.value:
            new = replace(new, by_label={**new.by_label, label: score})
        else:
            new = replace(new, score=score)
        self._table.thresholds = new

    def _give_class(self) -> None:
        if self._table is not None and self._table.selected:
            edits.classify(self._table, self._table.selected, self.label.value)
        self._show()

    def _name_class(self) -> None:
        old = self.label.value
        title = "Rename the class" if old else "New class"
        new, accepted = QInputDialog.getText(self._jobs, title, "Name", text=old)
        if accepted and (new := new.strip()):
            self._classes.rename(old, new) if old else self._classes.colour(new)
