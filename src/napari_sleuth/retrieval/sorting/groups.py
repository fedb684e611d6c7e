"""Groups that a collection falls into by itself, to start sorting from."""

import numpy as np
from scipy.spatial.distance import cdist

from ..vectors import nearest_centres, spread_sample, unit
from .embedding import Embedding, diffuse

MOST_GROUPS = 9  # as many as there are number keys
SAMPLE = 1500
SMOOTHING = 0.8


def propose_groups(embedding: Embedding, count: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return each item's group, from 0 for the largest, and its likeness to that group's centre.

    Without a `count`, it is the one with the best silhouette.
    """
    from scipy.cluster.hierarchy import cut_tree, ward

    weights = np.ones(len(embedding.spreads))
    points = embedding.points * embedding.gains(weights)
    points = unit(diffuse(embedding.graph(weights), points, SMOOTHING))
    sample = points[spread_sample(len(points), SAMPLE)]
    counts = [count] if count else range(2, min(MOST_GROUPS, len(sample)) + 1)
    distances = cdist(sample, sample)
    cuts = cut_tree(ward(sample), np.minimum(counts, len(sample))).T
    best = max(cuts, key=lambda cut: _silhouette(distances, cut))
    centres = np.stack([sample[best == group].mean(0) for group in np.unique(best)])
    groups = nearest_centres(points, centres)
    by_size = np.argsort(np.argsort(-np.bincount(groups), kind="stable"))
    return by_size[groups], np.sum(points * unit(centres)[groups], 1)


def _silhouette(distances: np.ndarray, groups: np.ndarray) -> float:
    members = np.eye(groups.max() + 1)[groups]
    means = distances @ members / members.sum(0).clip(1)
    own, other = means[members > 0], np.where(members > 0, 2, means).min(1)
    return float(np.mean((other - own) / np.maximum(np.maximum(own, other), 1e-9)))
