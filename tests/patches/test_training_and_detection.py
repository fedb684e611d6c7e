import dask.array
import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import zarr
from drawn import CENTRES, Watched, assert_finds, bar, ell, noise, ring, rings

from napari_sleuth import Cancelled, train_detectors
from napari_sleuth.patches.boxes import BOX, centres, iou
from napari_sleuth.patches.scanning import scanner

ELSEWHERE = [(60, 200), (100, 60), (200, 150)]


def test_two_boxes_find_the_rest_here_and_in_another_image(ring_detector):
    for image, boxes in (rings(), rings(ELSEWHERE, seed=1)):
        hits = ring_detector.detect(image)
        assert_finds(hits, boxes, 0.8)
    assert list(hits) == [*BOX, "score", "detector"]
    assert hits.score.is_monotonic_decreasing
    assert set(hits.detector) == {"ring"}


def test_one_example_is_enough():
    image, boxes = rings()
    assert_finds(train_detectors([image], [boxes[:1]]).detect(image), boxes)


def test_threshold_and_limit(ring_detector):
    image, boxes = rings()
    everything = ring_detector.detect(image, -np.inf)
    assert len(everything) > len(boxes)
    pd.testing.assert_frame_equal(ring_detector.detect(image, -np.inf, 3), everything[:3])
    pd.testing.assert_frame_equal(ring_detector.detect(image), everything[everything.score >= 0.5])
    assert ring_detector.detect(image, limit=0).empty


def test_other_sizes_are_found(ring_detector):
    image = noise()
    boxes = [ring(image, (60, 60), 12), ring(image, (150, 170), 22)]
    assert_finds(ring_detector.detect(image), boxes)


def test_size_range_replaces_the_sizes_of_the_boxes():
    image, boxes = rings()
    detectors = train_detectors([image], [boxes], size_range=(80, 140))
    large, truth = rings([(120, 120)], radius=52)
    assert len(detectors.detect(large, limit=1)) == 1
    assert_finds(detectors.detect(large, limit=1), truth)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image.astype(np.uint16) * 16,
        lambda image: image / 255e3 - 5,
        lambda image: (image.astype(int) - 128).astype(np.int8),
        lambda image: np.dstack([image] * 3),
        lambda image: np.dstack([image] * 3 + [np.full_like(image, 255)]),
        lambda image: dask.array.from_array(image, chunks=100),
        lambda image: zarr.array(image, chunks=(100, 100)),
    ],
)
def test_any_form_of_an_image_gives_the_same_result(ring_detector, convert):
    image, _ = rings()
    hits, expected = ring_detector.detect(convert(image)), ring_detector.detect(image)
    np.testing.assert_allclose(hits[[*BOX, "score"]], expected[[*BOX, "score"]], atol=0.02)
    described = ring_detector.describe(convert(image))
    np.testing.assert_allclose(described, ring_detector.describe(image), atol=0.02)


def test_nan_and_a_hot_pixel_change_nothing(ring_detector):
    image, boxes = rings()
    spoilt = image.astype(float)
    spoilt[5, 5], spoilt[230, 100] = 1e9, np.nan
    assert_finds(ring_detector.detect(spoilt), boxes)


def test_five_channels_are_told_apart_and_others_refused():
    marked, boxes = rings(CENTRES[:3])
    other, _ = rings(CENTRES[3:], seed=1)
    image = np.dstack([marked, other, *(noise(seed=seed) // 8 for seed in (2, 3, 4))])
    detectors = train_detectors([image], [boxes[:2]])
    assert_finds(detectors.detect(image), boxes)
    with pytest.raises(ValueError, match=r"one channel.*learned on 5"):
        detectors.detect(marked)


def test_colour_separates_things_of_one_shape():
    grey, boxes = rings()
    image = np.dstack([grey] * 3)
    image[:140, :, 1:], image[140:, :, :2] = 60, 60
    detectors = train_detectors([image], [boxes[:2]])
    assert_finds(detectors.detect(image), boxes[:3])
    assert len(train_detectors([image], [boxes[:2]], colour=False).detect(image)) == 5


def test_each_label_gets_a_detector():
    image, round_ones = rings(CENTRES[:3])
    ells = [ell(image, centre) for centre in CENTRES[3:]]
    detectors = train_detectors([image], [[round_ones[0], ells[0]]], labels=[["ring", "L"]])
    hits = detectors.detect(image)
    assert detectors.names == ["ring", "L"]
    assert_finds(hits[hits.detector == "ring"], round_ones)
    assert_finds(hits[hits.detector == "L"], ells)


def test_tall_and_wide_boxes_of_one_label():
    image = noise((300, 300))
    boxes = [bar(image, (60, 40), 70, 14), bar(image, (50, 200), 14, 70)]
    boxes += [bar(image, (220, 250), 70, 14), bar(image, (230, 80), 14, 70)]
    assert_finds(train_detectors([image], [boxes[:2]]).detect(image), boxes)


def test_mirroring():
    image = noise()
    box = ell(image, (100, 80))
    scores = [
        train_detectors([image], [[box]], mirror=mirror).detect(image[:, ::-1], 0, 1).score[0]
        for mirror in (False, True)
    ]
    assert scores[0] + 0.2 < scores[1] > 0.9


@pytest.mark.parametrize("boxed", [1, 2])
def test_an_l_is_found_at_any_angle(boxed):
    image = noise((200, 340))
    boxes = [ell(image, (100, 60 + 110 * k), angle) for k, angle in enumerate([0, 37, 90])]
    detectors = train_detectors([image], [boxes[:boxed]], rotate=True)
    hits = detectors.detect(image)
    assert_finds(hits if boxed == 1 else hits[:3], boxes, 0.5)


def test_many_unboxed_objects_do_not_poison_training():
    grid = [(row, column) for row in range(25, 400, 44) for column in range(25, 400, 44)]
    image, boxes = rings(grid, (410, 410))
    assert_finds(train_detectors([image], [boxes[[10, 30, 50]]]).detect(image), boxes)


def test_wrong_boxes_are_no_longer_found():
    image, boxes = rings(CENTRES[:3])
    hollow = [ring(image, centre) for centre in CENTRES[3:]]
    for row, column in CENTRES[3:]:
        image[row - 6 : row + 7, column - 6 : column + 7] = 60
    assert len(train_detectors([image], [boxes[:2]]).detect(image)) == 5
    assert_finds(train_detectors([image], [boxes[:2]], wrong=[hollow[:1]]).detect(image), boxes)


def test_an_object_cut_by_the_border_gets_a_box_inside(ring_detector):
    image, _ = rings([(10, 100)])
    assert_finds(ring_detector.detect(image), [(0, 84, 27, 117)])


def test_an_image_smaller_than_the_example_has_no_hits():
    image, boxes = rings([(100, 100)], radius=30)
    detectors = train_detectors([image], [boxes])
    for small in (noise((40, 100)), noise((1, 1)), np.zeros((40, 100))):
        assert detectors.detect(small).empty
        assert np.isfinite(detectors.describe(small)).all()


def test_the_example_may_be_the_whole_image():
    image, boxes = rings()
    top, left, bottom, right = boxes[0]
    detectors = train_detectors([image[top:bottom, left:right]], [[(0, 0, 33, 33)]])
    assert_finds(detectors.detect(image, 0, 5), boxes)


def test_unusable_boxes_are_left_out_and_named():
    image, boxes = rings()
    bad = [(7, 7, 7, 7), (100, 10, 105, 15), (900, 900, 950, 950)]
    with pytest.warns(UserWarning, match="Left out 3 of 6") as caught:
        detectors = train_detectors([image], [[*boxes[:3], *bad]])
    for part in ("(7, 7, 7, 7) has no area", "(100, 10, 105, 15) is far smaller", "outside"):
        assert part in str(caught[0].message)
    assert_finds(detectors.detect(image), boxes)


@pytest.mark.parametrize(
    ("boxes", "options", "message"),
    [
        ([[]], {}, "no usable box.*Draw a box"),
        ([[(5, 5, 5, 5), (np.nan, 0, 9, 9)]], {}, "no usable box.*has no area"),
        ([[(1, 2, 3)]], {}, r"\(n, 4\) array"),
        ([[], []], {}, "1 images and 2 arrays"),
        ([[(0, 0, 30, 30)]], {"labels": [["a", "b"]]}, "one label for each box"),
        ([[(0, 0, 30, 30)]], {"size_range": (9, 3)}, "size_range"),
    ],
)
def test_bad_requests_say_what_to_do(boxes, options, message):
    with pytest.raises(ValueError, match=message):
        train_detectors([noise()], boxes, **options)


def test_a_blank_example_is_refused():
    with pytest.raises(ValueError, match="look just like the background"):
        train_detectors([np.zeros((100, 100))], [[(10, 10, 50, 50)]])


def test_tiles_change_nothing(ring_detector, monkeypatch):
    image, _ = rings([(64, 64), (128, 190), (200, 127)], (301, 333))
    whole = ring_detector.detect(image, 0.02)[:40], ring_detector.heat_map(image)[0]
    described = ring_detector.describe(image)
    monkeypatch.setattr(scanner, "_TILE_CELLS", 32)
    pd.testing.assert_frame_equal(ring_detector.detect(image, 0.02)[:40], whole[0], atol=1e-2)
    np.testing.assert_allclose(ring_detector.heat_map(image)[0], whole[1], atol=0.02)
    np.testing.assert_allclose(ring_detector.describe(image), described, atol=1e-2)


def test_an_object_on_a_seam_of_a_huge_image_is_found_once():
    small, boxes = rings([(120, 120)], radius=70)
    detectors = train_detectors([small], [boxes])
    seam = int(np.ceil(384 * detectors[0].features.steps(detectors[0].levels, (0, 0))[0]))
    pixels = np.tile(noise((512, 512)), (16, 16))
    box = ring(pixels, (seam, seam), 70)
    image = Watched(pixels)
    assert_finds(detectors.detect(image), [box])
    assert max(image.reads) <= 2048**2


def test_training_reads_only_part_of_a_huge_image():
    pixels = np.tile(noise((512, 512)), (16, 16))
    image = Watched(pixels)
    train_detectors([image], [[ring(pixels, (5000, 3000), 10)]])
    assert sum(image.reads) < pixels.size / 4


def test_many_tiny_boxes_are_not_blown_up_and_can_be_cancelled():
    image, boxes = rings(radius=4)
    stages = []
    detectors = train_detectors([image] * 40, [boxes] * 40, progress=lambda s, *_: stages.append(s))
    assert detectors[0].features.steps(detectors[0].levels, image.shape).min() > 1.4
    assert_finds(detectors.detect(image), boxes, 0.5)
    assert len(set(stages)) > 3

    def cancel(stage, done, total):
        if stage == stages[-1]:
            raise Cancelled

    with pytest.raises(Cancelled):
        train_detectors([image], [boxes], progress=cancel)


def test_the_object_in_the_last_slice_is_found_there(ring_detector):
    image, boxes = rings([(100, 100)])
    hits = ring_detector.detect_many(zarr.array(np.stack([noise(seed=1), noise(seed=2), image])))
    assert_finds(hits, boxes)
    assert hits.image.tolist() == [2]


def test_a_folder_is_searched_past_a_broken_file(ring_detector, tmp_path):
    with pytest.raises(ValueError, match=rf"{tmp_path.name} holds no images.*\.png"):
        ring_detector.detect_many(tmp_path)
    image, boxes = rings()
    iio.imwrite(tmp_path / "good.PNG", image)
    (tmp_path / "broken.png").write_bytes(b"no")
    with pytest.warns(UserWarning, match=r"broken\.png"):
        hits = ring_detector.detect_many(tmp_path)
    assert_finds(hits, boxes)
    assert set(hits.image) == {str(tmp_path / "good.PNG")}


def test_the_heat_map_peaks_on_the_object(ring_detector):
    image, boxes = rings([(70, 180)])
    heat, pitch = ring_detector.heat_map(image)
    assert (heat.shape, pitch) == (image.shape, 1)
    assert np.unravel_index(heat.argmax(), heat.shape) == pytest.approx(centres(boxes[0]), abs=3)
    assert heat.max() == pytest.approx(ring_detector.detect(image).score[0], abs=0.05)


def test_the_description_says_in_which_quarter_it_fires(ring_detector):
    image, _ = rings([(180, 60)])
    assert (ring_detector.describe(image, mirror=False)[:5] > 0).tolist() == [1, 0, 0, 1, 0]
    np.testing.assert_allclose(
        ring_detector.describe(image), ring_detector.describe(image[:, ::-1])
    )


def test_patches_are_the_examples(ring_detector):
    patches = np.array([patch.box for patch in ring_detector["ring"].patches])
    assert iou(patches[:, None], rings()[1][:2]).max(0).tolist() == [1, 1]
