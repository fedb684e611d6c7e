from pathlib import Path

import numpy as np
import shapely
from scipy.spatial.distance import cdist


def names(results):
    return [Path(path).name for path in results["path"]]


def subjects(results):
    return [name.split()[0] for name in names(results)]


def clusters(rng, groups, noise, dimensions=64):
    """Return a noisy copy of its group's centre for each item."""
    centres = rng.normal(size=(groups.max() + 1, dimensions))
    return centres[groups] + noise * rng.normal(size=(len(groups), dimensions))


def cosine_distances(vectors):
    return cdist(vectors, vectors, "cosine")


def mean_ap(scores, groups):
    """Return the mean average precision of each row's ranking of the other items, in percent."""
    scores = np.where(np.eye(len(groups), dtype=bool), -np.inf, scores)
    hits = groups[np.argsort(-scores, axis=1)[:, :-1]] == groups[:, None]
    precision = hits.cumsum(1) / np.arange(1, len(groups))
    return 100 * np.mean((precision * hits).sum(1) / hits.sum(1))


def planted_cells(rng, across=7, pitch=48):
    """Return three channels of turned cells, their outlines, and three independent traits."""
    traits = {name: rng.random(across**2) < 0.5 for name in ("spotted", "ringed", "long")}
    pixels = np.zeros((3, across * pitch, across * pitch))
    offsets = np.add.outer(np.arange(pitch), 1j * np.arange(pitch)) - pitch * (0.5 + 0.5j)
    outlines = []
    for n, (row, column) in enumerate(np.ndindex(across, across)):
        turn, size = np.exp(2j * np.pi * rng.random()), rng.uniform(10, 14)
        long, short = size * np.array([1.45, 0.7] if traits["long"][n] else [1.08, 0.92])
        radius = np.hypot((offsets / turn).real / long, (offsets / turn).imag / short)
        spots = sum(np.abs(offsets - at) < 1.6 for at in rng.uniform(-6, 6, (5, 2)) @ [1, 1j])
        second = 0.3 + spots.clip(0, 1) if traits["spotted"][n] else 0.4 + 0 * radius
        third = 0.2 + radius**3 if traits["ringed"][n] else 1 - 0.7 * radius
        cell = np.stack([np.ones_like(radius), second, third]) * rng.uniform(700, 1400, (3, 1, 1))
        pixels[:, row * pitch :, column * pitch :][:, :pitch, :pitch] = cell * (radius < 1)
        angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
        rim = (long * np.cos(angles) + 1j * short * np.sin(angles)) * turn
        centre = (np.array([row, column]) + 0.5) * pitch
        outlines.append(shapely.Polygon(np.column_stack([rim.real, rim.imag]) + centre))
    return rng.normal(pixels + 200, 30).astype(np.uint16), outlines, traits
