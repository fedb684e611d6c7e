"""Make the pictures of docs/detect.md. Needs a display."""

from pathlib import Path

import napari
from qtpy.QtTest import QTest

from napari_sleuth.samples.objects import glyphs, smear
from napari_sleuth.widgets import detect
from napari_sleuth.widgets.docks import open_panel

IMAGES = Path(__file__).parents[1] / "images"


def save(panel, name):
    QTest.qWait(800)
    panel.native.window().grab().save(str(IMAGES / f"detect-{name}.png"))


def load(viewer, sample):
    viewer.layers.clear()
    for layer in sample():
        viewer.add_layer(napari.layers.Layer.create(*layer))
    viewer.reset_view()


def main():
    viewer = napari.Viewer()
    viewer.window.resize(1280, 720)
    panel = open_panel(viewer, "Detect")
    load(viewer, smear)
    detect.train_from_shapes(viewer)
    save(panel, "hits")

    detect.select_detectors(viewer, "white cell")
    detect.show_heat_map(viewer)
    save(panel, "heat-map")

    viewer.theme = "light"
    load(viewer, glyphs)
    detect.discover_in(viewer, viewer.layers["glyphs"], viewer.layers["clutter"], n_detectors=12)
    detect.show_patch(viewer, 0)
    save(panel, "discover")
    viewer.theme = "dark"
    viewer.close()


if __name__ == "__main__":
    main()
