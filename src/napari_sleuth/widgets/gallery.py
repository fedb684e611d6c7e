"""A grid of thumbnails that draws only what is in view and loads it in the background."""

import html
import re
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from qtpy.QtCore import (
    QAbstractListModel,
    QMimeData,
    QModelIndex,
    QPointF,
    QRect,
    QSize,
    Qt,
    QTimer,
    Signal,
)
from qtpy.QtGui import (
    QColor,
    QImage,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPolygonF,
    QResizeEvent,
    qGray,
)
from qtpy.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

Loader = Callable[[Any], np.ndarray | None]

CACHED = 600
WAITING = 200
BATCH = 8
MARGIN = 3
SUFFIX = re.compile(r"\.[A-Za-z]{3,4}$")
# These stand out on napari's dark and light themes alike, and carry white text.
GOOD, BAD, NEUTRAL, SELECTED = "#1b8a5a", "#c8500f", "#59626c", "#2f8fe6"


@dataclass(frozen=True)
class Card:
    """One entry of a gallery. All its text is shown as plain text.

    Attributes
    ----------
    key
        What the loader is asked for.
    title, caption
        The first and second line under the thumbnail.
    badge, badge_colour
        A few characters in the thumbnail's corner.
    outline
        The colour of a frame round the thumbnail.
    frame
        A polygon to draw on it, as (row, column) fractions of its sides.
    """

    key: Any
    title: str = ""
    caption: str = ""
    tooltip: str = ""
    badge: str = ""
    badge_colour: str = NEUTRAL
    outline: str = ""
    frame: Sequence[Sequence[float]] = ()


def plain_tooltip(text: str) -> str:
    """Return a tooltip that shows text as it is, though Qt reads tooltips as HTML."""
    return f"<p style='white-space:pre'>{html.escape(text)}</p>" if text else ""


def to_qimage(pixels: np.ndarray) -> QImage:
    """Return a copy of (rows, columns) or (rows, columns, 3) uint8 pixels."""
    rgb = np.ascontiguousarray(np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3)))
    rows, columns = rgb.shape[:2]
    return QImage(rgb.data, columns, rows, 3 * columns, QImage.Format.Format_RGB888).copy()


class GalleryModel(QAbstractListModel):
    """Cards, and a cache of their thumbnails."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.cards: Sequence[Card] = ()
        self.load: Loader | None = None
        self._cache: OrderedDict[Hashable, QImage | None] = OrderedDict()
        self._wanted: deque[Hashable] = deque(maxlen=WAITING)
        self._batch: Future | None = None
        self._worker = ThreadPoolExecutor(1, "thumbnails")
        self._timer = QTimer(self, interval=10)
        self._timer.timeout.connect(self._poll)

    def set_cards(self, cards: Sequence[Card], load: Loader | None) -> None:
        """Replace the cards. The cache lasts for as long as `load` stays the same."""
        self.beginResetModel()
        if load != self.load:
            self._cache.clear()
            self._batch = None
        self._wanted.clear()
        self.cards, self.load = cards, load
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self.cards)

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        return super().flags(index) | Qt.ItemFlag.ItemIsDragEnabled

    def mimeData(self, indexes: Sequence[QModelIndex]) -> QMimeData:
        return QMimeData()  # whoever takes the drop asks the gallery what is selected

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return self.cards[index.row()].title
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tooltip(self.cards[index.row()].tooltip)
        if role == Qt.ItemDataRole.DecorationRole:
            return self._thumbnail(self.cards[index.row()].key)
        return None

    def _thumbnail(self, key: Hashable) -> QImage | None:
        if key in self._cache:
            self._cache.move_to_end(key)
        elif self.load and key not in self._wanted:
            self._wanted.append(key)
            if not self._timer.isActive():
                self._timer.start()
        return self._cache.get(key)

    def _poll(self) -> None:
        if self._batch is not None:
            if not self._batch.done():
                return
            batch, self._batch = self._batch, None
            self._cache.update(batch.result())
            while len(self._cache) > CACHED:
                self._cache.popitem(last=False)
            self.parent().viewport().update()
        # The latest requests are for what is in view now.
        keys = [self._wanted.pop() for _ in range(min(BATCH, len(self._wanted)))]
        if keys and self.load:
            missing = [key for key in keys if key not in self._cache]
            self._batch = self._worker.submit(_load_batch, self.load, missing)
        else:
            self._timer.stop()


def _load_batch(load: Loader, keys: list[Hashable]) -> dict[Hashable, QImage | None]:
    thumbnails: dict[Hashable, QImage | None] = {}
    for key in keys:
        try:
            pixels = load(key)
        except OSError, ValueError:
            pixels = None
        thumbnails[key] = None if pixels is None else to_qimage(pixels)
    return thumbnails


class Gallery(QListView):
    """A scrolling grid of cards, for the mouse and the arrow keys.

    Its signals give the row: `chosen` when the current card changes, `opened` on a double-click
    or Enter. `numbered` gives the digit that was pressed.
    """

    chosen = Signal(int)
    opened = Signal(int)
    numbered = Signal(int)

    def __init__(self, placeholder: str = "", parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.placeholder = placeholder
        self._model = GalleryModel(self)
        self.setModel(self._model)
        self._painter = _CardPainter(self)
        self.setItemDelegate(self._painter)
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setLayoutMode(QListView.LayoutMode.Batched)
        self.setBatchSize(2000)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.set_thumbnail_size(96)
        self.doubleClicked.connect(self._open)

    @property
    def cards(self) -> Sequence[Card]:
        """The cards on show."""
        return self._model.cards

    @property
    def current(self) -> Card | None:
        """The highlighted card."""
        row = self.currentIndex().row()
        return self.cards[row] if row >= 0 else None

    @property
    def selected(self) -> list[Card]:
        """The selected cards."""
        return [self.cards[index.row()] for index in self.selectedIndexes()]

    def set_cards(self, cards: Sequence[Card], load: Loader | None) -> None:
        """Show cards. ``load(card.key)`` runs on another thread and returns uint8 pixels."""
        self._model.set_cards(cards, load)
        self._fit_cells()

    def replace_cards(self, cards: Sequence[Card], load: Loader | None) -> None:
        """Do as `set_cards`, but if they are as many, keep the scrolling and the highlight."""
        if len(cards) != len(self.cards) or load != self._model.load:
            self.set_cards(cards, load)
            return
        self._model.cards = cards
        if len(self.selectedIndexes()) > 1:
            self.clearSelection()
        self._fit_cells()
        self.viewport().update()

    def allow_dragging(self) -> None:
        """Let several cards be selected, and dragged away."""
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setDragDropMode(QListView.DragDropMode.DragOnly)

    def choose(self, row: int) -> None:
        """Highlight a card and scroll to it."""
        self.setCurrentIndex(self._model.index(row))

    def set_thumbnail_size(self, side: int) -> None:
        """Set the size of the thumbnails, which is rounded so that the columns fill the width."""
        self._side = side
        self._fit_cells()

    def currentChanged(self, current: QModelIndex, previous: QModelIndex) -> None:
        super().currentChanged(current, previous)
        if current.isValid():
            self.chosen.emit(current.row())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.current:
            self._open(self.currentIndex())
        elif event.text().isdecimal():
            self.numbered.emit(int(event.text()))
        else:
            super().keyPressEvent(event)
        event.accept()  # or napari would take the arrow keys for its own sliders

    def sizeHint(self) -> QSize:
        return QSize(190, 300)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_cells()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.cards:
            painter = QPainter(self.viewport())
            painter.setOpacity(0.7)
            painter.setPen(self.palette().text().color())
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(self.viewport().rect().adjusted(8, 8, -8, -8), flags, self.placeholder)
            painter.end()

    def _open(self, index: QModelIndex) -> None:
        self.opened.emit(index.row())

    def _fit_cells(self) -> None:
        # Room is kept for the scroll bar, or its coming and going would resize the cells forever.
        width = self.contentsRect().width() - 2 * self.verticalScrollBar().sizeHint().width()
        side = max(width // max(round(width / (self._side + 2 * MARGIN)), 1) - 2 * MARGIN, 16)
        self.setIconSize(QSize(side, side))
        lines = bool(self.cards[0].title) + bool(self.cards[0].caption) if self.cards else 1
        text = QSize(0, lines * self.fontMetrics().height())
        self.setGridSize(self.iconSize() + text + QSize(2 * MARGIN, 2 * MARGIN))
        self.verticalScrollBar().setSingleStep(24)


def draw_thumbnail(painter: QPainter, square: QRect, index: QModelIndex) -> QRect | None:
    """Draw an item's thumbnail in a grey square, and return where. None if it has not loaded."""
    painter.fillRect(square, QColor(128, 128, 128, 40))
    if (image := index.data(Qt.ItemDataRole.DecorationRole)) is None:
        return None
    fitted = QRect(square)
    fitted.setSize(image.size().scaled(square.size(), Qt.AspectRatioMode.KeepAspectRatio))
    fitted.moveCenter(square.center())
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(fitted, image)
    return fitted


class _CardPainter(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        return self.parent().gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        gallery = self.parent()
        card = gallery.cards[index.row()]
        square = QRect(option.rect.topLeft(), gallery.iconSize()).translated(MARGIN, MARGIN)
        painter.save()
        selected = option.state & QStyle.StateFlag.State_Selected
        if selected:
            painter.fillRect(option.rect, QColor(SELECTED).darker(130))
        fitted = draw_thumbnail(painter, square, index)
        if fitted is not None and card.frame:
            width, height = fitted.width(), fitted.height()
            corners = QPolygonF([QPointF(x * width, y * height) for y, x in card.frame])
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setClipRect(fitted)
            painter.setPen(QPen(QColor("yellow"), 2))
            painter.drawPolygon(corners.translated(QPointF(fitted.topLeft())))
            painter.setClipping(False)
        if card.outline:
            painter.setPen(QPen(QColor(card.outline), 4))
            painter.drawRect(square.adjusted(1, 1, -1, -1))

        metrics, centred = gallery.fontMetrics(), Qt.AlignmentFlag.AlignCenter
        painter.setFont(gallery.font())
        if card.badge:
            corner = QRect(square.topLeft(), metrics.size(0, card.badge) + QSize(6, 0))
            painter.fillRect(corner, QColor(card.badge_colour))
            painter.setPen(
                QColor("black" if qGray(QColor(card.badge_colour).rgb()) > 140 else "white")
            )
            painter.drawText(corner, centred, card.badge)
        painter.setPen(QColor("white") if selected else gallery.palette().text().color())
        line = QRect(square.left(), square.bottom() + 1, square.width(), metrics.height())
        # A file's suffix is the first thing to go when its name does not fit.
        fits = metrics.horizontalAdvance(card.title) <= line.width()
        for text in (card.title if fits else SUFFIX.sub("", card.title), card.caption):
            short = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, line.width())
            painter.drawText(line, centred, short)
            line.translate(0, metrics.height())
        painter.restore()
