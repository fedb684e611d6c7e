"""The one loop over every plane of every image in folders, files and stacks."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from ..files import PathLike
from ..parallel import parallel_map
from ..progress import Progress, silent, track
from .lazy import Channels, LazyPlane
from .model import Image
from .opening import SUFFIXES, as_image, open_images
from .readers.zarr import is_zarr

Warn = Callable[[str], None]

# Tables, notes and annotations lie beside images, and nobody expects them to be counted.
NOT_IMAGES = (
    *(".csv", ".tsv", ".xls", ".xlsx", ".txt", ".md", ".log", ".html", ".doc", ".docx", ".pdf"),
    *(".json", ".geojson", ".xml", ".roi", ".zip", ".gz", ".detectors", ".finder", ".yaml"),
    *(".sleuth", ".sleuth-journal", ".sleuth-shm", ".sleuth-wal"),
    *(".db", ".ini", ".py", ".ipynb", ".ijm"),
)


def list_images(folder: PathLike, warn: Warn = warnings.warn) -> list[Path]:
    """Return the image files and OME-Zarr folders under a folder, sorted, without opening them.

    Links are followed, and hidden files left out. `warn` is told of each other thing passed over.
    """
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {folder}.")
    files = sorted(_walk(folder, warn), key=lambda file: file.parts)
    if not files:
        raise ValueError(f"{folder} holds no images. The formats read are {', '.join(SUFFIXES)}.")
    return files


def all_images(
    source: Any, *, relative: bool = False, warn: Warn = warnings.warn, progress: Progress = silent
) -> list[Image]:
    """Return every image of a source, from headers alone.

    Parameters
    ----------
    source
        A folder, a file, an `Image`, an array that is a stack along its first axis, or a list of
        folders, files, images and arrays of one plane.
    relative
        Name the files of a folder from there, and not by the path as it was given.
    warn
        Is told of each file that is passed over, and why.
    """
    return [as_image(each) for each in _open_all(source, relative, warn, progress)]


def map_planes[Result](
    function: Callable[..., Result],
    source: Any,
    *,
    channels: Channels = None,
    stage: str = "",
    warn: Warn = warnings.warn,
    progress: Progress = silent,
) -> Iterator[tuple[Image, tuple[int, ...], Result]]:
    """Yield ``(image, position, function(plane, progress=...))`` for every plane, in order.

    Small planes go to the workers whole. A slide is given to the function here, with the real
    `progress`, so that its tiles can be spread over them.

    Parameters
    ----------
    source
        As for `all_images`. Its list may also hold planes.
    channels
        Those that the function sees, as for `Image.plane`.
    warn
        Is told of each file that cannot be read, or for which the function raises a ValueError.

    Raises
    ------
    ValueError
        If there is no result at all.
    """
    places: list[tuple[Image | LazyPlane, tuple[int, ...]]] = [
        (each, position)
        for each in _open_all(source, False, warn, progress)
        for position in (each.positions() if isinstance(each, Image) else [each.position])
    ]
    attempt = partial(_attempt, function, channels)
    done, usable, failed = 0, False, dict[Image, list[tuple[tuple[int, ...], str]]]()
    progress(stage, 0, len(places))
    for is_slide, run in groupby(places, lambda place: as_image(place[0]).is_slide):
        group = list(run)
        # A plane keeps what it has decoded, so each is made only when its turn comes.
        planes = (each.plane(at) if isinstance(each, Image) else each for each, at in group)
        if is_slide or len(places) == 1:
            results: Iterable[Any] = (attempt(plane, progress) for plane in planes)
        else:
            results = parallel_map(attempt, planes)
        for result, (each, position) in zip(results, group, strict=True):
            if isinstance(result, ValueError):
                failed.setdefault(as_image(each), []).append((position, str(result)))
            else:
                usable = True
                yield as_image(each), position, result
            progress(stage, done := done + 1, len(places))
    causes = [_left_out(image, errors) for image, errors in failed.items()]
    if not usable:
        raise ValueError(" ".join(["There is no usable image.", *causes[:1]]))
    for cause in causes:
        warn(cause)


def _walk(folder: Path, warn: Warn) -> Iterator[Path]:
    # Links wait until the real folders are done, so that a file is named by its real path.
    waiting, seen = [folder], set()
    while waiting:
        parent = waiting.pop()
        if (real := parent.resolve()) in seen:
            warn(f"Left out {parent}: it links to a folder that is read already.")
            continue
        seen.add(real)
        if is_zarr(parent):
            yield parent
            continue
        try:
            with os.scandir(parent) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            warn(f"Left out {parent}: {error.strerror}.")
            continue
        if any(entry.name == "sleuth-index.json" for entry in entries) and parent != folder:
            continue
        for entry in entries:
            path = parent / entry.name
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            if entry.is_dir():
                waiting.insert(0 if entry.is_symlink() else len(waiting), path)
            elif path.suffix.lower() in SUFFIXES:
                yield path
            elif path.suffix.lower() not in NOT_IMAGES:
                warn(f"Left out {path}: its format is not read. Export it as an OME-TIFF.")


def _open_all(
    source: Any, relative: bool, warn: Warn, progress: Progress
) -> list[Image | LazyPlane]:
    if isinstance(source, str | os.PathLike | Image | LazyPlane):
        source = [source]
    elif not isinstance(source, Sequence | Iterator):
        if len(source.shape) not in (3, 4):
            raise ValueError(f"A stack of images has 3 or 4 axes, not the shape {source.shape}.")
        source = [Image.from_array(source, ["", *"yxs"][: len(source.shape)])]
    named: dict[Any, tuple[Any, str]] = {}
    for number, each in enumerate(source):
        if not isinstance(each, str | os.PathLike):
            named[number] = each, str(number)
            continue
        root = Path(each).expanduser()
        for file in list_images(root, warn) if root.is_dir() else [root]:
            short = file.relative_to(root.parent if file == root else root).as_posix()
            named[file.absolute()] = file, short if relative else str(file)

    images: list[Image | LazyPlane] = []
    errors = []
    for each, name in track(named.values(), "Opening images", progress):
        if not isinstance(each, Path):
            is_array = not isinstance(each, Image | LazyPlane)
            images.append(Image.from_array(each, name=name) if is_array else each)
            continue
        try:
            opened = open_images(each, name)
        except (OSError, ValueError) as error:
            errors.append(f"Left out {each}: {_cause(error, each)}")
        else:
            # Each file of an OME-TIFF set describes all of it: an image goes with its first.
            images += [x for x in opened if x.path == each.absolute() or x.path not in named]
    if not images:
        raise ValueError(" ".join(["There is no usable image.", *errors[:1]]))
    for cause in errors:
        warn(cause)
    return images


def _attempt[Result](
    function: Callable[..., Result],
    channels: Channels,
    plane: LazyPlane,
    progress: Progress = silent,
) -> Result | ValueError:
    """Return what a function makes of a plane or, for a bad file, the error."""
    try:
        return function(plane.select(channels), progress=progress)
    except (OSError, ValueError) as error:
        if plane.image.path is None:
            raise
        return ValueError(_cause(error, plane.image.path))


def _cause(error: Exception, file: Path) -> str:
    return str(error).removeprefix(f"Cannot read {file.name}: ")


def _left_out(image: Image, errors: list[tuple[tuple[int, ...], str]]) -> str:
    position, cause = errors[0]
    if len(errors) == len(image.positions()):
        return f"Left out {image.name}: {cause}"
    first = ", ".join(f"{axis} {at}" for axis, at in zip(image.axes, position, strict=True))
    return f"Left out {len(errors)} plane(s) of {image.name}, the first at {first}: {cause}"
