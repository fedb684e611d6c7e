"""What can be indexed: the files of a folder, crops of an array, or bare vectors."""

import hashlib
import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from stat import S_ISDIR
from typing import Any

import numpy as np

from ..files import PathLike
from ..images import (
    Channels,
    Image,
    IntensityRange,
    LazyPlane,
    as_image,
    as_plane,
    intensity_range,
    list_images,
    open_images,
    tiles,
)
from ..images.pictures import TILE
from ..images.readers import pillow
from ..parallel import parallel_map
from ..progress import Progress, silent, track
from .describing.pictures import MOST_PIXELS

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
        Returns its `Image` or its plane.
    place
        Where it lies, as JSON values, for whoever made the collection.
    """

    name: str
    stamp: str
    load: Callable[[], Any] | None = None
    place: Any = None

    @property
    def key(self) -> str:
        """Text that stands for this content under this name."""
        return f"{self.stamp}/{self.name}"

    @property
    def own_stamp(self) -> str:
        """The stamp of the pixels alone."""
        return self.stamp.partition("+")[0]

    def with_vectors(self, *vectors: np.ndarray) -> Item:
        """Return the item with a stamp that also changes when its given vectors do."""
        return Item(self.name, f"{self.stamp}+{digest(*vectors)}", self.load, self.place)


@dataclass(frozen=True)
class Collection:
    """Items, with the JSON values that say where they come from.

    Attributes
    ----------
    origin
        Has "folder" for files. For crops it has "name", and "dtype" and "limits": the values
        taken as black and white in all of them.
    passed_over
        Why each other thing in a folder is not an item.
    """

    items: Sequence[Item]
    origin: dict[str, Any] = field(default_factory=dict)
    passed_over: dict[str, str] = field(default_factory=dict)


def from_folder(folder: PathLike, progress: Progress = silent) -> Collection:
    """Return the images under a folder, named by their relative paths."""
    root, notes = Path(folder).expanduser().resolve(), list[str]()
    files = dict.fromkeys(list_images(root, notes.append))
    items = []
    for file in track(files, "Listing images", progress):
        name, stamp = "/".join(file.parts[len(root.parts) :]), file_stamp(file)
        parts = [""]
        if file.suffix.lower() not in pillow.SUFFIXES:  # those hold one image, and need no opening
            with suppress(OSError, ValueError):  # it will fail again, and be listed then
                # Each file of an OME-TIFF set describes all of it: an image goes with its first.
                parts = [x.part for x in open_images(file) if x.path == file or x.path not in files]
        for part in parts:
            label = part_name(name, part)
            place = {"file": name, "part": part} if part else None
            items.append(Item(label, stamp, partial(open_part, file, part), place))
    left_out = dict(note.removeprefix("Left out ").rsplit(": ", 1) for note in notes)
    origin = {"folder": str(root)}
    return Collection(items, origin, {os.path.relpath(f, root): why for f, why in left_out.items()})


def part_name(file: str, part: str) -> str:
    """Return what an index calls a series or a well of a file."""
    return f"{file} [{part.replace('/', ' ')}]" if part else file


def open_part(file: Path, part: str = "") -> Image:
    """Return the only image of a file, or one of its series or wells."""
    if not part:
        return as_image(file)
    for image in open_images(file):
        if image.part == part:
            return image
    raise ValueError(f"{file.name} no longer holds “{part}”.")


def from_stack(stack: Any, channels: Channels = None, progress: Progress = silent) -> Collection:
    """Return the images along the first axis of an array or in a list, named by their numbers."""
    count = stack.shape[0] if hasattr(stack, "shape") else len(stack)
    # The rows of one colour image would pass for a stack of narrow ones.
    if not count or np.ndim(stack[0]) < 2 or np.shape(stack[0])[1:] in ((3,), (4,)):
        raise ValueError("Give a folder, or a stack of images along the first axis.")
    slices = [Item(str(n), "", partial(_slice_of, stack, n, channels)) for n in range(count)]
    return from_crops(f"stack {digest(np.asarray(stack[0]))}", slices, progress)


def from_slices(
    name: str, image: Image, channels: Channels = None, progress: Progress = silent
) -> Collection:
    """Return every plane of an image."""
    slices = [
        crop_item(_slice_name(position), image.plane(position, channels))
        for position in image.positions()
    ]
    return from_crops(f"slices of {name}", slices, progress)


def from_tiles(
    name: str, source: Any, size: int, channels: Channels = None, progress: Progress = silent
) -> Collection:
    """Return the square tiles of a plane, or of every plane of an image."""
    if isinstance(source, Image) and source.axes:
        planes = {f" of {_slice_name(at)}": source.plane(at, channels) for at in source.positions()}
    else:
        planes = {"": as_plane(source, channels)}
    boxes = tile_boxes(next(iter(planes.values())).shape, size, len(planes))
    crops = [
        crop_item(tile + of_slice, plane, box)
        for of_slice, plane in planes.items()
        for tile, box in boxes.items()
    ]
    return from_crops(f"{size} px tiles of {name}", crops, progress)


def crop_item(name: str, plane: LazyPlane, box: Sequence[int] | None = None) -> Item:
    """Return a plane, or its part in a box (top, left, bottom, right), with no stamp yet."""
    box = [0, 0, *plane.shape[:2]] if box is None else [*map(int, box)]
    return Item(name, "", partial(crop, plane, box), {"plane": [*plane.position], "box": box})


def crop(plane: LazyPlane, box: Sequence[int]) -> LazyPlane:
    """Return a box on a plane, at the coarsest level that shows enough of it."""
    if list(box) == [0, 0, *plane.shape[:2]]:
        # A plane keeps what it has decoded, so each use gets a new one.
        return plane.image.plane(plane.position, plane.chosen)
    corners, (rows, columns) = np.reshape(box, (2, 2)), plane.shape[:2]
    share = np.prod(corners[1] - corners[0]) / (rows * columns)
    coarse = replace(plane, level=plane.image.level_for(MOST_PIXELS / share))
    window = np.round(corners * np.divide(coarse.shape[:2], (rows, columns))).astype(int)
    return coarse.crop(*map(slice, *window.tolist()))


def tile_boxes(shape: tuple[int, ...], size: int, planes: int = 1) -> dict[str, tuple[int, ...]]:
    """Return each tile's name and box. The last ones move inwards, to have the full size."""
    if size < SMALLEST_TILE:
        raise ValueError(f"A tile must be at least {SMALLEST_TILE} pixels wide, not {size}.")
    if (count := planes * math.ceil(shape[0] / size) * math.ceil(shape[1] / size)) > MOST_TILES:
        raise ValueError(f"{count:,} tiles are over the limit of {MOST_TILES:,}. Make them larger.")
    boxes = (
        (max(rows.stop - size, 0), max(columns.stop - size, 0), rows.stop, columns.stop)
        for rows, columns in tiles(shape, size)
    )
    return {f"tile {box[0]}, {box[1]}": box for box in boxes}


def from_crops(name: str, crops: Sequence[Item], progress: Progress = silent) -> Collection:
    """Return parts of one array, stamped by their content.

    They share one intensity range, so that the noise of an empty part is not made to look bright.
    """
    if not crops:
        raise ValueError(f"There is nothing to index in “{name}”.")
    surveys = list(parallel_map(_survey, crops, "Checking pixels", progress))
    stamps, dtypes, ranges = zip(*surveys, strict=True)
    items = [replace(part, stamp=stamp) for part, stamp in zip(crops, stamps, strict=True)]
    lows, highs = np.transpose(ranges)
    low, high = np.quantile(lows, 0.02), np.quantile(highs, 0.98)
    low, high = (low, high) if low < high else (lows.min(), highs.max())
    # Rounded, the range outlasts a few added or edited parts, and so does the index.
    step = 2 ** np.floor(np.log2(high - low or 1)) / 4
    limits = [float(step * np.floor(low / step)), float(step * np.ceil(high / step))]
    return Collection(items, {"name": name, "dtype": dtypes[0], "limits": limits})


def _slice_name(position: tuple[int, ...]) -> str:
    return f"slice {', '.join(map(str, position))}"


def _slice_of(stack: Any, number: int, channels: Channels) -> LazyPlane:
    return as_plane(stack[number], channels)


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
        # The chunks of a Zarr are replaced within its subfolders, which changes their times.
        folders = [folder for folder, _, _ in os.walk(file)] if S_ISDIR(status.st_mode) else []
        times = [status.st_mtime_ns, *(Path(folder).stat().st_mtime_ns for folder in folders)]
    except OSError:
        return ""
    return f"{status.st_size} {max(times)}"


def content_stamp(plane: Any) -> str:
    """Return a hash of a plane, which is read tile by tile."""
    parts = [digest(np.asarray(plane[window])) for window in tiles(plane.shape, TILE)]
    return digest(str(plane.shape), *parts)


def digest(*parts: str | np.ndarray) -> str:
    """Return a short hexadecimal hash of texts and arrays."""
    state = hashlib.sha256()
    for part in parts:
        state.update(ascii(part).encode() if isinstance(part, str) else part.tobytes())
    return state.hexdigest()[:20]


def _survey(part: Item) -> tuple[str, str, IntensityRange]:
    """Return a part's stamp, type and range."""
    assert part.load is not None
    image = part.load()
    if math.prod(image.shape[:2]) <= TILE**2:
        image = np.asarray(image[:, :])
    return content_stamp(image), np.dtype(image.dtype).name, intensity_range(image)
