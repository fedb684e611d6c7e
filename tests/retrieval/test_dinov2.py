import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from retrieval_helpers import subjects
from skimage import data

from napari_sleuth import build_index
from napari_sleuth.images import dinov2

needs_the_extra = pytest.mark.skipif(not dinov2.is_installed(), reason="needs the deep extra")


def test_without_the_extra_the_feature_says_how_to_get_it(photos, monkeypatch):
    monkeypatch.setattr("napari_sleuth.images.deep.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"pip install \"napari-sleuth\[deep\]\""):
        build_index(photos, ["dinov2"])


def test_the_other_features_never_import_torch(photos):
    script = (
        "import sys, napari_sleuth; napari_sleuth.build_index(sys.argv[1]).search(0);"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, photos], check=True)


@needs_the_extra
def test_the_real_model_is_a_search_feature(photos):
    index = build_index(photos, ["dinov2"])
    assert index.vectors("dinov2").shape == (12, 384)
    assert subjects(index.search(data.chelsea()[:, ::-1], 3)) == ["chelsea"] * 3


@needs_the_extra
def test_the_feature_map_lies_over_the_picture():
    picture = np.hstack([data.astronaut()[:145, 150:290], np.dstack([data.brick()[:145, :75]] * 3)])
    features = dinov2.feature_map(picture)
    assert features.shape == (10, 15, 384)
    like_bricks = (features @ features[5, 13]).mean(0)
    assert like_bricks[10:].min() > like_bricks[:9].max()
    assert dinov2.feature_map(picture[:9]).shape == (0, 15, 384)


@needs_the_extra
def test_a_model_in_a_folder(tmp_path, monkeypatch):
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)
    Dinov2Model(config).save_pretrained(tmp_path)
    monkeypatch.setenv("NAPARI_SLEUTH_DINOV2", str(tmp_path))
    assert dinov2.image_vector(data.chelsea()).shape == (16,)


@needs_the_extra
def test_an_accelerator_gets_one_thread_at_a_time_and_no_resizing(tmp_path, monkeypatch):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)
    Dinov2Model(config).save_pretrained(tmp_path)
    monkeypatch.setenv("NAPARI_SLEUTH_DINOV2", str(tmp_path))
    monkeypatch.setattr(dinov2, "_device", lambda: "meta")  # it has shapes, and no values
    model, running, seen = dinov2.load_model(), [], []

    def watch(module, inputs, tokens):
        running.append(None)
        time.sleep(0.02)
        seen.append((len(running), tokens.device.type))
        running.pop()
        return torch.zeros(tokens.shape)

    model.layernorm.register_forward_hook(watch)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(dinov2.image_vector, [data.chelsea()] * 4))
    assert seen == [(1, "meta")] * 4
    assert model.embeddings.position_embeddings.device.type == "cpu"
