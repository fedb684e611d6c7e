import dask.array as da
import numpy as np
import pytest
import zarr
from planted import CENTRE, COMPASS, disc, off_circle, texture
from scipy import ndimage
from scipy.spatial.distance import directed_hausdorff

from napari_sleuth import LiveWire
from napari_sleuth.livewire.cooling import PathCooling
from napari_sleuth.livewire.smoothing import smooth_path
from napari_sleuth.objects.raster import digital_line


def outline(image, anchors=COMPASS, **options):
    wire = LiveWire(image, **options)
    for point in anchors:
        wire.anchor(point)
    return wire.close()


@pytest.mark.parametrize("costs", ["adaptive", "published"])
@pytest.mark.parametrize("training", [True, False])
def test_follows_a_disc(costs, training):
    found = outline(disc(), costs=costs, training=training)
    assert off_circle(found) <= 1.5
    assert len(np.unique(found, axis=0)) == len(found) > 160


def test_two_clicks_close_round_the_far_side():
    found = outline(disc(), COMPASS[:2])
    assert off_circle(found) <= 1.5
    assert len(found) > 160


def hot(image):
    image = image.astype(np.uint16) * 16
    image[55, 105] = 65535
    return image


def with_nan(image):
    image = image / 255
    image[55, 106] = image[100:, :20] = np.nan
    image[5, 5] = np.inf
    return image


@pytest.mark.parametrize(
    "convert",
    [
        hot,
        with_nan,
        lambda image: image.astype(np.int64) + 2**40,
        lambda image: (image.astype(int) - 128).astype(np.int8),
        lambda image: image * 1e-12 + 1e-3,
        lambda image: image.astype(np.float16),
        lambda image: image.astype(">u2"),
        lambda image: np.asfortranarray(image)[..., None],
        lambda image: da.from_array(image, chunks=37),
        lambda image: zarr.array(image, chunks=(50, 50)),
        lambda image: [da.from_array(image), image[::2, ::2]],
    ],
)
def test_same_wire_however_the_image_is_stored(convert):
    np.testing.assert_array_equal(outline(convert(disc())), outline(disc()))


def test_a_mask_is_an_image():
    assert off_circle(outline(disc() > 120)) <= 1.5


def test_opaque_alpha_changes_nothing():
    rgb = texture((120, 150, 3))
    rgba = np.dstack([rgb, np.full((120, 150), 255, np.uint8)])
    np.testing.assert_array_equal(outline(rgba), outline(rgb))


@pytest.mark.parametrize("channels", [2, 3, 4, 7, 30])
@pytest.mark.parametrize("others", [3, 3000])
def test_a_boundary_in_one_channel_is_found(channels, others, rng):
    image = rng.normal(10_000, others, (120, 150, channels))
    image[..., -1] = disc()
    assert off_circle(outline(image)) <= 1.5


def test_a_faint_object_beside_a_bright_one_is_found_at_full_precision():
    image = disc(noise=0).astype(np.uint16) // 6
    image[:, 130:] = 60_000
    assert off_circle(outline(image)) <= 1.5


@pytest.mark.parametrize("options", [{}, {"feature": "bright ridge"}, {"costs": "published"}])
def test_tile_seams_do_not_show(options):
    picture, anchors = texture((150, 150)), np.array([(20, 30), (70, 120), (130, 60)])
    found = []
    for shift in (300, 337, 384):
        image = np.full((900, 900), 128, np.uint8)
        image[shift : shift + 150, shift : shift + 150] = picture
        found.append(outline(image, anchors + shift, **options) - shift)
    np.testing.assert_array_equal(found[0], found[1])
    np.testing.assert_array_equal(found[0], found[2])


def test_a_huge_image_is_read_only_near_the_wire():
    class Slide:
        shape, dtype, pixels_read = (1_000_000, 1_000_000), np.dtype("u1"), 0

        def __getitem__(self, window):
            rows, columns = np.ogrid[window]
            self.pixels_read += rows.size * columns.size
            return np.uint8(200) * (np.hypot(rows - 700_060, columns - 700_070) <= 30)

    slide = Slide()
    assert off_circle(outline(slide, COMPASS + 700_000) - 700_000) <= 1.5
    assert slide.pixels_read <= 1024**2


@pytest.mark.parametrize(("feature", "sign"), [("bright ridge", 1), ("dark ridge", -1)])
@pytest.mark.parametrize("width", [1, 2.5, 6])
def test_ridges_are_followed_along_their_middle(feature, sign, width, rng):
    rows, columns = np.indices((120, 260))
    middle = 60 + 25 * np.sin(columns / 30)
    image = sign * 100 * np.exp(-(((rows - middle) / width) ** 2) / 2) + rng.normal(
        0, 4, rows.shape
    )
    wire = LiveWire(image, feature=feature)
    for column in (10, 130, 250):
        wire.anchor(wire.snap((middle[0, column] + 3, column)))
    assert np.abs(wire.path[:, 0] - middle[0, wire.path[:, 1]]).max() <= max(1.6, width / 2)


def test_a_faint_ridge_beats_the_border_and_a_bright_body(rng):
    rows, columns = np.indices((100, 260))
    middle = 10 + 50 * np.sin(columns * np.pi / 260)
    image = 60 * np.exp(-((rows - middle) ** 2) / 4) + rng.normal(0, 5, rows.shape)
    image[75:, :40] = 4000
    wire = LiveWire(image, feature="bright ridge")
    wire.anchor((13, 5))
    path = wire.path_to((13, 255))
    assert np.abs(path[:, 0] - middle[0, path[:, 1]]).max() <= 1.6


@pytest.mark.parametrize("costs", ["adaptive", "published"])
@pytest.mark.parametrize("strong", [-90, 120])
@pytest.mark.parametrize("noise", [0, 2])
def test_training_holds_the_wire_on_a_weak_edge(costs, strong, noise, rng):
    rows = np.indices((100, 300))[0]
    image = 100 + 20 * (rows > 50) + strong * (rows > 56) + rng.normal(0, noise, rows.shape)

    def straying(training):
        wire = LiveWire(image, costs=costs, training=training)
        wire.follow([(50, 10), (50, 74)])
        return np.abs(wire.path_to((50, 280))[:, 0] - 50.5).max()

    assert straying(training=True) <= 1.5
    if noise:
        assert straying(training=False) > 4


@pytest.mark.parametrize("apart", [12, 20, 40])
def test_two_anchors_on_a_weak_edge_are_enough(apart, rng):
    rows = np.indices((100, 300))[0]
    wire = LiveWire(100 + 20 * (rows > 50) + 120 * (rows > 56) + rng.normal(0, 1, rows.shape))
    wire.anchor((50, 10))
    wire.anchor((50, 10 + apart))
    assert np.abs(wire.path_to((50, 280))[:, 0] - 50.5).max() <= 1.5


@pytest.mark.parametrize("direction", [1, -1])
def test_a_finished_outline_teaches_the_first_wire_of_the_next(direction, rng):
    rows, columns = np.indices((110, 220))
    radii = np.hypot(rows - 55, columns % 110 - 55)
    image = 100 + 20 * (radii > 36) + 120 * (radii > 30) + rng.normal(0, 2, radii.shape)
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    ring = np.column_stack([np.sin(angles), np.cos(angles)])

    def straying(*examples):
        wire = LiveWire(image, examples=examples)
        wire.anchor((19, 165))
        return off_circle(wire.path_to((80, 165 + 26 * direction)), (55, 165), 36)

    assert straying() > 4
    assert straying(55 + 36 * ring) <= 1.5
    assert straying(55 + 20 * ring) == straying()  # of another kind of edge


def test_in_a_texture_the_wire_keeps_to_a_smooth_curve(rng):
    angles = np.linspace(0, 2 * np.pi, 17)
    anchors = 100 + 70 * np.column_stack([np.sin(angles), np.cos(angles)])
    wire = LiveWire(ndimage.gaussian_filter(rng.normal(size=(200, 200)), 1.2))
    for point in anchors:
        wire.anchor(point)
    polygon = digital_line(anchors)
    errors = [np.abs(np.hypot(*(x - 100).T) - 70).mean() for x in (wire.path, polygon)]
    assert errors[0] < errors[1]


def test_the_border_closes_an_object_that_runs_off_the_image():
    found = outline(disc(centre=(10, 70)), [(0, 42), (40, 70), (0, 98)])
    assert np.count_nonzero(found[:, 0] == 0) >= 56
    assert off_circle(found[found[:, 0] > 0], (10, 70)) <= 1.5


def test_snap_finds_the_edge_within_reach_only():
    wire = LiveWire(disc())
    for angle in np.linspace(0, 6, 12):
        ray = np.array([np.sin(angle), np.cos(angle)])
        assert off_circle([wire.snap(CENTRE + 34 * ray)]) <= 1
    assert LiveWire(disc(noise=0)).snap(CENTRE) == tuple(CENTRE)
    assert wire.snap((60, 104), radius=0) == (60, 104)


def test_undo_restores_the_wire_and_close_starts_anew():
    wire = LiveWire(texture((100, 100)))
    wire.anchor((10, 10))
    wire.anchor((50, 20))
    before = wire.path_to((80, 80))
    wire.anchor((20, 90))
    wire.anchor((20, 90))
    wire.undo()
    np.testing.assert_array_equal(wire.path_to((80, 80)), before)
    wire.close()
    wire.anchor((5, 6))
    assert wire.path.tolist() == wire.close().tolist() == [[5, 6]]


def test_the_cost_map_is_cheap_on_the_edge():
    costs = LiveWire(disc(shape=(200, 300))).cost_map(slice(20, 190), slice(30, None))
    assert costs.shape == (170, 270)
    assert costs[tuple((COMPASS - (20, 30)).T)].max() < 0.3 < 0.8 < np.median(costs)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2, 3)])
@pytest.mark.parametrize("costs", ["adaptive", "published"])
def test_tiny_images(shape, costs, rng):
    far = (shape[0] - 1, shape[1] - 1)
    assert list(far) in outline(rng.random(shape), [(0, 0), far], costs=costs).tolist()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: LiveWire(np.zeros((0, 5))), "empty"),
        (lambda: LiveWire(np.zeros((5, 5), complex)), "real numbers"),
        (lambda: LiveWire(np.zeros((5, 5, 5, 5))), "2-D"),
        (lambda: LiveWire(np.zeros((3, 5, 600))), "channels last"),
        (lambda: LiveWire(disc(), feature="ridge"), "bright ridge"),
        (lambda: LiveWire(disc(), feature="dark ridge", costs="published"), "edges only"),
        (lambda: LiveWire(disc()).path_to((5, 5)), "before the first anchor"),
        (lambda: LiveWire(disc(), examples=[[(1, 2)]]), "three or more"),
        (lambda: LiveWire(disc()).close(), "before the first anchor"),
        (lambda: LiveWire(disc()).anchor((120, 5)), r"\(120, 5\) is outside"),
        (lambda: LiveWire(disc()).snap((-1, 5)), "outside"),
        (lambda: LiveWire(disc()).anchor((np.nan, 5)), "outside"),
        (lambda: LiveWire(disc()).anchor((1, 2, 3)), "pair"),
    ],
)
def test_errors_name_the_cause(action, message):
    with pytest.raises(ValueError, match=message):
        action()


def test_cooling_needs_both_time_and_redraws():
    def frozen_at(seconds_per_move, moves):
        cooling, stem = PathCooling(), [(0, column) for column in range(50)]
        for move in range(moves):
            tip = [(1 + move % 2, column) for column in range(50, 80)]
            point = cooling.update(np.array(stem + tip), move * seconds_per_move)
        return point

    assert frozen_at(0.1, 30).tolist() == [0, 49]
    assert frozen_at(0.01, 30) is None
    assert frozen_at(5, 10) is None


@pytest.mark.parametrize("seed", range(20))
def test_smoothing_keeps_a_path_connected_near_and_inside(seed):
    random = np.random.default_rng(seed)
    path = digital_line(random.integers(0, 30, (random.integers(2, 9), 2)))
    smooth = smooth_path(path, (30, 30))
    assert smooth[[0, -1]].tolist() == path[[0, -1]].tolist()
    assert (np.abs(np.diff(smooth, axis=0)).max(axis=1) == 1).all()
    assert 0 <= smooth.min() <= smooth.max() < 30
    assert max(directed_hausdorff(*pair)[0] for pair in [(path, smooth), (smooth, path)]) < 1.5


def test_smoothing_removes_wiggles_and_keeps_a_curve():
    angles = np.linspace(0, np.pi, 300)
    radii = 40 + np.sin(28 * angles)
    wiggly = digital_line(50 + radii[:, None] * np.c_[np.sin(angles), np.cos(angles)])
    before, after = (np.hypot(*(p - 50).T) - 40 for p in (wiggly, smooth_path(wiggly, (99, 99))))
    assert after.std() < 0.6 * before.std()
    assert abs(after.mean()) < 0.15
