"""Every item's class, from a few examples of each."""

import numpy as np
from scipy.special import softmax

from .embedding import Embedding, diffuse

WEIGHT_POWER = 2
RIDGE, SHRINKAGE = 0.3, 0.01
ONWARD = 0.6
ROUNDS, SHARPNESS = 3, 5.0
SHARPNESSES = np.geomspace(0.5, 5, 12, dtype=np.float32)
PRIOR = 0.25  # at 1, a rare class would dwindle with each round


def class_probabilities(
    embedding: Embedding, examples: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return (items, classes) probabilities, and the weight that each feature got.

    A linear fit to the examples gives every item first scores, which diffuse over the graph. Then
    the whole collection, sorted so far, refits the classes, and they diffuse again. The classes
    need not be equally common.
    """
    points, targets = embedding.points, np.eye(classes.max() + 1, dtype=np.float32)[classes]
    parts = np.split(points[examples], embedding.starts[1:-1], 1)
    weights = separating_weights([part @ part.T for part in parts], classes, embedding.spreads)
    gains, graph = embedding.gains(weights), embedding.graph(weights)

    def spread(scores: np.ndarray) -> np.ndarray:
        scores[examples] = targets - 1 / targets.shape[1]
        return diffuse(graph, scores, ONWARD)

    scores, left_out = _ridge(points, gains, examples, targets)
    sharpness = _calibrated(left_out / (scores.std() + 1e-12), targets)
    scores = spread(scores)
    for _ in range(ROUNDS):
        members = softmax(SHARPNESS * scores / scores.std(), 1)
        members[examples] = targets
        refitted = _discriminants(embedding, gains, members)
        scores = spread(refitted * (scores.std() / (refitted.std() + 1e-12)))
    probabilities = softmax(sharpness * scores / scores.std(), 1)
    probabilities[examples] = targets
    return probabilities, weights


def separating_weights(
    similarities: list[np.ndarray], classes: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """Return weights by how much more alike each feature finds examples of the same class.

    `similarities` are each feature's among the examples, and `spreads` those in the collection.
    """
    same = classes[:, None] == classes
    pairs = same & ~np.eye(len(classes), dtype=bool)
    gaps = [one[pairs].mean() - one[~same].mean() if pairs.any() else 0 for one in similarities]
    trust = len(classes) / (len(classes) + 20)
    noise = trust * np.array([one[~same].std() for one in similarities]) + (1 - trust) * spreads
    # What a few examples show may be chance, so every feature keeps some say.
    separation = np.maximum(np.array(gaps) / noise, 0) + 1 / (1 + pairs.sum()) ** 0.5
    return separation**WEIGHT_POWER / np.sum(separation**WEIGHT_POWER)


def _ridge(
    points: np.ndarray, gains: np.ndarray, examples: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores of a linear fit to examples, in which each class counts the same.

    With them come those that each example would get if it were left out.
    """
    shares = targets @ (targets.sum(0).mean() / targets.sum(0))
    centre = np.average(points[examples], 0, shares)
    known = (points[examples] - centre) * gains
    products = known.T * shares @ known + RIDGE * np.eye(len(gains), dtype=np.float32)
    influence, wanted = np.linalg.solve(products, known.T * shares), targets - 1 / targets.shape[1]
    axes = gains[:, None] * (influence @ wanted)
    scores = points @ axes - centre @ axes
    leverage = (np.sum(known * influence.T, 1) + shares / shares.sum())[:, None]
    return scores, (scores[examples] - leverage * wanted) / (1 - leverage)


def _calibrated(scores: np.ndarray, targets: np.ndarray) -> np.float32:
    """Return the factor that turns scores into the best probabilities, as Platt (1999) fits it."""
    softened = (targets * len(targets) + 1 / targets.shape[1]) / (len(targets) + 1)
    return max(SHARPNESSES, key=lambda x: np.sum(softened * np.log(softmax(x * scores, 1) + 1e-9)))


def _discriminants(embedding: Embedding, gains: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Return the scores of a linear discriminant analysis of (items, classes) memberships."""
    sizes = members.sum(0)
    means = members.T @ embedding.points * gains / sizes[:, None]
    within = (embedding.scatter * np.outer(gains, gains) - means.T * sizes @ means) / sizes.sum()
    within += (SHRINKAGE * max(np.trace(within), 0) + 1e-4) * np.eye(len(within), dtype=np.float32)
    axes = np.linalg.solve(within, means.T)
    scores = embedding.points @ (gains[:, None] * axes) - np.sum(means.T * axes, 0) / 2
    scores += PRIOR * np.log(sizes)
    return scores - scores.mean(1, keepdims=True)
