"""Moving, inserting and removing a contour's anchors. Only the neighbouring segments change."""

from itertools import pairwise

import numpy as np
import shapely

from ..progress import Progress, silent
from .contours import TOLERANCE, Contour, simplify
from .wire import LiveWire


def insert_anchor(contour: Contour, point: np.ndarray) -> tuple[Contour, int]:
    """Return the contour with an anchor where it passes nearest the point, and that anchor."""
    line = shapely.LineString(contour.line)
    along = line.project(shapely.Point(point))
    reached = np.cumsum(np.hypot(*np.diff(contour.line, axis=0).T))
    index = min(int(np.searchsorted(reached, along)), len(reached) - 1) + 1
    vertices = np.insert(contour.vertices, index, line.interpolate(along).coords[0], axis=0)
    anchor = int(np.searchsorted(contour.anchors, index))
    anchors = np.insert(contour.anchors + (contour.anchors >= index), anchor, index)
    return Contour(vertices, anchors, contour.closed), anchor


def reroute(
    wire: LiveWire,
    contour: Contour,
    anchor: int,
    point: np.ndarray | None,
    tolerance: float = TOLERANCE,
    progress: Progress = silent,
) -> Contour:
    """Return the contour with one anchor moved to a point, or removed if the point is None.

    `wire` must have no anchors. It is trained on the part of the contour that stays.
    """
    if len(contour.anchors) - (point is None) < 2:
        raise ValueError("A contour needs at least two anchors.")
    segments = contour.segments
    backwards = not contour.closed and anchor == 0
    if backwards:
        segments, anchor = _reversed(segments), len(segments)
    elif contour.closed:
        segments, anchor = segments[anchor + 1 :] + segments[: anchor + 1], len(segments) - 1
    before, after = segments[: anchor - 1], segments[anchor + 1 :]
    stops = [segments[anchor - 1][0]]
    stops += [] if point is None else [point]
    stops += [segment[-1] for segment in segments[anchor : anchor + 1]]

    for known in [*before, stops[0][None]]:
        wire.follow(wire.clamp(known))
    for start, end in pairwise(stops):
        pixels = wire.path_to(wire.clamp(end), progress)
        wire.follow(pixels, wired=True)
        placed = wire.place(pixels, closed=False) if tolerance else pixels
        before.append(np.vstack([start, simplify(placed, tolerance, placed=True)[1:-1], end]))
    segments = before + after
    return Contour.joined(_reversed(segments) if backwards else segments, contour.closed)


def _reversed(segments: list[np.ndarray]) -> list[np.ndarray]:
    return [segment[::-1] for segment in reversed(segments)]
