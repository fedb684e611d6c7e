import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from napari.layers import Shapes
from planted import CENTRE, COMPASS, RADIUS, disc, off_circle
from scipy import ndimage

from napari_sleuth import LiveWire
from napari_sleuth.livewire.contours import Contour
from napari_sleuth.livewire.editing import insert_anchor, reroute
from napari_sleuth.livewire.propagation import Carrier
from napari_sleuth.objects.raster import digital_line


def through(corners, closed=True, tolerance=0.3):
    corners = [*corners, *corners[: int(closed)]]
    segments = [digital_line(corners[i : i + 2]) for i in range(len(corners) - 1)]
    return Contour.traced(segments, closed, tolerance)


def test_straight_segments_keep_their_ends_only():
    corners = [[0, 0], [3, 40], [31, 17]]
    assert through(corners).vertices.tolist() == corners


def test_a_spike_goes_and_its_anchor_slides_to_the_base():
    contour = through([(0, 0), (0, 20), (0, 10), (10, 10), (10, 0)])
    assert contour.vertices[contour.anchors].tolist() == [[0, 0], [0, 10], [10, 10], [10, 0]]


def test_both_lobes_of_a_figure_of_eight_are_kept():
    polygon = shapely.Polygon(through([(0, 0), (40, 40), (0, 40), (40, 0)]).vertices)
    assert polygon.is_valid
    assert polygon.area == pytest.approx(800, rel=0.06)


def test_an_outline_that_encloses_nothing_is_kept_as_a_path():
    for end in [(0, 9), (4, 9)]:
        contour = through([(0, 0), end])
        assert (contour.closed, contour.vertices.tolist()) == (False, [[0, 0], list(end)])


@settings(max_examples=200)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.3, 3]), st.sampled_from([0, 49_000]))
def test_any_scribble_gives_a_shape_that_napari_draws(seed, tolerance, offset):
    rng = np.random.default_rng(seed)
    corners = np.cumsum(rng.integers(-3, 4, (rng.integers(3, 30), 2)), axis=0) + offset
    corners[1] = corners[0] + (2, 1)
    pixels = digital_line([*corners, corners[0]])
    cut = rng.integers(1, len(pixels) - 1)
    contour = Contour.traced([pixels[: cut + 1], pixels[cut:]], True, tolerance)
    assert np.diff(contour.line, axis=0).any(axis=1).all()
    assert not contour.closed or shapely.Polygon(contour.vertices).is_valid
    assert contour.anchors[0] == 0
    assert contour.anchors[-1] < len(contour.vertices)
    assert Shapes([contour.vertices], shape_type="polygon" if contour.closed else "path").nshapes


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("anchor", range(4))
def test_rerouting_changes_the_neighbouring_segments_only(closed, anchor):
    square = through(list(COMPASS), closed)
    moved = reroute(LiveWire(disc()), square, anchor, COMPASS[anchor])
    assert sorted(moved.vertices[moved.anchors].tolist()) == sorted(COMPASS.tolist())
    for segment in moved.segments:
        touches = COMPASS[anchor].tolist() in segment[[0, -1]].tolist()
        assert (len(segment) > 2) == touches
        assert off_circle(segment) <= 1.5
    fewer = reroute(LiveWire(disc()), square, anchor, None)
    others = np.delete(COMPASS, anchor, axis=0)
    assert sorted(fewer.vertices[fewer.anchors].tolist()) == sorted(others.tolist())


def test_an_inserted_anchor_lies_on_the_line():
    contour, anchor = insert_anchor(through([(0, 0), (0, 10), (10, 10), (10, 0)]), (4, -2))
    assert anchor == 4
    assert contour.vertices[contour.anchors[anchor]].tolist() == [4, 0]


def measured(image, anchors):
    wire = LiveWire(image)
    for point in [*anchors, anchors[0]]:
        wire.anchor(point)
    return shapely.Polygon(wire.contour().vertices)


@pytest.mark.parametrize("width", [2, 3, 5])
def test_a_thin_bar_has_its_true_area(width):
    image = np.full((100, 130), 100.0)
    image[50 : 50 + width, 50:110] = 1100
    corners = [(50, 50), (50, 109), (49 + width, 109), (49 + width, 50)]
    assert measured(image, corners).area == pytest.approx(60 * width, rel=0.05)


@pytest.mark.parametrize("radius", [4, 6, 15])
@pytest.mark.parametrize("blur", [0, 1])
@pytest.mark.parametrize("sign", [1, -1])
def test_small_discs_have_their_true_area(radius, blur, sign, rng):
    for centre in rng.uniform(29, 31, (3, 2)):
        fine = np.hypot(*(np.indices((480, 480)) / 8 - 7 / 16 - centre[:, None, None])) <= radius
        image = ndimage.gaussian_filter(fine.reshape(60, 8, 60, 8).mean(axis=(1, 3)), blur)
        image = sign * 100 * image + rng.normal(0, 2, image.shape)
        area = measured(image, centre + radius * (COMPASS - CENTRE) / RADIUS).area
        assert area == pytest.approx(np.pi * radius**2, rel=0.03 if radius > 4 else 0.05)


def test_an_outline_at_the_foot_of_a_soft_edge_stays_there():
    angles = np.linspace(0, 2 * np.pi, 200)
    wire = LiveWire(ndimage.gaussian_filter(disc(), 1.2))
    wire.follow(CENTRE + 31 * np.column_stack([np.sin(angles), np.cos(angles)]), wired=True)
    assert off_circle(wire.contour().vertices, radius=31) < 0.5


def test_an_object_at_the_border_has_its_outermost_pixels():
    image = np.zeros((40, 60))
    image[30:, 20:40] = 1
    assert measured(image, [(30, 20), (30, 39), (39, 39), (39, 20)]).area == pytest.approx(
        200, 0.02
    )


def test_what_is_drawn_by_hand_stays_where_it_is():
    wire = LiveWire(disc())
    wire.follow([(30, 62), (30, 78)])
    wire.anchor(COMPASS[1])
    assert wire.contour(closed=False).segments[0].tolist() == [[30, 62], [30, 78]]


@pytest.mark.parametrize("start", [(-8, 60), (2, 3), (126, 100)])
def test_an_object_is_carried_in_from_the_border(start):
    centres = np.linspace(start, np.clip(start, 12, (107, 137)), 5)
    frames = [disc(centre=centre, radius=16, seed=n) for n, centre in enumerate(centres)]
    frame = shapely.box(-0.5, -0.5, 119.5, 149.5)
    truths = [shapely.Point(centre).buffer(16) & frame for centre in centres]
    contour = Contour.with_corner_anchors(shapely.get_coordinates(truths[0])[:-1], closed=True)
    carrier = Carrier([(frames[0], contour)])
    for before, after, truth in zip(frames, frames[1:], truths[1:], strict=False):
        contour = carrier.carry(contour, before, after)
        assert (shapely.Polygon(contour.vertices) ^ truth).area < 0.15 * truth.area
