"""PNG, JPEG, BMP, GIF and WebP."""

import math
from functools import lru_cache
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, ImageSequence
from PIL import Image as Pillow

from ..colours import without_alpha
from ..model import Image
from .stored import Key, StoredArray, check_decoded_size

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".webp")

# A JPEG can be decoded at these fractions of its size, which is much faster.
JPEG_SHRINKS = (1, 2, 4, 8)


def read(path: Path) -> list[Image]:
    """Return the image in a file. The frames of an animation lie along "t"."""
    with Pillow.open(path) as picture:
        is_jpeg = picture.format in ("JPEG", "MPO")  # further pictures of an MPO are previews
        frames = 1 if is_jpeg else getattr(picture, "n_frames", 1)
        mode = "L" if Pillow.getmodebase(picture.mode) == "L" else "RGB"
        mode += "A" * picture.has_transparency_data
        # The method of a PNG would decode it, in case its EXIF came last.
        orientation = Pillow.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
        kind: type[_Still] = _Animation if frames > 1 else _Still
        if picture.format == "PNG" and ";16" in (packing := str(picture.tile[0][3])):
            kind, mode = _DeepPng, "LA" if packing.startswith("LA") else mode
        width, height = picture.size
    shrinks = [n for n in JPEG_SHRINKS if n == 1 or (is_jpeg and n <= min(height, width))]
    levels = [kind(path, (frames, height, width), mode, shrink) for shrink in shrinks]
    convert = without_alpha if mode.endswith("A") else None
    return [Image(levels, tuple("tyxs"), path=path, convert=convert, orientation=orientation)]


class _Still(StoredArray):
    is_read_whole, depth = True, "u1"

    def __init__(self, path: Path, size: tuple[int, int, int], mode: str, shrink: int) -> None:
        frames, height, width = size
        shape = frames, math.ceil(height / shrink), math.ceil(width / shrink), len(mode)
        super().__init__(path, shape, self.depth)
        self.mode, self._shrink = mode, shrink

    def read(self, key: Key) -> np.ndarray:
        return self._decode().reshape(self.shape)[key]

    def _decode(self) -> np.ndarray:
        with Pillow.open(self.path) as picture:
            picture.draft(None, (picture.width // self._shrink, picture.height // self._shrink))
            return np.array(picture if picture.mode == self.mode else picture.convert(self.mode))


class _DeepPng(_Still):
    """Pillow would drop the low byte of 16-bit colour."""

    depth = "u2"

    def _decode(self) -> np.ndarray:
        return imagecodecs.png_decode(self.path.read_bytes())


class _Animation(_Still):
    """A frame is drawn over those before it, so all are decoded once."""

    def _decode(self) -> np.ndarray:
        check_decoded_size(math.prod(self.shape), self.dtype)
        return _frames(self)


@lru_cache(maxsize=2)
def _frames(animation: _Animation) -> np.ndarray:
    with Pillow.open(animation.path) as picture:
        frames = ImageSequence.Iterator(picture)
        return np.stack([np.asarray(frame.convert(animation.mode)) for frame in frames])
