"""Gestures that break comparable tools."""

import numpy as np
import pytest
import shapely
from napari.components import ViewerModel
from planted import COMPASS, Mouse, disc, off_circle
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent, QWheelEvent
from qtpy.QtWidgets import QApplication

from napari_sleuth import trace
from napari_sleuth.viewer.trace.tracing import TraceTool

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
KEYS = Qt.KeyboardModifier


@pytest.fixture
def tool():
    viewer = ViewerModel()
    tool = TraceTool(viewer, viewer.add_image(disc()))
    viewer.scene.camera.zoom = 2
    return tool


def test_fast_clicks_on_one_spot_repeat_no_vertex(tool):
    mouse = Mouse(tool.viewer, tool.image)
    mouse.clicks(np.repeat(COMPASS, 3, axis=0))
    mouse.double_click(COMPASS[3])
    (outline,) = tool.target.data
    assert len(np.unique(outline, axis=0)) == len(outline)
    assert off_circle(outline) <= 1


@pytest.mark.parametrize(
    ("corners", "area"),
    [
        ([(10, 10), (50, 50), (10, 50), (50, 10)], 800),
        ([(10, 10), (10, 90), (10, 50), (50, 50), (50, 10)], 1600),
    ],
    ids=["crosses itself", "doubles back"],
)
def test_a_tangled_wire_gives_a_valid_shape_and_the_others_still_draw(tool, corners, area):
    mouse = Mouse(tool.viewer, tool.image)
    mouse.clicks([*COMPASS, COMPASS[0]])
    mouse.clicks([*corners, corners[0]], "Shift")
    tangled = shapely.Polygon(tool.target.data[1])
    assert tangled.is_valid
    assert tangled.area == pytest.approx(area, rel=0.05)
    # napari finds the shape under a point among the triangles that it draws.
    assert [tool.target.get_value(point)[0] for point in [(60, 80), (30, 15)]] == [0, 1]


def test_scrolling_and_dragging_only_move_the_view(make_napari_viewer, installed_plugin, qtbot):
    viewer = make_napari_viewer(show=True)
    image = viewer.add_image(disc())
    tool, mouse, view = trace(viewer), Mouse(viewer, image), viewer.scene.camera
    canvas = viewer.window._qt_viewer.canvas.native

    def send(kind, x, button, held, keys):
        at = QPointF(x, 20)
        QApplication.sendEvent(canvas, QMouseEvent(kind, at, at, button, held, keys))
        qtbot.wait(15)

    mouse.clicks(COMPASS[:2])
    for keys in (KEYS.NoModifier, KEYS.ShiftModifier, KEYS.ControlModifier, KEYS.AltModifier):
        zoom, at = view.zoom, QPointF(20, 20)
        turn = QPoint(), QPoint(0, 120), NONE, keys, Qt.ScrollPhase.NoScrollPhase, False
        QApplication.sendEvent(canvas, QWheelEvent(at, at, *turn))
        centre = view.center
        send(QEvent.Type.MouseButtonPress, 20, LEFT, LEFT, keys)
        for x in (30, 40, 50):
            send(QEvent.Type.MouseMove, x, NONE, LEFT, keys)
        send(QEvent.Type.MouseButtonRelease, 50, LEFT, NONE, keys)
        if keys == KEYS.NoModifier:  # with a modifier, napari leaves the camera alone
            assert view.zoom > zoom
            assert view.center != centre
    mouse.clicks([COMPASS[2], COMPASS[0]])
    qtbot.waitUntil(lambda: tool.target.nshapes == 1)
    assert off_circle(tool.target.data[0]) <= 1
