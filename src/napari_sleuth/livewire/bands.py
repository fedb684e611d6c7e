"""Bands of short lines across a guessed boundary, and the cheapest path along one.

A band is (lines, steps, 2) positions. Each line runs from inside to outside in even steps. A path
takes one step of each line, so a closed one goes round exactly once and cannot collapse.
"""

from typing import NamedTuple, Self

import cv2
import numpy as np
import shapely
from numba import njit
from scipy import ndimage

STEPS = 48
NEAREST, FARTHEST = 0.2, 1.8  # where rays start and end, in radii of their ellipse
LARGEST_JUMP = 6  # steps between one line and the next


class Ellipse(NamedTuple):
    """A guess at an object: its centre, and the matrix that maps the unit circle onto it."""

    centre: np.ndarray
    axes: np.ndarray

    @classmethod
    def in_box(cls, box: np.ndarray) -> Self:
        """Return the ellipse in a (top, left, bottom, right) box."""
        return cls((box[:2] + box[2:] - 1) / 2, np.diag(box[2:] - box[:2]) / 2)

    @classmethod
    def like(cls, vertices: np.ndarray) -> Self:
        """Return the ellipse with the centroid and second moments of a polygon."""
        origin = vertices.mean(axis=0)
        m = cv2.moments((vertices - origin).astype(np.float32))
        area = max(m["m00"], 1e-6)
        spread = np.array([(m["mu20"], m["mu11"]), (m["mu11"], m["mu02"])]) / area
        variances, directions = np.linalg.eigh(spread)
        axes = directions * 2 * np.sqrt(variances.clip(0.25)) @ directions.T
        return cls(origin + np.array([m["m10"], m["m01"]]) / area, axes)


def rays(ellipse: Ellipse) -> np.ndarray:
    """Return the band of rays from the centre of an ellipse."""
    count = int(np.clip(1.5 * np.trace(ellipse.axes), 40, 240))
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    directions = np.column_stack([np.sin(angles), np.cos(angles)]) @ ellipse.axes
    return ellipse.centre + np.linspace(NEAREST, FARTHEST, STEPS)[:, None] * directions[:, None]


def normals(line: np.ndarray, closed: bool, reach: float) -> np.ndarray:
    """Return the band of lines at right angles to a curve, `reach` pixels to each side."""
    if closed and shapely.LinearRing(line).is_ccw:
        line = line[::-1]
    points = resample(line, int(np.clip(shapely.LineString(line).length / 1.5, 24, 4000)), closed)
    mode = "wrap" if closed else "nearest"
    down, across = ndimage.gaussian_filter1d(points, 3, axis=0, order=1, mode=mode).T
    outward = np.column_stack([-across, down]) / np.maximum(np.hypot(down, across), 1e-9)[:, None]
    return points[:, None] + np.linspace(-reach, reach, STEPS)[:, None] * outward[:, None]


def resample(line: np.ndarray, count: int, closed: bool) -> np.ndarray:
    """Return evenly spaced points along a line. A closed one ends where it starts."""
    shares = np.linspace(0, 1, count, endpoint=not closed)
    points = shapely.line_interpolate_point(shapely.LineString(line), shares, normalized=True)
    return shapely.get_coordinates(points)


def cheapest_path(costs: np.ndarray, stiffness: float, closed: bool) -> np.ndarray:
    """Return the step on each line that minimises the costs plus `stiffness` × squared jumps."""
    costs = np.ascontiguousarray(costs, float)
    steps, _ = _viterbi(costs, stiffness, -1)
    if not closed:
        return steps
    # No loop is cheaper than the open path from its start, so few starts need trying.
    bounds = _arrivals(costs[::-1].copy(), stiffness, -1)[-1]
    best = np.inf
    for start in np.argsort(bounds):
        if bounds[start] >= best:
            break
        loop, total = _viterbi(costs, stiffness, start)
        if total < best:
            steps, best = loop, total
    return steps


@njit(cache=True, nogil=True)
def _arrivals(costs: np.ndarray, stiffness: float, start: int) -> np.ndarray:
    """Return the least cost of reaching each step of each line, from `start` or from anywhere."""
    lines, steps = costs.shape
    total = costs.copy()
    if start >= 0:
        total[0] = np.inf
        total[0, start] = costs[0, start]
    for line in range(1, lines):
        for step in range(steps):
            total[line, step] += _best_before(total[line - 1], step, stiffness)[1]
    return total


@njit(cache=True, nogil=True)
def _viterbi(costs: np.ndarray, stiffness: float, start: int) -> tuple[np.ndarray, float]:
    total = _arrivals(costs, stiffness, start)
    path = np.empty(len(costs), np.int64)
    if start >= 0:
        path[-1], cost = _best_before(total[-1], start, stiffness)
    else:
        path[-1], cost = total[-1].argmin(), total[-1].min()
    for line in range(len(costs) - 1, 0, -1):
        path[line - 1] = _best_before(total[line - 1], path[line], stiffness)[0]
    return path, cost


@njit(inline="always")
def _best_before(totals: np.ndarray, step: int, stiffness: float) -> tuple[int, float]:
    best, least = step, np.inf
    for other in range(max(step - LARGEST_JUMP, 0), min(step + LARGEST_JUMP + 1, len(totals))):
        cost = totals[other] + stiffness * (other - step) ** 2
        if cost < least:
            best, least = other, cost
    return best, least
