"""What users get with no slider touched."""

import numpy as np
import pytest
from drawn import assert_finds, discs
from scipy import ndimage
from skimage import data, filters, segmentation

from napari_sleuth import load_detectors, train_detectors
from napari_sleuth.patches.boxes import BOX, iou

GRID = [(row, column) for row in range(35, 240, 60) for column in range(35, 290, 55)]


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    image, boxes = discs(GRID, mottle=30)
    path = tmp_path_factory.mktemp("cells") / "cells.detectors"
    train_detectors([image], [boxes[:5]]).save(path)
    return load_detectors(path)


@pytest.mark.parametrize("gain", [1, 16, 1 / 256])
@pytest.mark.parametrize("mottle", [0, 10, 30, 60])
def test_an_empty_field_has_no_hits(cells, mottle, gain):
    empty = discs([], seed=1, mottle=mottle)[0] * gain
    assert cells.detect(empty).empty
    assert cells.detect(empty + np.linspace(0, 100 * gain, 300)).empty
    assert cells.heat_map(empty)[0].max() < 0.5


def test_one_cell_in_a_wide_field_is_the_only_hit(cells):
    image, boxes = discs([(400, 700)], (900, 900), mottle=30)
    assert_finds(cells.detect(image), boxes)


@pytest.mark.parametrize(("photons", "pitch"), [(1, 55), (0.1, 55), (0.02, 55), (1, 30), (0.1, 30)])
def test_short_exposures_count_alike(cells, rng, photons, pitch):
    image, boxes = discs(np.mgrid[20:245:pitch, 20:285:pitch].reshape(2, -1).T, mottle=30)
    exposed = rng.poisson(image * photons) + rng.normal(100, 2, image.shape)
    assert_finds(cells.detect(exposed.astype(np.uint16)), boxes)


def test_discs_that_touch_in_threes_are_each_found(cells):
    clump = np.array([(0, -11.5), (0, 11.5), (20, 0)])
    image, boxes = discs([clump + at for at in [(60, 70), (60, 210), (180, 80), (170, 220)]])
    assert_finds(cells.detect(image), boxes)


def test_discs_that_the_border_cuts_are_found(cells):
    image, boxes = discs([(0, 60), (3, 200), (130, 6), (259, 150), (80, 297), (200, 291)])
    assert_finds(cells.detect(image), boxes, 0.5)


@pytest.mark.parametrize("example", [0, 7, 14, 21])
def test_one_coin_finds_the_others(example):
    coins = data.coins()
    markers = np.select([coins < 30, coins > 150], [1, 2])
    mask = ndimage.binary_fill_holes(segmentation.watershed(filters.sobel(coins), markers) == 2)
    slices = ndimage.find_objects(ndimage.label(mask)[0])
    boxes = np.array(
        [(r.start, c.start, r.stop, c.stop) for r, c in slices if r.stop - r.start > 25]
    )
    hits = train_detectors([coins], [boxes[[example]]]).detect(coins)[BOX].to_numpy()
    found = np.count_nonzero(iou(hits[:, None], boxes).max(0) > 0.5)
    assert len(boxes) == 24
    assert found >= max(20, len(hits) - 1)
