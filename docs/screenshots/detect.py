"""Make the pictures of docs/detect.md. Needs a display."""

import os
import tempfile
from pathlib import Path

import napari
from PIL import Image
from qtpy.QtTest import QTest

import napari_sleuth as sleuth
from napari_sleuth.samples.objects import glyphs, smear
from napari_sleuth.widgets.docks import open_panel
from napari_sleuth.widgets.results import open_results

IMAGES = Path(__file__).parents[1] / "images"


def save(panel, name):
    QTest.qWait(800)
    panel.native.window().grab().save(str(IMAGES / f"detect-{name}.png"))


def load(viewer, sample):
    viewer.layers.clear()
    for layer in sample():
        viewer.add_layer(napari.layers.Layer.create(*layer))
    viewer.reset_view()


def count_in_folder(viewer, panel):
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "smears")).mkdir()
        for number, pixels in enumerate(viewer.layers["smear"].data, 1):
            Image.fromarray(pixels).save(folder / f"field {number}.png")
        sleuth.detect_in(viewer, folder)
        table = open_results(viewer)
        table.wait()
        for layer in viewer.layers:
            layer.visible = False
        table.view.pick(2)
        table.visits.wait()
        save(panel, "counts")
    viewer.window.remove_dock_widget(table)
    del viewer.layers[-2:]
    for layer in viewer.layers:
        layer.visible = True
    viewer.reset_view()


def main():
    viewer = napari.Viewer()
    viewer.window.resize(1280, 720)
    panel = open_panel(viewer, "Detect")
    load(viewer, smear)
    sleuth.train_from_shapes(viewer)
    save(panel, "hits")

    count_in_folder(viewer, panel)

    sleuth.select_detectors(viewer, "white cell")
    sleuth.show_heat_map(viewer)
    save(panel, "heat-map")

    viewer.theme, panel.mode.value = "light", "Discover"
    load(viewer, glyphs)
    form = panel.discovery
    form.images.value, form.background.value = viewer.layers["glyphs"], viewer.layers["clutter"]
    form.options["n_detectors"].value = 12
    form.start()
    panel.jobs.wait()
    sleuth.show_patch(viewer, 0)
    save(panel, "discover")
    viewer.theme = "dark"
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data:
        os.environ["NAPARI_SLEUTH_DATA"] = data
        main()
