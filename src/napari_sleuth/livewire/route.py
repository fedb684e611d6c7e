"""The wire from one anchor: the cheapest path, as far as the image bears it out."""

from functools import cached_property, partial

import numpy as np

from ..objects.raster import digital_line
from ..progress import Progress
from .costs import AdaptiveCosts
from .search import PathSearch
from .smoothing import smooth_path

LEAST_CLARITY = 0.4  # the cheapest path through pure noise has about 0.25
APPROACH = 10  # pixels before the border that must be on an edge
LONGEST_SLIP = 3  # pixels that a path may run over nothing to reach the border


class Route:
    """Wires from `seed` under the adaptive costs."""

    def __init__(
        self, shape: tuple[int, ...], seed: tuple[int, int], costs: AdaptiveCosts, smooth: bool
    ) -> None:
        self._shape, self._seed, self._costs, self._smooth = shape[:2], seed, costs, smooth
        self._search = PathSearch(shape, seed, costs.levels, costs.prices)

    def path_to(self, target: tuple[int, int], progress: Progress) -> np.ndarray:
        """Return the (n, 2) pixels of the wire."""
        path = self._search.path_to(target, progress)
        if self._leaks(path):
            path = self._inland.path_to(target, progress)
        blank = self._blank(path[~self._on_border(path)])
        if blank.sum() > max(len(blank) / 2, LONGEST_SLIP):
            return digital_line(path[[0, -1]])
        return smooth_path(path, self._shape) if self._smooth else path

    @cached_property
    def _inland(self) -> PathSearch:
        levels = partial(self._costs.levels, border=False)
        return PathSearch(self._shape, self._seed, levels, self._costs.prices)

    def _leaks(self, path: np.ndarray) -> bool:
        """Return whether a path takes the border without an edge that leads there and back."""
        on_border = self._on_border(path)
        if not on_border[1:-1].any():
            return False
        for turn in np.flatnonzero(np.diff(on_border)) + 1:
            near = slice(max(turn - APPROACH, 0), turn + APPROACH)
            if self._blank(path[near][~on_border[near]]).sum() > LONGEST_SLIP:
                return True
        return False

    def _blank(self, pixels: np.ndarray) -> np.ndarray:
        return self._costs.clarity(pixels) < LEAST_CLARITY

    def _on_border(self, path: np.ndarray) -> np.ndarray:
        return ((path == 0) | (path == np.subtract(self._shape, 1))).any(axis=1)
