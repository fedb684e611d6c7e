"""Between the vertices that napari draws and valid shapely geometry, in (row, column)."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely import Geometry

from .table import OPEN_KINDS, Object

FARTHEST = 1e9
_ANGLES = np.linspace(0, 2 * np.pi, 180, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def boundary(vertices: ArrayLike, kind: str) -> np.ndarray:
    """Return the points along any shape. napari stores an ellipse as the box around it."""
    points = np.asarray(vertices, float)
    if kind != "ellipse":
        return points
    return points.mean(axis=0) + _CIRCLE @ ((points[[1, 3]] - points[0]) / 2)


def from_vertices(vertices: ArrayLike, kind: str = "polygon") -> Geometry:
    """Return the valid geometry of a napari shape.

    A polygon that crosses itself, or runs to its holes and back, is filled by the even-odd rule.
    One that encloses nothing becomes a line, and a line of no length a point.

    Parameters
    ----------
    vertices : (n, 2) array
        Rows and columns.
    kind : {"polygon", "rectangle", "ellipse", "path", "line"}
    """
    points = checked(boundary(vertices, kind))
    if kind not in OPEN_KINDS and not (area := even_odd([points])).is_empty:
        return area
    return shapely.linestrings(points) if (points != points[0]).any() else shapely.points(points[0])


def to_vertices(geometry: Geometry) -> np.ndarray:
    """Return the (n, 2) vertices of one napari polygon or path that shows a geometry.

    Holes and further parts are joined on by edges that run there and back, which napari leaves out.
    """
    points = shapely.get_coordinates(geometry)
    if shapely.get_dimensions(geometry) < 2:
        return points
    if geometry.geom_type == "Polygon" and not shapely.get_num_interior_rings(geometry):
        return points[:-1]
    first, *others = rings(shapely.orient_polygons(geometry))
    return np.concatenate(
        [first, *(part for ring in others for part in (first[:1], ring, ring[:1]))]
    )


def from_shape(vertices: ArrayLike, kind: str = "polygon", **fields: Any) -> Object:
    """Return the object for a napari shape, with any other fields of `Object`."""
    points = np.array(vertices, float)
    if kind in ("polygon", "rectangle") and len(checked(points)) > 2:
        simple = shapely.polygons(points)  # as most are, and there may be thousands
        if shapely.is_valid(simple) and points[0].tolist() != points[-1].tolist():
            return Object(simple, kind=kind, **fields)
    geometry = from_vertices(points, kind)
    told = np.array_equal(to_vertices(geometry), points)
    return Object(geometry, kind=kind, vertices=None if told else points, **fields)


def drawn(each: Object) -> np.ndarray:
    """Return the vertices that napari needs to draw an object as its `kind`."""
    return to_vertices(each.geometry) if each.vertices is None else each.vertices


def from_boxes(boxes: ArrayLike) -> np.ndarray:
    """Return a polygon for each (top, left, bottom, right), counted from the image's corner."""
    top, left, bottom, right = np.reshape(boxes, (-1, 4)).T - 0.5
    corners = np.stack([top, left, top, right, bottom, right, bottom, left], axis=1)
    return shapely.polygons(corners.reshape(-1, 4, 2))


def to_boxes(geometries: Sequence[Geometry] | np.ndarray) -> np.ndarray:
    """Return the (top, left, bottom, right) of each geometry, counted from the image's corner."""
    return shapely.bounds(geometries).reshape(-1, 4) + 0.5


def even_odd(loops: Iterable[np.ndarray]) -> Geometry:
    """Return the valid area that lies inside an odd number of loops, which may cross and touch."""
    loops = [loop for loop in loops if len(loop) >= 3]
    if not loops:
        return shapely.Polygon()
    if len(loops) == 1 and shapely.is_valid(simple := shapely.polygons(loops[0])):
        return simple
    edges = _single_edges(loops)
    faces, inner = faces_of(shapely.linestrings(edges))
    inside = faces[_crossings(inner, edges) % 2 == 1]
    return shapely.union_all(inside) if len(inside) else shapely.Polygon()


def faces_of(lines: Sequence[Geometry] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the polygons into which some lines divide the plane, and a point inside each."""
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all(lines)]))
    # Lines that overlap but for rounding leave needles, in which no point is safely inside.
    cores = shapely.buffer(faces, -1e-7, join_style="bevel")
    return faces[~shapely.is_empty(cores)], shapely.get_coordinates(shapely.point_on_surface(cores))


def rings(geometry: Geometry) -> list[np.ndarray]:
    """Return the vertices of each outline and hole of an area, without the first one repeated."""
    found = shapely.get_rings(shapely.get_parts(geometry))
    return [shapely.get_coordinates(ring)[:-1] for ring in found]


def checked(points: np.ndarray) -> np.ndarray:
    """Return (n, 2) vertices, or raise an error if they cannot be a place in an image."""
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise ValueError(f"An outline needs (n, 2) vertices, not an array of shape {points.shape}")
    if not np.abs(points).max() < FARTHEST:
        raise ValueError("An outline has a vertex that is not a finite number")
    return points


def _single_edges(loops: list[np.ndarray]) -> np.ndarray:
    """Return the (n, 2, 2) edges of some loops, less those that cancel by being run twice."""
    ends = np.concatenate([np.stack([loop, np.roll(loop, -1, axis=0)], axis=1) for loop in loops])
    pairs, times = np.unique(np.sort(ends @ (1, 1j)), axis=0, return_counts=True)
    pairs = pairs[(times % 2 == 1) & (pairs[:, 0] != pairs[:, 1])]
    return np.stack([pairs.real, pairs.imag], axis=-1)


def _crossings(points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Count the edges to the right of each point. Each edge runs downwards."""
    far = np.column_stack([points[:, 0], np.full(len(points), 2 * FARTHEST)])
    rays = shapely.linestrings(np.stack([points, far], axis=1))
    ray, edge = shapely.STRtree(shapely.linestrings(edges)).query(rays)
    (r0, c0), (r1, c1) = (edges[edge] - points[ray, None]).transpose(1, 2, 0)
    return np.bincount(ray[(r0 <= 0) & (r1 > 0) & (c0 * r1 > c1 * r0)], minlength=len(points))
