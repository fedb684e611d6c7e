"""Outlining without clicks, with costs learned from the user's own outlines."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

from ..images import Pixels
from . import bands
from .channels import Channels
from .contours import TOLERANCE, Contour, simplify
from .evidence import Feature, faintest, gather

OFFSETS = (-8, -4, -2, 2, 4, 8)  # steps along a line at which the profile is looked at
LEVELS = np.linspace(-0.1, 0.9, 6)  # between the outside's value, 0, and the inside's, 1
STIFFNESS = 0.25
PULL_TO_MIDDLE = 6 * np.linspace(-1, 1, bands.STEPS) ** 2


class Fit(NamedTuple):
    """An outline, and how it compares with the examples.

    Attributes
    ----------
    contour
        The outline.
    support
        The mean log-odds that its points are boundary, less that of the examples.
    contrast
        How far its inside stands out from its outside, where the examples have 1.
    tint
        How far its colour is from any that the examples' would take if fainter or stronger,
        in their contrast.
    level
        How much more like the inside its boundary is than the examples', in their contrast.
    cut_off
        The share of it that is the image's border.
    """

    contour: Contour
    support: float
    contrast: float
    tint: float
    level: float
    cut_off: float


class Outliner:
    """Learns what lies across the boundary of some examples, and finds it along other bands.

    Parameters
    ----------
    examples
        Each is an image, an outline in it, and a band that crosses the outline.
    feature
        What the outlines follow.

    Attributes
    ----------
    edge_value, outer_value
        The typical `insideness` on the examples' boundaries, and outside them.
    """

    def __init__(
        self, examples: Sequence[tuple[Pixels, Contour, np.ndarray]], feature: Feature = "edge"
    ) -> None:
        # Importing these takes a second, which opening the panel should not wait for.
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler

        self._feature = feature
        image, contour, _ = examples[0]
        # One exposure for all, so that colours and contrasts can be compared.
        row, column = np.round(contour.vertices.mean(axis=0)).astype(int)
        self._channels = Channels(image, (row, column), opponents=feature == "edge")
        sampled = [self._sample(image, band) for image, _, band in examples]
        colours = np.concatenate([colour for colour, _ in sampled], axis=1)
        offsets = np.concatenate([_steps_beyond(contour, band) for _, contour, band in examples])
        seen = np.concatenate([~_off_image(band, image, 1) for image, _, band in examples])
        on, off = seen & (np.abs(offsets) <= 1), seen & (np.abs(offsets) >= 3)
        inner, outer = (colours[:, seen & (abs(offsets - middle) < 6)] for middle in (-6, 6))
        if not (on.any() and off.any() and inner.size and outer.size):
            raise ValueError(
                "The outlines are too small, or too close to the border, to learn from."
            )
        self._inner = inner.mean(axis=1)
        difference = self._inner - outer.mean(axis=1)
        self._inwards = difference / max(np.linalg.norm(difference), 1e-30)
        self.edge_value = float(np.median(self._inwards @ colours[:, on]))
        self.outer_value = float(np.percentile(self._inwards @ outer, 25))

        described = [self._describe(*each) for each in sampled]
        features = np.concatenate([each for each, _ in described])
        known = on | off
        scaler = StandardScaler().fit(features[known])
        model = LogisticRegression(alpha=200).fit(scaler.transform(features[known]), on[known])
        self._weights = model.coef_[0] / scaler.scale_
        self._bias = model.intercept_[0] - self._weights @ scaler.mean_
        self._typical_odds = float(np.mean(features[on] @ self._weights + self._bias))
        self._typical_contrast = float(np.median([contrast for _, contrast in described]))

    def insideness(self, image: Pixels, rows: slice, columns: slice) -> np.ndarray:
        """Return a window's colours along the line from the examples' outside to their inside."""
        size = rows.stop - rows.start, columns.stop - columns.start
        planes = self._channels.of(image).read(rows.start, columns.start, *size)
        return np.tensordot(self._inwards, planes, 1).astype(np.float32)

    def fit(self, image: Pixels, band: np.ndarray, closed: bool = True) -> Fit:
        """Return the minimal path along a band."""
        colours, edges = self._sample(image, band)
        features, contrast = self._describe(colours, edges)
        odds = np.maximum(features @ self._weights + self._bias, -8)
        # Where the object runs off the image, any step will do: the path is clamped afterwards.
        beyond = _off_image(band, image, 0)
        odds[beyond] = self._typical_odds - 1
        steps = bands.cheapest_path(np.logaddexp(0, -odds) + PULL_TO_MIDDLE, STIFFNESS, closed)
        path = np.arange(len(band)), steps

        line = band[path].clip(-0.5, np.subtract(image.shape[:2], 0.5))
        line = np.vstack([line, line[:1]]) if closed else line
        anchors = np.linspace(0, len(line) - 1, 5 + len(line) // 80).round().astype(int)
        segments = [simplify(line[a : b + 1], TOLERANCE) for a, b in pairwise(anchors)]
        seen = odds[path][~beyond[path]]
        inner = colours[:, np.arange(bands.STEPS) <= steps[:, None]].mean(axis=1) - self._inner
        tint = np.linalg.norm(inner - self._inwards * (self._inwards @ inner))
        level = np.mean(self._inwards @ colours[:, *path]) - self.edge_value
        return Fit(
            Contour.joined(segments, closed),
            support=seen.mean() - self._typical_odds if len(seen) else -np.inf,
            contrast=contrast / self._typical_contrast,
            tint=tint / self._typical_contrast,
            level=level / self._typical_contrast,
            cut_off=beyond[path].mean(),
        )

    def _sample(self, image: Pixels, band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the colours along a band, and the live-wire's own scores for running across it."""
        positions = band.clip(0, np.subtract(image.shape[:2], 1))
        top, left = corner = np.floor(positions.min(axis=(0, 1))).astype(int)
        height, width = np.ceil(positions.max(axis=(0, 1))).astype(int) + 1 - corner
        evidence = gather(self._channels.of(image), self._feature, top, left, height, width)
        where = np.moveaxis(positions - corner, -1, 0)
        score, axial, diagonal, *colours = (
            ndimage.map_coordinates(plane, where, order=1)
            for plane in (evidence.score, evidence.axial, evidence.diagonal, *evidence.colours)
        )
        down, across = (band[:, -1] - band[:, 0]).T
        angle = 2 * np.arctan2(across, down)[:, None]
        return np.array(colours), np.array(
            [score, axial * np.cos(angle) - diagonal * np.sin(angle)]
        )

    def _describe(self, colours: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, float]:
        """Return (lines, steps, features) on the scale of this object's contrast, and that too."""
        values = np.tensordot(self._inwards, colours, 1)
        inside = np.median(values[:, : bands.STEPS // 4])
        outside = np.percentile(values[:, -bands.STEPS // 3 :], 25)
        contrast = max(inside - outside, faintest(self._channels))
        values = ((values - outside) / contrast).clip(-2, 3)
        steps = np.arange(bands.STEPS)
        slopes = [np.tanh(2 * (values.take(steps + k, 1, mode="clip") - values)) for k in OFFSETS]
        levels = [np.exp(-(((values - level) / 0.2) ** 2)) for level in LEVELS]
        # Having crossed a gap on its way out, a line is in the next object.
        lowest = np.minimum.accumulate(values, axis=1)
        features = [*slopes, *levels, (values - lowest).clip(0, 1), lowest.clip(0, 1), *edges]
        return np.stack(features, axis=-1), float(contrast)


def _off_image(band: np.ndarray, image: Pixels, border: int) -> np.ndarray:
    outside = (band < border - 0.5) | (band > np.subtract(image.shape[:2], border + 0.5))
    return outside[..., 0] | outside[..., 1]


def _steps_beyond(contour: Contour, band: np.ndarray) -> np.ndarray:
    """Return how many steps each point of a band lies beyond the contour, along its line."""
    distances = shapely.distance(shapely.LineString(contour.line), shapely.points(band))
    spacing = np.linalg.norm(band[:, 1] - band[:, 0], axis=1, keepdims=True).clip(1e-9)
    steps = np.arange(bands.STEPS)
    crossing = (distances / spacing + 0.05 * np.abs(steps - bands.STEPS / 2)).argmin(axis=1)
    return steps - crossing[:, None]
