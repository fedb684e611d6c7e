"""The Project panel in a real window, worked with Qt's own mouse and key events, and counted."""

import time
from unittest import mock

import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QPoint, QPointF, Qt, QTimer
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QScrollArea

from napari_sleuth.viewer.tools import Tools
from napari_sleuth.viewer.workspace import Workspace
from napari_sleuth.widgets.docks import open_panel
from napari_sleuth.widgets.project.panel import NEXT

LEFT, RIGHT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.NoButton
PLAIN, CTRL = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ControlModifier
SHIFT = Qt.KeyboardModifier.ShiftModifier


def wait(milliseconds):
    """As `QTest.qWait`, which in PySide keeps other threads from running."""
    QTimer.singleShot(milliseconds, (loop := QEventLoop()).quit)
    loop.exec()


class Window:
    def __init__(self, viewer):
        viewer.window.resize(1366, 768)
        self.viewer, self.actions = viewer, 0
        self.panel = open_panel(viewer, "Project")
        self.session, self.canvas = self.panel.session, viewer.window._qt_viewer.canvas.native
        self.tools = Workspace.of(viewer).part(Tools)
        self.settle()

    @property
    def project(self):
        return self.session.project

    @property
    def said(self):
        return self.panel.jobs.status.text() + self.panel.moves.status.text()

    @property
    def next_step(self):
        """The button that stands out."""
        wait(80)
        (name,) = (x for x, button in self.panel.buttons.items() if button.styleSheet() == NEXT)
        return name

    def overflow(self):
        """Return how far the panel scrolls, and by how much the window outgrows a laptop's."""
        wait(100)
        bar, window = self.panel.findChild(QScrollArea).verticalScrollBar(), self.panel.window()
        return bar.maximum(), window.width() - 1366, window.height() - 768

    def settle(self):
        """Wait until all that was asked for has been done."""
        deadline = time.monotonic() + 300
        while True:
            wait(10)
            if self.tools.current is not None:
                self.tools.current.wait()
            if not (self.panel.jobs.busy or self.panel.moves.busy):
                return
            assert time.monotonic() < deadline

    def press(self, button):
        button = self.panel.buttons.get(button, button)
        assert button.isVisible() and button.isEnabled()
        QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))
        self._did(1)

    def choose(self, menu, text):
        """Click a button with a menu, and then an entry."""
        next(x for x in self.panel.buttons[menu].menu().actions() if text in x.text()).trigger()
        self._did(2)

    def answer(self, path):
        """Answer the next file dialog: a click on a folder and one on OK, or Enter for a file."""
        self.actions += 2 if path.is_dir() else 1
        return mock.patch.multiple(
            QFileDialog,
            getExistingDirectory=lambda *_: str(path),
            getSaveFileName=lambda *_: (str(path), ""),
        )

    def key(self, key, modifier=PLAIN):
        QTest.keyClick(self.canvas, getattr(Qt.Key, f"Key_{key}"), modifier)
        self._did(1)

    def move(self, point):
        self._send(QEvent.Type.MouseMove, point)

    def click(self, point, button=LEFT, modifier=PLAIN):
        self.move(point)
        self._send(QEvent.Type.MouseButtonPress, point, button, button, modifier)
        self._send(QEvent.Type.MouseButtonRelease, point, button, NONE, modifier)
        self._did(1)

    def drag(self, start, end, button=LEFT, modifier=PLAIN):
        self.move(start)
        self._send(QEvent.Type.MouseButtonPress, start, button, button, modifier)
        for point in np.linspace(start, end, 4)[1:]:
            self._send(QEvent.Type.MouseMove, point, NONE, button, modifier)
        self._send(QEvent.Type.MouseButtonRelease, end, button, NONE, modifier)
        self._did(1)

    def trace(self, shape):
        """Click at three places on an outline, and press Enter."""
        for share in np.arange(3) / 3:
            self.click(shape.exterior.interpolate(share, normalized=True).coords[0])
        self.key("Return")

    def _send(self, kind, point, button=NONE, held=NONE, modifier=PLAIN):
        view, layer = self.viewer.scene.camera, self.session.stage.images[0]
        y, x = (np.array(layer.data_to_world(point)) - view.center[-2:]) * view.zoom
        at = QPointF(x + self.canvas.width() / 2, y + self.canvas.height() / 2)
        QApplication.sendEvent(self.canvas, QMouseEvent(kind, at, at, button, held, modifier))
        wait(8)

    def _did(self, actions):
        self.actions += actions
        self.settle()
