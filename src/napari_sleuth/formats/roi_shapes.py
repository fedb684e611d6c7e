"""The shapes of ImageJ's ROIs. Areas count from the first pixel's corner, lines from its centre."""

from math import comb

import numpy as np
import scipy
import shapely
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from ..objects import Object, from_shape, from_vertices, to_vertices
from ..objects.geometry import checked, even_odd, rings

LINES = (ROI_TYPE.LINE, ROI_TYPE.FREELINE, ROI_TYPE.POLYLINE, ROI_TYPE.ANGLE)
NEAREST, FARTHEST = -5000, 60_535  # the format keeps a ROI's box in 16 bits
# A composite is one of Java's paths: each code is followed by its points.
_MOVE, _LINE, _CLOSE = 0, 1, 4
_POINTS = {_MOVE: 1, _LINE: 1, 2: 2, 3: 3, _CLOSE: 0}
_STEPS = 16  # for each stretch of a curve


def to_roi(geometry: shapely.Geometry) -> ImagejRoi:
    """Return a polygon or a polyline, or a composite if there are holes or parts."""
    dimensions = shapely.get_dimensions(geometry)
    simple = dimensions < 2 or (geometry.geom_type == "Polygon" and not geometry.interiors)
    loops = [to_vertices(geometry)] if simple else rings(geometry)
    loops = [loop[:, ::-1] + 0.5 * (dimensions == 2) for loop in loops]
    points = np.concatenate(loops)
    if points.max() >= FARTHEST or points.min() < NEAREST:
        raise ValueError(f"ImageJ ROIs end at {FARTHEST:,} pixels. Save as GeoJSON instead.")
    roi = ImagejRoi.frompoints(points, name="")
    if len(loops) == 1:
        roi.roitype = (ROI_TYPE.POINT, ROI_TYPE.POLYLINE, ROI_TYPE.POLYGON)[dimensions]
        return roi
    steps = [np.r_[np.c_[np.arange(len(x)).clip(_MOVE, _LINE), x].ravel(), _CLOSE] for x in loops]
    path = np.concatenate(steps, dtype=np.float32)
    box = {side: getattr(roi, side) for side in ("top", "left", "bottom", "right")}
    return ImagejRoi(roitype=ROI_TYPE.RECT, multi_coordinates=path, shape_roi_size=len(path), **box)


def from_roi(roi: ImagejRoi) -> Object:
    """Return the shape that ImageJ draws and measures."""
    if roi.multi_coordinates is not None:
        loops = [checked(loop[:, ::-1] - 0.5) for loop in _flattened(roi.multi_coordinates)]
        area = even_odd(loops)
        return from_shape(loops[0]) if area.is_empty else Object(area)
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        whole = roi.top, roi.left, roi.bottom - roi.top, roi.right - roi.left
        exact = roi.yd, roi.xd, roi.heightd, roi.widthd
        corner, size = np.reshape(exact if roi.subpixelrect else whole, (2, 2))
        box = np.array([(0, 0), (0, 1), (1, 1), (1, 0)]) * size + corner - 0.5
        if roi.roitype == ROI_TYPE.RECT and roi.rounded_rect_arc_size > 0:
            return from_shape(_rounded(box, roi.rounded_rect_arc_size))
        return from_shape(box, "rectangle" if roi.roitype == ROI_TYPE.RECT else "ellipse")
    closed = roi.roitype not in (*LINES, ROI_TYPE.POINT)
    points = checked(np.array(roi.coordinates(), float)[:, ::-1] - 0.5 * closed)
    if roi.roitype == ROI_TYPE.POINT:
        return Object(from_vertices(points[:1]))
    if roi.options & ROI_OPTIONS.SPLINE_FIT and len(points) > 2:
        points = _spline(points, closed)
    return from_shape(points, "polygon" if closed else "path")


def _rounded(box: np.ndarray, diameter: float) -> np.ndarray:
    radii = np.minimum(diameter, np.ptp(box, axis=0)) / 2
    centres = box + radii * [(1, 1), (1, -1), (-1, -1), (-1, 1)]
    angles = (np.arange(4)[:, None] + np.linspace(0, 1, _STEPS)) * np.pi / 2
    return (centres[:, None] - radii * np.dstack([np.sin(angles), np.cos(angles)])).reshape(-1, 2)


def _spline(points: np.ndarray, closed: bool) -> np.ndarray:
    """The file has only the knots, which ImageJ spaces by the root of their distance."""
    knots = np.r_[points, points[:1]] if closed else points
    at = np.r_[0, np.sqrt(np.hypot(*np.diff(knots, axis=0).T)).clip(0.001).cumsum()]
    curve = scipy.interpolate.CubicSpline(at, knots, bc_type="periodic" if closed else "natural")
    return curve(np.linspace(0, at[-1], _STEPS * len(knots), endpoint=not closed))


def _flattened(path: np.ndarray) -> list[np.ndarray]:
    """Return the (x, y) of each loop of a path, with its Bézier curves as short lines."""
    loops: list[list[np.ndarray]] = []
    at, along = 0, np.linspace(0, 1, _STEPS + 1)[1:, None]
    while at < len(path):
        code = int(path[at])
        points = path[at + 1 : at + 1 + 2 * _POINTS[code]].reshape(_POINTS[code], 2).astype(float)
        at += 1 + points.size
        if code == _MOVE:
            loops.append([points])
        elif code == _LINE:
            loops[-1].append(points)
        elif code != _CLOSE:
            degree, controls = len(points), np.r_[loops[-1][-1][-1:], points]
            powers = np.arange(degree + 1)
            weights = along**powers * (1 - along) ** powers[::-1]
            loops[-1].append(weights * [comb(degree, power) for power in powers] @ controls)
    return [np.concatenate(loop) for loop in loops]
