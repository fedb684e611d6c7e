import numpy as np
import pandas as pd
import pytest
from drawn import ell, noise, ring

from napari_sleuth import Cancelled, discover_patches
from napari_sleuth.images import as_plane
from napari_sleuth.patches import find_doublets
from napari_sleuth.patches.boxes import BOX, around, centres, contains
from napari_sleuth.patches.discovery.corpus import read_pyramids
from napari_sleuth.patches.discovery.ranking import distinct, rank_scores
from napari_sleuth.patches.discovery.sampling import sample_patches
from napari_sleuth.patches.features.cells import CellFeatures
from napari_sleuth.progress import silent


def scenes(count, seed, with_ring=True):
    """Each image has an L on one side, and may have a ring on the other."""
    random = np.random.default_rng(seed)
    images, places = [], []
    for _ in range(count):
        image = noise((128, 200), random.integers(2**31))
        first, second = np.c_[random.integers(35, 93, 2), random.permutation([40, 160])]
        ell(image, first)
        if with_ring:
            ring(image, second, 22)
        images.append(image)
        places.append((first, second))
    return images, np.array(places)


def discover(images, background=None, n_detectors=6, **options):
    return discover_patches(images, background, n_detectors, short_side=128, **options)


def share_found(detectors, images, places):
    best = [detectors.detect(image, 0, 1)[BOX].to_numpy()[0] for image in images]
    return np.mean([contains(box, place) for box, place in zip(best, places, strict=True)])


def weights(detectors):
    return np.array([detector.weights for detector in detectors])


@pytest.mark.parametrize("method", ["lda", "svm"])
def test_it_finds_what_separates_two_sets(method):
    others, _ = scenes(20, 1, with_ring=False)
    detectors = discover(scenes(20, 0)[0], others, method=method)
    unseen, places = scenes(10, 2)
    assert share_found(detectors[:1], unseen, places[:, 1]) >= 0.9
    assert detectors[:1].detect_many(unseen).image.nunique() >= 7
    assert detectors[:1].detect_many(scenes(10, 3, with_ring=False)[0]).empty
    qualities = [detector.quality for detector in detectors]
    assert qualities == sorted(qualities, reverse=True)


@pytest.mark.parametrize("method", ["lda", "svm"])
def test_without_a_background_it_finds_what_recurs(method):
    detectors = discover(scenes(20, 0)[0], method=method, n_detectors=10)
    unseen, places = scenes(10, 2)
    for thing in (0, 1):
        shares = [
            share_found(detectors[[name]], unseen, places[:, thing]) for name in detectors.names
        ]
        assert max(shares) >= 0.9
    assert detectors.describe(unseen[0]).shape == (20 * len(detectors),)


def test_patches_show_where_a_detector_fires():
    images, _ = scenes(12, 0)
    detectors = discover(images, levels_per_octave=4)[:1]
    for patch in detectors[0].patches:
        best = detectors.detect(images[patch.image], 0, 1)[BOX].to_numpy()[0]
        assert best == pytest.approx(patch.box, abs=0.1)


def test_it_is_repeatable_and_resumes(tmp_path):
    images, _ = scenes(12, 0)
    whole = discover(images, rounds=3)
    assert not np.array_equal(weights(whole), weights(discover(images, rounds=3, seed=1)))

    def stop(stage, done, total):
        if stage == "Round 3 of 3":
            raise Cancelled

    with pytest.raises(Cancelled):
        discover(images, rounds=3, checkpoint=tmp_path, progress=stop)
    stages = set()
    resumed = discover(images, rounds=3, checkpoint=tmp_path, progress=lambda s, *_: stages.add(s))
    assert [stage for stage in stages if stage.startswith("Round")] == ["Round 3 of 3"]
    np.testing.assert_array_equal(weights(resumed), weights(whole))
    assert not list(tmp_path.iterdir())


def test_tiles_of_one_large_image_count_as_images():
    image = noise((800, 800))
    places = np.random.default_rng(0).integers(-12, 12, (100, 2)) + 40
    places += 80 * np.indices((10, 10)).reshape(2, -1).T
    for place in places:
        ring(image, place, 12)
    hits = discover_patches([image], n_detectors=1, patch_size=32).detect(image)
    distances = np.linalg.norm(centres(hits[BOX].to_numpy())[:, None] - places, axis=2)
    assert (distances.min(0) < 24).mean() > 0.7


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        ([], {}, "at least 10 images, and has 0"),
        ([noise()] * 3, {}, "at least 10 images, and has 3. Add more"),
        (np.zeros((12, 64, 64)), {}, "No patch recurs"),
        ([noise()] * 12, {"method": "forest"}, "lda, svm"),
        ([noise()] * 12, {"patch_size": 3}, "at least 16"),
    ],
)
def test_bad_requests_say_what_to_do(images, options, message):
    with pytest.raises(ValueError, match=message):
        discover(images, **options)


def test_flat_parts_are_never_sampled(rng):
    image = np.zeros((256, 256))
    image[:, :60] = rng.random((256, 60))
    [page] = read_pyramids([as_plane(image)], CellFeatures(), range(12, 13), 0, print, "", silent)
    lefts = page.boxes[sample_patches(page, 50, rng), 1]
    assert len(lefts) > 3
    assert lefts.max() < 68


def test_firing_on_the_background_outweighs_purity():
    found = np.tile([9.0, 5.0, 4.0], (20, 1))
    assert rank_scores(found, None, 2).argmax() == 0
    assert rank_scores(found, np.tile([9.0, 1.0, 1.0], (30, 1)), 2).argsort().tolist() == [0, 2, 1]


def test_a_detector_that_fires_in_the_same_places_is_removed(rng):
    boxes = np.tile([[0, 0, 50, 50], [5, 5, 55, 55], [100, 0, 150, 50]], (20, 1, 1))
    assert distinct(np.array([1, 0, 2]), rng.random((20, 3)) + 2, boxes, 3).tolist() == [1, 2]


def test_doublets_keep_a_steady_relative_position(rng):
    head = rng.uniform(100, 200, (30, 2))
    places = {"head": head, "tail": head + rng.normal((0, 60), 2, (30, 2))}
    places["stray"] = rng.uniform(50, 250, (30, 2))
    hits = pd.concat(
        pd.DataFrame(around(centre, np.full(2, 40)), columns=BOX).assign(
            image=range(30), detector=name, score=0.9
        )
        for name, centre in places.items()
    )
    [doublet] = find_doublets(hits).itertuples()
    assert (doublet.first, doublet.second, doublet.steadiness) == ("head", "tail", 1)
    assert (doublet.down, doublet.right, doublet.octaves) == pytest.approx((0, 1.5, 0), abs=0.05)
    assert find_doublets(hits[:0]).empty
