"""A Tracks layer that shows the linked objects of a film."""

from functools import partial

import numpy as np
import shapely
from napari.layers import Tracks

from ..world import placement
from .shapes import ShapesView

_VIEW = "sleuth tracks of"


def show_tracks(view: ShapesView, along: str, parents: dict[int, int]) -> None:
    """Add the tracks of a view's objects, with their lineage, in place of its earlier ones."""
    viewer, table, grid = view.viewer, view.objects, view.grid
    assert viewer is not None and grid.home is not None
    for old in [layer for layer in viewer.layers if layer.metadata.get(_VIEW) == id(view)]:
        viewer.layers.remove(old)
    # napari takes the first axis of a Tracks layer for time.
    if next(iter(grid.home.image.axes)) != along or grid.layer.ndim not in (3, 4):
        return
    keywords = placement(grid.layer)
    del keywords["ndim"]

    def rows() -> tuple[np.ndarray, dict[int, list[int]]]:
        parts = [np.empty((0, 1 + grid.layer.ndim))]
        for where, members in grid.slices([x for x in table.accepted() if x.whole]).items():
            centres = shapely.get_coordinates(shapely.centroid([x.geometry for x in members]))
            parts.append(np.c_[[each.whole for each in members], where.to_data(centres)])
        data = np.concatenate(parts)
        present = set(data[:, 0])
        return data, {child: [one] for child, one in parents.items() if {child, one} <= present}

    def update(layer: Tracks, *_: object) -> None:
        if layer not in viewer.layers or view.objects is not table:
            table.changed.disconnect(follow, missing_ok=True)
            table.thresholds_changed.disconnect(follow, missing_ok=True)
            return
        data, graph = rows()
        layer.visible = bool(len(data))  # it cannot be empty
        if len(data):
            layer.data = data
            layer.graph = graph

    data, graph = rows()
    if len(data):
        name, selected = f"{view.layer.name} tracks", viewer.layers.selection
        layer = Tracks(data, graph=graph, name=name, metadata={_VIEW: id(view)}, **keywords)
        before = set(selected)
        with selected.events.blocker_all():  # a tool would end if its layer lost the selection
            viewer.layers.insert(viewer.layers.index(view.layer), layer)
        selected.select_only(next(iter(before), view.layer))
        view.remove_with_table(layer)
        table.changed.connect(follow := partial(update, layer))
        table.thresholds_changed.connect(follow)
