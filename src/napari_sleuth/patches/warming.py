"""Compiling Detect's kernels before they are needed."""

import numpy as np

from .from_boxes.training import train_detectors


def compile_kernels() -> None:
    """Train and detect on a toy."""
    toy = np.pad(np.ones((16, 16), np.uint8), 16)
    train_detectors([toy], [[(16, 16, 32, 32)]]).detect(toy)
