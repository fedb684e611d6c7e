"""Step 4: locally constrained diffusion on the fused graph."""

import numpy as np
from scipy import sparse

from ...vectors import top

MOST_ITERATIONS = 10


def diffuse(edges: np.ndarray, neighbours: int, iterations: int = MOST_ITERATIONS) -> np.ndarray:
    """Return row 0 of W after repeating W ← P W Pᵀ, until its best items keep their order.

    W starts as the walk on `edges`, and P is that walk among each node's nearest.
    """
    walk = edges / edges.sum(1, keepdims=True)
    kept = top(walk, neighbours)
    steps = np.take_along_axis(walk, kept, 1)
    steps /= steps.sum(1, keepdims=True)
    starts = np.arange(len(walk) + 1) * kept.shape[1]
    local = sparse.csr_array((steps.ravel(), kept.ravel(), starts), walk.shape)
    # Row 0 of Pᵗ W (Pᵀ)ᵗ needs only products with vectors.
    reached, scores = np.eye(1, len(walk))[0], walk[0]
    for iteration in range(1, iterations + 1):
        before, reached = top(scores, 2 * neighbours), reached @ local
        scores = reached @ walk
        for _ in range(iteration):
            scores = local @ scores
        if np.array_equal(before, top(scores, 2 * neighbours)):
            break
    return scores
