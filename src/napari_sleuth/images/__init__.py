"""Image files, arrays, intensities and tiles: one copy for all three tools."""

from .arrays import Pixels, check_image, tiles
from .intensity import IntensityRange, intensity_range, to_unit
from .reading import list_images, read_image

__all__ = [
    "IntensityRange",
    "Pixels",
    "check_image",
    "intensity_range",
    "list_images",
    "read_image",
    "tiles",
    "to_unit",
]
