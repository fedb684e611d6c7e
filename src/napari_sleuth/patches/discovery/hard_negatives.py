"""The paper's trainer: an SVM for each cluster, against hard negatives that it mines."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...parallel import parallel_map
from ...progress import Progress
from ..classifiers.svm import fit_svm
from .corpus import WINDOW, FlatPyramid, Members, best_firings

_COST, _HARD, _SUPPORT = 0.1, -1.002, -1.05
_FIRST_NEGATIVES, _MINING_BATCHES, _NEGATIVES_A_PYRAMID = 500, (12, 36, 108), 8
_LOOK_ALIKE = 0.8
_CLUSTERS_A_TASK = 50


class SvmTrainer:
    """The published method: a linear SVM for each cluster, with hard-negative mining.

    Its parameters and methods are those of `LdaTrainer`.
    """

    rounds = 5
    lowest_firing = -1.0

    def __init__(self, negatives: Sequence[FlatPyramid], shared: bool) -> None:
        self._negatives, self._shared = negatives, shared

    def embed(self, windows: np.ndarray) -> np.ndarray:
        return windows

    def fit(
        self, windows: np.ndarray, members: Members, half: int, stage: str, progress: Progress
    ) -> tuple[np.ndarray, np.ndarray]:
        pyramids = (self._negatives[half::2] or self._negatives)[: sum(_MINING_BATCHES)]
        pool = _NegativePool(pyramids, self._shared)
        positives = np.split(windows, np.flatnonzero(np.diff(members.cluster)) + 1)
        first = np.unique(np.linspace(0, len(pool.indices) - 1, _FIRST_NEGATIVES).astype(int))
        weights, bias, support = pool.fit(positives, [first] * len(positives), stage, progress)
        for batch in np.split(np.arange(len(pyramids)), np.cumsum(_MINING_BATCHES)):
            if not len(batch):
                break
            mined = [pyramids[index] for index in batch.tolist()]
            scores, found = best_firings(mined, weights, stage, progress, _NEGATIVES_A_PYRAMID)
            found += np.repeat(pool.starts[batch], _NEGATIVES_A_PYRAMID)[:, None]
            hard = (scores + bias >= _HARD).T
            support = [
                np.union1d(*pair)
                for pair in zip(support, map(np.extract, hard, found.T), strict=True)
            ]
            weights, bias, support = pool.fit(positives, support, stage, progress)
        return weights, bias


class _NegativePool:
    """Every window of some pyramids, numbered in one run and gathered only when needed."""

    def __init__(self, pyramids: Sequence[FlatPyramid], shared: bool) -> None:
        self.starts = np.cumsum([0, *map(len, pyramids)])
        offsets = np.cumsum([0, *(len(pyramid.cells) for pyramid in pyramids[:-1])]).tolist()
        own = [pyramid.cell_indices(np.arange(len(pyramid))) for pyramid in pyramids]
        self.indices = np.concatenate([rows + at for rows, at in zip(own, offsets, strict=True)])
        self._cells = np.concatenate([pyramid.cells for pyramid in pyramids], dtype=np.float32)
        self._mean = np.tile(self._cells.mean(0, dtype=float), np.prod(WINDOW)).astype(np.float32)
        self._shared = shared

    def fit(
        self,
        positives: list[np.ndarray],
        negatives: list[np.ndarray],
        stage: str,
        progress: Progress,
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return each cluster's weights and bias, and the negatives that support them."""
        problems = list(zip(positives, negatives, strict=True))
        tasks = [
            problems[i : i + _CLUSTERS_A_TASK] for i in range(0, len(problems), _CLUSTERS_A_TASK)
        ]
        solved = parallel_map(partial(_solve_all, self), tasks, stage, progress)
        weights, bias, support = zip(*(each for task in solved for each in task), strict=True)
        return np.array(weights), np.array(bias, np.float32), list(support)

    def solve(self, own: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        # Centred windows converge many times faster, and leave the bias little to do.
        own = own - self._mean
        others = self._cells[self.indices[numbers]].reshape(len(numbers), len(self._mean))
        others -= self._mean
        if self._shared:
            # The discovery set holds the cluster's own kind, which must not count against it.
            unlike = (
                _likeness(others, own.mean(0)) < _LOOK_ALIKE * _likeness(own, own.mean(0)).mean()
            )
            others, numbers = others[unlike], numbers[unlike]
        signs = np.repeat([1, -1], [len(own), len(others)])
        weights, bias = fit_svm(np.concatenate([own, others]), signs, _COST, tolerance=0.1)
        support = numbers[others @ weights + bias >= _SUPPORT]
        return weights, bias - float(weights @ self._mean), support


def _solve_all(pool: _NegativePool, problems: list[tuple[np.ndarray, np.ndarray]]) -> list[tuple]:
    return [pool.solve(*problem) for problem in problems]


def _likeness(windows: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return windows @ centre / np.sqrt(np.einsum("ij,ij->i", windows, windows) + 1e-12)
