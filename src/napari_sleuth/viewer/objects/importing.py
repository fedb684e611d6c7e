"""The labels of a Labels layer as objects."""

from collections.abc import Callable
from itertools import product

import numpy as np
import shapely.affinity
from napari.layers import Labels

from ...objects import Object, from_labels
from ...progress import Progress, track
from ..world import transfer
from .grid import Grid, Slice


def labelled_objects(
    labels: Labels, grid: Grid, world: np.ndarray
) -> Callable[[Progress], list[Object]]:
    """Return the work of outlining each label on each slice. Its value is its `whole`."""
    data = labels.data[0] if labels.multiscale else labels.data
    axes = tuple(axis - grid.layer.ndim + labels.ndim for axis in grid.axes)
    if axes[0] < 0:
        raise ValueError(f"“{labels.name}” is seen edge-on. Roll the axes until it shows.")
    slices = []
    for index in product(*([0] if n in axes else range(x) for n, x in enumerate(data.shape))):
        own = Slice((axes[0], axes[1]), index)
        basis = transfer(own.to_data([(0, 0), (1, 0), (0, 1)]), labels, grid.layer, world)
        where = Slice.through(basis, grid.axes)
        slices.append((own, basis[:, where.axes].round(9), grid.place(where)))

    def work(progress: Progress) -> list[Object]:
        objects = []
        for own, (origin, *ends), place in track(slices, "Outlining the labels", progress):
            for label, geometry in from_labels(np.asarray(data[own.key])).items():
                moved = shapely.affinity.affine_transform(
                    geometry, [*(ends - origin).T.flat, *origin]
                )
                objects.append(Object(moved, maker="import", whole=label, **place))
        return objects

    return work
