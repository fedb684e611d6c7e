"""How likely each candidate is to be a whole object of the examples' kind.

A small perceptron decides, from the candidate's description and how that differs from the
examples'. benchmarks/fitting/scorer.py fits it.
"""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from .description import Description
from .network import Weights


@cache
def fitted(name: str) -> Weights:
    """Return the arrays of a file that ships with the package."""
    with np.load(Path(__file__).with_name(f"{name}.npz")) as arrays:
        return {key: array.astype(np.float32) for key, array in arrays.items()}


def compare(found: Description, votes: np.ndarray, examples: Description) -> np.ndarray:
    """Return a row of features for each candidate."""
    count, typical = len(votes), examples.shape.mean(axis=0)
    beyond = found.shape - found.shape.clip(examples.shape.min(axis=0), examples.shape.max(axis=0))
    looks, known = (
        each.looks.reshape(len(each.looks), 3, examples.looks.shape[1] // 3)
        for each in (found, examples)
    )
    nearest, tint = np.full((count, 3), np.inf), np.full(count, np.inf)
    for example in known:
        difference = looks - example
        nearest = np.minimum(nearest, np.sqrt((difference**2).mean(axis=2)))
        tint = np.minimum(tint, np.sqrt(difference[:, :2].var(axis=2).mean(axis=1)))
    contrast = known[:, 1].mean(axis=0)
    return np.column_stack(
        [
            found.support,
            votes,
            found.shape[:, 2:],
            found.shape - typical,
            abs(beyond),
            nearest,
            (looks - known.mean(axis=0)).mean(axis=2),
            np.tanh(looks[:, 1] @ contrast / (contrast @ contrast + 0.05) / 1.5),
            tint,
            np.tile([examples.shape[:, 0].std(), *typical[2:4]], (count, 1)),
        ]
    ).astype(np.float32)


def score(features: np.ndarray, weights: Weights) -> np.ndarray:
    """Return a score from 0 to 1 for each row of features."""
    hidden = np.maximum(features @ weights["hidden"] + weights["hidden_bias"], 0)
    return expit(hidden @ weights["output"] + weights["output_bias"])
