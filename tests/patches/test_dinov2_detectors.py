import numpy as np
import pandas as pd
import pytest
from drawn import assert_finds, noise, ring, rings

from napari_sleuth import discover_patches, load_detectors, train_detectors
from napari_sleuth.images import as_plane, dinov2
from napari_sleuth.patches.boxes import BOX, contains
from napari_sleuth.patches.features.resampling import Resampler
from napari_sleuth.patches.features.tokens import read_tokens
from napari_sleuth.patches.scanning import scanner

needs_the_extra = pytest.mark.skipif(not dinov2.is_installed(), reason="needs the deep extra")


@pytest.fixture(scope="module")
def deep_rings():
    image, boxes = rings()
    return train_detectors([image], [boxes[:2]], features="dinov2")


def test_unknown_or_missing_features_are_named(monkeypatch):
    image, boxes = rings()
    with pytest.raises(ValueError, match="hog, dinov2"):
        train_detectors([image], [boxes], features="sift")
    monkeypatch.setattr("napari_sleuth.images.deep.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"napari-sleuth\[deep\]"):
        discover_patches([image] * 10, features="dinov2")


@needs_the_extra
def test_planted_rings_are_found_with_the_tokens(deep_rings):
    image, boxes = rings([(60, 200), (100, 60), (200, 150)], seed=1)
    assert_finds(deep_rings.detect(image), boxes)
    weights = deep_rings[0].weights[..., -len(deep_rings[0].features.tokens) :]
    assert np.linalg.norm(weights) > 0.1 * np.linalg.norm(deep_rings[0].weights)


@needs_the_extra
def test_a_saved_bank_gives_the_same_hits_and_so_do_tiles(deep_rings, tmp_path, monkeypatch):
    image, _ = rings()
    hits = deep_rings.detect(image)
    deep_rings.save(tmp_path / "rings.detectors")
    opened = load_detectors(tmp_path / "rings.detectors")
    pd.testing.assert_frame_equal(opened.detect(image), hits)
    monkeypatch.setattr(scanner, "_TILE_CELLS", 64)
    pd.testing.assert_frame_equal(opened.detect(image), hits, atol=0.02)


@needs_the_extra
def test_a_token_does_not_depend_on_the_block_that_asks_for_it():
    image, _ = rings([(40, 50), (45, 240)], shape=(90, 500))
    _, whole = read_tokens(Resampler(as_plane(image)), 14, np.array([0, 0]), np.array([99, 99]))
    start, part = read_tokens(Resampler(as_plane(image)), 14, np.array([-3, 15]), np.array([4, 21]))
    assert whole.shape == (6, 36, 384)
    assert start.tolist() == [0, 15]
    np.testing.assert_allclose(part, whole[:4, 15:21], atol=0.01)


@needs_the_extra
def test_another_model_is_refused(deep_rings, tmp_path, monkeypatch):
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=384, num_hidden_layers=1, num_attention_heads=2)
    Dinov2Model(config).save_pretrained(tmp_path)
    monkeypatch.setenv("NAPARI_SLEUTH_DINOV2", str(tmp_path))
    with pytest.raises(ValueError, match="another DINOv2"):
        deep_rings.detect(rings()[0])


@needs_the_extra
def test_discovery_finds_what_separates_two_sets():
    places = np.random.default_rng(0).integers(35, 93, (22, 2))
    images = [noise((128, 128), seed) for seed in range(34)]
    for image, place in zip(images, places, strict=False):
        ring(image, place, 22)
    bank = discover_patches(images[:16], images[22:], 3, short_side=128, features="dinov2")
    best = [bank[:1].detect(image, 0, 1)[BOX].to_numpy()[0] for image in images[16:22]]
    assert all(map(contains, best, places[16:]))
    assert bank[0].features.tokens is not None
