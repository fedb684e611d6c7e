"""The small 8-bit RGB pictures by which an image is described and shown."""

import math
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from ...images import (
    ChannelChoice,
    IntensityRange,
    LazyPlane,
    as_image,
    intensity_range,
    to_picture,
    to_rgb,
)
from ...images.pictures import resize

MOST_PIXELS = 272**2
LEAST_PIXELS = 128**2
MOST_PLANES = 4
THUMBNAIL_SIDE = 192


def sample_planes(source: Any) -> list[LazyPlane]:
    """Return the one plane of an image, or a few that are spread along every axis of a stack."""
    if isinstance(source, LazyPlane):
        return [source]
    image = as_image(source)
    lengths = list(image.axes.values())
    count = min(MOST_PLANES, max(lengths, default=1))
    return [image.plane([int((n + 0.5) * size / count) for size in lengths]) for n in range(count)]


def with_channels(plane: LazyPlane, choice: ChannelChoice | None) -> LazyPlane:
    """Return the channels that an index sees. If it sees all, only their order is its own."""
    if choice is not None and len(choice) < len(choice.among):
        return choice.apply(plane)
    if choice is not None and set(choice.names) == set(plane.channels):
        return plane.select(choice.names)
    return plane


def pictures_of(
    planes: list[LazyPlane], limits: IntensityRange | None = None, most_pixels: int = MOST_PIXELS
) -> np.ndarray:
    """Return upright (planes, rows, columns, 3) uint8 pictures of a moderate size.

    `limits` are the values shown as black and white. By default the planes share their own.
    """
    if limits is None and len(planes) > 1 and planes[0].dtype != np.uint8:
        level = planes[0].image.level_for(most_pixels)
        ranges = np.array([intensity_range(replace(plane, level=level)) for plane in planes])
        limits = float(ranges.min()), float(ranges.max())
    return np.stack([to_picture(plane, most_pixels, limits, LEAST_PIXELS) for plane in planes])


def stretch(pictures: np.ndarray) -> np.ndarray:
    """Spread pictures over all 256 levels, so that neither exposure nor bit depth matters."""
    joined = pictures.reshape(-1, *pictures.shape[-2:])
    limits = intensity_range(joined[::2, ::2])
    if limits[0] == limits[1]:
        return pictures
    levels = to_rgb(np.arange(256)[:, None], limits)[:, 0, 0]
    return cv2.LUT(joined, levels).reshape(pictures.shape)


def montage_grid(planes: int) -> tuple[int, int]:
    """Return the rows and columns in which the planes of a stack are laid out."""
    return math.ceil(planes / 2), min(planes, 2)


def encode_thumbnail(pictures: np.ndarray) -> np.ndarray:
    """Return the bytes of a small JPEG that shows pictures side by side."""
    small = [resize(one, min(1, THUMBNAIL_SIDE / max(one.shape))) for one in pictures]
    rows, columns = montage_grid(len(small))
    small += [np.zeros_like(small[0])] * (rows * columns - len(small))
    montage = np.vstack([np.hstack(small[n : n + columns]) for n in range(0, len(small), columns)])
    return cv2.imencode(".jpg", montage[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 80))[1].ravel()


def decode_thumbnail(jpeg: np.ndarray) -> np.ndarray:
    """Return the RGB pixels of a thumbnail."""
    if (pixels := cv2.imdecode(jpeg, cv2.IMREAD_COLOR)) is None:
        raise ValueError("A thumbnail in the index is damaged.")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
