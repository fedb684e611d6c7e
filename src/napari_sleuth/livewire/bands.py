"""Bands of short lines across a guessed boundary, and the cheapest path along one.

A band is (lines, steps, 2) positions. Each line runs from inside to outside in even steps. A path
takes one step of each line, so a closed one goes round exactly once and cannot collapse.
"""

import numpy as np
import shapely
from numba import njit
from scipy import ndimage

STEPS = 48
LARGEST_JUMP = 6  # steps between one line and the next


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
