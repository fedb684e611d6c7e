"""Where to cut an object, given a rough stroke across it."""

import numpy as np
import shapely

from ...images import Pixels
from ...livewire import LiveWire
from ...objects import paint, split

MARGIN = 8  # pixels round the object, whose brightness tells it from its ground
# How far the cut may stray from the stroke, as a share of the stroke's length inside the object.
REACH = 0.3


def pieces(
    geometry: shapely.Geometry, stroke: shapely.LineString, pixels: Pixels
) -> list[shapely.Geometry]:
    """Return what is left of an area, once it is cut along the crease that is nearest a stroke."""
    rough = split(geometry, stroke)
    if len(rough) != 2 or shapely.get_dimensions(geometry) < 2:
        return rough
    corners = np.reshape(geometry.bounds, (2, 2)) + np.array([[-MARGIN], [MARGIN + 1]])
    low, high = corners.clip(0, pixels.shape[:2]).astype(int)
    window = slice(low[0], high[0]), slice(low[1], high[1])
    block = np.atleast_3d(np.asarray(pixels[window], float))
    inside = paint([geometry], pixels.shape, window) > 0
    if inside.all() or not inside.any():
        return rough
    # Between two objects, the image turns towards the colour of their ground.
    likeness = np.nan_to_num(block @ (block[inside].mean(axis=0) - block[~inside].mean(axis=0)))
    reach = max(REACH * (stroke & geometry).length, 2)
    band = paint([stroke.buffer(reach) & geometry.buffer(2)], pixels.shape, window) > 0
    wire = LiveWire(np.where(band, likeness, likeness[inside].max()), feature="dark ridge")
    crossing = shapely.get_coordinates(stroke & geometry.buffer(1))[[0, -1]]
    # Each end may slide along the boundary to where the crease meets it.
    rim, ends = np.argwhere(band & ~inside), []
    for end in crossing - low:
        near = rim[np.hypot(*(rim - end).T) <= reach]
        if not len(near):
            return rough
        ends.append(near)
    gaps = np.linalg.norm(ends[0][:, None] - ends[1], axis=2)
    first, last = np.unravel_index(gaps.argmin(), gaps.shape)
    wire.anchor(ends[0][first])
    path = wire.path_to(ends[1][last]) + low
    fine = split(geometry, path) if len(path) > 1 else []
    stays_near = len(fine) == 2 and stroke.buffer(reach + 2).contains(shapely.LineString(path))
    return fine if stays_near else rough
