"""Getting done early, and out of the user's way, what makes napari's first layers slow."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import numpy as np
from napari.layers import Image, Shapes


@cache
def load_units() -> None:
    """Make a first layer, which reads the table of units. Two threads must not do so at once."""
    Image(np.zeros((2, 2)))


@cache
def shapes_compiled() -> Future:
    """Make a first Shapes layer in the background, since napari then compiles for seconds."""
    load_units()
    return ThreadPoolExecutor(1).submit(Shapes)
