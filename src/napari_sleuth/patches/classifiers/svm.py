"""A linear support vector machine for dense float32 rows.

It is the dual coordinate descent of LIBLINEAR (Hsieh et al., 2008). scikit-learn's copy converts
each problem to sparse doubles, and has no margin for each sample.
"""

import numba
import numpy as np

_EPOCHS = 200


def fit_svm(
    samples: np.ndarray,
    signs: np.ndarray,
    costs: float | np.ndarray,
    margins: float | np.ndarray = 1,
    tolerance: float = 0.02,
) -> tuple[np.ndarray, float]:
    """Minimise ``(|w|² + b²) / 2 + Σ cost · max(0, margin − sign · (w·x + b))``; return w and b."""
    signs, costs, margins = (
        np.full(len(samples), value, np.float32) for value in (signs, costs, margins)
    )
    return _descend(np.ascontiguousarray(samples, np.float32), signs, costs, margins, tolerance)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _descend(
    samples: np.ndarray, signs: np.ndarray, costs: np.ndarray, margins: np.ndarray, tolerance: float
) -> tuple[np.ndarray, float]:
    count, size = samples.shape
    weights, bias = np.zeros(size, np.float32), 0.0
    duals, order = np.zeros(count), np.arange(count)
    state = 1
    for _ in range(_EPOCHS):
        for i in range(count):
            # A generator of its own keeps the result the same in every thread and process.
            state = state * 48271 % 2147483647
            j = i + state % (count - i)
            order[i], order[j] = order[j], order[i]
        largest = 0.0
        for turn in range(count):
            i = int(order[turn])
            row, score, norm = samples[i], np.float32(0), np.float32(1)
            for k in range(size):
                score += weights[k] * row[k]
                norm += row[k] * row[k]
            shortfall = margins[i] - signs[i] * (score + bias)
            dual = min(max(duals[i] + shortfall / norm, 0), costs[i])
            if dual != duals[i]:
                step = np.float32((dual - duals[i]) * signs[i])
                for k in range(size):
                    weights[k] += step * row[k]
                bias += float(step)
                duals[i], largest = dual, max(largest, abs(shortfall))
        if largest < tolerance:
            break
    return weights, bias
