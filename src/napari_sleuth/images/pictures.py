"""Small, upright RGB pictures of images of any size."""

import math
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from .arrays import tiles
from .colours import to_rgb
from .intensity import IntensityRange, intensity_range
from .model import Image
from .opening import as_plane

TILE = 2048

# For each EXIF orientation: whether to mirror left and right, then the quarter turns.
ORIENTATIONS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn stored pixels as an EXIF orientation says."""
    mirrored, turns = ORIENTATIONS.get(orientation, (0, 0))
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirrored else pixels, turns))


def to_picture(
    source: Any, most_pixels: float, limits: IntensityRange | None = None, least_pixels: float = 0
) -> np.ndarray:
    """Return a plane as upright (rows, columns, 3) uint8, from the lowest resolution that serves.

    Parameters
    ----------
    source
        Whatever `as_plane` takes.
    most_pixels, least_pixels
        The picture is shrunk or enlarged to an area between these.
    limits
        The values shown as black and white. By default, 8-bit pixels are shown as they are, and
        others by their own range.
    """
    plane = as_plane(source)
    if plane.window is None:
        plane = replace(plane, level=max(plane.level, plane.image.level_for(most_pixels)))
    if limits is None and plane.dtype != np.uint8:
        limits = intensity_range(plane)
    rows, columns = plane.shape[:2]
    area = rows * columns
    scale = math.sqrt(min(max(area, least_pixels), most_pixels) / area)
    # A large image is read and shrunk tile by tile, so that it need not fit in memory.
    coarse = min(1, 2 * scale) if max(rows, columns) > TILE else 1
    bands: dict[int, list[np.ndarray]] = {}
    for window in tiles(plane.shape, TILE):
        bands.setdefault(window[0].start, []).append(resize(to_rgb(plane[window], limits), coarse))
    picture = resize(np.vstack([np.hstack(band) for band in bands.values()]), scale / coarse)
    return upright(picture, plane.image.orientation)


def thumbnail(source: Any, side: int = 192) -> np.ndarray:
    """Return a picture with sides of at most `side` pixels. Of a stack, it shows the middle."""
    if isinstance(source, Image):
        source = source.plane([length // 2 for length in source.axes.values()])
    plane = as_plane(source)
    return to_picture(plane, side**2 * min(plane.shape[:2]) / max(plane.shape[:2]))


def resize(picture: np.ndarray, scale: float) -> np.ndarray:
    """Shrink a picture by averaging, or enlarge it by interpolation."""
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(np.ascontiguousarray(picture), size, interpolation=method)
