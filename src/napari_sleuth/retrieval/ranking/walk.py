"""Diffusion over the part of the graph round a query, with neighbourhoods that size themselves."""

from collections.abc import Sequence

import numba
import numpy as np
from scipy import sparse

SCALE_RANK = 7
SHARPNESS = 4.0
ONWARD = 0.85
SECOND_STEP = 0.1
SWEEPS = 16
MUTUAL_GAIN = 8


class LocalWalk:
    """A random walk on a small graph.

    Each item measures its neighbours' distance in units of the drop from its nearest to its
    eighth. A few that stand out then take nearly all the weight, and a crowd shares it, so no
    number of neighbours has to be chosen.

    Parameters
    ----------
    neighbours, closeness
        As in `NeighbourGraph`. A neighbour of -1 with a finite closeness lies outside this part,
        and a walk that goes there is lost.
    """

    def __init__(self, neighbours: np.ndarray, closeness: np.ndarray) -> None:
        self.neighbours = neighbours
        self.distance = _scaled_distances(closeness)
        steps = np.exp(np.float32(-SHARPNESS) * self.distance)
        self.steps = steps / np.maximum(steps.sum(1, keepdims=True), 1e-9)
        self.popularity = np.bincount(neighbours.ravel() + 1, self.steps.ravel(), len(steps) + 1)[
            1:
        ]

    @property
    def graph(self) -> sparse.csr_array:
        """The chance of each step."""
        rows, ranks = np.nonzero(self.neighbours >= 0)
        ends = rows, self.neighbours[rows, ranks]
        return sparse.csr_array((self.steps[rows, ranks], ends), (len(self.steps),) * 2)

    def scores(self, sources: Sequence[int]) -> np.ndarray:
        """Return how well each item goes with the sources, from 0 to 1."""
        seeds, mutual = np.max([self._circle(source) for source in sources], 0)
        # Diffusion alone lets a tight group nearby outrank the one true match of a query.
        scores = self.diffuse(seeds) * (1 + MUTUAL_GAIN * mutual)
        return scores / scores.max()

    def diffuse(self, seeds: np.ndarray) -> np.ndarray:
        """Return the seed weight that a walk from each item meets: s = seeds + 0.85 P s."""
        return _relax(self.neighbours, self.steps, seeds.astype(np.float32))

    def _circle(self, source: int) -> tuple[np.ndarray, np.ndarray]:
        """Return how much each item stands for a source, and how mutual a neighbour of it it is."""
        first = self.neighbours[source]
        rows = np.concatenate([[source], first[first >= 0]])
        targets, out = self.neighbours[rows] + 1, self.distance[rows]
        back = _distances_back(self.neighbours, self.distance, rows)
        # Two steps that favour the neighbours who name an item in turn.
        steps = np.exp(-6.0 * out.astype(float) - 3 * back)
        steps *= SECOND_STEP / (steps.sum(1, keepdims=True) + 1e-30)
        steps[1:] *= steps[0, first >= 0, None]
        reached = np.bincount(targets.ravel(), steps.ravel(), len(self.steps) + 1)[1:]
        mutual = np.bincount(targets[0], np.exp(-2 * (out[0] + back[0])), len(self.steps) + 1)[1:]
        reached[source] = mutual[source] = 1
        # The root lets the whole circle speak. An item that is near everything says little.
        return reached**0.25 / (1 + self.popularity) ** 2, mutual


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
def _distances_back(neighbours: np.ndarray, distance: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Return how far each neighbour puts an item: as far as its last, if it does not name it."""
    back = np.full((len(items), neighbours.shape[1]), np.inf, np.float32)
    for n in range(len(items)):
        for rank in range(neighbours.shape[1]):
            other = neighbours[items[n], rank]
            for theirs in range(neighbours.shape[1] if other >= 0 else 0):
                if distance[other, theirs] < np.inf:
                    back[n, rank] = distance[other, theirs]
                if neighbours[other, theirs] == items[n]:
                    break
    return back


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
