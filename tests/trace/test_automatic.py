from itertools import product

import dask.array as da
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from napari.components import ViewerModel
from planted import COMPASS, disc, off_circle
from scipy import ndimage
from skimage import data, draw

from napari_sleuth import (
    LiveWire,
    add_contour,
    carry,
    fill_between,
    fill_labels,
    measure_outlines,
    outline_objects,
    outline_rest,
    trace,
)
from napari_sleuth.finder import tiling as objects_module
from napari_sleuth.livewire.bands import cheapest_path


@given(st.integers(0, 999), st.booleans())
def test_the_path_along_a_band_is_the_cheapest_of_all(seed, closed):
    costs = np.random.default_rng(seed).random((5, 4))

    def total(steps):
        jumps = np.diff([*steps, *steps[: int(closed)]])
        return costs[range(5), steps].sum() + 0.1 * np.square(jumps).sum()

    best = min(total(list(steps)) for steps in product(range(4), repeat=5))
    assert total(cheapest_path(costs, 0.1, closed)) == pytest.approx(best)


def field(rng):
    """Twelve purple ellipses, with green ones and purple rods between them."""
    image, truth = np.full((240, 320, 3), 220.0), []
    for row, column in product(range(40, 240, 80), range(40, 320, 80)):
        radii, turn = rng.uniform(11, 17, 2), rng.uniform(0, 3)
        inside = draw.ellipse(row, column, *radii, rotation=turn)
        image[inside] = 220 - rng.uniform(0.7, 1.1) * np.array([100, 160, 60])
        truth.append(shapely.MultiPoint(np.transpose(inside)).convex_hull.buffer(0.3))
    for column in (80, 160, 240):
        image[draw.disk((80, column), 13)] = (90, 200, 60)
        image[draw.ellipse(160, column, 4, 30)] = (120, 60, 160)
    return ndimage.gaussian_filter(image, 1, axes=(0, 1)) + rng.normal(0, 5, image.shape), truth


@pytest.mark.parametrize("lazy", [False, True])
def test_two_outlines_give_the_rest_and_nothing_else(rng, lazy, monkeypatch):
    image, truth = field(rng)
    if lazy:
        monkeypatch.setattr(objects_module, "TILE", 120)  # seams run through objects
        image = da.from_array(image, chunks=100)
    found = outline_objects(image, [each.exterior.coords for each in truth[:2]])
    polygons = [shapely.Polygon(outline) for outline in found["outline"]]
    assert len(polygons) == 10
    for wanted in truth[2:]:
        assert max((wanted & each).area / (wanted | each).area for each in polygons) > 0.85


def test_one_traced_coin_gives_the_other_23():
    wire = LiveWire(data.coins())
    for point in [(233, 172), (288, 172)]:
        wire.anchor(point)
    found = outline_objects(data.coins(), [wire.close()])
    assert len(found) == 23
    assert found["area"].between(900, 3300).all()


@pytest.mark.parametrize(
    ("outlines", "message"),
    [([], "no closed outline"), (COMPASS, "list of outlines"), ([COMPASS + 99], "outside")],
)
def test_bad_examples_are_named(outlines, message):
    with pytest.raises(ValueError, match=message):
        outline_objects(disc(), outlines)


def test_the_rest_become_contours_labels_and_a_table(rng):
    picture, truth = field(rng)
    viewer = ViewerModel()
    image = viewer.add_image(np.stack([picture[..., 1]] * 2), scale=(3, 0.5, 0.5), units="um")
    examples = add_contour(viewer, shapely.get_coordinates(truth[0])[:-1:8])
    layer = outline_rest(viewer, image, examples, all_slices=True)
    table = measure_outlines(layer, image)
    assert examples.nshapes == 1
    assert table.groupby("centre_0").size().to_dict() == {0: 12, 3: 12}
    assert table["area"].sum() == pytest.approx(2 * shapely.area(truth).sum() / 4, rel=0.08)
    assert set(table["unit"]) == {"micrometer"}
    labels = viewer.layers[f"{layer.name} labels"].data
    assert table["label_id"].value_counts().tolist() == [2] * 12
    for row in table.itertuples():
        inside = (labels == row.label_id) & (np.arange(2) == row.centre_0 / 3)[:, None, None]
        assert row.mean == pytest.approx(image.data[inside].mean(), abs=1)
        centre = np.argwhere(inside).mean(axis=0) * image.scale
        assert (row.centre_0, row.centre_1, row.centre_2) == pytest.approx(centre, abs=0.2)


def test_labels_show_outlines_that_changed_while_they_were_filled():
    viewer = ViewerModel()
    image = viewer.add_image(disc())
    shapes = add_contour(viewer, COMPASS)
    job = fill_labels.job(viewer, shapes, None, image)
    shapes.add_rectangles(np.array([(0, 0), (9, 9)]))
    assert np.unique(job.run().data).tolist() == [0, 1, 2]


def test_open_and_closed_shapes_are_measured_side_by_side(rng):
    outlines = [shapely.MultiPoint(rng.random((9, 2)) * 50).convex_hull for _ in range(4)]
    vertices = [shapely.get_coordinates(each)[:-1] for each in outlines]
    kinds = ["path", "polygon", "polygon", "path"]
    table = measure_outlines(ViewerModel().add_shapes(vertices, shape_type=kinds))
    outlines[0], outlines[3] = map(shapely.LineString, vertices[::3])
    np.testing.assert_allclose(table["length"], shapely.length(outlines), rtol=1e-5)
    np.testing.assert_allclose(table["area"].fillna(0), shapely.area(outlines), rtol=1e-5)


def wandering(slices=7):
    """A disc that drifts and shrinks, and is gone from the last slice."""
    discs = [((60 + 2 * z, 70 + 5 * z), 30 - 2 * z) for z in range(slices - 1)] + [((0, 0), -1)]
    viewer = ViewerModel()
    stack = [disc(centre=centre, radius=r, seed=z) for z, (centre, r) in enumerate(discs)]
    image = viewer.add_image(np.stack(stack), scale=(4, 1, 1))

    def trace_on(z):
        viewer.dims.set_point(0, 4 * z)
        return add_contour(viewer, (COMPASS - (60, 70)) * discs[z][1] / 30 + discs[z][0])

    return viewer, image, discs, trace_on


def assert_one_object_on(slices, viewer, shapes, discs):
    assert sorted(vertices[0, 0] for vertices in shapes.data) == list(slices)
    for vertices in shapes.data:
        assert off_circle(vertices[:, 1:], *discs[int(vertices[0, 0])]) <= 1.2
    assert len(np.unique(fill_labels(viewer, shapes).data)) == 2


def test_a_carried_contour_follows_its_object_until_it_is_gone():
    viewer, image, discs, trace_on = wandering()
    shapes = trace_on(2)
    carry(viewer, -2, image, shapes)
    assert viewer.dims.current_step[0] == 0
    carry(viewer, 1, image, shapes)  # outlined already
    viewer.dims.set_point(0, 8)
    carry(viewer, 99, image, shapes)
    assert_one_object_on(range(6), viewer, shapes, discs)


def test_filling_between_two_slices():
    viewer, image, discs, trace_on = wandering()
    shapes = trace_on(0)
    with pytest.raises(ValueError, match="two slices"):
        fill_between(viewer, image, shapes)
    trace_on(4)
    fill_between(viewer, image, shapes)
    assert_one_object_on(range(5), viewer, shapes, discs)


def test_a_ridge_is_carried_too(rng):
    rows, columns = np.indices((80, 160))
    middles = [40 + bend * np.sin(columns / 25) for bend in (10, 14)]
    frames = [100 * np.exp(-((rows - m) ** 2) / 4) + rng.normal(0, 3, rows.shape) for m in middles]
    viewer = ViewerModel()
    image = viewer.add_image(np.stack(frames))
    ends = [(middles[0][0, column], column) for column in (10, 150)]
    shapes = add_contour(viewer, ends, feature="bright ridge", closed=False)
    trace(viewer, feature="bright ridge").stop()
    carry(viewer, 1, image, shapes)
    _, found_rows, found_columns = shapes.data[1].T
    assert np.abs(found_rows - 40 - 14 * np.sin(found_columns / 25)).max() < 1.2
    assert np.ptp(found_columns) > 130
