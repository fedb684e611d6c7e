"""The image model that every tool shares: files, planes, channels and intensities."""

from .arrays import Pixels, check_image, tiles
from .channels import ChannelChoice
from .colours import to_rgb
from .folders import all_images, list_images, map_planes
from .intensity import IntensityRange, intensity_range, to_unit
from .lazy import Channels, LazyPlane
from .model import Image
from .names import match_names
from .opening import SUFFIXES, as_image, as_plane, open_images
from .pictures import thumbnail, to_picture, upright

__all__ = [
    "SUFFIXES",
    "ChannelChoice",
    "Channels",
    "Image",
    "IntensityRange",
    "LazyPlane",
    "Pixels",
    "all_images",
    "as_image",
    "as_plane",
    "check_image",
    "intensity_range",
    "list_images",
    "map_planes",
    "match_names",
    "open_images",
    "thumbnail",
    "tiles",
    "to_picture",
    "to_rgb",
    "to_unit",
    "upright",
]
