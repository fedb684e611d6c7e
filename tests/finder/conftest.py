import numpy as np
import pytest
from fields import grid, photograph

from napari_sleuth import train_finder


@pytest.fixture(scope="session")
def lesson():
    """An image of twelve bright ellipses, and their outlines."""
    rng = np.random.default_rng(1)
    truth = grid(rng)
    return photograph(rng, truth), truth


@pytest.fixture(scope="session")
def finder(lesson):
    image, truth = lesson
    return train_finder([image], [truth[:3]])
