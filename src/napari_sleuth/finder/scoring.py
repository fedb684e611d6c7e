"""How likely each candidate is to be a whole object of the examples' kind.

A small perceptron decides, from the candidate's description and how that differs from the
examples' and the surest finds'. benchmarks/fitting/scorer.py fits it. Wrong marks cast doubt.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from .description import LOOKS, SHAPE, SUPPORT, Description
from .network import Weights

# The least that each measure is taken to vary within a kind, however alike its examples are.
SHAPE_VARIES, LOOKS_VARY = (0.3, 0.15, 0.2, 0.1, 0.1), (0.25, 0.2, 0.08, 0.05, 0.06)
SPECK = 1 / 12  # of the smallest example's area
UNUSUAL = 2.0  # standard deviations


class Kind(NamedTuple):
    """What is known of a class.

    `typical` is the mean and the standard deviation of each measure, over the examples and the
    objects that were found beside them in training. Until some have been, it is all zeros.
    """

    examples: Description
    typical: np.ndarray

    @classmethod
    def of(cls, examples: Description) -> Kind:
        """Return a class of which only the examples are known."""
        return cls(examples, np.zeros((2, np.hstack(examples).shape[1]), np.float32))

    def among(self, found: Description, scores: np.ndarray) -> Kind:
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


def compare(found: Description, votes: np.ndarray, kind: Kind) -> np.ndarray:
    """Return a row of features for each candidate."""
    examples, count, channels = kind.examples, len(votes), found.looks.shape[1] // LOOKS
    usual = examples.shape.mean(axis=0)
    beyond = found.shape - found.shape.clip(examples.shape.min(axis=0), examples.shape.max(axis=0))
    looks, known = (x.looks.reshape(len(x.looks), LOOKS, channels) for x in (found, examples))
    tints = [
        (x - x.mean(axis=2, keepdims=True))[:, :2].reshape(len(x), 2 * channels)
        for x in (looks, known)
    ]
    contrast = known[:, 1].mean(axis=0)
    deviation, surveyed = kind.typical[1], kind.typical.any()
    models, usuals = _models(kind, usual, found)
    differences = (np.hstack(found) - models) * surveyed
    standard = differences / (deviation + 0.05)
    standard_looks = standard[:, SHAPE:-SUPPORT].reshape(looks.shape)
    return np.column_stack(
        [
            found.support,
            votes,
            found.shape[:, 2:],
            found.shape - usuals,
            abs(beyond),
            *(_nearest(looks[:, i], known[:, i]) for i in range(LOOKS)),
            _nearest(*tints),
            (looks - known.mean(axis=0)).mean(axis=2),
            np.tanh(looks[:, 1] @ contrast / (contrast @ contrast + 0.05) / 1.5),
            _nearest(found.shape[:, :3], examples.shape[:, :3]),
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


def doubt(found: Description, examples: Description, others: Description) -> np.ndarray:
    """Return how surely each candidate differs from the examples as one of some others does.

    Only the measures count in which that other lies well outside the examples' range.
    A speck is always in doubt, unless it is cut by the border.
    """
    points, right, wrong = (np.hstack([x.shape, x.looks]) for x in (found, examples, others))
    floor = np.r_[SHAPE_VARIES, np.repeat(LOOKS_VARY, found.looks.shape[1] // LOOKS)]
    middle, unit = right.mean(axis=0), np.hypot(right.std(axis=0), floor)
    points, right, wrong = ((each - middle) / unit for each in (points, right, wrong))
    ways = wrong - wrong.clip(-1.5, 1.5)
    clear = np.linalg.norm(ways, axis=1) > 1
    # Along each way, the examples are near 0 and the other is at 1.
    ways = ways[clear].T / (ways * wrong)[clear].sum(axis=1)
    farthest = (right @ ways).max(axis=0)
    beyond = (points @ ways - (np.maximum(farthest, 0.3) + 1) / 2)[:, farthest < 0.7]
    small = found.shape[:, 0] < examples.shape[:, 0].min() + np.log(SPECK)
    speck = small & (found.support[:, 0] == 0)
    return np.maximum(expit(15 * beyond.max(axis=1, initial=-np.inf)), 0.6 * speck)


def _models(kind: Kind, usual: np.ndarray, found: Description) -> tuple[np.ndarray, np.ndarray]:
    """Return the measures, and the examples' shape, that each candidate is held to.

    Those are the means, unless it is nearer to an example that is far from them. So one outline
    of an unusual object admits its like.
    """
    (mean, deviation), rows = kind.typical, np.hstack(kind.examples)
    rows[:, -SUPPORT:], unit = mean[-SUPPORT:], deviation + 0.05
    unusual = (abs((rows - mean) / unit).max(axis=1) > UNUSUAL) & kind.typical.any()
    models = np.vstack([mean, rows[unusual]])
    nearest = cdist(np.hstack(found) / unit, models / unit).argmin(axis=1)
    return models[nearest], np.vstack([usual, kind.examples.shape[unusual]])[nearest]


def _nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return each point's root-mean-square difference from the nearest of the others."""
    return cdist(points, others).min(axis=1) / np.sqrt(points.shape[1])
