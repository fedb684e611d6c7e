"""Step 3: the mixture Markov model, which fuses the features' graphs into one."""

import numpy as np


def stationary(edges: np.ndarray) -> np.ndarray:
    """Return the stationary distribution of the walk on each (..., n, n) undirected graph."""
    degrees = edges.sum(-1)
    return degrees / degrees.sum(-1, keepdims=True)


def fused_graph(graphs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the graph whose walk is the mixture of the walks on (features, n, n) graphs.

    At node i, feature m is followed in proportion to ``weights[m, i]`` times its stationary
    probability of i.
    """
    degrees = graphs.sum(2)
    follow = weights * stationary(graphs) / np.where(degrees > 0, degrees, 1)
    return np.einsum("mi,mij->ij", follow, graphs)
