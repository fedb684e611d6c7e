"""From labelled pixels to smooth outlines that keep clear of each other."""

import numpy as np
import shapely

from ..objects import from_labels

LEAST_CLEAR = 0.7  # of an outline, for it to be trimmed instead of dropped
SMALLEST_HOLE = 6


def trace(labels: np.ndarray, inside: np.ndarray, holes: bool) -> np.ndarray:
    """Return a polygon for each label, in order, placed between pixels by the chance `inside`."""
    pieces = _largest(np.array([*from_labels(labels).values()], object))
    rings, owners = shapely.get_rings(shapely.orient_polygons(pieces), return_index=True)
    kept = np.diff(owners, prepend=-1) > 0
    if holes:
        kept |= shapely.area(shapely.polygons(rings)) >= SMALLEST_HOLE
    corners, ring = shapely.get_coordinates(
        shapely.segmentize(rings[kept], 1.0001), return_index=True
    )
    joined = ring[1:] == ring[:-1]
    middles, steps = (corners[1:] + corners[:-1])[joined] / 2, np.diff(corners, axis=0)[joined]
    outward = steps[:, ::-1] * (1, -1)
    here, there = (tuple(np.round(middles + s * outward + 1).astype(int).T) for s in (-0.5, 0.5))
    inside = np.pad(inside, 1, constant_values=1)
    free = (np.pad(labels, 1)[there] == 0) & (inside[here] > 0.5) & (inside[there] < 0.5)
    shift = (inside[here] - 0.5) / np.where(free, inside[here] - inside[there], 1) - 0.5
    points = middles + outward * (free * shift.clip(-0.45, 0.45))[:, None]
    rings = shapely.linearrings(points, indices=ring[1:][joined])
    polygons = shapely.simplify(
        shapely.polygons(rings, indices=owners[kept]), 0.08, preserve_topology=False
    )
    broken = ~shapely.is_valid(polygons) | shapely.is_empty(polygons)
    polygons[broken] = pieces[broken]
    return polygons


def without_overlaps(polygons: np.ndarray, fixed: int = 0) -> np.ndarray:
    """Trim each polygon by the earlier ones, or if it is mostly covered put None in its place.

    The first `fixed` stay as they are.
    """
    polygons = polygons.copy()
    later, earlier = shapely.STRtree(polygons).query(polygons, "intersects")
    clash = (later > earlier) & (later >= fixed)
    indices, firsts = np.unique(later[clash], return_index=True)
    for index, others in zip(indices, np.split(earlier[clash], firsts[1:]), strict=False):
        whole = polygons[index]
        rest = whole.difference(shapely.union_all(polygons[others]))
        rest = max(shapely.get_parts(rest), key=shapely.area, default=rest)
        polygons[index] = rest if rest.area >= LEAST_CLEAR * whole.area else None
    return polygons


def _largest(geometries: np.ndarray) -> np.ndarray:
    parts, owners = shapely.get_parts(geometries, return_index=True)
    order = np.lexsort([-shapely.area(parts), owners])
    return parts[order[np.diff(owners[order], prepend=-1) > 0]]
