"""Calls from a script, with no window."""

from functools import cache

import numpy as np

import napari_sleuth as sleuth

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


def read_planes(folder):
    def act():
        (image,) = sleuth.open_images(folder / "a.ome.tif")
        return len([image.plane(position)[:].max() for position in image.positions()])

    return act


def first_wire(folder, tool=lambda image: sleuth.LiveWire(image)):
    image, anchor, route = gesture(folder)

    def act():
        wire = tool(image)
        wire.anchor(anchor)
        wire.path_to(route[-1])

    return act


def moves(folder, tool=lambda image: sleuth.LiveWire(image)):
    image, anchor, route = gesture(folder)
    wire = tool(image)

    def act():
        wire.anchor(anchor)
        return len([wire.path_to(point) for point in route])

    return act


def outline_rest(folder):
    image, outlines = outlined(folder)
    return lambda: len(sleuth.outline_objects(image, outlines[:EXAMPLES]))


def retrain(folder):
    image, outlines = outlined(folder)
    start = sleuth.train_finder([image], [outlines[:EXAMPLES]])
    return lambda: sleuth.train_finder([image], [outlines[: EXAMPLES + 1]], start=start)


def find(folder):
    image = outlined(folder)[0]
    return lambda: len(sleuth.load_finder(folder / "cells.finder").find(image))


def link(folder):
    from napari_sleuth.objects import from_vertices, paint

    film, frames = drifting(folder)
    planes = np.array([paint(map(from_vertices, own), film.shape[1:3]) for own in frames])
    return lambda: int(np.max(sleuth.link_labels(planes, film, axis="t")))


def fill_labels(folder):
    viewer, _, shapes = _traced(folder)
    return lambda: int(sleuth.fill_labels(viewer, shapes).data.max())


def export(folder):
    _, image, shapes = _traced(folder)
    return lambda: sleuth.save_outlines(fresh(folder, "cells.geojson"), shapes, image)


def open_outlines(folder):
    viewer, image, shapes = _traced(folder)
    sleuth.save_outlines(path := fresh(folder, "cells.geojson"), shapes, image)
    return lambda: sleuth.open_outlines(viewer, path, image).nshapes


def measure(folder):
    _, image, shapes = _traced(folder)
    return lambda: len(sleuth.measure_outlines(shapes, image))


def train(folder):
    images, boxes = boxed(folder)
    return lambda: len(sleuth.train_detectors(images, boxes))


def detect(folder):
    return lambda: len(
        sleuth.load_detectors(folder / "bank.detectors").detect_many(folder / "images")
    )


def discover(folder):
    return lambda: len(sleuth.discover_patches(folder / "images"))


def save(folder):
    bank = sleuth.load_detectors(folder / "bank.detectors")
    return lambda: bank.save(fresh(folder, "bank.detectors"))


def load(folder):
    return lambda: len(sleuth.load_detectors(folder / "bank.detectors"))


def index(folder):
    return lambda: len(sleuth.build_index(folder / "images", path=fresh(folder, "index")))


def update(folder):
    path = outdated_index(folder)
    return lambda: len(sleuth.build_index(folder / "images", path=path))


def query(folder):
    photo = first_photo(folder)
    return lambda: len(opened_index(folder).search(photo))


def query_new(folder):
    return lambda: len(opened_index(folder).search(folder / "query.jpg"))


def duplicates(folder):
    return lambda: opened_index(folder).near_duplicates()["group"].nunique()


def look_inside(folder):
    part = opened_index(folder).image(0).plane()[160:320, 240:400]
    return lambda: len(opened_index(folder).locate(part))


def sort(folder):
    """The first action also prepares the index."""
    return lambda: len(opened_index(folder).classify({n: n // 5 for n in range(20)}))


def _traced(folder):
    from napari.components import ViewerModel

    viewer, (image, outlines) = ViewerModel(), outlined(folder)
    return viewer, viewer.add_image(image), viewer.add_shapes(list(outlines), shape_type="polygon")


@cache
def opened_index(folder):
    """Opening the index is part of the first action only."""
    return sleuth.open_index(folder / "index")


def open_project(folder):
    return lambda: len(sleuth.open_project(folder / "plate").images)


def run_project(folder):
    plate = plate_copy(folder)
    return lambda: len(sleuth.open_project(plate).run())


def export_project(folder):
    return lambda: sleuth.open_project(folder / "plate").export(fresh(folder, "a.csv"))
