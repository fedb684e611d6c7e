"""What can be indexed: the files of a folder, regions of an array, or bare vectors."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..files import PathLike
from ..images import (
    IntensityRange,
    Pixels,
    check_image,
    intensity_range,
    list_images,
    read_image,
    tiles,
)
from ..parallel import parallel_map
from ..progress import Progress, silent
from .describing.pictures import MOST_PIXELS, TILE

SMALLEST_TILE, MOST_TILES = 16, 10**6


@dataclass(frozen=True)
class Item:
    """One thing to index.

    Attributes
    ----------
    name
        Its unique name in the collection.
    stamp
        Text that changes whenever its content does.
    load
        Returns its pixels.
    place
        Where it lies, as JSON values, for whoever made the collection.
    """

    name: str
    stamp: str
    load: Callable[[], Pixels] | None = None
    place: Any = None

    @property
    def key(self) -> str:
        """Text that stands for this content under this name."""
        return f"{self.stamp}/{self.name}"

    @property
    def own_stamp(self) -> str:
        """The stamp of the pixels alone."""
        return self.stamp.partition("+")[0]

    def with_vectors(self, *vectors: np.ndarray) -> "Item":
        """Return the item with a stamp that also changes when its given vectors do."""
        return Item(self.name, f"{self.stamp}+{digest(*vectors)}", self.load, self.place)


@dataclass(frozen=True)
class Collection:
    """Items, with the JSON values that say where they come from.

    Attributes
    ----------
    origin
        Has "folder" for files. For regions it has "name", and "dtype" and "limits": the values
        taken as black and white in all of them.
    """

    items: Sequence[Item]
    origin: dict[str, Any] = field(default_factory=dict)


def from_folder(folder: PathLike, full_size: bool = False) -> Collection:
    """Return the image files under a folder, named by their relative paths."""
    root = Path(folder).expanduser().resolve()
    read = partial(read_image, at_least=None if full_size else MOST_PIXELS)
    items = [
        Item("/".join(file.parts[len(root.parts) :]), file_stamp(file), partial(read, file))
        for file in list_images(root)
    ]
    return Collection(items, {"folder": str(root)})


def from_stack(stack: Any, progress: Progress = silent) -> Collection:
    """Return the images along the first axis of an array or in a list, named by their numbers."""
    count = stack.shape[0] if hasattr(stack, "shape") else len(stack)
    # The rows of one colour image would pass for a stack of narrow ones.
    if not count or np.ndim(stack[0]) < 2 or np.shape(stack[0])[1:] in ((3,), (4,)):
        raise ValueError("Give a folder, or a stack of images along the first axis.")
    slices = [Item(str(n), "", partial(part_of, stack, n)) for n in range(count)]
    return from_regions(f"stack {digest(np.asarray(stack[0]))}", slices, progress)


def from_tiles(name: str, image: Pixels, size: int, progress: Progress = silent) -> Collection:
    """Return the square tiles of an image, which are read one at a time."""
    image = check_image(image)
    regions = [
        Item(label, "", partial(part_of, image, np.s_[top:bottom, left:right]))
        for label, (top, left, bottom, right) in tile_boxes(image.shape, size).items()
    ]
    return from_regions(f"{size} px tiles of {name}", regions, progress)


def tile_boxes(shape: tuple[int, ...], size: int) -> dict[str, tuple[int, ...]]:
    """Return each tile's name and box. The last ones move inwards, to have the full size."""
    if size < SMALLEST_TILE:
        raise ValueError(f"A tile must be at least {SMALLEST_TILE} pixels wide, not {size}.")
    if (count := math.ceil(shape[0] / size) * math.ceil(shape[1] / size)) > MOST_TILES:
        raise ValueError(f"{count:,} tiles are over the limit of {MOST_TILES:,}. Make them larger.")
    boxes = (
        (max(rows.stop - size, 0), max(columns.stop - size, 0), rows.stop, columns.stop)
        for rows, columns in tiles(shape, size)
    )
    return {f"tile {box[0]}, {box[1]}": box for box in boxes}


def from_regions(name: str, regions: Sequence[Item], progress: Progress = silent) -> Collection:
    """Return parts of one array, stamped by their content.

    They share one intensity range, so that the noise of an empty part is not made to look bright.
    """
    if not regions:
        raise ValueError(f"There is nothing to index in “{name}”.")
    surveys = list(parallel_map(_survey, regions, "Checking pixels", progress))
    stamps, dtypes, ranges = zip(*surveys, strict=True)
    items = [replace(region, stamp=stamp) for region, stamp in zip(regions, stamps, strict=True)]
    lows, highs = np.transpose(ranges)
    low, high = np.quantile(lows, 0.02), np.quantile(highs, 0.98)
    low, high = (low, high) if low < high else (lows.min(), highs.max())
    # Rounded, the range outlasts a few added or edited parts, and so does the index.
    step = 2 ** np.floor(np.log2(high - low or 1)) / 4
    limits = [float(step * np.floor(low / step)), float(step * np.ceil(high / step))]
    return Collection(items, {"name": name, "dtype": dtypes[0], "limits": limits})


def part_of(array: Any, key: Any = None) -> Pixels:
    """Return part of an array, or the array itself without loading it."""
    return array if key is None else array[key]


def name_in(origin: Mapping[str, Any], given: Any) -> str:
    """Return the name that a path, a name or a number has, or would have, in a collection."""
    if "folder" not in origin:
        return str(given)
    file = Path(given).expanduser()
    if file.is_absolute() or file.exists():
        # The file itself may be a link, into the folder or out of it.
        for candidate in (file.parent.resolve() / file.name, file.resolve()):
            if candidate.is_relative_to(origin["folder"]):
                return candidate.relative_to(origin["folder"]).as_posix()
        return str(file.resolve())
    return file.as_posix()


def file_stamp(file: Path) -> str:
    """Return a file's size and time of change, or nothing if it cannot be reached."""
    try:
        status = file.stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


def content_stamp(image: Pixels) -> str:
    """Return a hash of an image, which is read tile by tile."""
    parts = [digest(np.asarray(image[window])) for window in tiles(image.shape, TILE)]
    return digest(str(image.shape), *parts)


def digest(*parts: str | np.ndarray) -> str:
    """Return a short hexadecimal hash of texts and arrays."""
    state = hashlib.sha256()
    for part in parts:
        state.update(ascii(part).encode() if isinstance(part, str) else part.tobytes())
    return state.hexdigest()[:20]


def _survey(region: Item) -> tuple[str, str, IntensityRange]:
    """Return a region's stamp, type and range."""
    assert region.load is not None
    image = check_image(region.load())
    if math.prod(image.shape[:2]) <= TILE**2:
        image = np.asarray(image[:, :])
    return content_stamp(image), np.dtype(image.dtype).name, intensity_range(image)
