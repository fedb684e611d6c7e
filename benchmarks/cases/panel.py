"""The panels in a real window, through their console lines and their buttons."""

from functools import partial
from unittest.mock import patch

import mouse
import numpy as np
from qtpy.QtWidgets import QFileDialog, QPushButton, QTabWidget

import napari_sleuth as sleuth
from napari_sleuth.viewer.tools import Tools
from napari_sleuth.viewer.workspace import Workspace
from napari_sleuth.widgets.results import open_results

from . import (
    EXAMPLES,
    boxed,
    drifting,
    first_photo,
    fresh,
    gesture,
    outdated_index,
    outlined,
    plate_copy,
)
from .window import finish_jobs, opened, run_for, run_while, stage


def repaint(folder):
    """napari alone, for the least stall that anything which changes the canvas can have."""
    layer = stage(image=outlined(folder)[0]).layers[0]
    return lambda: (layer.refresh(), run_for(1))


def _open(name, folder):
    viewer = stage(image=outlined(folder)[0])
    return lambda: finish_jobs(opened(viewer, name))


open_trace, open_detect, open_search = (partial(_open, n) for n in ("Trace", "Detect", "Search"))


def show_image(folder):
    viewer = stage()
    return lambda: len(sleuth.show_image(viewer, *sleuth.open_images(folder / "a.ome.tif")))


def first_wire(folder):
    image, anchor, route = gesture(folder)
    viewer = stage("Trace", image)

    def act():
        _press(viewer, "Trace", "Trace")
        tool = Workspace.of(viewer).part(Tools).current
        mouse.click(tool, anchor)
        _follow(tool, route[-1:])

    return act


def moves(folder):
    image, anchor, route = gesture(folder)
    tool = sleuth.trace(stage("Trace", image, outlined(folder)[1]))
    mouse.click(tool, anchor)
    tool.wait()
    return partial(_follow, tool, route)


def outline_rest(folder):
    image, outlines = outlined(folder)
    viewer = stage("Trace", image, outlines[:EXAMPLES])
    return lambda: sleuth.outline_rest(viewer).nshapes - EXAMPLES


def retrain(folder):
    image, outlines = outlined(folder)
    viewer = stage("Trace", image, outlines[:EXAMPLES])
    sleuth.outline_rest(viewer).add_polygons([outlines[EXAMPLES]])
    return lambda: sleuth.outline_rest(viewer).nshapes


def find(folder):
    viewer = stage("Trace", outlined(folder)[0])
    sleuth.open_finder(viewer, folder / "cells.finder")
    return lambda: sleuth.outline_rest(viewer).nshapes


def reject(folder):
    viewer = stage("Trace", *outlined(folder))
    sleuth.fill_labels(viewer)
    return partial(sleuth.mark_objects, viewer, "wrong", [1], viewer.layers[1])


def split(folder):
    image, outlines = outlined(folder)
    viewer = stage("Trace", image, outlines)
    sleuth.fill_labels(viewer)
    stroke = outlines[0].mean(axis=0) + np.array([(-45, 0), (45, 0)])
    return lambda: len(sleuth.split_objects(viewer, stroke, viewer.layers[1]))


def link(folder):
    film, frames = drifting(folder)
    shapes = np.concatenate([np.insert(own, 0, t, axis=2) for t, own in enumerate(frames)])
    viewer = stage("Trace", film, shapes)
    return lambda: sleuth.link_outlines(viewer, axis="t").features["label_id"].nunique()


def carry(folder):
    film, outlines = outlined(folder)
    viewer = stage("Trace", film, np.insert(outlines[:EXAMPLES], 0, 0, axis=2))
    return lambda: sleuth.carry(viewer, len(film) - 1).nshapes - EXAMPLES


def fill_labels(folder):
    return partial(_press, stage("Trace", *outlined(folder)), "Trace", "Fill labels")


def export(folder):
    viewer, path = stage("Trace", *outlined(folder)), fresh(folder, "cells.geojson")

    def act():
        with patch.object(QFileDialog, "getSaveFileName", return_value=(str(path), "")):
            _press(viewer, "Trace", "Save…")
        path.stat()

    return act


def open_outlines(folder):
    viewer, path = stage("Trace", *outlined(folder)), fresh(folder, "cells.geojson")
    sleuth.save_outlines(path, viewer.layers.pop(), viewer.layers[0])

    def act():
        with patch.object(QFileDialog, "getOpenFileName", return_value=(str(path), "")):
            _press(viewer, "Trace", "Open…")
        return viewer.layers[-1].nshapes

    return act


def measure(folder):
    viewer = stage("Trace", *outlined(folder))

    def act():
        _press(viewer, "Trace", "Measure")
        return len(open_results(viewer).wait())

    return act


def train(folder):
    images, boxes = boxed(folder)
    corners = [
        [(n, box[row], box[column]) for row, column in ((0, 1), (0, 3), (2, 3), (2, 1))]
        for n, own in enumerate(boxes)
        for box in own
    ]
    viewer = stage("Detect", images, np.array(corners), "rectangle")
    return lambda: len(sleuth.train_from_shapes(viewer, viewer.layers[-1]))


def detect(folder):
    viewer = stage("Detect", boxed(folder)[0])
    sleuth.open_detectors(viewer, folder / "bank.detectors")
    return lambda: len(sleuth.detect_in(viewer, all_slices=True))


def discover(folder):
    viewer = stage("Detect")
    return lambda: len(sleuth.discover_in(viewer, folder / "images"))


def save(folder):
    viewer = stage("Detect")
    sleuth.open_detectors(viewer, folder / "bank.detectors")
    return partial(sleuth.save_detectors, viewer, fresh(folder, "bank.detectors"))


def load(folder):
    viewer = stage("Detect")
    return lambda: len(sleuth.open_detectors(viewer, folder / "bank.detectors"))


def index(folder):
    viewer = stage("Search")
    return lambda: len(sleuth.index_images(viewer, folder / "images", path=fresh(folder, "index")))


def update(folder):
    viewer, path = stage("Search"), outdated_index(folder)
    return lambda: len(sleuth.index_images(viewer, folder / "images", path=path))


def query(folder):
    viewer, photo = _indexed(folder), first_photo(folder)
    return lambda: len(sleuth.find_similar(viewer, photo))


def duplicates(folder):
    panel = opened(_indexed(folder), "Search")
    tabs = panel.findChild(QTabWidget)

    def act():
        tabs.setCurrentIndex([*map(tabs.tabText, range(tabs.count()))].index("Duplicates"))
        finish_jobs(panel)

    return act


def _indexed(folder):
    viewer = stage("Search")
    sleuth.index_images(viewer, sleuth.open_index(folder / "index"))
    return viewer


def _follow(tool, route):
    """Move on as soon as each wire is there, and let the window draw it."""
    for point in route:
        mouse.move(tool, point)
        run_while(lambda: tool.busy)
        run_for(0)
    return len(route)


def _press(viewer, name, text):
    panel = opened(viewer, name)
    (button,) = [each for each in panel.findChildren(QPushButton) if each.text() == text]
    button.click()
    finish_jobs(panel)


def open_project(folder):
    viewer, plate = stage("Project"), plate_copy(folder)
    return lambda: len(sleuth.show_project(viewer, plate).images)


def run_project(folder):
    sleuth.show_project(viewer := stage("Project"), plate_copy(folder))
    return lambda: len(sleuth.run_project(viewer))


def next_image(folder):
    sleuth.show_project(viewer := stage("Project"), plate_copy(folder))
    sleuth.review(viewer)
    return lambda: len(sleuth.go_to_image(viewer))


def export_project(folder):
    sleuth.show_project(viewer := stage("Project"), plate_copy(folder))
    return lambda: sleuth.export_project(viewer, fresh(folder, "a.csv")) and None
