"""Images given as arrays, files, folders or stacks."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..files import PathLike
from ..images import Pixels, check_image, list_images, read_image
from ..parallel import parallel_map
from ..progress import Progress

Source = Pixels | PathLike
Result = TypeVar("Result")


def source_name(source: Source) -> str:
    """Return the path of a file, or nothing for an array."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else ""


def open_image(source: Source) -> Pixels:
    """Return an image given as an array or as the path of a file."""
    name = source_name(source)
    return check_image(read_image(name) if name else source)


def as_sources(images: PathLike | Pixels | Sequence[Source]) -> list[Source]:
    """List the files of a folder, the slices of a stack or the items of a sequence."""
    if isinstance(images, str | os.PathLike):
        return [images] if Path(images).is_file() else [*list_images(images)]
    if isinstance(images, Sequence | Iterator):
        return list(images)
    if len(images.shape) not in (3, 4):
        raise ValueError(f"A stack of images has 3 or 4 axes, not the shape {images.shape}.")
    return [_Slice(images, index) for index in range(images.shape[0])]


def absolute(sources: Iterable[Source]) -> list[Source]:
    """Make paths absolute, as the workers of a cluster have working folders of their own."""
    return [Path(name).absolute() if (name := source_name(each)) else each for each in sources]


def attempt(function: Callable[[Source], Result], source: Source) -> Result | Exception:
    """Return what a function makes of an image or, for a bad file, the error."""
    try:
        return function(source)
    except (OSError, ValueError) as error:
        if not (name := source_name(source)):
            raise
        return ValueError(str(error) if Path(name).name in str(error) else f"{name}: {error}")


def attempt_each(
    function: Callable[[Source], Result], sources: Iterable[Source], stage: str, progress: Progress
) -> Iterator[Result | Exception]:
    """Yield the `attempt` on each image, made in parallel."""
    return parallel_map(partial(attempt, function), absolute(sources), stage, progress)


def successes(
    results: Iterable[Result | Exception], warn: Callable[[str], None]
) -> Iterator[tuple[int, Result]]:
    """Yield the numbered results of `attempt` that are no errors, then report those that are."""
    errors, count = [], 0
    for count, result in enumerate(results, 1):
        if isinstance(result, Exception):
            errors.append(str(result))
        else:
            yield count - 1, result
    if len(errors) == count:
        raise ValueError(" ".join(["There is no usable image.", *errors[:1]]))
    if errors:
        warn(f"Left out {len(errors)} of {count} files. {' '.join(errors[:5])}")


class Mirrored:
    """The left-right mirror image of an image, as lazy as that is. zarr takes no negative step."""

    def __init__(self, image: Pixels) -> None:
        self._image, self.shape, self.dtype = image, image.shape, image.dtype

    def __getitem__(self, key: tuple[slice, slice]) -> np.ndarray:
        width = self.shape[1]
        start, stop, _ = key[1].indices(width)
        return np.asarray(self._image[key[0], width - stop : width - start])[:, ::-1]


class _Slice:
    """One image of a stack. Indexing a zarr array would load all of it."""

    def __init__(self, stack: Pixels, index: int) -> None:
        self._stack, self._index = stack, index
        self.shape, self.dtype = stack.shape[1:], stack.dtype

    def __getitem__(self, key: tuple[slice, ...]) -> Pixels:
        return self._stack[self._index, *key]
