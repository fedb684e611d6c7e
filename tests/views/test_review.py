"""Correcting what Outline the rest found, with the mouse and from the console."""

import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
from napari.components import ViewerModel
from scipy import ndimage

import napari_sleuth as sleuth
from napari_sleuth.viewer.objects.views import known_view
from napari_sleuth.viewer.review.cutting import pieces

sys.path.insert(0, str(Path(__file__).parents[1] / "trace"))
from planted import Mouse

CENTRES = np.array([(row, column) for row in (25, 75) for column in (25, 70, 115, 160)])
RADIUS = 11


def cells(centres=CENTRES, seed=0):
    distances = np.linalg.norm(np.indices((100, 190)).T[:, :, None] - centres, axis=3).min(2).T
    image = ndimage.gaussian_filter(50 + 150.0 * (distances < RADIUS), 1)
    return image + np.random.default_rng(seed).normal(0, 4, image.shape)


def ellipses(viewer, centres, plane=()):
    box = RADIUS * np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])
    boxes = [np.c_[np.tile(plane, (4, 1)), centre + box] for centre in centres]
    return viewer.add_shapes(boxes, shape_type="ellipse")


@pytest.fixture(scope="module")
def finder():
    outlines = [shapely.Point(centre).buffer(RADIUS) for centre in CENTRES[:3]]
    return sleuth.train_finder([cells()], [outlines])


@pytest.fixture
def viewer(finder):
    viewer = ViewerModel()
    viewer.add_image(cells(seed=1), name="cells")
    sleuth.open_finder(viewer, finder)
    sleuth.outline_rest(viewer)
    return viewer


@pytest.fixture
def mouse(viewer):
    tool = sleuth.review(viewer)
    viewer.scene.camera.zoom = 3
    yield Mouse(viewer, viewer.layers["cells"])
    tool.stop()


def counted(viewer):
    """The accepted objects, after checking that the labels show the same."""
    accepted = sleuth.objects_in(viewer).accepted()
    labels = viewer.layers["cells objects labels"].data
    assert {*np.unique(labels)} - {0} == {each.number for each in accepted}
    return accepted


def at(viewer, point):
    (each,) = [x for x in counted(viewer) if x.geometry.contains(shapely.Point(point))]
    return each


def test_one_click_rejects_and_one_adds(viewer, mouse):
    assert len(counted(viewer)) == 8
    mouse.click(CENTRES[0], button=2)
    assert len(counted(viewer)) == 7
    mouse.click(CENTRES[0], button=2)
    mouse.move(CENTRES[1])
    mouse.key("Delete")
    assert len(counted(viewer)) == 7
    mouse.click(CENTRES[1] + 3)
    added = at(viewer, CENTRES[1])
    assert added.is_example
    assert added.geometry.area == pytest.approx(np.pi * RADIUS**2, rel=0.15)
    mouse.click((50, 48))
    assert len(counted(viewer)) == 8


def test_a_stroke_splits_and_a_key_merges(viewer, mouse):
    area = at(viewer, CENTRES[2]).geometry.area
    mouse.drag(CENTRES[2] - (16, 0), CENTRES[2] + (16, 0), "Control")
    halves = [at(viewer, CENTRES[2] + (0, side)) for side in (-9, 9)]
    assert len(counted(viewer)) == 9
    assert sum(each.geometry.area for each in halves) == pytest.approx(area)
    mouse.click(CENTRES[2] - (0, 9))
    mouse.click(CENTRES[2] + (0, 9), "Shift")
    mouse.key("M")
    assert at(viewer, CENTRES[2]).geometry.area == pytest.approx(area, rel=0.01)
    mouse.key("Control-Z")
    assert len(counted(viewer)) == 9


def test_a_region_rejects_the_guesses_in_it_and_a_number_gives_a_class(viewer, mouse):
    mouse.move(CENTRES[0])
    mouse.key("2")
    assert at(viewer, CENTRES[0]).label == "class 2"
    mouse.key("X")
    mouse.drag((5, 5), (95, 95))
    assert len(counted(viewer)) == 5
    layer = viewer.layers["cells objects"]
    assert len(np.unique(layer.edge_color, axis=0)) == 3
    assert sleuth.measure_outlines(layer)["class"].value_counts().to_dict() == {"": 4, "class 2": 1}


def test_the_cut_follows_the_crease_between_two_cells():
    rows, columns = np.indices((60, 80))
    image = sum(100 * np.exp(-((rows - 30) ** 2 + (columns - c) ** 2) / 90) for c in (30, 50))
    pair = shapely.MultiPoint([(30, 30), (30, 50)]).buffer(12.5)
    first, second = pieces(pair, shapely.LineString([(10, 43), (50, 44)]), image)
    assert first.area == pytest.approx(second.area, rel=0.05)


def test_a_new_search_keeps_every_correction_and_can_be_undone(viewer):
    wrong, deleted, right = (at(viewer, centre).id for centre in CENTRES[:3])
    sleuth.mark_objects(viewer, "wrong", [wrong])
    sleuth.objects_in(viewer).delete([deleted])
    sleuth.classify_objects(viewer, "kept", [right])
    before = list(sleuth.objects_in(viewer))
    sleuth.outline_rest(viewer)
    assert at(viewer, CENTRES[2]).id == right
    assert not any(x.geometry.intersects(shapely.MultiPoint(CENTRES[:2])) for x in counted(viewer))
    sleuth.undo(viewer)
    assert list(sleuth.objects_in(viewer)) == before


def test_an_added_outline_gets_a_label_of_its_own(viewer):
    viewer.layers["cells objects"].add_polygons([[(45, 5), (45, 15), (55, 15)]])
    assert len(np.unique(sleuth.fill_labels(viewer).data)) == 1 + 9
    assert viewer.layers["cells objects"].features["label_id"].is_unique


def test_examples_belong_to_their_own_image():
    viewer = ViewerModel()
    first = viewer.add_image(cells(), name="first")
    examples = ellipses(viewer, CENTRES[:3])
    sleuth.measure_outlines(examples, first)
    elsewhere = CENTRES[:3] + np.array([25, 20])
    second = viewer.add_image(cells(elsewhere), name="second")
    assert sleuth.trace(viewer).image is second
    found = sleuth.outline_rest(viewer, second, examples)
    centres = sleuth.measure_outlines(found, second)[["centre_0", "centre_1"]]
    np.testing.assert_allclose(sorted(centres.values.tolist(), key=sum), elsewhere, atol=1)
    assert examples.visible


def test_slices_make_one_set_and_link_into_wholes_that_can_be_cut_and_joined(finder, tmp_path):
    viewer = ViewerModel()
    film = np.stack([cells(CENTRES[:4] + np.array([4 * t, 0]), t) for t in range(4)])
    viewer.add_image(film, name="cells", axis_labels=("t", "y", "x"))
    sleuth.open_finder(viewer, finder)
    for t in (0, 1):
        viewer.dims.set_point(0, t)
        layer = sleuth.outline_rest(viewer)
    assert [vertices[0, 0] for vertices in layer.data] == [0] * 4 + [1] * 4
    assert sleuth.outline_rest(viewer, all_slices=True) is layer
    assert len({each.number for each in counted(viewer)}) == 4
    assert sleuth.measure_wholes(viewer)["path_length"].tolist() == pytest.approx([12] * 4, abs=1)

    track = sorted(
        (x for x in counted(viewer) if x.geometry.centroid.y < 40), key=lambda each: each.plane
    )
    sleuth.cut_objects(viewer, [track[2].id])
    assert len(np.unique(viewer.layers["cells objects tracks"].data[:, 0])) == 5
    sleuth.link_outlines(viewer)
    assert len({each.number for each in counted(viewer)}) == 5
    sleuth.join_objects(viewer, [track[1].id, track[2].id])
    sleuth.save_tracks(viewer, tmp_path / "tracks")
    assert len((tmp_path / "tracks" / "res_track.txt").read_text().splitlines()) == 4
    assert known_view(layer).objects.history.undo_name == "Join"
