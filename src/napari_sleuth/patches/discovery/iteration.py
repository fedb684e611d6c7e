"""The cross-validated loop: train on one half of the images, and detect on the other."""

from collections.abc import Sequence

import numpy as np

from ...progress import Progress
from .checkpoints import Checkpoint
from .clustering import first_clusters, prune
from .corpus import FlatPyramid, Members, best_firings
from .hard_negatives import SvmTrainer
from .lda import LdaTrainer

_MEMBERS = 5
# Clusters die and repeat each other, so more are started than are wanted.
_CLUSTERS_A_DETECTOR, _FEWEST_CLUSTERS = 3, 600


def iterate(
    pyramids: Sequence[FlatPyramid],
    trainer: LdaTrainer | SvmTrainer,
    wanted: int,
    rounds: int,
    seed: int,
    state: Checkpoint,
    progress: Progress,
) -> Members:
    """Train on one half, take the best firings on the other as the new members, and swap."""
    halves = np.arange(0, len(pyramids), 2), np.arange(1, len(pyramids), 2)
    if saved := state.load():
        done, members = saved
    else:
        progress("Clustering patches", 0, 0)
        count = max(_CLUSTERS_A_DETECTOR * wanted, _FEWEST_CLUSTERS)
        random = np.random.default_rng(seed)
        done, members = 0, first_clusters(pyramids, halves[0], count, trainer.embed, random)
        state.save(done, members)
    for turn in range(done, rounds):
        if not len(members.cluster):
            break
        stage, half = f"Round {turn + 1} of {rounds}", halves[1 - turn % 2]
        weights, bias = trainer.fit(members.features(pyramids), members, turn % 2, stage, progress)
        scores, windows = best_firings(pyramids[half[0] :: 2], weights, stage, progress)
        firings = top_firings(scores, windows, _MEMBERS)
        strong = (
            scores[firings.pyramid, firings.cluster] + bias[firings.cluster]
            >= trainer.lowest_firing
        )
        members = prune(firings._replace(pyramid=half[firings.pyramid]).take(strong))
        state.save(turn + 1, members)
    if not len(members.cluster):
        state.remove()
        raise ValueError("No patch recurs in these images. Add more, or try another patch size.")
    return members


def top_firings(scores: np.ndarray, windows: np.ndarray, count: int) -> Members:
    """Return the best firings of each cluster, no two in one pyramid."""
    pyramid = np.argsort(-scores, axis=0, kind="stable")[:count].T
    cluster = np.repeat(np.arange(len(pyramid)), pyramid.shape[1])
    return Members(cluster, pyramid.ravel(), windows[pyramid.ravel(), cluster])
