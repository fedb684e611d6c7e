"""The Sort tab: the classes, and a gallery that is sorted anew after every label."""

from collections import Counter
from functools import partial

import napari
import numpy as np
import pandas as pd
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor, QDragMoveEvent, QDropEvent, QIcon, QPixmap
from qtpy.QtWidgets import (
    QComboBox,
    QGridLayout,
    QInputDialog,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QWidget,
)

from ...viewer.objects.classes import Classes
from ...viewer.search.model import Search
from ...viewer.search.sorting import Sorting, apply_classes, classify_items, propose_groups
from ...viewer.workspace import Workspace
from ..controls import SPACING, button
from ..docks import connect_while_open
from ..gallery import Gallery, plain_tooltip
from ..jobs import JobRunner
from .cards import SortedCards
from .options import feature_word

UNSURE, BY_CLASS, GROUPS = "Least certain first", "By class", "Proposed groups"
HINT = "Select thumbnails and press 1 to 9, or drag them to a class. 0 takes a class back."


class ClassList(QListWidget):
    """A row for each class, and a last one for a new class. Thumbnails can be dropped on them."""

    dropped = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedHeight(5 * self.fontMetrics().height() + 6)
        self.setToolTip("Drop thumbnails on a class. Double-click to name it.")

    def dragEnterEvent(self, event: QDropEvent) -> None:
        event.acceptProposedAction() if isinstance(event.source(), Gallery) else event.ignore()

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        self.setCurrentItem(self.itemAt(event.position().toPoint()))
        event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        row = self.indexAt(event.position().toPoint()).row()
        event.acceptProposedAction()
        self.dropped.emit(row + 1 if row >= 0 else self.count())


class SortTab(QWidget):
    """Shows the viewer's `Sorting`, and sorts only while it is in view."""

    def __init__(self, viewer: napari.Viewer, jobs: JobRunner) -> None:
        super().__init__()
        workspace = Workspace.of(viewer)
        self._viewer, self._jobs, self._is_stale = viewer, jobs, True
        self._search, self._names = workspace.part(Search), workspace.part(Classes)
        self.model = workspace.part(Sorting)
        self.class_list, self.gallery, self.order = ClassList(), Gallery(), QComboBox()
        self.gallery.allow_dragging()
        self.order.addItems([UNSURE, BY_CLASS, GROUPS])
        tip = "Give every object its class, in the layers and the tables."
        self.apply = button("Apply", tip, self._apply, jobs, main=True).native
        self._hint = QLabel(HINT, wordWrap=True)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, SPACING, 0, 0)
        layout.setSpacing(SPACING)
        layout.addWidget(self.order, 0, 0)
        layout.addWidget(self.apply, 0, 1)
        for row, widget in enumerate((self.class_list, self._hint, self.gallery), 1):
            layout.addWidget(widget, row, 0, 1, 2)
        layout.setRowStretch(3, 1)

        self.order.activated.connect(self.refresh)
        self.class_list.itemDoubleClicked.connect(self._rename)
        for signal in (self.gallery.numbered, self.class_list.dropped):
            signal.connect(self._on_key)
        links = [
            (self._search.index_changed, self._on_examples),
            (self.model.examples_changed, self._on_examples),
            (self.model.sorted, self._show),
            (self._names.changed, self._show_classes),
        ]
        connect_while_open(self, links)

    @property
    def table(self) -> pd.DataFrame | None:
        """What the gallery shows."""
        if self.order.currentText() == GROUPS:
            return self.model.groups
        return self.model.classes if self.model.can_sort else None

    def showEvent(self, event: object) -> None:
        super().showEvent(event)
        self.refresh()

    def refresh(self) -> None:
        """Show what is known, and start to find out what is not."""
        if self._search.index is None or not self.isVisible():
            return
        if self.order.currentText() == GROUPS and self.model.groups is None:
            self._jobs.start(*propose_groups.job(self._viewer))
        elif self._is_stale and self.model.can_sort:
            self._jobs.start(*classify_items.job(self._viewer).then(self._on_fresh))
            if self.model.classes is not None:
                return
        self._show()

    def _on_fresh(self, _: object) -> None:
        self._is_stale = False

    def _on_examples(self) -> None:
        self._is_stale = True
        self.refresh()

    def _on_key(self, key: int) -> None:
        self._jobs.attempt(partial(self._label, key))

    def _label(self, key: int) -> None:
        if not (cards := self.gallery.selected):
            raise ValueError("Select some thumbnails first.")
        self.model.label(dict.fromkeys((card.key for card in cards), self._names.of_key(key)))

    def _rename(self, item: QListWidgetItem) -> None:
        old = item.data(Qt.ItemDataRole.UserRole)
        new, accepted = QInputDialog.getText(self, "Name the class", "Name", text=old)
        if accepted and (new := new.strip()):
            self._names.rename(old, new) if old else self._names.colour(new)

    def _apply(self) -> None:
        self._jobs.start(*apply_classes.job(self._viewer))

    def _show(self) -> None:
        if (index := self._search.index) is None:
            return
        table, order = self.table, np.arange(len(index))
        if table is not None and "group" in table:
            order = np.lexsort((-table["typical"], table["group"]))
        elif table is not None and self.order.currentText() == BY_CLASS:
            keys = pd.Index(self._names.names).get_indexer(table["class"])
            order = np.lexsort((-table["confidence"], keys))
        elif table is not None:
            order = np.argsort(table["confidence"].to_numpy(), kind="stable")
        cards = SortedCards(index, order, table, self.model.examples, self._names)
        # The highlight stays where it was, on whatever is now to be judged there.
        self.gallery.replace_cards(cards, index.thumbnail)
        self._show_classes()

    def _show_classes(self) -> None:
        table = self.model.classes if self.model.can_sort else None
        given = Counter(self.model.examples.values())
        totals = {} if table is None else table["class"].value_counts()
        self.class_list.clear()
        for key, name in enumerate([*self._names.names, ""], 1):
            counts = f": {totals.get(name, 0):,}" * (table is not None)
            text = f"{key}  {name}{counts} ({given[name]} by hand)" if name else f"{key}  new class"
            item = QListWidgetItem(text, self.class_list)
            item.setData(Qt.ItemDataRole.UserRole, name)
            (swatch := QPixmap(10, 10)).fill(QColor(self._names.colour(name) if name else "gray"))
            item.setIcon(QIcon(swatch))
        weights = {} if table is None else table.attrs["weights"]
        best = sorted(weights, key=weights.get, reverse=True)[:3]  # type: ignore[arg-type]
        shares = ", ".join(f"{feature_word(name)} {weights[name]:.0%}" for name in best)
        self.order.setToolTip(plain_tooltip(shares and f"Sorted mostly by {shares}"))
