"""Make the pictures of the README, tracing.md and workflow.md. Needs a display."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import napari
from PIL import Image
from qtpy.QtTest import QTest
from skimage import data

import napari_sleuth as sleuth
from napari_sleuth.widgets.docks import open_panel
from napari_sleuth.widgets.results import open_results

IMAGES = Path(__file__).parents[1] / "images"


def save(name):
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


def show(pixels, name):
    viewer.layers.clear()
    QTest.qWait(200)
    viewer.layers.clear()
    viewer.add_image(pixels, name=name)
    viewer.reset_view()


def press(text):
    panel.outline_actions.buttons[text].native.click()
    panel.jobs.wait()


os.environ["NAPARI_SLEUTH_DATA"] = (scratch := TemporaryDirectory()).name
viewer = napari.Viewer()
viewer.window.resize(1280, 740)
panel = open_panel(viewer, "Trace")

show(data.coffee(), "coffee")
draw(sleuth.trace(viewer), [(110, 172), (18, 290)], (150, 398))
save("trace-wire")

show(data.coins(), "coins")
sleuth.add_contour(viewer, [(156, 347), (217, 347)])
press("Outline the rest")
save("trace-rest")
press("Measure")
(results := open_results(viewer)).wait()
viewer.reset_view()
save("trace-measure")
viewer.window.remove_dock_widget(results)

viewer.theme = "light"
show(data.retina()[250:750, 150:800], "retina")
draw(sleuth.trace(viewer, feature="dark ridge", closed=False), [(360, 75)], (110, 630))
panel.more.setChecked(True)
panel.costs.switch.value = True
save("trace-costs")
viewer.close()
