"""The strip that shows the query and the weight that each feature got for it."""

from collections.abc import Mapping

import numpy as np
from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from ..gallery import SELECTED, plain_tooltip, to_qimage
from .options import feature_word

GAP = 6


class QueryStrip(QWidget):
    """A thumbnail, a name, and a bar for each feature."""

    def __init__(self) -> None:
        super().__init__()
        self.name = ""
        self.weights: Mapping[str, float] = {}
        self._picture: QImage | None = None
        self.setFixedHeight(64)
        self.hide()

    def show_query(
        self, name: str, pixels: np.ndarray | None, weights: Mapping[str, float]
    ) -> None:
        """Show a query."""
        self.name, self.weights = name, {feature_word(f): share for f, share in weights.items()}
        self._picture = None if pixels is None else to_qimage(pixels)
        shares = "\n".join(f"{feature}: {weight:.0%}" for feature, weight in self.weights.items())
        self.setToolTip(plain_tooltip(f"{name}\nHow much each counts for this query:\n{shares}"))
        self.show()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, metrics, side = QPainter(self), self.fontMetrics(), self.height()
        painter.setPen(self.palette().text().color())
        if self._picture is not None:
            fitted = self._picture.size().scaled(side, side, Qt.AspectRatioMode.KeepAspectRatio)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(QRect(0, 0, fitted.width(), fitted.height()), self._picture)
        left = side + GAP if self._picture is not None else 0
        width, line = self.width() - left, metrics.height()
        title = metrics.elidedText(f"Like {self.name}", Qt.TextElideMode.ElideMiddle, width)
        painter.drawText(QRect(left, 0, width, line), Qt.AlignmentFlag.AlignLeft, title)
        step = width // max(len(self.weights), 1)
        for place, (feature, weight) in enumerate(self.weights.items()):
            bar = QRect(left + place * step, side - line - 2, step - GAP // 2, line + 2)
            painter.fillRect(bar, QColor(128, 128, 128, 50))
            filled = QColor(SELECTED)
            filled.setAlpha(150)
            painter.fillRect(bar.adjusted(0, 0, round((weight - 1) * bar.width()), 0), filled)
            painter.drawText(bar, Qt.AlignmentFlag.AlignCenter, f"{weight:.0%}")
            label = metrics.elidedText(feature, Qt.TextElideMode.ElideRight, bar.width())
            painter.drawText(bar.translated(0, -bar.height()), Qt.AlignmentFlag.AlignCenter, label)
        painter.end()
