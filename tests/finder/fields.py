"""Images with planted objects, and how well they were found."""

from itertools import product

import numpy as np
import shapely
from scipy import ndimage
from shapely import affinity

from napari_sleuth.objects import from_vertices


def ellipse(centre, radii, turn=0):
    disc = affinity.scale(shapely.Point(0, 0).buffer(1), *radii)
    return affinity.translate(affinity.rotate(disc, turn), *centre)


def grid(rng, shape=(180, 240), pitch=60):
    centres = product(*(np.arange(pitch / 2, n, pitch) for n in shape))
    return [
        ellipse(rng.normal(at, 3), rng.uniform(11, 16, 2), rng.uniform(0, 180)) for at in centres
    ]


def cover(shapes, shape):
    """Return how much of each pixel some shapes cover."""
    rows, columns = np.indices(np.multiply(shape, 2)) / 2 - 0.25
    inside = shapely.contains_xy(shapely.union_all(shapes), rows, columns)
    return inside.reshape(shape[0], 2, shape[1], 2).mean(axis=(1, 3))


def photograph(rng, shapes, shape=(180, 240), blur=1.0):
    return rng.normal(ndimage.gaussian_filter(40 + 120 * cover(shapes, shape), blur), 4)


def polygons(found):
    return np.array([*map(from_vertices, found["outline"])], object)


def assert_found(found, truth, least=0.85):
    """Each object is found once, and nothing else is. Return the row of each."""
    assert len(found) == len(truth)
    ours, truth = polygons(found), np.array(truth, object)[:, None]
    overlaps = shapely.area(ours & truth) / shapely.area(ours | truth)
    assert overlaps.max(axis=1).min() > least
    return found.iloc[overlaps.argmax(axis=1)]
