"""Make the pictures of docs/search.md. Needs a display."""

import os
import tempfile
from pathlib import Path

import napari
import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from scipy.ndimage import binary_fill_holes
from skimage import data, filters, measure, segmentation

from napari_sleuth import apply_classes, classify_items, find_similar, index_images, show_result
from napari_sleuth.objects import from_labels, to_vertices
from napari_sleuth.samples.collection import write_collection
from napari_sleuth.widgets.docks import open_panel

IMAGES = Path(__file__).parents[1] / "images"


def save(widget, name):
    QTest.qWait(2000)
    widget.grab().save(str(IMAGES / f"search-{name}.png"))


def main(scratch):
    os.environ["NAPARI_SLEUTH_CACHE"] = scratch
    folder = write_collection(Path(scratch, "sample collection"))
    (folder / "cut short.jpg").write_bytes((folder / "coffee 1.jpg").read_bytes()[:3000])
    viewer = napari.Viewer()
    viewer.window.resize(1280, 720)
    panel = open_panel(viewer, "Search")
    window = panel.window()
    window.resizeDocks([panel.parent()], [380], Qt.Orientation.Horizontal)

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
    panel.searches.wait()
    save(panel, "duplicates")

    viewer.theme = "dark"
    viewer.layers.clear()
    tissue = viewer.add_image(data.immunohistochemistry(), name="tissue")
    index_images(viewer, tissue, tile=64)
    find_similar(viewer, "tile 64, 64")
    panel.tabs.results.choose(0)
    save(window, "tiles")

    viewer.layers.clear()
    index_images(viewer, folder)
    viewer.add_image(np.rot90(data.astronaut()), name="astronaut")
    find_similar(viewer, viewer.add_shapes([[(175, 305), (255, 385)]], face_color="transparent"))
    show_result(viewer, panel.tabs.results.cards[0].key)
    save(window, "inside")

    viewer.layers.clear()
    coins = data.coins()
    viewer.add_image(coins, name="coins")
    labels = segmentation.watershed(filters.sobel(coins), (coins < 30) + 2 * (coins > 150)) == 2
    outlines = [
        x for x in from_labels(measure.label(binary_fill_holes(labels))).values() if x.area > 500
    ]
    shapes = viewer.add_shapes([*map(to_vertices, outlines)], shape_type="polygon", name="outlines")
    index_images(viewer, shapes)
    by_size = np.argsort([outline.area for outline in outlines]).tolist()
    classify_items(
        viewer, dict.fromkeys(by_size[1:8:3], "small") | dict.fromkeys(by_size[-5::2], "large")
    )
    apply_classes(viewer)
    panel.tabs.setCurrentWidget(panel.tabs.sort)
    viewer.reset_view()
    save(window, "sort")
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
