"""Images from whatever a user gives: a file, an array, an image or a plane."""

import math
import os
import string
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..files import PathLike
from .lazy import Channels, LazyPlane
from .model import Image
from .readers import pillow, tiff, zarr
from .readers.stored import decoding

SUFFIXES = tuple(sorted((*pillow.SUFFIXES, *tiff.SUFFIXES, ".zarr")))
LONGEST_SIDE, MOST_PLANES = 10**6, 10**6


def open_images(path: PathLike, name: str | None = None) -> list[Image]:
    """Return every image in a file or an OME-Zarr folder, from its headers alone.

    Parameters
    ----------
    path
        The file.
    name
        What to call it, if not by its own name. A series or a well is added in brackets.

    Raises
    ------
    ValueError
        If the file is damaged, too large or not an image.
    """
    path = Path(path).expanduser().absolute()
    reader = zarr if path.is_dir() else tiff if path.suffix.lower() in tiff.SUFFIXES else pillow
    with decoding(path):
        if not (images := reader.read(path)):
            raise ValueError("it holds no image.")
        if max(max(image.shape) for image in images) > LONGEST_SIDE:
            raise ValueError(f"it is over the limit of {LONGEST_SIDE:,} pixels a side.")
        if sum(math.prod(image.axes.values()) for image in images) > MOST_PLANES:
            raise ValueError(f"it is over the limit of {MOST_PLANES:,} planes.")
    name = name or path.name
    if len(images) == 1:
        return [replace(images[0], name=name, part="")]
    parts = [image.part for image in images]
    # A bare number in brackets is the position of a plane.
    if not all(part.strip(string.digits + ", ") for part in parts) or len(set(parts)) < len(parts):
        parts = [f"series {number}" for number in range(1, len(parts) + 1)]
    return [
        replace(image, name=f"{name} [{part}]", part=part)
        for image, part in zip(images, parts, strict=True)
    ]


def as_image(source: Any) -> Image:
    """Return the image of a plane, the only one in a file, or that of an array."""
    if isinstance(source, Image):
        return source
    if isinstance(source, LazyPlane):
        return source.image
    if not isinstance(source, str | os.PathLike):
        return Image.from_array(source)
    image, *others = open_images(source)
    if others:
        raise ValueError(
            f"{Path(source).name} holds {len(others) + 1} images. "
            "Give the folder that it is in to use them all, or choose one from open_images()."
        )
    return image


def as_plane(source: Any, channels: Channels = None) -> LazyPlane:
    """Return a plane, or the only one of an image, a file or an array, without reading it."""
    plane = source if isinstance(source, LazyPlane) else as_image(source).plane()
    return plane.select(channels)
