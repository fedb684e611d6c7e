"""Make the pictures of the README, tracing.md and workflow.md. Needs a display."""

from pathlib import Path
from types import SimpleNamespace

import napari
from PIL import Image
from qtpy.QtTest import QTest
from skimage import data

import napari_sleuth as sleuth
from napari_sleuth.widgets.docks import open_panel

IMAGES = Path(__file__).parents[1] / "images"


def save(viewer, name):
    QTest.qWait(1200)
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
    picture.save(IMAGES / f"{name}.jpg", quality=88)


def draw(tool, clicks, cursor):
    for point in [*clicks, cursor]:
        event = SimpleNamespace(position=point, pos=point, modifiers=(), button=1)
        event.is_dragging, event.type = False, "mouse_release"
        tool.target.mouse_move_callbacks[-1](tool.target, event)
        if point is not cursor:
            list(tool.target.mouse_drag_callbacks[-1](tool.target, event))
        tool.wait()


def show(viewer, pixels, name):
    panel = open_panel(viewer, "Trace")
    panel.stop()
    viewer.layers.clear()
    viewer.add_image(pixels, name=name)
    panel.jobs.wait()
    QTest.qWait(200)
    viewer.reset_view()
    return panel


viewer = napari.Viewer()
viewer.window.resize(1280, 740)

show(viewer, data.coffee(), "coffee")
draw(sleuth.trace(viewer), [(110, 172), (18, 290)], (150, 398))
save(viewer, "trace-wire")

show(viewer, data.coins(), "coins")
sleuth.outline_rest(viewer, shapes=sleuth.add_contour(viewer, [(156, 347), (217, 347)]))
save(viewer, "trace-rest")
open_panel(viewer, "Trace").outline_actions.measure()
save(viewer, "trace-measure")
viewer.window.remove_dock_widget(viewer.window.dock_widgets["Measurements"])

viewer.theme = "light"
panel = show(viewer, data.retina()[250:750, 150:800], "retina")
draw(sleuth.trace(viewer, feature="dark ridge", closed=False), [(360, 75)], (110, 630))
panel.more.setChecked(True)
panel.costs.switch.value = True
save(viewer, "trace-costs")
viewer.close()
