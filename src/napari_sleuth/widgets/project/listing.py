"""The list of a project's images, which counts and draws only those in view."""

from functools import partial

import numpy as np
from qtpy.QtCore import QModelIndex, QRect, QSize, Qt, Signal
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from ...images import thumbnail
from ...project import Project
from ...project.counting import Tally
from ..gallery import BAD, GOOD, NEUTRAL, SELECTED, Card, GalleryModel, draw_thumbnail

SIDE, MARGIN = 34, 2
COLOURS = {"found": SELECTED, "reviewed": GOOD, "missing": BAD}


class ImageList(QListView):
    """A row for each image, with its thumbnail, count and state. `chosen` gives a name."""

    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self.reasons: dict[str, str] = {}
        self._project: Project | None = None
        self._tallies: dict[str, Tally | None] = {}
        self.setModel(GalleryModel(self))
        self.setItemDelegate(_RowPainter(self))
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # The keys stay with the canvas.
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.clicked.connect(lambda index: self.chosen.emit(self.names[index.row()]))

    @property
    def current(self) -> str:
        """The highlighted image, or ""."""
        return self.names[row] if (row := self.currentIndex().row()) >= 0 else ""

    def show_project(self, project: Project | None) -> None:
        """List another project's images, or the same again."""
        self._project, self.reasons = project, {}
        self.names = [*project.images, *project.images.missing] if project else []
        cards = [Card(name, name, tooltip=name) for name in self.names]
        self.model().set_cards(cards, project and partial(_thumbnail, project))
        self.recount("")

    def highlight(self, name: str) -> None:
        """Highlight an image, and scroll to it."""
        if name in self.names:
            self.setCurrentIndex(self.model().index(self.names.index(name)))

    def recount(self, name: str) -> None:
        """Note that the count of an image, or with "" of any, may have changed."""
        self._tallies.pop(name, None) if name else self._tallies.clear()
        self.viewport().update()

    def tally(self, name: str) -> Tally | None:
        """Return an image's state and counts, or None if the project's file cannot tell."""
        if name not in self._tallies and self._project is not None:
            try:
                self._tallies[name] = self._project.tally(name)
            except OSError, ValueError, KeyError:  # opening the image says why
                self._tallies[name] = None
        return self._tallies.get(name)


def _thumbnail(project: Project, name: str) -> np.ndarray | None:
    return thumbnail(project.images[name], 2 * SIDE) if name in project.images else None


class _RowPainter(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        return QSize(SIDE, max(SIDE, 2 * option.fontMetrics.height()) + 2 * MARGIN)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        view, area = self.parent(), option.rect.adjusted(MARGIN, MARGIN, -2 * MARGIN, -MARGIN)
        name, metrics = view.names[index.row()], view.fontMetrics()
        selected = option.state & QStyle.StateFlag.State_Selected
        painter.save()
        if selected:
            painter.fillRect(option.rect, QColor(SELECTED).darker(150))
        draw_thumbnail(painter, QRect(area.topLeft(), QSize(SIDE, SIDE)), index)

        tally = view.tally(name)
        state = tally.state if tally else "unreadable"
        count = f"{tally.counts.total():,}" if tally and state != "untouched" else ""
        reason = view.reasons.get(name) if state == "found" else ""
        upper = QRect(area.adjusted(SIDE + 6, 0, 0, -area.height() // 2))
        lower = upper.translated(0, upper.height())
        dot = QRect(lower.left(), lower.center().y() - 3, 8, 8)
        painter.fillRect(dot, QColor(BAD if reason else COLOURS.get(state, NEUTRAL)))
        painter.setFont(view.font())
        painter.setPen(QColor("white") if selected else view.palette().text().color())
        left, right = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight
        room = upper.width() - metrics.horizontalAdvance(f" {count}")
        painter.drawText(upper, left, metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, room))
        painter.drawText(upper, right, count)
        painter.setOpacity(0.8)
        painter.drawText(
            lower.adjusted(12, 0, 0, 0), left, f"{state}: {reason}" if reason else state
        )
        painter.restore()
