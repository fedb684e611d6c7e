"""Image vectors and feature maps from DINOv2 (Oquab and others, 2023), in the `deep` extra.

The model is ``facebook/dinov2-small``, unless the environment variable ``NAPARI_SLEUTH_DINOV2``
names another one on the model hub or a folder. Nothing is imported or downloaded before first use.
"""

import os
import zlib
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from threading import Lock
from typing import Any

import cv2
import numpy as np

from .deep import is_installed, preload_triton

DEFAULT_MODEL = "facebook/dinov2-small"
PATCH = 14
SIDE = 224
MEAN, SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
INSTALL_HINT = 'DINOv2 needs the “deep” extra: pip install "napari-sleuth[deep]"'

ACCELERATOR = Lock()
_loading = Lock()


def model_name() -> str:
    """Return the hub name or the folder of the model in use."""
    return os.environ.get("NAPARI_SLEUTH_DINOV2") or DEFAULT_MODEL


def load_model() -> Any:
    """Return the model, on CUDA or MPS if there is one. The first call may download it."""
    if not is_installed():
        raise ImportError(INSTALL_HINT)
    preload_triton()
    with _loading:
        return _load(model_name(), _device())


def token_size() -> int:
    """Return the number of features in a token."""
    return load_model().config.hidden_size


def fingerprint() -> str:
    """Return a checksum that tells the model in use from others, wherever it was loaded from."""
    learned = load_model().embeddings.cls_token.detach().numpy()
    return f"{zlib.crc32(learned.tobytes()):08x}"


def image_vector(picture: np.ndarray) -> np.ndarray:
    """Return the class token of a (rows, columns, 3) uint8 picture."""
    method = cv2.INTER_AREA if min(picture.shape[:2]) > SIDE else cv2.INTER_CUBIC
    return _tokens(cv2.resize(picture, (SIDE, SIDE), interpolation=method))[0]


def feature_map(picture: np.ndarray) -> np.ndarray:
    """Return the (rows // 14, columns // 14, features) patch tokens of a uint8 RGB picture."""
    rows, columns = (side // PATCH for side in picture.shape[:2])
    if not rows * columns:
        return np.zeros((rows, columns, token_size()), np.float32)
    tokens = _tokens(picture[: rows * PATCH, : columns * PATCH])
    return tokens[-rows * columns :].reshape(rows, columns, -1)


def _device() -> str:
    import torch

    if torch.backends.mps.is_available():
        return "mps"
    return "cuda" if torch.cuda.is_available() else "cpu"


@cache
def _load(name: str, device: str) -> Any:
    from transformers import AutoModel

    # Unlike pickled weights, safetensors cannot run code.
    model = AutoModel.from_pretrained(name, use_safetensors=True).eval()
    # The embeddings stay on the CPU: they resize bicubically, which older torch cannot on MPS.
    model.embeddings.register_forward_hook(lambda _, pixels, tokens: tokens.to(device))
    with _turn(device):
        for part in set(model.children()) - {model.embeddings}:
            part.to(device)
    return model


def _turn(device: str) -> AbstractContextManager:
    """Return what lets one thread at a time use an accelerator. MPS crashes if two do."""
    return nullcontext() if device == "cpu" else ACCELERATOR


def _tokens(picture: np.ndarray) -> np.ndarray:
    model = load_model()
    import torch

    pixels = torch.from_numpy((picture / np.float32(255) - MEAN) / SPREAD).permute(2, 0, 1)
    with _turn(_device()), torch.inference_mode():
        return model(pixels[None]).last_hidden_state[0].float().cpu().numpy()
