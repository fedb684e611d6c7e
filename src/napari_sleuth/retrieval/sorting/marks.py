"""Right and Wrong in a search: the query and the right results are one class, against the rest."""

import numpy as np
from scipy import sparse

from .classes import RIDGE, separating_weights
from .embedding import diffuse

TRUST = 0.75  # in what the marks say of the features, beside what the query says
WRONG = -0.3  # what the fit should give a wrong item, where the usual item has 0
ONWARD = 0.4


def marked_scores(
    similarities: np.ndarray,
    spreads: np.ndarray,
    examples: np.ndarray,
    verdicts: np.ndarray,
    weights: np.ndarray,
    graph: sparse.csr_array,
) -> tuple[np.ndarray, np.ndarray]:
    """Return standard scores of how well items go with the marks, and the features' new weights.

    `similarities` are (features, examples, items), from 0 for usual to 1 for the same. A verdict
    is 1 for right, -1 for wrong, and 0 for a good result that only shows what a wrong one lacks.
    """
    if (is_wrong := verdicts < 0).any():
        # Wrong results need not be like each other.
        classes = np.cumsum(is_wrong) * is_wrong
        learned = separating_weights(list(similarities[..., examples]), classes, spreads)
        weights = TRUST * learned + (1 - TRUST) * weights
    kernel = np.tensordot(weights / spreads / np.sum(weights / spreads), similarities, 1)
    kernel, examples = kernel[verdicts != 0], examples[verdicts != 0]
    among = kernel[:, examples] + RIDGE * np.eye(len(examples))
    fit = np.linalg.lstsq(among, np.maximum(verdicts[verdicts != 0], WRONG), rcond=None)[0]
    scores = diffuse(graph, fit @ kernel, ONWARD)
    return scores / (scores.std() + 1e-12), weights
