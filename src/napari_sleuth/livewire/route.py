"""The wire from one anchor: the cheapest path, as far as the image bears it out."""

from functools import cached_property, partial

import numpy as np

from ..objects.raster import digital_line
from ..progress import Progress, silent
from .bending import Bender, Offer
from .costs import AdaptiveCosts
from .search import PathSearch
from .smoothing import on_grid, smooth_path

LEAST_CLARITY = 0.3  # the cheapest path through pure noise has up to 0.25
APPROACH, CLEAR_APPROACH = 10, 0.4  # the pixels before the border, and the clarity that they need
LONGEST_SLIP = 3  # pixels that may lack it
LONGEST_BENT = 200  # pixels. Only a clear edge leads a wire further.


class Route:
    """Wires from `seed` under the adaptive costs. Without a `bender` they are not smoothed."""

    def __init__(
        self,
        shape: tuple[int, ...],
        seed: tuple[int, int],
        costs: AdaptiveCosts,
        bender: Bender | None,
    ) -> None:
        self._shape, self._seed, self._costs, self._bender = shape[:2], seed, costs, bender
        self._search = PathSearch(shape, seed, costs.levels, costs.prices)

    def path_to(self, target: tuple[int, int], progress: Progress = silent) -> np.ndarray:
        """Return the (n, 2) pixels of the wire."""
        path = self.cheapest(target, progress)
        blank = self._costs.clarity(path[~self._on_border(path)]) < LEAST_CLARITY
        if blank.sum() > max(len(blank) / 2, LONGEST_SLIP):
            return digital_line(path[[0, -1]])
        if self._bender is None or len(path) < 4:
            return path
        if len(path) > LONGEST_BENT:
            return smooth_path(path, self._shape)
        return on_grid(self.offer(path).taken(), path, self._shape)

    def cheapest(self, target: tuple[int, int], progress: Progress = silent) -> np.ndarray:
        """Return the cheapest path that does not leak to the border."""
        path = self._search.path_to(target, progress)
        return self._inland.path_to(target, progress) if self._leaks(path) else path

    def offer(self, path: np.ndarray) -> Offer:
        """Return the ways in which a cheapest path could be bent."""
        assert self._bender is not None
        return self._bender.offer(path, self._search.levels_along(path), self._costs.clarity(path))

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
            clarity = self._costs.clarity(path[near][~on_border[near]])
            if (clarity < CLEAR_APPROACH).sum() > LONGEST_SLIP:
                return True
        return False

    def _on_border(self, path: np.ndarray) -> np.ndarray:
        return ((path == 0) | (path == np.subtract(self._shape, 1))).any(axis=1)
