"""Layers follow the table, and the table follows napari's own tools."""

import gc
import weakref

import numpy as np
import pytest
import shapely
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from napari.components import ViewerModel
from skimage import draw
from skimage.measure import regionprops

from napari_sleuth import (
    fill_labels,
    import_labels,
    measure_outlines,
    objects_in,
    redo,
    set_pixel_size,
    undo,
)
from napari_sleuth.objects import Object, Objects, Thresholds
from napari_sleuth.viewer.objects.overlay import Overlay
from napari_sleuth.viewer.objects.views import new_view
from napari_sleuth.viewer.planes import Plane
from napari_sleuth.viewer.workspace import Workspace


def square(top, left, side=10):
    return np.array([(0, 0), (0, side), (side, side), (side, 0)], float) + np.array([top, left])


def staged(*outlines, data=None, **keywords):
    viewer = ViewerModel()
    image = viewer.add_image(np.ones((100, 100)) if data is None else data, **keywords)
    return viewer, image, viewer.add_shapes(list(outlines), shape_type="polygon")


class Edits(RuleBasedStateMachine):
    """Squares in the cells of a grid, beside a dictionary of what should be where."""

    def __init__(self):
        super().__init__()
        self.viewer, self.image, self.shapes = staged(square(0, 0))
        self.labels = fill_labels(self.viewer, self.shapes)
        self.states, self.now = [{(0, 0): ""}], 0

    @property
    def cells(self):
        return self.states[self.now]

    def step(self, cells):
        self.now += 1
        self.states[self.now :] = [cells]

    def pick(self, choice):
        row = choice % self.shapes.nshapes
        return row, tuple(self.shapes.data[row].min(axis=0).astype(int).tolist())

    places = st.tuples(*[st.sampled_from([0, 20, 40])] * 2)

    @rule(place=places)
    def add(self, place):
        if place not in self.cells:
            self.shapes.feature_defaults = self.shapes.feature_defaults.assign(
                **({"class": ""} if "class" in self.shapes.features else {})
            )
            self.shapes.add_polygons([square(*place)])
            self.step(self.cells | {place: ""})

    @precondition(lambda self: self.cells)
    @rule(choice=st.integers(0, 9), assign=st.booleans())
    def delete(self, choice, assign):
        row, place = self.pick(choice)
        if assign:
            self.shapes.data = [x for n, x in enumerate(self.shapes.data) if n != row]
        else:
            self.shapes.selected_data = {row}
            self.shapes.remove_selected()
        self.step({other: name for other, name in self.cells.items() if other != place})

    @precondition(lambda self: self.cells)
    @rule(choice=st.integers(0, 9), to=places)
    def move(self, choice, to):
        row, place = self.pick(choice)
        if to not in self.cells:
            data = self.shapes.data
            self.shapes.data = [square(*to) if n == row else x for n, x in enumerate(data)]
            self.step({to if other == place else other: x for other, x in self.cells.items()})

    @precondition(lambda self: self.cells)
    @rule(choice=st.integers(0, 9), name=st.sampled_from("ab"))
    def classify(self, choice, name):
        row, place = self.pick(choice)
        if self.cells[place] != name:
            self.shapes.features.loc[row, "class"] = name  # which sends no event
            self.step(self.cells | {place: name})

    @precondition(lambda self: self.now)
    @rule()
    def undo(self):
        undo(self.viewer)
        self.now -= 1

    @precondition(lambda self: self.now + 1 < len(self.states))
    @rule()
    def redo(self):
        redo(self.viewer)
        self.now += 1

    @invariant()
    def all_views_agree(self):
        table = measure_outlines(self.shapes, self.image)
        places = [tuple(x.min(axis=0).astype(int).tolist()) for x in self.shapes.data]
        names = table["class"] if "class" in table else [""] * len(table)
        assert dict(zip(places, names, strict=True)) == self.cells
        expected = np.zeros((100, 100), int)
        for (top, left), row in zip(places, table.itertuples(), strict=True):
            assert (row.centre_0, row.centre_1, row.area) == (top + 5, left + 5, 100)
            expected[top : top + 10, left : left + 10] = row.label_id
        assert table["label_id"].is_unique
        np.testing.assert_array_equal(self.labels.data, expected)


TestEdits = Edits.TestCase
TestEdits.settings = settings(max_examples=8, stateful_step_count=14)


def test_a_nucleus_and_then_its_cell_are_both_filled():
    viewer, _, shapes = staged(square(20, 20), square(10, 10, 40))
    assert np.bincount(fill_labels(viewer, shapes).data.ravel())[1:].tolist() == [100, 1500]


def test_area_mask_and_mean_agree(rng):
    viewer, image, shapes = staged(square(20, 30), data=rng.random((100, 100)))
    (row,), mask = measure_outlines(shapes, image).itertuples(), fill_labels(viewer).data > 0
    assert row.area == mask.sum() == 100
    assert row.mean == pytest.approx(image.data[mask].mean())


def test_a_crossed_polygon_measures_both_its_halves():
    _, image, shapes = staged([(10, 10), (10, 50), (50, 10), (50, 50)])
    (row,) = measure_outlines(shapes, image).itertuples()
    assert (row.area, row.centre_0, row.centre_1) == pytest.approx((800, 30, 30))
    assert len(shapes.data[0]) == 4


def test_the_brush_edits_outlines_and_its_undo_does_too():
    viewer, image, shapes = staged(square(20, 20))
    labels = fill_labels(viewer, shapes)
    labels.brush_size = 7
    labels.paint((25, 31), 1)
    labels.paint((70, 70), 9)
    table = measure_outlines(shapes, image).set_index("label_id")
    assert table["pixels"].to_dict() == {n: (labels.data == n).sum() for n in (1, 9)}
    assert table["area"][1] > 115
    labels.undo()
    assert shapes.features["label_id"].tolist() == [1]
    labels.fill((25, 25), 0)
    assert not shapes.nshapes


def test_shapes_in_nanometres_on_an_image_in_micrometres():
    data = np.zeros((100, 100))
    data[20:30, 40:50] = 7
    viewer, image, _ = staged(data=data, scale=(0.5, 0.5), units="um")
    shapes = viewer.add_shapes([500 * square(19.5, 39.5)], shape_type="polygon", units="nm")
    (row,) = measure_outlines(shapes, image).itertuples()
    assert (row.area, row.unit, row.mean) == (pytest.approx(25), "micrometer", 7)


def test_flat_shapes_on_a_stack_measure_the_displayed_slice():
    data = np.arange(4)[:, None, None] * np.ones((4, 100, 100))
    viewer, image, shapes = staged(square(10, 10), data=data, scale=(3, 2, 2), units="um")
    Workspace.of(viewer)
    for z in (3, 1):
        viewer.dims.set_point(0, 3 * z)
        (row,) = measure_outlines(shapes, image).itertuples()
        assert (row.mean, row.area, row.unit, row.centre_0) == (z, 100, "micrometer", 3 * z)


def test_outlines_follow_their_image_and_a_typed_pixel_size():
    viewer, image, shapes = staged(square(20, 20))
    labels = fill_labels(viewer, shapes)
    image.scale = (2, 2)
    assert (*shapes.scale, *labels.scale, *shapes.features["area"]) == (2, 2, 2, 2, 400)
    set_pixel_size(viewer, 0.1, "mm", image)
    assert shapes.features["area"][0] == pytest.approx(1)
    assert measure_outlines(shapes, image)["unit"][0] == "millimeter"


def test_a_deleted_guess_is_remembered_and_a_filtered_one_comes_back():
    viewer, image, _ = staged()
    view = new_view(viewer, Plane.of(image), "objects")
    boxes = [shapely.Polygon(square(0, 20 * n)) for n in range(3)]
    view.objects.edit(
        Object(box, maker="finder", score=score)
        for box, score in zip(boxes, (0.9, 0.6, 0.3), strict=True)
    )
    view.layer.selected_data = {0}
    assert view.objects.selected == {1}
    view.layer.remove_selected()
    view.objects.thresholds = Thresholds(0.2)
    assert view.layer.features["score"].tolist() == [0.6, 0.3]
    assert view.objects[1].verdict == "deleted"


def test_an_edit_that_cannot_be_saved_is_taken_off_the_layer():
    def full_disk(change):
        raise OSError("full")

    viewer, image, _ = staged()
    table = Objects([Object(shapely.Polygon(square(0, 0)))], save=full_disk)
    view = new_view(viewer, Plane.of(image), "objects", table)
    with pytest.raises(Exception, match="full"):
        view.layer.add_polygons([square(50, 50)])
    assert view.layer.nshapes == len(table) == 1


def test_labels_come_back_from_objects_exactly():
    masks = np.zeros((2, 100, 100), np.uint16)
    masks[0][draw.disk((30, 30), 15)] = masks[1][draw.disk((32, 30), 12)] = 7
    masks[0][draw.disk((30, 30), 5)] = 0
    masks[1, 60:, 90:] = 3
    viewer = ViewerModel()
    viewer.add_image(np.zeros(masks.shape))
    filled = fill_labels(viewer, import_labels(viewer, viewer.add_labels(masks))).data
    viewer.dims.ndisplay = 3
    assert fill_labels(viewer, viewer.layers[2]).data is filled
    assert len({*zip(masks.flat, filled.flat, strict=True)}) == len(np.unique(filled)) == 3


def test_a_labels_layer_measures_as_in_scikit_image(rng):
    viewer, image, _ = staged(data=rng.random((100, 100)), scale=(2, 2))
    masks = np.zeros((100, 100), int)
    masks[draw.ellipse(30, 30, 9, 20)], masks[60:, 90:] = 7, 3
    table = measure_outlines(viewer.add_labels(masks, scale=(2, 2)), image).set_index("label_id")
    for region in regionprops(masks, image.data, spacing=2):
        expected = region.area, region.intensity_mean, *region.centroid
        row = table.loc[region.label, ["area", "mean", "centre_0", "centre_1"]]
        assert row.tolist() == pytest.approx(expected)


def test_the_overlay_draws_each_edge_where_it_lies():
    viewer, image, shapes = staged(square(20, 20), square(60, 50, 20), scale=(2, 2))
    table = objects_in(viewer, shapes)
    layer = Overlay(viewer, Plane.of(image), table).layer
    gc.collect()
    assert np.abs(layer.data[:, 1]).sum() * 2 == 120
    table.delete([1])
    table.selected = {2}
    starts = [layer.data_to_world(start) for start in layer.data[:, 0]]
    np.testing.assert_allclose(starts, square(60, 50, 20))
    assert (layer.edge_color == 1).all()


def test_views_keep_no_viewer_alive():
    viewer, _, shapes = staged(square(20, 20))
    fill_labels(viewer, shapes)
    alive = weakref.ref(viewer), weakref.ref(shapes)
    del viewer, shapes, _
    gc.collect()
    gc.collect()
    assert [each() for each in alive] == [None, None]
