import pickle

import dask.array as da
import joblib
import numpy as np
import pytest
import shapely
from distributed import Client, LocalCluster
from fields import assert_found, ellipse, grid, photograph, polygons
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy import ndimage

from napari_sleuth import Cancelled
from napari_sleuth.finder import exposure, scoring, tiling
from napari_sleuth.finder.candidates import Regions
from napari_sleuth.finder.description import describe
from napari_sleuth.finder.outlining import trace
from napari_sleuth.finder.targets import MAPS, draw_targets
from napari_sleuth.objects import paint


def test_another_image_is_outlined_with_true_areas(finder, rng):
    found = finder.find(photograph(rng, truth := grid(rng)))
    assert list(found) == ["outline", "score", "area", "class"]
    assert found["score"].is_monotonic_decreasing
    ratios = assert_found(found, truth, 0.9)["area"] / shapely.area(truth)
    assert ratios.mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.astype(np.uint8),
        lambda x: (x * 16 + 30_000).astype(np.uint16),
        lambda x: x * 1e-9,
        lambda x: x + 1e9,
        lambda x: np.dstack([x] * 3).astype(np.uint8),
        lambda x: np.where(np.arange(x.size).reshape(x.shape) == 5, 1e5, x),
        lambda x: np.where(np.arange(x.size).reshape(x.shape) < 500, np.nan, x),
    ],
    ids=["8 bits", "16 bits", "tiny", "offset", "colour", "hot pixel", "NaN"],
)
def test_the_same_picture_in_other_numbers_gets_the_same_scores(finder, lesson, change):
    image, truth = lesson
    before, after = (assert_found(finder.find(each), truth) for each in (image, change(image)))
    np.testing.assert_allclose(after["score"], before["score"], atol=0.03)


def test_it_holds_out_of_focus_underexposed_and_under_uneven_light(finder, rng):
    truth = grid(rng)
    assert_found(finder.find(photograph(rng, truth, blur=3)), truth, 0.8)
    assert_found(finder.find(rng.poisson(photograph(rng, truth).clip(0) / 10)), truth, 0.8)
    assert_found(finder.find(photograph(rng, truth) * np.linspace(0.4, 1, 240)), truth, 0.8)


def test_a_saturated_speck_does_not_hide_dim_objects(finder, rng):
    image = photograph(rng, truth := grid(rng), (400, 400))
    image[350:356, 350:356] = 65_535
    assert_found(finder.find(image), truth)


def test_an_empty_field_gives_nothing(finder, rng):
    noise, slope = rng.normal(40, 4, (200, 260)), np.linspace(0, 30, 260)
    fields = [noise, 0 * noise, noise + slope, (0 * noise + slope).astype("u1"), noise[:1, :3]]
    fields += [ndimage.gaussian_filter(noise, 1), rng.poisson(0.05, noise.shape), noise * np.nan]
    assert [len(finder.find(field)) for field in fields] == [0] * len(fields)


def test_a_lone_object_in_a_wide_field_is_found(finder, rng):
    truth = [ellipse((400, 100), (12, 14))]
    assert_found(finder.find(photograph(rng, truth, (600, 600))), truth)


def test_discs_that_touch_in_threes_or_are_cut_by_the_border_come_apart(finder, rng):
    three = 14.2 * np.exp(2j * np.pi * np.arange(3) / 3)
    centres = [*(three + 50 + 60j), *(three * 1j + 120 + 150j), 3 + 150j, 110 + 1j, 175 + 235j]
    discs = np.array([ellipse((at.real, at.imag), (13, 13)) for at in centres])
    found = finder.find(photograph(rng, discs))
    assert_found(found, discs & shapely.box(-0.5, -0.5, 179.5, 239.5), 0.8)
    assert shapely.union_all(polygons(found)).area == pytest.approx(found["area"].sum())


def test_half_and_twice_the_size_are_found(finder, rng):
    truth = [ellipse((90, at), (r, r)) for at, r in [(20, 7), (55, 10), (105, 19), (180, 27)]]
    assert_found(finder.find(photograph(rng, truth)), truth, 0.8)


def test_specks_do_not_count_however_sure_the_scorer_is(finder, monkeypatch):
    monkeypatch.setattr(scoring, "score", lambda features, _: np.ones(len(features)))
    discs = [ellipse(at, (r, r)) for at, r in [((20, 20), 9), ((0, 50), 3), ((40, 50), 2.2)]]
    maps = draw_targets(labels := paint(discs, (60, 70)))
    found = finder.candidates(maps[..., :1].copy(), maps)
    for least, wanted in [(0.5, (labels == 1) | (labels == 2)), (0.2, labels > 0)]:
        np.testing.assert_array_equal(found.choose(labels < 0, least)[0] > 0, wanted)


def test_a_lower_threshold_only_adds(finder, rng):
    specks = [ellipse((60, column), (3, 8)) for column in (60, 120, 180)]
    image = photograph(rng, grid(rng) + specks)
    sure, all_of_them = finder.find(image, threshold=0.8), finder.find(image, threshold=0)
    assert len(all_of_them) > len(sure) > 0
    assert_frame_equal(all_of_them[all_of_them["score"] >= 0.8], sure)


def test_known_outlines_are_neither_repeated_nor_overlapped(finder, lesson):
    image, truth = lesson
    top, left, bottom, _ = truth[5].bounds
    known = [*truth[:2], shapely.box(top, left - 9, bottom, left + 3)]
    found = finder.find(image, known=known)
    assert_found(found, truth[2:], 0.8)
    assert shapely.area(polygons(found) & shapely.union_all(known)).max() < 1e-6


def test_a_click_gives_the_object_under_it(finder, lesson):
    image, truth = lesson
    for each in truth[::3]:
        assert_found(finder.outline_at(image, np.add(each.centroid.coords[0], (5, -4))), [each])
    assert finder.outline_at(image, truth[0].centroid.coords[0], known=truth[:1]).empty
    assert finder.outline_at(0 * image, (60, 60)).empty
    with pytest.raises(ValueError, match="not in the image"):
        finder.outline_at(image, (180, 0))


@pytest.mark.parametrize("tile", [41, 64])
def test_objects_on_seams_are_found_once(finder, lesson, monkeypatch, tile):
    image, truth = lesson
    monkeypatch.setattr(tiling, "TILE", tile)
    found = finder.find(da.from_array(image, chunks=100))
    assert_found(found, truth, 0.9)
    assert_frame_equal(found, finder.find(image))


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_gives_the_same_objects(finder, lesson, monkeypatch):
    monkeypatch.setattr(tiling, "TILE", 64)
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
        with joblib.parallel_config(backend="dask"):
            found = pickle.loads(pickle.dumps(finder)).find(lesson[0])
        assert cluster.scheduler.n_tasks > 0
    assert_frame_equal(found, finder.find(lesson[0]))


def test_a_slide_is_read_in_pieces_and_can_be_cancelled(finder):
    class Slide:
        shape, dtype, ndim, largest = (30_000, 30_000), np.dtype("u1"), 2, 0

        def __getitem__(self, window):
            piece = np.broadcast_to(np.uint8(0), self.shape)[window]
            self.largest = max(self.largest, piece.size)
            return piece

    def cancel(stage, done, total):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        finder.find(slide := Slide(), progress=cancel)
    assert 0 < slide.largest <= exposure.PIECE**2


def test_other_channels_and_bad_thresholds_are_named(finder, lesson):
    with pytest.raises(ValueError, match=r"has 2 .* learned on one channel\. Choose"):
        finder.find(np.dstack([lesson[0]] * 2))
    with pytest.raises(ValueError, match="list of outlines"):
        finder.find(lesson[0], known=np.array([(1, 1), (1, 9), (9, 9)]))
    with pytest.raises(ValueError, match="from 0 to 1"):
        finder.find(lesson[0], threshold=50)


@given(st.integers(9, 60), st.integers(0, 3))
def test_a_window_resizes_as_the_whole_does(block, start):
    image = np.random.default_rng(block).random((301, 333, 2))
    resized = exposure.Resized(image, block)
    whole = resized.read(resized.around((0, 0), resized.shape, 0))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exposure, "PIECE", 100)
        window = resized.around((8 * start, 9), (30, 999), 0)
        np.testing.assert_allclose(resized.read(window), whole[window], atol=1e-4)


@given(st.integers(0, 999), st.booleans())
def test_any_labels_become_valid_outlines_of_the_same_pixels(seed, holes):
    rng = np.random.default_rng(seed)
    inside = 0.5 + ndimage.gaussian_filter(rng.normal(0, 0.5, (30, 40)), rng.uniform(0.3, 2))
    labels, count = ndimage.label(inside > 0.5)
    outlines = trace(labels, inside, holes)
    assert len(outlines) == count
    assert shapely.is_valid(outlines).all()
    assert ((paint(outlines, labels.shape) == labels)[labels > 0]).mean() > 0.98


def test_regions_are_measured_as_directly(rng):
    labels = paint([ellipse((20, 25), (15, 6), 30), shapely.box(-1, 50, 9.5, 60)], (45, 70))
    pixels = rng.random((45, 70, 1), np.float32)
    found = describe(Regions.of(labels, 2), pixels, np.zeros((45, 70, MAPS), np.float32))
    area, thickness, elongation = np.exp(found.shape[:, :3].T)
    for row, mask in enumerate([labels == 1, labels == 2]):
        minor, major = np.linalg.eigvalsh(np.cov(np.nonzero(mask)))
        depth = ndimage.distance_transform_edt(np.pad(mask, 1)).max()
        assert area[row] == pytest.approx(mask.sum())
        assert (thickness[row], elongation[row]) == pytest.approx(
            (depth, (major / minor) ** 0.5), 0.07
        )
        assert found.looks[row, [0, 2]] == pytest.approx(
            [pixels[mask].mean(), pixels[mask].std()], 1e-4
        )
    assert found.support[:, 0].tolist() == [0, 0.25]
