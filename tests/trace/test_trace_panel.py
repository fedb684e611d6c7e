"""The panel in a real window, driven by Qt's own mouse and key events."""

from threading import Event

import numpy as np
import pytest
from planted import COMPASS, RADIUS, disc, off_circle
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from napari_sleuth import LiveWire, add_contour, trace
from napari_sleuth.viewer.tools import Tools
from napari_sleuth.viewer.trace.editing import EditTool
from napari_sleuth.viewer.trace.tracing import TraceTool
from napari_sleuth.viewer.warming import shapes_compiled
from napari_sleuth.viewer.workspace import Workspace
from napari_sleuth.widgets.docks import open_panel
from napari_sleuth.widgets.results import open_results

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


class Window:
    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot = viewer, qtbot
        self.image = viewer.add_image(disc(), name="disc", scale=(2, 2), translate=(30, 0))
        self.panel = open_panel(viewer, "Trace")
        shapes_compiled().result()
        self.canvas = viewer.window._qt_viewer.canvas.native
        qtbot.wait(50)
        viewer.reset_view()

    def send(self, kind, point, button=NONE, held=NONE):
        view = self.viewer.scene.camera
        y, x = (np.array(self.image.data_to_world(point)) - view.center[-2:]) * view.zoom
        self.send_at(
            kind, QPointF(x + self.canvas.width() / 2, y + self.canvas.height() / 2), button, held
        )

    def send_at(self, kind, position, button, held):
        event = QMouseEvent(kind, position, position, button, held, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(self.canvas, event)
        self.qtbot.wait(15)

    def click(self, point, press=QEvent.Type.MouseButtonPress):
        self.send(QEvent.Type.MouseMove, point)
        self.send(press, point, LEFT, LEFT)
        self.send(QEvent.Type.MouseButtonRelease, point, LEFT)

    def drag(self, start, end):
        self.send(QEvent.Type.MouseMove, start)
        self.send(QEvent.Type.MouseButtonPress, start, LEFT, LEFT)
        for point in np.linspace(start, end, 4)[1:]:
            self.send(QEvent.Type.MouseMove, point, held=LEFT)
        self.send(QEvent.Type.MouseButtonRelease, end, LEFT)

    def outlines(self, count):
        self.qtbot.waitUntil(lambda: self.viewer.layers["disc outlines"].nshapes == count)
        return self.viewer.layers["disc outlines"]


@pytest.fixture
def window(make_napari_viewer, installed_plugin, qtbot):
    window = Window(make_napari_viewer(show=True), qtbot)
    yield window
    qtbot.wait(20)


def test_trace_edit_and_fill_with_the_mouse(window, qtbot):
    view, panel = window.viewer.scene.camera, window.panel
    panel.switches.buttons[TraceTool].click()
    window.click(COMPASS[0])
    centre = view.center
    window.drag((20, 20), (25, 28))
    assert view.center != centre
    window.click((5, 5))
    QTest.keyClick(window.canvas, Qt.Key.Key_Backspace)
    window.click(COMPASS[1])
    zoom = view.zoom
    window.click(COMPASS[2])
    window.click(COMPASS[2], QEvent.Type.MouseButtonDblClick)
    shapes = window.outlines(1)
    assert view.zoom == zoom
    assert off_circle(shapes.data[0]) <= 1
    assert shapes.features["area"][0] == pytest.approx(4 * np.pi * RADIUS**2, rel=0.02)

    panel.switches.buttons[EditTool].click()
    centre = view.center
    window.drag(COMPASS[1], (60, 120))
    qtbot.waitUntil(lambda: bool(shapes.data[0][:, 1].max() > 115))
    assert view.center == centre
    QTest.keyClick(window.canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert off_circle(shapes.data[0]) <= 1

    panel.outline_actions.buttons["Fill labels"].native.click()
    panel.jobs.wait()
    assert window.viewer.layers["disc outlines labels"].data[60, 70] == 1
    assert "live-wire" not in window.viewer.layers

    panel.outline_actions.buttons["Measure"].native.click()
    result = open_results(window.viewer)
    assert result.wait()["area (px²)"].tolist() == pytest.approx(shapes.features["area"].tolist())
    QTest.mouseClick(result.view.viewport(), LEFT, pos=QPoint(5, 5))
    assert view.center[-2:] == pytest.approx(window.image.data_to_world((60, 70)), abs=2)


def test_the_wire_and_the_costs_are_on_screen(window, qtbot):
    tool = trace(window.viewer, snap=0)
    window.click(COMPASS[0])
    window.send(QEvent.Type.MouseMove, COMPASS[1])
    tool.wait()
    red, green, _, _ = window.viewer.screenshot(flash=False).astype(int).transpose(2, 0, 1)
    assert np.count_nonzero(green - red > 150) > 100
    window.panel.costs.switch.value = True
    qtbot.waitUntil(lambda: "disc costs" in window.viewer.layers)
    assert tool.active
    window.panel.switches.buttons[TraceTool].click()
    qtbot.waitUntil(lambda: len(window.viewer.layers) == 2)


def test_a_slow_search_blocks_nothing_and_loses_no_click(window, monkeypatch):
    release, path_to = Event(), LiveWire.path_to
    monkeypatch.setattr(LiveWire, "path_to", lambda *args: release.wait(30) and path_to(*args))
    tool = trace(window.viewer)
    for point in COMPASS:
        window.click(point)
    QTest.keyClick(window.canvas, Qt.Key.Key_Return)
    assert tool.busy
    release.set()
    assert off_circle(window.outlines(1).data[0]) <= 1


@pytest.mark.parametrize("mishap", ["close the dock", "delete the image", "delete the target"])
def test_mishaps_keep_the_accepted_part(window, mishap, qtbot):
    viewer, tool = window.viewer, trace(window.viewer)
    for point in COMPASS[:3]:
        window.click(point)
    if mishap == "close the dock":
        viewer.window.remove_dock_widget(window.panel)
        window.panel.deleteLater()
    elif mishap == "delete the image":
        viewer.layers.remove(window.image)
    else:
        viewer.layers.remove_selected()
    qtbot.waitUntil(lambda: "live-wire" not in viewer.layers and "disc outlines" in viewer.layers)
    assert window.outlines(1).shape_type == ["path"]
    assert not tool.active
    assert not tool.target.mouse_move_callbacks


def test_an_empty_viewer_gets_a_message(make_napari_viewer, installed_plugin):
    viewer = make_napari_viewer()
    panel = open_panel(viewer, "Trace")
    shapes_compiled().result()
    panel.switches.buttons[TraceTool].click()
    assert "Open one first" in panel.jobs.status.text()
    assert not panel.switches.buttons[TraceTool].isChecked()
    viewer.open_sample("napari-sleuth", "tissue")
    panel.switches.buttons[TraceTool].click()
    tool = Workspace.of(viewer).part(Tools).current
    assert tool.image.name == "tissue"
    tool.stop()


def test_a_ridge_is_finished_as_an_open_path(window):
    feature, tools = window.panel.form.settings["feature"], Workspace.of(window.viewer).part(Tools)
    feature.value = "dark ridge"
    assert (tools.settings.feature, tools.settings.closed) == ("dark ridge", False)
    feature.value = "edge"
    assert tools.settings.closed


def test_a_film_stays_a_film_once_the_user_has_said_so(make_napari_viewer):
    viewer = make_napari_viewer()
    viewer.add_image(np.stack([disc()] * 3), name="film")
    actions = (panel := open_panel(viewer, "Trace")).outline_actions
    actions.along.value, actions.scope.value = "t", True
    add_contour(viewer, COMPASS)
    for text in ("Outline the rest", "Whole objects"):
        actions.buttons[text].native.click()
        panel.jobs.wait()
        assert "film objects tracks" in viewer.layers
    assert open_results(viewer).wait()["duration"].tolist() == [2]
