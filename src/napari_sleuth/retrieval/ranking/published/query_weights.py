"""Step 2: each feature's weight for this query."""

import numpy as np
from scipy import special

from ..reliability import FeatureStatistics


def likelihood_weights(scores: np.ndarray, statistics: FeatureStatistics) -> np.ndarray:
    """Return weights in proportion to how much likelier each score is for a similar pair."""

    def log_density(gaussians: np.ndarray) -> np.ndarray:
        mean, deviation = gaussians[:, 0], np.maximum(gaussians[:, 1], 1e-6)
        return -0.5 * ((scores - mean) / deviation) ** 2 - np.log(deviation)

    return special.softmax(log_density(statistics.similar) - log_density(statistics.dissimilar))
