"""Two more features for sorting whole images: the textons of what is in the middle of each."""

from functools import partial

import numpy as np

from ...parallel import parallel_map
from ...progress import Progress
from ..describing.appearance import Appearances
from ..describing.textons import TRAINING_PIXELS, learn_textons, subject_of, texton_vectors
from ..vectors import spread_sample

SAMPLE = 100
NAMES = ("subject's colours", "subject's texture")


def subject_tables(items: Appearances, size: int, progress: Progress) -> dict[str, np.ndarray]:
    """Return the vectors of each item's thumbnail, by the features' `NAMES`."""
    chosen = spread_sample(size, SAMPLE).tolist()
    drawn = parallel_map(partial(_draw, items, TRAINING_PIXELS // len(chosen)), chosen)
    model = learn_textons(np.concatenate(list(drawn)))

    def vectors(item: int) -> tuple[np.ndarray, np.ndarray]:
        return texton_vectors(model, *subject_of(items[item].thumbnail))

    rows = parallel_map(vectors, range(size), "Looking at each subject", progress)
    return dict(zip(NAMES, map(np.stack, zip(*rows, strict=True)), strict=True))


def _draw(items: Appearances, count: int, item: int) -> np.ndarray:
    pixels, weights = subject_of(items[item].thumbnail)
    return np.random.default_rng(item).choice(pixels, count, p=weights / weights.sum())
