"""Path cooling: the part of the wire that has stopped moving freezes by itself."""

import numpy as np

SECONDS = 1.0
REDRAWS = 20
SHORTEST = 30  # pixels worth freezing
SLACK = 10  # pixels behind the cursor that never freeze


class PathCooling:
    """The age of each pixel of a wire. Make a new one at each anchor."""

    def __init__(self) -> None:
        self._path = np.empty((0, 2), int)
        self._since = np.empty(0)
        self._redraws = np.empty(0, int)

    def update(self, path: np.ndarray, now: float) -> np.ndarray | None:
        """Take the wire as drawn at a time in seconds. Return the point to anchor at, if any."""
        shared = min(len(path), len(self._path))
        same = int(np.cumprod((path[:shared] == self._path[:shared]).all(axis=1)).sum())
        moved = not np.array_equal(path, self._path)
        self._path = path
        self._since = np.append(self._since[:same], np.full(len(path) - same, now))
        self._redraws = np.append(self._redraws[:same] + moved, np.zeros(len(path) - same, int))
        cold = np.count_nonzero((now - self._since >= SECONDS) & (self._redraws >= REDRAWS))
        last = min(int(cold) - 1, len(path) - 1 - SLACK)
        return path[last] if last >= SHORTEST else None
