from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist


def names(results):
    return [Path(path).name for path in results["path"]]


def subjects(results):
    return [name.split()[0] for name in names(results)]


def clusters(rng, groups, noise, dimensions=64):
    """Return a noisy copy of its group's centre for each item."""
    centres = rng.normal(size=(groups.max() + 1, dimensions))
    return centres[groups] + noise * rng.normal(size=(len(groups), dimensions))


def cosine_distances(vectors):
    return cdist(vectors, vectors, "cosine")


def mean_ap(scores, groups):
    """Return the mean average precision of each row's ranking of the other items, in percent."""
    scores = np.where(np.eye(len(groups), dtype=bool), -np.inf, scores)
    hits = groups[np.argsort(-scores, axis=1)[:, :-1]] == groups[:, None]
    precision = hits.cumsum(1) / np.arange(1, len(groups))
    return 100 * np.mean((precision * hits).sum(1) / hits.sum(1))
