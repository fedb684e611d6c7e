"""Compiling Search's kernels before they are needed."""

import numpy as np

from .describing.encoder import DEFAULT_FEATURES, Encoder
from .describing.keypoints import Keypoints
from .matrices import rerank
from .verifying.geometry import align


def compile_kernels() -> None:
    """Run each kernel once on made-up data, in the order in which indexing and searching do."""
    rng = np.random.default_rng(0)
    encoder = Encoder(DEFAULT_FEATURES)
    description = encoder.describe(rng.integers(256, size=(32, 32), dtype=np.uint8))
    encoder.learn([description])
    keypoints = Keypoints(description["frames"], description["signatures"])
    align(keypoints, keypoints, 8)
    rerank(rng.random((4, 4)))
