import numpy as np
import pytest
import shapely
from fields import assert_found, cover, ellipse, grid, photograph, polygons
from scipy import ndimage

from napari_sleuth import Cancelled, load_finder, train_finder
from napari_sleuth.finder import training
from napari_sleuth.objects import paint

SQUARE = np.array([(10, 10), (10, 30), (30, 30), (30, 10)])


def test_the_same_inputs_give_the_same_finder(finder, lesson):
    image, truth = lesson
    vertices = [shapely.get_coordinates(each)[:-1] for each in truth[:3]]
    assert train_finder([image, 0 * image], [vertices, []]).to_bytes() == finder.to_bytes()


def test_dark_curled_worms_are_learned_from_a_label_image(rng):
    along, worms = np.linspace(-1, 1, 30), []
    for centre in [50 + 60j, 50 + 170j, 50 + 280j, 150 + 60j, 150 + 170j, 150 + 280j]:
        heading = rng.uniform(0, 7) + rng.uniform(0.5, 1.5) * np.sin(3 * along + rng.uniform(0, 7))
        spine = np.cumsum(2.7 * np.exp(1j * heading))
        spine += centre - spine.mean()
        worms.append(shapely.LineString(np.c_[spine.real, spine.imag]).buffer(4))
    image = 255 - photograph(rng, worms, (200, 340))
    labels = paint(worms[:2], image.shape, values=[70_000, 4])
    assert_found(train_finder([image], [labels]).find(image, known=labels), worms[2:], 0.8)


def test_rings_keep_their_holes(rng):
    rings = [each.buffer(6) - each.buffer(-3) for each in grid(rng)]
    image = photograph(rng, rings)
    assert_found(train_finder([image], [rings[:3]]).find(image), rings, 0.8)


def test_classes_are_told_apart_in_five_channels(rng):
    truth, names = grid(rng), ["live", "=dead", "dying"] * 4
    image = np.dstack([photograph(rng, x) for x in (truth, [], truth[::3], truth[1::3], truth)])
    finder = train_finder([image], [truth[:6]], classes=[names[:6]])
    assert finder.classes == ("=dead", "dying", "live")
    assert assert_found(finder.find(image), truth)["class"].tolist() == names


@pytest.mark.parametrize("bleeding", [0, 0.05])
def test_a_marker_that_the_examples_lack_does_not_decide_until_it_is_marked(lesson, rng, bleeding):
    image, truth = lesson
    image = np.dstack([photograph(rng, truth[4::2]) + bleeding * image, image])
    finder = load_finder(train_finder([image], [truth[:3]]).to_bytes())
    assert_found(finder.find(image), truth)
    if not bleeding:
        finder = train_finder([image], [truth[:3]], [truth[4:5]], start=finder)
        assert_found(finder.find(image), [*truth[:4], *truth[5::2]])


def test_wrong_marks_teach_it_to_leave_out_their_like(finder, lesson, rng):
    truth = grid(rng)
    spots = [each.centroid.buffer(3.5) for each in truth[::2]]
    image = photograph(rng, truth) - 90 * ndimage.gaussian_filter(cover(spots, (180, 240)), 1)
    assert_found(finder.find(image), truth)
    steps = []
    taught = train_finder(
        [lesson[0], image],
        [lesson[1][:3], []],
        [[], truth[:6:2]],
        start=finder,
        progress=lambda stage, done, total: steps.append(total),
    )
    assert_found(taught.find(image, known=truth[:6:2]), truth[1::2])
    assert max(steps) < 50


def test_a_new_outline_teaches_it_to_find_their_like(finder, lesson, rng, monkeypatch):
    monkeypatch.setattr(training, "MOST_PIXELS", 60_000)  # room for three of the images
    rods = [ellipse(each.centroid.coords[0], (4, 25), rng.uniform(0, 180)) for each in grid(rng)]
    image = photograph(rng, [*rods[:6], *lesson[1][6:]])
    assert not shapely.intersects(polygons(finder.find(image)), shapely.union_all(rods[:6])).any()
    taught = train_finder(
        [*[lesson[0]] * 30, image], [*[lesson[1][:3]] * 30, rods[:1]], start=finder
    )
    assert_found(taught.find(image), [*rods[:6], *lesson[1][6:]], 0.7)


def test_a_start_that_no_longer_fits_is_left_aside(finder, lesson):
    image, truth = np.dstack([lesson[0]] * 2), lesson[1]
    assert_found(train_finder([image], [truth[:3]], start=finder).find(image), truth)


def test_training_can_be_cancelled(lesson):
    def cancel(stage, done, total):
        if stage == "Learning" and done:
            raise Cancelled

    with pytest.raises(Cancelled):
        train_finder([lesson[0]], [lesson[1]], progress=cancel)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"outlines": [[]]}, "no closed outline"),
        ({"outlines": [[]], "wrong": [[SQUARE]]}, "no closed outline"),
        ({"outlines": [[shapely.LineString(SQUARE)]]}, "no closed outline"),
        ({"outlines": [SQUARE]}, "list of outlines"),
        ({"outlines": [SQUARE / 1]}, "list of outlines"),
        ({"outlines": [[SQUARE], []]}, "one list of outlines for each"),
        ({"outlines": [[SQUARE / 10]]}, "too small"),
        ({"outlines": [[shapely.box(10.3, 0, 10.7, 49)]]}, "too thin"),
        ({"outlines": [[SQUARE + 99]]}, "outside"),
        ({"outlines": [[SQUARE * np.nan]]}, "not a finite number"),
        ({"outlines": [np.ones((9, 9), int)]}, "label image as large as"),
        ({"classes": [["a", "b"]]}, "1 outlines, but 2 classes"),
        ({"images": np.zeros((50, 50))}, "list of images"),
        ({"images": [np.zeros((50, 50, 65))]}, "64 channels"),
        (
            {"images": [np.zeros((50, 50)), np.zeros((50, 50, 2))], "outlines": [[SQUARE]] * 2},
            "Choose",
        ),
    ],
)
def test_bad_examples_get_an_error_that_says_what_to_do(arguments, message):
    with pytest.raises(ValueError, match=message):
        train_finder(**{"images": [np.zeros((50, 50))], "outlines": [[SQUARE]]} | arguments)
