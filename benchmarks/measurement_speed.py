"""Time measuring, painting and outlining 1,000 objects beside scikit-image and OpenCV.

With --export, also time each format on 100 such images. With --table, which needs a display, time
the Results dock on a million rows.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import shapely
from measuring import Table, duration, peak_mb, timed
from qtpy.QtWidgets import QApplication
from scipy import ndimage
from skimage import draw
from skimage.measure import find_contours, regionprops_table

from napari_sleuth.formats import EXPORTS, export
from napari_sleuth.images import Image
from napari_sleuth.objects import Object, from_labels, measure, paint, to_vertices
from napari_sleuth.viewer.results import Results
from napari_sleuth.widgets.results import ResultsPanel

SHAPE = (1024, 1280)
PROPERTIES = [
    *("area", "perimeter", "axis_major_length", "axis_minor_length", "solidity", "centroid"),
    *("intensity_mean", "intensity_std", "intensity_min", "intensity_max", "bbox"),
]


def nuclei():
    rng = np.random.default_rng(0)
    centres = np.argwhere(np.ones((25, 40))) * (40, 32) + rng.uniform(14, 18, (1000, 2))
    outlines = shapely.buffer(shapely.points(centres), rng.uniform(7, 13, 1000), quad_segs=8)
    return [Object(outline, id=id) for id, outline in enumerate(outlines, 1)]


def painted_by_skimage(outlines):
    labels = np.zeros(SHAPE, np.int32)
    for label, outline in enumerate(outlines, 1):
        labels[draw.polygon(*outline.T, SHAPE)] = label


def painted_by_opencv(outlines):
    labels = np.zeros(SHAPE, np.int32)
    for label, outline in enumerate(outlines, 1):
        cv2.fillPoly(labels, [(outline[:, ::-1] * 16).astype(np.int32)], label, shift=4)


def outlined(labels, contours):
    """Return a polygon for each label, as `from_labels` does, though without holes or parts."""
    return [
        shapely.polygons(contours(np.pad(labels[box] == label, 1)) + [axis.start for axis in box])
        for label, box in enumerate(ndimage.find_objects(labels), 1)
    ]


def opencv_contour(mask):
    found, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    return found[0][:, 0, ::-1]


def time_table():
    application, rng = QApplication([]), np.random.default_rng(0)
    rows = pd.DataFrame(rng.gamma(5, 20, (10**6, 25))).add_prefix("value ")
    rows.insert(0, "file", np.repeat([f"{number}.tif" for number in range(2000)], 500))
    (panel := ResultsPanel(Results())).show()
    steps = {
        "Show": lambda: panel.results.show(rows),
        "Sort numbers": lambda: panel.view.cells.sort(1),
        "Sort names": lambda: panel.view.cells.sort(0),
        "Scatter plot": lambda: panel.up.setCurrentIndex(2),
        "Click a row": lambda: panel.view.pick(3),
        "Select half": lambda: panel.results.select(rows["value 0"] > 95),
    }
    table = Table({"A million rows": 14, "Time": 8})
    for name, step in steps.items():
        table.add(name, duration(timed(step)[0] + timed(application.processEvents)[0]))


def main():
    objects = nuclei()
    pixels = np.random.default_rng(0).integers(0, 4096, (*SHAPE, 2), np.uint16)
    image, labels = Image.from_array(pixels), paint(objects, SHAPE)
    vertices = [to_vertices(each.geometry) for each in objects]
    jobs = {
        "Measure two channels": (
            lambda: measure(objects, image),
            lambda: regionprops_table(labels, pixels, PROPERTIES),
            None,
        ),
        "Paint labels": (
            lambda: paint(objects, SHAPE),
            lambda: painted_by_skimage(vertices),
            lambda: painted_by_opencv(vertices),
        ),
        "Outline labels": (
            lambda: from_labels(labels),
            lambda: outlined(labels, lambda mask: find_contours(mask)[0]),
            lambda: outlined(labels, opencv_contour),
        ),
    }
    table = Table({"1,000 objects": 20, "Sleuth": 8, "scikit-image": 8, "OpenCV": 8})
    for name, runs in jobs.items():
        best = (run and min(timed(run)[0] for _ in range(5)) for run in runs)
        table.add(name, *(duration(seconds) if seconds else "" for seconds in best))

    if "--export" in sys.argv:
        names = [f"{number}.tif" for number in range(100)]
        found, images = dict.fromkeys(names, objects), dict.fromkeys(names, image)
        table = Table({"100,000 objects": 28, "Time": 8, "Peak MB so far": 8})
        with tempfile.TemporaryDirectory() as folder:
            for name, format in EXPORTS.items():
                seconds, _ = timed(export, Path(folder, name), found, images, name)
                table.add(format.title, duration(seconds), f"{peak_mb():.0f}")
    if "--table" in sys.argv:
        time_table()


if __name__ == "__main__":
    main()
