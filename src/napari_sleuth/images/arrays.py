"""What counts as an image, and how a large one is cut into tiles."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np


class Pixels(Protocol):
    """A (rows, columns) or (rows, columns, channels) array: NumPy, dask, zarr or the like."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> Any: ...
    def __getitem__(self, key: Any, /) -> Any: ...


def check_levels(array: Any) -> list[Pixels]:
    """Return an array, or the levels of a pyramid, unloaded. Raise if they hold no pixels."""
    levels = list(array) if isinstance(array, Sequence) and _is_pyramid(array) else [array]
    if not (hasattr(levels[0], "shape") and hasattr(levels[0], "dtype")):
        levels = [np.asarray(array)]
    shape, dtype = tuple(levels[0].shape), np.dtype(levels[0].dtype)
    if dtype.kind not in "biuf":
        raise ValueError(f"An image must hold real numbers, not {dtype}.")
    if 0 in shape:
        raise ValueError(f"The image is empty: its shape is {shape}.")
    return levels


def check_image(image: Any) -> Pixels:
    """Return one plane without loading it, or raise an error that says what is wrong with it.

    Of a multiscale image, which is a sequence of ever smaller arrays, return the first level.
    """
    image = check_levels(image)[0]
    if len(shape := tuple(image.shape)) not in (2, 3):
        raise ValueError(f"An image must be 2-D, or 3-D with channels last, not of shape {shape}.")
    return image


def tiles(shape: tuple[int, ...], size: int) -> Iterator[tuple[slice, slice]]:
    """Yield the (rows, columns) slices of square tiles that cover an image once, row by row."""
    for top in range(0, shape[0], size):
        for left in range(0, shape[1], size):
            yield slice(top, min(top + size, shape[0])), slice(left, min(left + size, shape[1]))


def _is_pyramid(levels: Sequence[Any]) -> bool:
    shapes = [tuple(getattr(level, "shape", ())) for level in levels]
    return bool(shapes) and len(shapes[0]) >= 2 and len(set(shapes)) == len(shapes)
