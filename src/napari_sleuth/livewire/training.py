"""What the accepted part of a contour teaches about the rest of it."""

import numpy as np
from scipy import ndimage

from .channels import Channels
from .evidence import Evidence, Feature, faintest, gather
from .grid import LENGTHS, STEPS, left_normals
from .lessons import ACROSS, MIDDLE, Lesson

REACH = 160  # pixels from the anchor within which the contour teaches
NEAR = 28  # pixels over which a sample's weight falls by e
SIDE_DISTANCES, SIDE_WEIGHTS = np.array([2, 3, 5, 8]), np.array([1, 1, 0.14, 0.14])
BINS = 20
UNSEEN = 0.064  # the density, of a peak of 1, below which a colour says little
HEADING_SPAN, HEADING_REACH = 8, 20  # pixels of contour that give it, and over which it fades
OWN_SHARE, TAUGHT_CONFIDENCE = 0.8, 0.7  # beside finished outlines
MARGIN = 4  # how far a link looks to each side


class Training:
    """The colours on each side of a contour, its strength and heading, and where anchors sit.

    Left and right refer to the direction of travel, so links become directed: the wire keeps the
    object on the same side, and will not cut across it or run back along it.

    Parameters
    ----------
    contour
        The (n, 2) accepted pixels, which end at the last anchor.
    anchors
        The indices of the anchors in `contour`.
    lesson
        What finished outlines add. Until the contour has a direction, either side may be inside.
    """

    def __init__(
        self,
        channels: Channels,
        feature: Feature,
        contour: np.ndarray,
        anchors: np.ndarray,
        lesson: Lesson | None = None,
    ) -> None:
        self._floor = faintest(channels)
        self._confidence = len(contour) / (len(contour) + 8)
        heading = contour[-1] - contour[-HEADING_SPAN:][0]
        self._alignment = STEPS @ heading / LENGTHS / max(np.hypot(*heading), 1)
        distances = np.hypot(*(contour - contour[-1]).T)
        near = distances <= REACH
        corner = contour[near].min(axis=0) - SIDE_DISTANCES[-1]
        size = contour[near].max(axis=0) + SIDE_DISTANCES[-1] + 1 - corner
        (top, left), (height, width) = corner, size
        evidence = gather(channels, feature, top, left, height, width)
        points, normals = contour - corner, left_normals(contour)

        def profiles(planes: np.ndarray, which: np.ndarray, offsets: np.ndarray) -> np.ndarray:
            positions = points[which, None] + offsets[:, None] * normals[which, None]
            rows, columns = np.moveaxis(np.round(positions).astype(int), -1, 0)
            return planes[..., rows, columns]

        weights = np.exp(-distances[near] / NEAR) + 0.05
        # Along the image's border there is only one side to see.
        on_border = ((contour == 0) | (contour == np.subtract(channels.shape, 1))).any(axis=1)
        weights[on_border[near]] *= 0.01
        weights /= weights.sum()
        sides = [profiles(evidence.colours, near, side * SIDE_DISTANCES) for side in (1, -1)]
        strengths = evidence.strength[tuple(points[near].T)]
        self._directed, self._momentum = len(contour) > 3, 2 * self._confidence
        if lesson is not None:
            own = np.average(profiles(evidence.colours, near, ACROSS), 1, weights).T
            taught = lesson.facing(own).transpose(2, 0, 1)
            for index, side in enumerate((1, -1)):
                sides[index] = np.hstack(
                    [sides[index], taught[..., MIDDLE + side * SIDE_DISTANCES]]
                )
            slopes = np.linalg.norm(taught[..., 2:] - taught[..., :-2], axis=0) / 2
            strengths = np.append(strengths, 0.85 * slopes[:, MIDDLE - 1])
            share = OWN_SHARE * len(contour) / (len(contour) + 20) * self._directed
            weights = np.append(share * weights, np.full(len(slopes), (1 - share) / len(slopes)))
            self._confidence = max(self._confidence, TAUGHT_CONFIDENCE)
        self._fit_sides(sides[0], sides[1], weights)
        self._log_strength = float(weights @ np.log(strengths + self._floor))

        # Some people put the boundary a little inside or outside the steepest point.
        anchors, offsets = anchors[near[anchors]], np.arange(-3, 4)
        energy = (profiles(evidence.strength, anchors, offsets) + self._floor) ** 2.0
        trust = np.exp(-distances[anchors] / 60) * (feature == "edge")
        to_edge = trust @ (energy @ offsets / energy.sum(axis=1)) / (trust.sum() + 0.3)
        self._to_edge = float(np.clip(1.45 * to_edge, -1, 1))

    def adjust(self, scores: np.ndarray, evidence: Evidence, distance: np.ndarray) -> None:
        """Add the training to (8, rows, columns) link scores.

        `evidence` has `MARGIN` more pixels all round. `distance` is from the anchor.
        """
        left, right = self._densities[:, self._bins(evidence.colours)]
        leftness = (left - right) / (left + right + UNSEEN)
        known_left, known_right = left / (left + UNSEEN), right / (right + UNSEEN)
        trust = self._confidence * np.exp(-np.minimum(distance, 200) / 190)

        # A far stronger edge than the one being traced is another edge.
        excess = np.log(_beside(evidence.strength) + self._floor) - self._log_strength - 0.7
        scores -= self._confidence * (0.7 + 0.6 * np.maximum(excess, 0))
        # Boundaries are mostly smooth, so the wire leaves the anchor as it came in.
        momentum = np.exp(-distance / HEADING_REACH) * self._momentum
        for link, (down, across) in enumerate(STEPS):
            normal = np.array([-across, down])
            close, far = (normal, 3 * normal) if link % 2 else (2 * normal, 4 * normal)
            on_left, on_right = _beside(leftness, close), -_beside(leftness, -close)
            sides = 0.5 * (on_left + on_right) + 0.6 * np.minimum(on_left, on_right)
            sides += 0.65 * (_beside(leftness, far) - _beside(leftness, -far))
            sides += 0.4 * (_beside(known_left, close) + _beside(known_right, -close) - 1)
            scores[link] += float(self._alignment[link] - 0.7) * momentum
            shifted = _beside(evidence.score, normal if self._to_edge > 0 else -normal)
            scores[link] += trust * sides + abs(self._to_edge) * (shifted - _beside(evidence.score))
        if not self._directed:
            scores[:4] = scores[4:] = np.maximum(scores[:4], scores[4:])

    def _fit_sides(self, left: np.ndarray, right: np.ndarray, weights: np.ndarray) -> None:
        """Fill one histogram for each side, over the three main axes of the colours seen."""
        colours = np.hstack([left[..., 0], right[..., 0]]).astype(float)
        both = np.tile(weights, 2) / 2
        self._centre = (colours @ both).astype(np.float32)
        colours -= self._centre[:, None]
        variances, axes = np.linalg.eigh(colours * both @ colours.T)
        bin_width = 0.2 * np.sqrt(variances.sum() + self._floor**2)
        self._axes = (axes.T[::-1][:3] / bin_width).astype(np.float32)
        self._axes[1:] *= 1.65

        votes, shape = np.outer(weights, SIDE_WEIGHTS).ravel(), (BINS,) * len(self._axes)
        counts = [np.bincount(self._bins(s).ravel(), votes, np.prod(shape)) for s in (left, right)]
        densities = [
            ndimage.gaussian_filter(c.reshape(shape), 1.1, mode="constant") for c in counts
        ]
        self._densities = (np.reshape(densities, (2, -1)) / np.max(densities)).astype(np.float32)

    def _bins(self, colours: np.ndarray) -> np.ndarray:
        projected = np.einsum("ij,jyx->iyx", self._axes, colours - self._centre[:, None, None])
        bins = np.clip(projected + (BINS + 1) / 2, 0, BINS - 1).astype(np.intp)
        return np.ravel_multi_index(tuple(bins), (BINS,) * len(bins))


def _beside(plane: np.ndarray, offset: np.ndarray | tuple[int, int] = (0, 0)) -> np.ndarray:
    """Return what each pixel of the tile sees at an offset, from a plane with `MARGIN`."""
    top, left = MARGIN + offset[0], MARGIN + offset[1]
    height, width = plane.shape
    return plane[top : top + height - 2 * MARGIN, left : left + width - 2 * MARGIN]
