"""From the wire's pixels to a clean, light shape that remembers its anchors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from ..objects.raster import digital_line

TOLERANCE = 0.3
SAVITZKY_GOLAY = np.array([-2, 3, 6, 7, 6, 3, -2]) / 21  # smooths a curve without shrinking it
GRID = 1 / 64  # vertices on it are exact in napari's float32, so a simple polygon stays simple


@dataclass(frozen=True)
class Contour:
    """A simple polygon or an open path.

    Attributes
    ----------
    vertices
        (n, 2) points. A polygon does not repeat its first.
    anchors
        The ascending indices of the vertices that are anchors. They start at 0.
    closed
        Whether it is a polygon.
    """

    vertices: np.ndarray
    anchors: np.ndarray
    closed: bool

    @classmethod
    def traced(
        cls,
        segments: Sequence[np.ndarray],
        closed: bool,
        tolerance: float = TOLERANCE,
        place: Callable[[np.ndarray, bool], np.ndarray] | None = None,
    ) -> Self:
        """Build a contour from the pixels between each anchor and the next.

        An outline that encloses nothing becomes an open path, so the work is not lost. `place`
        takes all the pixels and whether they close, and returns where they truly lie.
        """
        if closed:
            ring = _without_spikes(*_concatenate(segments, closed))
            closed = len(ring[0]) > 2
            segments = cls(*ring, closed).segments if closed else segments[:-1] or segments
        if place is not None:
            pixels, anchors = _concatenate(segments, closed)
            segments = cls(place(pixels, closed), anchors, closed).segments
        return cls.joined([simplify(x, tolerance, placed=True) for x in segments], closed)

    @classmethod
    def joined(cls, segments: Sequence[np.ndarray], closed: bool) -> Self:
        """Build a contour from segments that are simplified already."""
        segments = [np.round(segment / GRID) * GRID for segment in segments]
        vertices, anchors = _concatenate(segments, closed)
        if closed and len(vertices) < 3:
            return cls.joined(segments[:-1] or segments, closed=False)
        if closed and not shapely.Polygon(vertices).is_valid:
            # napari cannot draw a polygon that touches itself. Its outer boundary never does.
            stroke = shapely.LinearRing(vertices).buffer(0.2, quad_segs=1)
            outer = shapely.set_precision(shapely.Polygon(stroke.exterior).simplify(0.05), GRID)
            ring = max(shapely.get_parts(outer), key=shapely.area).exterior
            points, vertices = vertices[anchors], shapely.get_coordinates(ring)[:-1]
            anchors = np.unique(KDTree(vertices).query(points)[1])
            vertices, anchors = np.roll(vertices, -anchors[0], axis=0), anchors - anchors[0]
        return cls(vertices, anchors, closed)

    @classmethod
    def with_corner_anchors(cls, vertices: np.ndarray, closed: bool) -> Self:
        """Give anchors to a shape that has none, at its main corners."""
        line = shapely.LineString(np.vstack([vertices, vertices[:1]]) if closed else vertices)
        corners = shapely.get_coordinates(line.simplify(line.length / 40))
        anchors = np.unique([0, *KDTree(vertices).query(corners)[1]])
        return cls(vertices, anchors if closed else np.union1d(anchors, len(vertices) - 1), closed)

    @property
    def line(self) -> np.ndarray:
        """The vertices, with the first repeated at the end of a polygon."""
        return np.vstack([self.vertices, self.vertices[:1]]) if self.closed else self.vertices

    @property
    def segments(self) -> list[np.ndarray]:
        """The vertices from each anchor to the next, both ends included."""
        line = self.line
        return [line[a : b + 1] for a, b in pairwise(np.union1d(self.anchors, len(line) - 1))]


def simplify(pixels: np.ndarray, tolerance: float, placed: bool = False) -> np.ndarray:
    """Smooth away a path's staircase, which would inflate its length, and drop needless vertices.

    The ends stay. With a tolerance of 0, so does every pixel. A path that has been `placed`
    between the pixels has no staircase left.
    """
    if not tolerance or len(pixels) < 3:
        return pixels.astype(float)
    if np.array_equal(pixels, digital_line(pixels[[0, -1]])):
        return pixels[[0, -1]].astype(float)
    mirrored = np.pad(pixels.astype(float), ((3, 3), (0, 0)), "reflect", reflect_type="odd")
    smooth = ndimage.convolve1d(mirrored, SAVITZKY_GOLAY, axis=0)[3:-3]
    smooth = pixels if placed and (pixels % 1).any() else smooth
    # Douglas-Peucker ignores z, so z can carry each vertex's index through it.
    numbered = shapely.LineString(np.column_stack([smooth, range(len(smooth))]))
    kept = shapely.get_coordinates(numbered.simplify(tolerance), include_z=True)[:, 2].astype(int)
    # Chords cut inside a curve. Moving the vertices out by as much keeps the area.
    chords = np.transpose([np.interp(range(len(smooth)), kept, axis) for axis in smooth[kept].T])
    lost = np.add.reduceat(smooth - chords, kept[:-1])
    vertices = smooth[kept]
    vertices[1:-1] += (lost[:-1] + lost[1:]) / (kept[2:] - kept[:-2])[:, None]
    return vertices


def _concatenate(segments: Sequence[np.ndarray], closed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices, none repeated, and the indices of the anchors among them."""
    line = np.concatenate(segments)
    is_new = np.append(True, np.diff(line, axis=0).any(axis=1))
    ends = np.cumsum([0, *map(len, segments)]).clip(max=len(line) - 1)
    anchors = np.unique((np.cumsum(is_new) - 1)[ends])
    return (line[is_new][:-1], anchors[:-1]) if closed else (line[is_new], anchors)


def _without_spikes(ring: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Remove the stretches that go out and come back the same way. Anchors slide to their base."""
    points: list[list[int]] = []
    anchored: list[bool] = []
    for point, is_anchor in zip(ring.tolist(), np.isin(range(len(ring)), anchors), strict=True):
        if len(points) > 1 and point == points[-2]:
            points.pop()
            anchored[-2:] = [is_anchor or any(anchored[-2:])]
        else:
            points.append(point)
            anchored.append(is_anchor)
    # The same, where the ring's ends meet.
    while len(points) > 2:
        if points[1] == points[-1]:
            points, anchored = points[1:-1], anchored[1:-1]
        elif points[0] == points[-2]:
            points, anchored = points[:-2], anchored[:-2]
        else:
            break
    return np.array(points), np.union1d(0, np.flatnonzero(anchored))
