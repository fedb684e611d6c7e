"""Merging objects, and splitting one along a stroke."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely import Geometry

from .geometry import faces_of, from_vertices

GAP = 3.0  # pixels: the widest crack that a merge closes, and by how much a cut may stop short
SLIVER = 1.0  # pixels: a piece with less area is a slip of the hand


def merge(geometries: Sequence[Geometry], gap: float = GAP) -> Geometry:
    """Return the union of areas, with the cracks between them closed, or paths joined end to end.

    Areas that are more than `gap` apart stay the parts of one object.
    """
    closed = shapely.get_dimensions(geometries) == 2
    if not closed.any():
        return _joined([shapely.get_coordinates(each) for each in geometries])
    if not closed.all():
        raise ValueError("An open path cannot be merged with a closed outline.")
    reach = gap / 2 + 0.01
    grown = shapely.buffer(geometries, reach, join_style="mitre")
    closing = shapely.union_all(grown).buffer(-reach, join_style="mitre")
    # Only where two come near each other, so that each keeps its own dents and holes.
    near = shapely.buffer(grown, reach, join_style="mitre")
    seams = shapely.union_all([a & b for a, b in combinations(near, 2)])
    parts = shapely.get_parts(shapely.union_all([*geometries, closing & seams]))
    return shapely.union_all(parts[shapely.area(parts) > 1e-6])


def split(geometry: Geometry, cut: Geometry | ArrayLike, gap: float = GAP) -> list[Geometry]:
    """Return the pieces that a line cuts a geometry into, largest first.

    The pieces of an area share its pixels between them. A line that does not run across, to
    within `gap` at each end, leaves one piece.
    """
    line = cut if isinstance(cut, Geometry) else from_vertices(cut, "path")
    if shapely.get_dimensions(geometry) < 2:
        return sorted(shapely.get_parts(geometry - line), key=lambda piece: -piece.length)
    parts, line = shapely.get_parts(geometry), _lengthened(line, geometry, gap)
    pieces, leftovers = [], []
    for part in parts:
        faces, inner = faces_of([part.boundary, line])
        faces = faces[shapely.contains_xy(part, inner)]
        large = shapely.area(faces) >= SLIVER
        pieces += [*faces[large]] if large.sum() > 1 else []
        leftovers += [*faces[~large]] if large.sum() > 1 else [part]
    if not pieces:  # it may pass between the parts of a merged object
        pieces, leftovers = ([*parts] if geometry.convex_hull.crosses(line) else [geometry]), []
    for leftover in leftovers:
        nearest = np.argmin(shapely.distance(pieces, leftover))
        pieces[nearest] |= leftover
    return sorted(pieces, key=lambda piece: -piece.area)


def _lengthened(line: Geometry, area: Geometry, gap: float) -> Geometry:
    """Carry each end of a line that stops just inside an area on to beyond its edge."""
    points, edge, added = shapely.get_coordinates(line), area.boundary, []
    for end in shapely.points(points[[0, -1]]):
        if area.intersects(end) and edge.distance(end) <= gap:
            start, stop = shapely.get_coordinates(shapely.shortest_line(end, edge))
            added.append(shapely.linestrings([start, stop + (stop - start) * 1e-6]))
    return shapely.geometrycollections([line, *added])


def _joined(paths: list[np.ndarray]) -> Geometry:
    whole = paths.pop(0)
    while paths:
        ways = product(range(len(paths)), (1, -1), (1, -1))
        index, first, second = min(
            ways, key=lambda w: np.hypot(*(whole[:: w[1]][-1] - paths[w[0]][:: w[2]][0]))
        )
        whole = np.concatenate([whole[::first], paths.pop(index)[::second]])
    return shapely.remove_repeated_points(from_vertices(whole, "path"))
