"""The 8-connected pixel graph."""

import numpy as np

TILE_BITS = 7
TILE = 1 << TILE_BITS

# The (row, column) step of each link, clockwise from east. Odd links are diagonal.
STEPS = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)])
LENGTHS = np.hypot(*STEPS.T)

_LINK_OF_STEP = np.zeros((3, 3), int)
_LINK_OF_STEP[tuple(STEPS.T)] = np.arange(8)


def links_of(path: np.ndarray) -> np.ndarray:
    """Return the link that each step of an 8-connected path takes."""
    return _LINK_OF_STEP[tuple(np.diff(path, axis=0).T)]


def left_normals(path: np.ndarray, reach: int = 3) -> np.ndarray:
    """Return the unit vector to the left of the direction of travel, at each point of a path."""
    index = np.arange(len(path))
    tangents = path[np.minimum(index + reach, len(path) - 1)] - path[np.maximum(index - reach, 0)]
    lengths = np.maximum(np.hypot(*tangents.T), 1e-9)
    return tangents[:, ::-1] * (-1, 1) / lengths[:, None]
