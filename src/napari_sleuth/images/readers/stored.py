"""What the readers share: an array that stays in its file, limits, and clear errors."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from PIL import Image as Pillow
from PIL import UnidentifiedImageError

MOST_DECODED_BYTES = 2**32

Key = tuple[int | slice, ...]


class StoredArray:
    """An array in a file, indexed by integers and slices.

    Attributes
    ----------
    is_read_whole
        Whether a window costs as much as its whole plane, which is then worth keeping.
    """

    is_read_whole = False

    def __init__(self, path: Path, shape: Sequence[int], dtype: DTypeLike) -> None:
        self.path, self.shape, self.dtype = path, tuple(shape), np.dtype(dtype).newbyteorder("=")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: Any) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        key += (slice(None),) * (self.ndim - len(key))
        lengths = [
            len(range(n)[at]) for n, at in zip(self.shape, key, strict=True) if type(at) is slice
        ]
        with decoding(self.path):
            check_decoded_size(math.prod(lengths), self.dtype)
            return self.read(key)

    def read(self, key: Key) -> np.ndarray:
        """Decode a part, given an index for every axis."""
        raise NotImplementedError


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into a ValueError that names the file."""
    try:
        yield
    except FileNotFoundError, PermissionError:
        raise
    except Exception as error:  # each decoder has its own exceptions for damaged data
        cause = (str(error) or repr(error)).removeprefix(f"Cannot read {path.name}: ")
        if isinstance(error, UnidentifiedImageError):
            cause = "it is not an image file."
        elif isinstance(error, Pillow.DecompressionBombError):
            most = 2 * (Pillow.MAX_IMAGE_PIXELS or 0)
            cause = f"it is over the limit of {most:,} pixels. Save it as a TIFF."
        raise ValueError(f"Cannot read {path.name}: {cause}") from error


def check_decoded_size(values: int, dtype: DTypeLike) -> None:
    """Refuse to decode more at once than a laptop holds, however small the file."""
    if values * np.dtype(dtype).itemsize > MOST_DECODED_BYTES:
        raise ValueError(
            f"it is over the limit of {MOST_DECODED_BYTES >> 30} GB of pixels at once. "
            "Save it in small tiles, and use it as a slide."
        )


def guess_dims(shape: Sequence[int]) -> list[str]:
    """Return the axes of an array that was saved without them: a short last one is channels."""
    has_channels = len(shape) > 2 and shape[-1] <= 16 and min(shape[-3:-1]) > 2 * shape[-1]
    plane = "yxs" if has_channels else "yx"
    return [*[""] * (len(shape) - len(plane)), *plane]
