"""Objects of every kind, on the planes of a hyperstack."""

from dataclasses import fields, replace

import numpy as np
import shapely

from napari_sleuth.images import Image
from napari_sleuth.objects import Object, drawn, from_shape

BOX = [(10.5, 20.5), (10.5, 80.5), (50.5, 80.5), (50.5, 20.5)]
RING = shapely.box(9.5, 9.5, 109.5, 89.5) - shapely.box(49.5, 29.5, 89.5, 69.5)


def blank(shape=(200, 200), dims="yx", **known):
    return Image.from_array(np.broadcast_to(np.uint8(0), shape), dims, **known)


HYPERSTACK = blank((4, 3, 2, 200, 200), "tzcyx")
OBJECTS = [
    from_shape(BOX, "rectangle", id=3, label="Tumor: Positive", maker="detector", score=0.75),
    from_shape(BOX, "ellipse", id=5, label="célula\n=1", verdict="wrong", channel=1),
    Object(RING, id=6, whole=6, joins=(9,), properties={"name": '5" dish\\é🔬', "Age": 3}),
    Object(RING | shapely.box(150.5, 150.5, 160.5, 170.5), id=9, whole=6, channel=0),
    from_shape([(10, 10), (10, 51), (50, 10), (50, 51)], id=11, anchors=(0, 2), verdict="right"),
    from_shape([(5, 5), (35, 45), (35, 90)], "path", id=12, anchors=(0, 2), unfinished=True),
    from_shape([(5, 5), (35, 45)], "line", id=20, maker="carry"),
]
STACKED = [replace(each, plane=(n % 4, (n + 1) % 3)) for n, each in enumerate(OBJECTS)]


def assert_same(found, expected, but=()):
    assert len(found) == len(expected)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.geometry.equals(theirs.geometry)
        if theirs.kind != "polygon" or theirs.anchors:
            np.testing.assert_array_equal(drawn(ours), drawn(theirs))
        for name in {field.name for field in fields(Object)} - {"geometry", "vertices", *but}:
            np.testing.assert_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)
