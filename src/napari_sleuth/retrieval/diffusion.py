"""Diffusion over the part of the graph round a query, with neighbourhoods that size themselves."""

import numba
import numpy as np

SCALE_RANK = 7
SHARPNESS = 3.0
ONWARD = 0.85
SECOND_STEP = 0.1
SWEEPS = 16


class Neighbourhood:
    """A random walk on a small graph.

    Each item measures its neighbours' distance in units of the drop from its nearest to its
    eighth. A few that stand out then take nearly all the weight, and a crowd shares it, so no
    number of neighbours has to be chosen.

    Parameters
    ----------
    neighbours, closeness
        As in `Graph`. A neighbour of -1 with a finite closeness lies outside this part, and a
        walk that goes there is lost.
    """

    def __init__(self, neighbours: np.ndarray, closeness: np.ndarray) -> None:
        self.neighbours = neighbours
        self.distance = _scaled_distances(closeness)
        steps = np.exp(np.float32(-SHARPNESS) * self.distance)
        self.steps = steps / np.maximum(steps.sum(1, keepdims=True), 1e-9)
        self.popularity = np.bincount(neighbours.ravel() + 1, self.steps.ravel(), len(steps) + 1)[
            1:
        ]

    def seeds(self, source: int) -> np.ndarray:
        """Return how much each item stands for the source: it, and its mutual neighbours."""
        reached = _two_mutual_steps(self.neighbours, self.distance, source)
        # The root lets the whole circle speak. An item that is near everything says little.
        return (reached**0.25 / (1 + self.popularity)).astype(np.float32)

    def diffuse(self, seeds: np.ndarray) -> np.ndarray:
        """Return the seed weight that a walk from each item meets: s = seeds + 0.85 P s."""
        return _relax(self.neighbours, self.steps, seeds)


@numba.njit(cache=True, nogil=True)
def _scaled_distances(closeness: np.ndarray) -> np.ndarray:
    distance = np.full(closeness.shape, np.inf, np.float32)
    for item in range(len(closeness)):
        row, count = closeness[item], closeness.shape[1]
        while count and row[count - 1] == -np.inf:
            count -= 1
        if count:
            # The second term keeps a crowd of duplicates from shrinking the unit to nothing.
            drop = row[0] - row[min(SCALE_RANK, count - 1)]
            unit = max(drop, (row[0] - row[count - 1]) / 3, 1e-6)
            for rank in range(count):
                distance[item, rank] = (row[0] - row[rank]) / unit
    return distance


@numba.njit(cache=True, nogil=True)
def _mutual_step(
    neighbours: np.ndarray, distance: np.ndarray, item: int, mass: float, reached: np.ndarray
) -> None:
    """Add to `reached` a step from `item` that favours the neighbours that name it in turn."""
    weights, total = np.zeros(neighbours.shape[1]), 1e-30
    for rank in range(len(weights)):
        other, back = neighbours[item, rank], 0.0
        if other >= 0:
            for theirs in range(len(weights)):
                if distance[other, theirs] < np.inf:
                    back = distance[other, theirs]
                if neighbours[other, theirs] == item:
                    break
            weights[rank] = np.exp(-SHARPNESS * (2 * distance[item, rank] + back))
            total += weights[rank]
    for rank in range(len(weights)):
        reached[neighbours[item, rank]] += mass * weights[rank] / total


@numba.njit(cache=True, nogil=True)
def _two_mutual_steps(neighbours: np.ndarray, distance: np.ndarray, source: int) -> np.ndarray:
    first = np.zeros(len(neighbours))
    _mutual_step(neighbours, distance, source, SECOND_STEP, first)
    reached = first.copy()
    for item in neighbours[source]:
        if item >= 0:
            _mutual_step(neighbours, distance, item, SECOND_STEP * first[item], reached)
    reached[source] += 1
    return reached


@numba.njit(cache=True, nogil=True, fastmath=True)
def _relax(neighbours: np.ndarray, steps: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Solve by Gauss-Seidel sweeps. Entry 0 of `scores` stands for the outside, and stays 0."""
    scores = np.zeros(len(seeds) + 1, np.float32)
    for _ in range(SWEEPS):
        for item in range(len(seeds)):
            met = np.float32(0)
            for rank in range(neighbours.shape[1]):
                met += steps[item, rank] * scores[np.uint32(neighbours[item, rank] + 1)]
            scores[item + 1] = seeds[item] + ONWARD * met
    return scores[1:]
