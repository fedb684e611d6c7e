"""The numerical parts, each against an independent answer."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal
from skimage.transform import downscale_local_mean
from sklearn.svm import LinearSVC

from napari_sleuth.patches.boxes import around, intersections, sizes, suppress
from napari_sleuth.patches.classifiers.svm import fit_svm
from napari_sleuth.patches.classifiers.whitening import Background, Whitening
from napari_sleuth.patches.features.cells import CellFeatures
from napari_sleuth.patches.features.hog import hog, hog_picture
from napari_sleuth.patches.features.interpolation import sample_into, shrink
from napari_sleuth.patches.features.pyramid import build_pyramid
from napari_sleuth.patches.scanning.filter_bank import FilterBank, score_at, windows

seeds = st.integers(0, 2**16)


def test_hog_agrees_with_vlfeat():
    """The file holds smoothed noise and its UoCTTI HOG from VLFeat 0.9.21."""
    reference = np.load(Path(__file__).with_name("vlfeat-hog.npz"))
    np.testing.assert_allclose(hog(reference["image"]), reference["hog"], atol=1e-5)


@given(st.integers(0, 20), st.integers(0, 20), st.integers(1, 5), st.sampled_from([4, 8]))
def test_hog_takes_any_size_and_channels(rows, columns, channels, cell):
    features = hog(np.random.default_rng(0).random((channels, rows, columns)), cell)
    assert features.shape == (rows // cell, columns // cell, 31)
    assert ((features >= 0) & (features < 0.5)).all()


def test_the_picture_draws_a_vertical_edge_upright():
    edge = np.zeros((1, 24, 24))
    edge[..., 12:] = 1
    assert set(np.nonzero(hog_picture(hog(edge)[1:2, 1:2]))[1]) == {7}


def test_the_published_pyramid_has_its_levels(rng):
    features = CellFeatures(levels_per_octave=8, short_side=400)
    levels = build_pyramid(features.open(rng.random((600, 800))), features, range(24, 43), (8, 8))
    assert len(levels) == 19
    assert [levels[k].cells.shape for k in (0, 8)] == [(50, 67, 31), (25, 33, 31)]


@given(seeds, st.integers(1, 10), st.integers(1, 10), st.sampled_from([1, 3, 20, 140]))
def test_scores_and_maxima_equal_direct_correlation(seed, rows, columns, count):
    random = np.random.default_rng(seed)
    maps = [random.random((*random.integers(1, 24, 2), 3), np.float32) for _ in range(4)]
    maps.append(random.random((12, 12, 3), np.float32))
    weights = random.normal(size=(count, rows, columns, 3))
    bank = FilterBank(weights)
    scores = bank.score(maps)
    for cells, score in zip(maps, scores, strict=True):
        if len(cells) < rows or cells.shape[1] < columns:
            assert score.size == 0
            continue
        for k in (0, count - 1):
            direct = signal.correlate(cells.astype(float), weights[k], "valid", "direct")[..., 0]
            np.testing.assert_allclose(score[..., k], direct, atol=1e-3)
    flat = np.concatenate([score.reshape(-1, count) for score in scores])
    groups = np.arange(len(flat)) % 2
    best, where = bank.maxima(maps, groups, 3)
    np.testing.assert_allclose(best[1], flat[1::2].max(0), atol=1e-3)
    np.testing.assert_allclose(flat[where[0], np.arange(count)], best[0], atol=1e-3)
    assert (best[2] == -np.inf).all()


def test_chosen_windows_are_scored_by_their_own_filters(rng):
    cells, weights = rng.random((9, 9, 2), np.float32), rng.random((2, 3, 4, 5, 2), np.float32)
    expected = (weights[1] * cells[2:6, 3:8]).sum((1, 2, 3))
    np.testing.assert_allclose(score_at(cells, np.array([[2, 3, 1]]), weights)[0], expected, 1e-5)


@given(seeds, st.integers(0, 150))
def test_suppression_equals_brute_force(seed, count):
    random = np.random.default_rng(seed)
    boxes = around(random.uniform(-50, 300, (count, 2)), random.uniform(2, 60, (count, 2)))
    scores, groups, area = random.random(count), random.integers(0, 2, count), sizes(boxes).prod(1)
    kept = []
    for i in np.argsort(-scores):
        rivals = [j for j in kept if groups[j] == groups[i]]
        if all(intersections(boxes[i], boxes[j]) <= 0.4 * min(area[[i, j]]) for j in rivals):
            kept.append(i)
    assert suppress(boxes, scores, 0.4, groups).tolist() == kept


def test_the_svm_agrees_with_liblinear(rng):
    signs = np.repeat([1, -1], [20, 200])
    samples = rng.normal(size=(220, 30)) * 0.3 + 0.2 * signs[:, None]
    weights, bias = fit_svm(samples, signs, 0.1, tolerance=1e-4)
    peer = LinearSVC(C=0.1, loss="hinge", dual=True, tol=1e-6, max_iter=10**5).fit(samples, signs)
    np.testing.assert_allclose([*weights, bias], [*peer.coef_[0], *peer.intercept_], atol=2e-3)


def test_whitening_and_lda_agree_with_the_sample_covariance(rng):
    cells = ndimage.gaussian_filter(rng.normal(size=(300, 300, 2)), (0.6, 0.6, 0)) + 3
    cells[..., 1] += np.roll(cells[..., 0], 1, axis=1)
    background = Background([cells.astype(np.float32)], 25, 0)
    samples = windows(cells, (3, 25)).reshape(-1, 150)
    covariance = background.covariance_of(np.eye(150).reshape(-1, 3, 25, 2))
    assert covariance == pytest.approx(np.cov(samples.T), abs=0.02)
    solved = background.solve(covariance[:2].reshape(2, 3, 25, 2)).reshape(2, -1)
    assert solved == pytest.approx(np.eye(2, 150), abs=0.02)
    background = Whitening(background, (3, 25))
    whitened = background.whiten(samples)
    weights, bias = background.filters(whitened[:1])
    np.testing.assert_allclose(samples @ weights[0] + bias, whitened @ whitened[0], atol=0.01)


@given(seeds, st.booleans())
def test_sampling_agrees_with_scipy_inside_and_beyond_the_border(seed, upright):
    rng = np.random.default_rng(seed)
    planes = rng.random((2, *rng.integers(1, 9, 2)), np.float32)
    grid = rng.normal(0, 2, (2, 3)) * [[1, not upright, 3], [not upright, 1, 3]]
    pixels = np.zeros((2, 6, 9), np.float32)
    sample_into(pixels, 2, 7, planes, grid)
    padded = np.pad(planes, ((0, 0), (200, 200), (200, 200)), "symmetric")
    places = np.tensordot(grid, [*np.indices((6, 7)), np.ones((6, 7))], 1) + 200
    expected = [ndimage.map_coordinates(plane, places, order=1) for plane in padded]
    np.testing.assert_allclose(pixels[..., 2:], expected, atol=1e-5)
    whole = np.pad(planes, ((0, 0), (0, -planes.shape[1] % 4), (0, -planes.shape[2] % 4)), "edge")
    np.testing.assert_allclose(shrink(planes, 4), downscale_local_mean(whole, (1, 4, 4)), atol=1e-5)
