"""How likely each candidate is to be a whole object of the examples' kind.

A small perceptron decides, from the candidate's description and how that differs from the
examples', the wrong marks' and the surest finds'. benchmarks/fitting/scorer.py fits it.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from .description import SHAPE, SUPPORT, Description
from .network import Weights


class Kind(NamedTuple):
    """What is known of a class.

    `typical` is the mean and the standard deviation of each measure, over the examples and the
    objects that were found beside them in training. Until some have been, it is all zeros.
    """

    examples: Description
    typical: np.ndarray

    @classmethod
    def of(cls, examples: Description) -> "Kind":
        """Return a class of which only the examples are known."""
        return cls(examples, np.zeros((2, np.hstack(examples).shape[1]), np.float32))

    def among(self, found: Description, scores: np.ndarray) -> "Kind":
        """Return the class as some finds show it to vary."""
        weights = scores**2 * (found.support[:, 0] < 0.1)
        if not weights.any():
            return self
        given = np.hstack(self.examples)
        given[:, -SUPPORT:] = np.average(found.support, 0, weights)
        rows, weights = np.r_[np.hstack(found), given], np.r_[weights, np.ones(len(given))]
        mean = np.average(rows, 0, weights)
        deviation = np.sqrt(np.average((rows - mean) ** 2, 0, weights))
        return Kind(self.examples, np.array([mean, deviation], np.float32))


@cache
def fitted(name: str) -> Weights:
    """Return the arrays of a file that ships with the package."""
    with np.load(Path(__file__).with_name(f"{name}.npz")) as arrays:
        return {key: array.astype(np.float32) for key, array in arrays.items()}


def compare(found: Description, votes: np.ndarray, kind: Kind, wrong: Description) -> np.ndarray:
    """Return a row of features for each candidate."""
    examples, count, channels = kind.examples, len(votes), found.looks.shape[1] // 3
    usual = examples.shape.mean(axis=0)
    beyond = found.shape - found.shape.clip(examples.shape.min(axis=0), examples.shape.max(axis=0))
    looks, known = (x.looks.reshape(len(x.looks), 3, channels) for x in (found, examples))
    tints = [
        (x - x.mean(axis=2, keepdims=True))[:, :2].reshape(len(x), 2 * channels)
        for x in (looks, known)
    ]
    contrast = known[:, 1].mean(axis=0)
    to_right, to_wrong = (_nearest(_likeness(found), _likeness(x)) for x in (examples, wrong))
    (mean, deviation), surveyed = kind.typical, kind.typical.any()
    differences = (np.hstack(found) - mean) * surveyed
    standard = differences / (deviation + 0.05)
    standard_looks = standard[:, SHAPE:-SUPPORT].reshape(looks.shape)
    return np.column_stack(
        [
            found.support,
            votes,
            found.shape[:, 2:],
            found.shape - usual,
            abs(beyond),
            *(_nearest(looks[:, i], known[:, i]) for i in range(3)),
            _nearest(*tints),
            (looks - known.mean(axis=0)).mean(axis=2),
            np.tanh(looks[:, 1] @ contrast / (contrast @ contrast + 0.05) / 1.5),
            to_right,
            np.maximum(1 - to_wrong / (to_right + 0.01), 0),
            np.arcsinh(standard[:, :SHAPE]),
            np.arcsinh(standard_looks.mean(axis=2)),
            np.arcsinh(np.sqrt((standard_looks**2).mean(axis=2))),
            differences[:, 1 - SUPPORT :],
            np.tile([surveyed, *deviation[:3], *usual[2:4]], (count, 1)),
        ]
    ).astype(np.float32)


def score(features: np.ndarray, weights: Weights) -> np.ndarray:
    """Return a score from 0 to 1 for each row of features."""
    hidden = np.maximum(features @ weights["hidden"] + weights["hidden_bias"], 0)
    return expit(hidden @ weights["output"] + weights["output_bias"])


def _likeness(regions: Description) -> np.ndarray:
    """Return points that are near for regions that are alike, however many channels there are."""
    share = np.sqrt(3 / regions.looks.shape[1])
    points = np.hstack([regions.shape[:, :3], 2 * share * regions.looks])
    return points * np.sqrt(points.shape[1] / 6)


def _nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return each point's root-mean-square difference from the nearest of the others."""
    return cdist(points, others).min(axis=1, initial=np.inf) / np.sqrt(points.shape[1])
