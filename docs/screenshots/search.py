"""Make the pictures of docs/search.md. Needs a display."""

import os
import tempfile
from pathlib import Path

import napari
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from skimage import data

from napari_sleuth.samples.collection import write_collection
from napari_sleuth.widgets.docks import open_panel
from napari_sleuth import find_similar, index_images

IMAGES = Path(__file__).parents[1] / "images"


def save(widget, name):
    QTest.qWait(800)
    widget.grab().save(str(IMAGES / f"search-{name}.png"))


def main(scratch):
    os.environ["NAPARI_SLEUTH_CACHE"] = scratch
    folder = write_collection(Path(scratch, "sample collection"))
    (folder / "cut short.jpg").write_bytes((folder / "coffee 1.jpg").read_bytes()[:3000])
    viewer = napari.Viewer()
    viewer.window.resize(1280, 720)
    panel = open_panel(viewer, "Search")
    window = panel.window()
    window.resizeDocks([panel.parent()], [440], Qt.Orientation.Horizontal)

    index_images(viewer, folder)
    viewer.add_image(data.chelsea(), name="cat")
    find_similar(viewer, limit=20)
    panel.tabs.results.choose(0)
    save(window, "results")

    viewer.theme = "light"
    find_similar(viewer, "camera 2.jpg")
    panel.tabs.setCurrentWidget(panel.tabs.comparison)
    save(panel, "compare")
    panel.tabs.setCurrentWidget(panel.tabs.duplicates)
    save(panel, "duplicates")

    viewer.theme = "dark"
    viewer.layers.clear()
    tissue = viewer.add_image(data.immunohistochemistry(), name="tissue")
    index_images(viewer, tissue, tile=64)
    find_similar(viewer, "tile 64, 64")
    panel.tabs.results.choose(0)
    save(window, "tiles")
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
