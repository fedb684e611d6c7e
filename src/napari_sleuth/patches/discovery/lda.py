"""The default trainer of discovery, which needs no negatives to be mined."""

from collections.abc import Sequence

import numpy as np

from ...progress import Progress
from ..classifiers.whitening import Background, Whitening
from .corpus import WINDOW, FlatPyramid, Members

_RIDGE, _BACKGROUND_PYRAMIDS = 0.05, 200


class LdaTrainer:
    """Whitened LDA: one background covariance serves every cluster, so nothing is mined.

    Parameters
    ----------
    negatives : sequence of FlatPyramid
        The background set or, without one, the discovery set itself.
    shared : bool
        Whether they are the discovery set.
    """

    rounds = 2
    # Scores count standard deviations of the background.
    lowest_firing = 2.0

    def __init__(self, negatives: Sequence[FlatPyramid], shared: bool) -> None:
        maps = [
            m.astype(np.float32)
            for pyramid in negatives[:_BACKGROUND_PYRAMIDS]
            for m in pyramid.maps()
        ]
        self._whitening = Whitening(Background(maps, max(WINDOW), _RIDGE), WINDOW)

    def embed(self, windows: np.ndarray) -> np.ndarray:
        """Map windows to the space in which k-means compares them."""
        whitened = self._whitening.whiten(windows)
        return whitened / np.linalg.norm(whitened, axis=1, keepdims=True).clip(1e-6)

    def fit(
        self, windows: np.ndarray, members: Members, half: int, stage: str, progress: Progress
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the flat weights and the bias of each cluster, given its members' windows."""
        starts = np.flatnonzero(np.diff(members.cluster, prepend=-1))
        means = np.add.reduceat(windows, starts) / np.bincount(members.cluster)[:, None]
        return self._whitening.filters(self.embed(means))
