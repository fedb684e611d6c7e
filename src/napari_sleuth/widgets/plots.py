"""Drawing a plot of the results, and selecting rows on it with the mouse."""

from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QPoint, QPointF, QRect, QSize, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPolygonF
from qtpy.QtWidgets import QWidget

from ..viewer.plots import Axis, Histogram, Scatter
from .gallery import SELECTED

UNSELECTED = "#8a939d"
CHANNELS = {"red": "#e8453c", "green": "#2fb457", "blue": "#3d7df0"}
OTHER_CHANNELS = ("#2f8fe6", "#e0882a", "#2fb457", "#d05cc8", "#c9b22b", "#28b8b8")
REACH = 6  # how far from a dot a click may be, and how far the mouse may move during one


class PlotView(QWidget):
    """A histogram or a scatter plot, or for as long as one is given the profile along a path."""

    picked = Signal(object, bool)
    """Which rows were clicked or dragged over, and whether Shift or Ctrl was held."""

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("Click or drag to select. Hold Shift to add.")
        self.plot: Histogram | Scatter | None = None
        self.profile: pd.DataFrame | None = None
        self._selected, self._picture = np.zeros(0, bool), QImage()
        self._drag: list[QPoint] = []

    def draw(self, plot: Histogram | Scatter | None, selected: np.ndarray) -> None:
        """Show a plot, with some of its rows marked."""
        self.plot, self._selected, self._picture = plot, selected, QImage()
        self.update()

    def draw_profile(self, profile: pd.DataFrame | None) -> None:
        """Show channels, the columns after the first, against it. None brings the plot back."""
        self.profile = profile
        self.update()

    def point(self, x: float, y: float) -> QPointF:
        """Return where in the widget some fractions of the axes are."""
        frame = self._frame()
        return QPointF(frame.x() + x * frame.width(), frame.y() + (1 - y) * frame.height())

    def minimumSizeHint(self) -> QSize:
        return QSize(160, 80)

    def paintEvent(self, event: Any) -> None:
        with QPainter(self) as painter:
            if self.profile is not None:
                self._paint_profile(painter, self.profile)
            elif self.plot is not None:
                self._paint_axes(painter, self.plot.x, self.plot.y)
                if self._picture.size() != self._frame().size():
                    self._picture = self._rendered(self.plot)
                painter.drawImage(self._frame().topLeft(), self._picture)
            if self._drag:
                painter.setPen(QColor(SELECTED))
                painter.drawRect(QRect(*self._drag).normalized())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag = [event.pos()] * 2 if self.profile is None else []

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._drag[1:] = [event.pos()] if self._drag else []
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, self._drag, frame = self._drag, [], self._frame()
        if self.profile is not None:
            self.draw_profile(None)
        elif drag and self.plot is not None:
            start, end = (
                ((at.x() - frame.x()) / frame.width(), 1 - (at.y() - frame.y()) / frame.height())
                for at in (drag[0], event.pos())
            )
            if (drag[0] - event.pos()).manhattanLength() > REACH:
                rows = self.plot.within(start, end)
            else:
                rows = self.plot.under(end, (REACH / frame.width(), REACH / frame.height()))
            self.picked.emit(rows, event.modifiers() != Qt.KeyboardModifier.NoModifier)
        self.update()

    def _frame(self) -> QRect:
        letters = self.fontMetrics()
        left, below = letters.horizontalAdvance("00000") + 8, letters.height() + 4
        return QRect(left, 6, max(self.width() - left - 12, 1), max(self.height() - below - 6, 1))

    def _rendered(self, plot: Histogram | Scatter) -> QImage:
        size = self._frame().height(), self._frame().width()
        pixels = np.zeros(size, np.uint32)
        pixels[plot.picture(slice(None), *size)[::-1]] = QColor(UNSELECTED).rgba()
        pixels[plot.picture(self._selected, *size)[::-1]] = QColor(SELECTED).rgba()
        return QImage(pixels.tobytes(), size[1], size[0], QImage.Format.Format_ARGB32).copy()

    def _paint_axes(self, painter: QPainter, x: Axis, y: Axis) -> None:
        frame, line, align = self._frame(), self.fontMetrics().height(), Qt.AlignmentFlag
        painter.setPen(self.palette().windowText().color())
        painter.drawPolyline(QPolygonF([self.point(0, 1), self.point(0, 0), self.point(1, 0)]))
        for text, at in x.ticks(frame.width() // 70).items():
            mark = self.point(at, 0).toPoint()
            painter.drawLine(mark, mark + QPoint(0, 3))
            painter.drawText(QRect(mark.x() - 40, mark.y() + 3, 80, line), align.AlignCenter, text)
        for text, at in y.ticks(frame.height() // (2 * line)).items():
            mark = self.point(0, at).toPoint()
            painter.drawLine(mark, mark - QPoint(3, 0))
            place = QRect(0, mark.y() - line // 2, mark.x() - 5, line)
            painter.drawText(place, align.AlignRight, text)

    def _paint_profile(self, painter: QPainter, profile: pd.DataFrame) -> None:
        x, y = Axis(profile.iloc[:, 0], 0), Axis(profile.iloc[:, 1:].to_numpy().T.ravel())
        self._paint_axes(painter, x, y)
        painter.drawText(self._frame(), Qt.AlignmentFlag.AlignRight, profile.columns[0])
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        line, curves = self.fontMetrics().height(), y.at.reshape(-1, len(profile))
        for n, (name, curve) in enumerate(zip(profile.columns[1:], curves, strict=True)):
            painter.setPen(QColor(CHANNELS.get(name, OTHER_CHANNELS[n % len(OTHER_CHANNELS)])))
            seen = np.isfinite(curve)
            painter.drawPolyline(QPolygonF([*map(self.point, x.at[seen], curve[seen])]))
            painter.drawText(self._frame().topLeft() + QPoint(6, (n + 1) * line), name)
