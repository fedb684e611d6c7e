import json
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage
from skimage.segmentation import expand_labels

from napari_sleuth.objects import Object, from_labels, to_vertices


@dataclass
class Threshold:
    """A finder that ignores what it is taught, and what is known."""

    classes: list

    @classmethod
    def train(cls, *_, classes, **__):
        return cls(sorted({name for own in classes for name in own}))

    @classmethod
    def load(cls, path):
        return cls(json.loads(path.read_text()))

    def save(self, path):
        path.write_text(json.dumps(self.classes))

    def find(self, plane, **_):
        bright = np.atleast_3d(plane[:, :])[..., 0] > 700
        labels = expand_labels(ndimage.label(ndimage.binary_erosion(bright, iterations=5))[0], 4)
        rows = [
            (to_vertices(shape), min(shape.area / 400, 1), self.classes[n % len(self.classes)])
            for n, shape in from_labels(labels).items()
        ]
        return pd.DataFrame(rows, columns=["outline", "score", "class"])


def everything(objects):
    """Return all that some objects hold, in a form to compare."""
    return [
        [each.geometry.wkb, *(repr(getattr(each, field.name)) for field in fields(each)[1:])]
        for each in objects
    ]


def snapshot(project):
    """Return all of the user's work, as the project's file has it."""
    entries = project.images.entries | project.images.missing
    return {
        name: (everything(project.store.objects(entry)[0]), entry.reviewed, dict(entry.searched))
        for name, entry in entries.items()
    }


def square(row, column, side=8, **fields):
    return Object(shapely.box(row, column, row + side, column + side), **fields)


def outline_three(project, truth, **fields):
    name = next(iter(truth))
    project.objects[name].edit([Object(shape, **fields) for shape in truth[name][:3]])
    return name


def matches(objects, shapes):
    """Return how many planted shapes have an object that shares over half of their union."""
    found = np.array([each.geometry for each in objects], object)
    return sum(
        (
            shapely.area(shapely.intersection(x, found)) > shapely.area(shapely.union(x, found)) / 2
        ).any()
        for x in shapes
    )
