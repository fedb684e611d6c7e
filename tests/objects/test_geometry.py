import numpy as np
import pytest
import shapely
from napari.layers import Shapes
from scipy import ndimage
from skimage.measure import points_in_poly

from napari_sleuth.objects import (
    Object,
    drawn,
    from_boxes,
    from_labels,
    from_shape,
    from_vertices,
    merge,
    paint,
    split,
    to_boxes,
    to_vertices,
)

SQUARE = shapely.box(10, 10, 20, 20)


def speckled(seed, size=14, labels=3):
    """Labels with every kind of hole, island and corner contact."""
    rng = np.random.default_rng(seed)
    return ndimage.median_filter(rng.integers(0, labels, (size, size + 3)), seed % 3 + 1)


def test_a_square_on_whole_coordinates_covers_its_area():
    for shift in (0, 1e-7, -1e-7):
        mask = paint([shapely.transform(SQUARE, lambda x, by=shift: x + by)], (30, 30))
        assert mask.sum() == mask[10:20, 10:20].sum() == 100


@pytest.mark.parametrize("seed", range(10))
def test_polygons_that_tile_an_image_share_no_pixel(seed):
    points = np.r_[
        np.random.default_rng(seed).integers(0, 24, (25, 2)), [(0, 0), (0, 24), (24, 0), (24, 24)]
    ]
    triangles = shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints(points)))
    assert (sum(paint([each], (24, 24)) for each in triangles) == 1).all()


def test_a_tangled_polygon_is_valid_and_filled_by_the_even_odd_rule():
    rng, centres = np.random.default_rng(0), np.argwhere(np.ones((20, 20)))
    for trial in range(200):
        vertices = rng.uniform(-3, 23, (rng.integers(3, 12), 2))
        # On a coarse grid, edges overlap and double back.
        vertices = (vertices / 5).round() * 5 + (0.31, 0.47) if trial % 2 else vertices
        geometry = from_vertices(vertices)
        assert geometry.is_valid
        if geometry.area:
            clear = shapely.distance(shapely.points(centres), shapely.linearrings(vertices)) > 0.002
            expected = points_in_poly(centres, vertices)
            assert (paint([geometry], (20, 20)).ravel() == expected)[clear].all()


def test_the_areas_of_napari_shapes():
    box = [(0, 0), (0, 40), (20, 40), (20, 0)]
    assert from_vertices(box, "rectangle").area == 800
    assert from_vertices(box, "ellipse").area == pytest.approx(np.pi * 200, rel=1e-3)
    assert from_vertices(box, "path").length == 100
    assert from_vertices([(10, 10), (10, 50), (50, 10), (50, 50)]).area == 800
    assert from_vertices([(0, 0), (1, 1), (2, 2)]).geom_type == "LineString"
    assert from_vertices([(1, 1)] * 4, "ellipse").geom_type == "Point"
    with pytest.raises(ValueError, match="finite"):
        from_vertices([(0, 0), (1, np.nan), (2, 0)])
    for kind in ("rectangle", "ellipse", "path", "polygon"):
        assert np.array_equal(drawn(from_shape(box, kind)), box)
    assert np.array_equal(to_boxes(from_boxes([(1, 2, 3, 5)])), [(1, 2, 3, 5)])
    assert paint(from_boxes([(1, 2, 3, 5)]), (9, 9))[1:3, 2:5].sum() == 6


@pytest.mark.parametrize("seed", range(30))
def test_labels_come_back_from_their_outlines_and_through_napari(seed):
    labels = speckled(seed)
    outlines = from_labels(labels)
    assert np.array_equal(paint(outlines.values(), labels.shape, values=[*outlines]), labels)
    for label, outline in outlines.items():
        assert outline.is_valid and outline.area == (labels == label).sum()
        layer = Shapes([to_vertices(outline)], shape_type="polygon")
        assert from_vertices(layer.data[0]).equals(outline)


def test_napari_leaves_holes_and_the_way_to_them_unfilled():
    discs = shapely.buffer(shapely.points([(50, 50), (41, 38), (63, 57), (9, 130)]), [40, 7, 9, 5])
    outline = (discs[0] - discs[1] - discs[2]) | discs[3]
    layer = Shapes([to_vertices(outline)], shape_type="polygon")
    seen = [layer.get_value(x)[0] for x in [(41, 38), (63, 57), (75, 35), (9.5, 131)]]
    assert seen == [None, None, 0, 0]


def test_a_nucleus_survives_its_cell_in_any_order_and_window():
    cell, path = shapely.box(5, 5, 25, 25), shapely.LineString([(15, -5), (15, 40)])
    objects = [Object(SQUARE, id=7), Object(path, id=2, kind="path"), Object(cell, id=3)]
    labels = paint(objects, (30, 30))
    assert np.array_equal(labels, paint(objects[::-1], (30, 30)))
    assert [(labels == id).sum() for id in (7, 3, 2)] == [90, 290, 30]
    window = np.s_[12:99, 3:17]
    assert np.array_equal(paint(objects, (30, 30), window), labels[window])
    assert not paint([], (3, 3)).any() and from_labels(np.zeros((3, 3), int)) == {}


def test_merging_closes_the_crack_between_objects_and_nothing_else():
    ring = SQUARE - shapely.box(12, 12, 13, 13)
    assert merge([ring, shapely.box(10, 22, 20, 30)]).area == pytest.approx(199)
    assert merge([ring, shapely.box(10, 22, 20, 30)]).geom_type == "Polygon"
    assert merge([ring, shapely.box(10, 40, 20, 50)]).area == 199
    paths = shapely.linestrings([[(0, 5), (0, 0)], [(0, 9), (0, 6)]])
    assert merge(paths).length == 9
    with pytest.raises(ValueError, match="open path"):
        merge([ring, paths[0]])


def test_split_pieces_share_the_pixels_and_merge_again():
    rng, disc = np.random.default_rng(0), shapely.Point(20, 20).buffer(12)
    for _ in range(30):
        way = np.exp(1j * rng.uniform(0, 7)) * np.array(
            [-rng.uniform(10, 16), 3j, rng.uniform(10, 16)]
        )
        pieces = split(disc, np.c_[way.real, way.imag] + 20)
        assert len(pieces) == 2
        assert np.array_equal(sum(paint([x], (40, 40)) for x in pieces), paint([disc], (40, 40)))
        again = merge(pieces)
        assert again.geom_type == "Polygon" and not again.interiors
        assert again.area == pytest.approx(disc.area, rel=1e-3)
    assert split(disc, [(20, 0), (20, 20)]) == [disc]
    apart = merge([SQUARE, shapely.box(10, 40, 20, 45)])
    assert [x.area for x in split(apart, [(0, 30), (30, 30)])] == [100, 50]
    assert [x.length for x in split(shapely.LineString([(0, 0), (0, 9)]), [(-1, 2), (1, 2)])] == [
        7,
        2,
    ]
