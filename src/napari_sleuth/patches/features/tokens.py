"""DINOv2's patch tokens as further channels of a cell.

The network sees an image once, at one scale, and its tokens are projected to a few channels. Those
are resampled like pixels, so every level of a pyramid and every jittered example comes for free.
"""

import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import cast

import numpy as np
from scipy import linalg

from ...images import dinov2, to_rgb
from .resampling import Mipmap, Resampler, octave_for

# The network sees at most this many tokens a side, and a margin that is then cut off.
_TILE, _MARGIN = 30, 2
_TILES_KEPT = 192
# An exponent of 0.5 would whiten the channels fully, and make the faint ones mostly noise.
_WHITENING, _SHRINKAGE = 0.25, 0.1


@dataclass(frozen=True, eq=False)
class Tokens:
    """How tokens become channels.

    Attributes
    ----------
    model : str
        The fingerprint of the network that the projection suits.
    pitch : float
        The side of a token, in the pixels that `CellFeatures.steps` counts.
    projection : (channels, features + 1) array
        Its last column is an offset.
    limit : float
        Channels saturate here, or a few examples would match only their closest look-alikes.
    """

    model: str
    pitch: float
    projection: np.ndarray
    limit: float

    def __len__(self) -> int:
        return len(self.projection)

    def view(self, resampler: Resampler, box: np.ndarray, pitch: float, coarsest: float) -> Mipmap:
        """Return the channels around a box, to be sampled at steps of up to `coarsest` pixels."""
        if (self.model, self.projection.shape[1] - 1) != (
            dinov2.fingerprint(),
            dinov2.token_size(),
        ):
            raise ValueError(
                f"These detectors were made with another DINOv2 than {dinov2.model_name()}. "
                "Name theirs in NAPARI_SLEUTH_DINOV2, or train them again."
            )
        grid = 2 ** octave_for(coarsest / pitch)
        start = np.floor(box[:2] / pitch / grid).astype(int) - 1
        stop = np.ceil(box[2:] / pitch / grid).astype(int) + 1
        start, tokens = read_tokens(resampler, pitch, start * grid, stop * grid)
        channels = self.limit * np.tanh(tokens @ self.projection[:, :-1].T + self.projection[:, -1])
        return Mipmap(np.ascontiguousarray(channels.transpose(2, 0, 1)), start * pitch, 0, pitch)


def learn_tokens(
    pitch: float, samples: Iterable[np.ndarray], channels: int, limit: float
) -> Tokens:
    """Project (n, features) tokens on the axes along which they vary most.

    Each array of samples weighs the same. The projections' mean variance is 1.
    """
    parts = [part.astype(np.float32) for part in samples if len(part)]
    mean = np.mean([part.mean(0) for part in parts], axis=0)
    scatter = sum((part - mean).T @ (part - mean) / len(part) for part in parts) / len(parts)
    variances, axes = (each[..., -channels:] for each in linalg.eigh(scatter))
    scales = (variances.clip(0) + _SHRINKAGE * variances.mean() + 1e-6) ** -_WHITENING
    matrix = axes.T * scales[:, None] / np.sqrt((variances * scales**2).mean() + 1e-12)
    projection = np.c_[matrix, -matrix @ mean].astype(np.float32)
    return Tokens(dinov2.fingerprint(), pitch, projection, limit)


def tokens_in(resampler: Resampler, pitch: float, box: np.ndarray) -> np.ndarray:
    """Return the (n, features) tokens that cover a box."""
    start, stop = np.floor(box[:2] / pitch + 0.5), np.floor(box[2:] / pitch + 0.5)
    _, tokens = read_tokens(resampler, pitch, start.astype(int), stop.astype(int))
    return tokens.reshape(-1, tokens.shape[2])


def read_tokens(
    resampler: Resampler, pitch: float, start: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row and column, and the tokens, of a block that is clipped to the image.

    The network's tiles lie on a grid of their own, so a token does not depend on who asks for it.
    """
    counts = np.maximum(np.round(np.divide(resampler.shape, pitch)).astype(int), 1)
    start = start.clip(0, counts - 1)
    stop = stop.clip(start + 1, counts)
    sides = -(-counts // -(-counts // _TILE))
    block = np.empty((*(stop - start), dinov2.token_size()), np.float32)
    for corner in product(*map(range, start // sides * sides, stop, sides)):
        first, last = (
            np.maximum(np.subtract(corner, _MARGIN), 0),
            np.minimum(corner + sides + _MARGIN, counts),
        )
        # The cache must not keep an image alive, nor answer for another model.
        tile = _tile(weakref.ref(resampler), dinov2.fingerprint(), pitch, *first, *last)
        low, high = np.maximum(corner, start), np.minimum(corner + sides, stop)
        block[*map(slice, low - start, high - start)] = tile[*map(slice, low - first, high - first)]
    return start, block


@lru_cache(_TILES_KEPT)
def _tile(resampler: weakref.ref[Resampler], model: str, pitch: float, *corners: int) -> np.ndarray:
    box, step = np.multiply(corners, pitch), pitch / dinov2.PATCH
    shape = np.subtract(corners[2:], corners[:2]) * dinov2.PATCH
    view = cast(Resampler, resampler()).view(box, [step])
    planes = view.sample(box[:2], np.eye(2) * step, shape.tolist())
    return dinov2.feature_map(to_rgb(planes.transpose(1, 2, 0), (0, 1))).astype(np.float16)
