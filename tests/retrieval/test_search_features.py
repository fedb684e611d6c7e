import cv2
import dask.array as da
import numpy as np
import pytest
from retrieval_helpers import mean_ap
from scipy import fft, sparse
from scipy.spatial.distance import cdist
from skimage import color, data

from napari_sleuth.images import as_plane, pictures
from napari_sleuth.retrieval.describing import descriptors, keypoints
from napari_sleuth.retrieval.describing.descriptors import gist, hsv
from napari_sleuth.retrieval.describing.pictures import pictures_of, stretch
from napari_sleuth.retrieval.describing.vocabulary import Vocabulary, vlad
from napari_sleuth.retrieval.vectors import unit


def to_picture(pixels):
    return pictures_of([as_plane(pixels)])[0]


def sift(picture):
    return keypoints.sift(picture)[0]


CAT = to_picture(data.chelsea())


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary.learn([sift(CAT), sift(to_picture(data.coffee()))])


@pytest.mark.parametrize(
    ("feature", "least"), [("bow", 80), ("vlad", 80), ("gist", 40), ("hsv", 40)]
)
def test_each_feature_finds_other_views_on_its_own(sample_index, feature, least):
    vectors = sample_index.vectors(feature)
    assert sparse.issparse(vectors) == (feature == "bow")
    vectors = vectors.toarray() if feature == "bow" else vectors
    groups = np.unique([item.name.split()[0] for item in sample_index.items], return_inverse=True)
    assert mean_ap(vectors @ vectors.T, groups[1]) > least  # chance gives 9


def test_words_and_residuals_agree_with_brute_force(vocabulary):
    found = sift(to_picture(data.astronaut()))
    points = unit(np.sqrt(found.astype(float))) @ vocabulary.projection.T
    cells = cdist(points, vocabulary.cells).argmin(1)
    words = [
        128 * cell + cdist([point], vocabulary.words[cell]).argmin()
        for point, cell in zip(points, cells, strict=True)
    ]
    sums = np.zeros((64, 64))
    np.add.at(sums, cells, unit(points - vocabulary.cells[cells]))
    quantised, residuals = vocabulary.quantise(found)
    assert np.mean(quantised == words) > 0.995
    assert vlad(residuals) @ unit(np.sign(sums) * np.abs(sums) ** 0.5).ravel() > 0.999


def test_bow_is_tf_idf(vocabulary):
    images_with = np.zeros(8192)
    for picture in (CAT, to_picture(data.coffee())):
        images_with[list(set(vocabulary.quantise(sift(picture))[0]))] += 1
    common, rare = images_with.argmax(), np.flatnonzero(images_with == 1)[-1]
    words, weights = vocabulary.bow(np.array([common, rare, common, common, common]))
    expected = unit(np.array([2 * np.log(4 / 3), np.log(4 / 2)]))
    assert dict(zip(words, weights, strict=True)) == pytest.approx(
        {common: expected[0], rare: expected[1]}
    )


def test_gist_agrees_with_filtering_at_full_size():
    grey = cv2.cvtColor(CAT, cv2.COLOR_RGB2GRAY)
    detail = np.log1p(cv2.resize(grey, (128, 128), interpolation=cv2.INTER_AREA).astype(float))
    detail -= cv2.GaussianBlur(detail, (0, 0), 6)
    detail /= 0.2 + np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 6))
    rows, columns = np.meshgrid(fft.fftfreq(128), fft.fftfreq(128), indexing="ij")
    energies = []
    for scale, orientation in np.ndindex(4, 8):
        turn = np.angle((columns + 1j * rows) * np.exp(-1j * np.pi * orientation / 8))
        radius = np.hypot(rows, columns) * 1.85**scale / 0.3
        gabor = np.exp(-3.5 * (radius - 1) ** 2 - 2 * np.pi * turn**2)
        response = np.abs(fft.ifft2(fft.fft2(detail) * gabor))
        energies.append(response.reshape(4, 32, 4, 32).mean((1, 3)))
    assert np.corrcoef(gist(CAT), np.sqrt(energies).ravel())[0, 1] > 0.97


@pytest.mark.parametrize("rgb", [(250, 30, 10), (20, 180, 60), (40, 30, 120)])
def test_hsv_bins_agree_with_scikit_image(rgb):
    picture = np.full((50, 50, 3), rgb, np.uint8)
    bins = (color.rgb2hsv(picture)[0, 0] * descriptors.HSV_BINS).astype(int)
    assert np.flatnonzero(hsv(picture)) == [np.ravel_multi_index(bins, descriptors.HSV_BINS)]


def test_bit_depth_hot_pixels_and_nan_do_not_matter():
    clean = data.camera()
    deep, real = clean.astype(np.uint16) * 16, clean / 255 + 1000
    deep[5, 5], real[5, 5] = 65535, np.nan
    for other in (deep, real, da.from_array(deep, 100)):
        difference = stretch(to_picture(other)) - stretch(to_picture(clean)).astype(int)
        assert np.abs(difference).mean() < 1


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 5000), (30, 20, 1), (30, 20, 2), (9, 9, 4), (9, 9, 7)]
)
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.float16])
def test_any_image_gives_a_picture(rng, shape, dtype):
    picture = to_picture(rng.integers(0, 100, shape).astype(dtype))
    assert (picture.shape[2], picture.dtype) == (3, np.uint8)
    assert np.isfinite(gist(picture)).all()
    assert sift(picture).shape[1] == 128


def test_shrinking_in_tiles_changes_little(monkeypatch):
    whole = to_picture(data.retina())
    monkeypatch.setattr(pictures, "TILE", 400)
    assert np.abs(to_picture(data.retina()) - whole.astype(int)).mean() < 1
