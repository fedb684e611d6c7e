"""The finder file: a ZIP archive of one JSON header and raw arrays."""

import io
import json
import math
import zipfile
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from ..files import check_size, parse_json, unpack
from ..images import ChannelChoice
from . import network
from .description import LOOKS, SHAPE, SUPPORT, Description
from .exposure import LEAST_BLOCK, MOST_BLOCK, Contrast
from .scoring import Kind
from .targets import map_count

if TYPE_CHECKING:
    from .model import Finder

SUFFIX = ".finder"
FORMAT, VERSION = "napari-sleuth finder", 1
MOST_BYTES = 2**25
MOST_CHANNELS, MOST_CLASSES, MOST_EXAMPLES = 64, 32, 200


class _NewerFile(Exception):
    pass


def pack(finder: "Finder") -> bytes:
    """Return the file of a finder. The same finder gives the same bytes."""
    header = {
        "format": FORMAT,
        "version": VERSION,
        "channels": finder.channels.to_json(),
        "classes": finder.classes,
        "examples": [len(kind.examples.shape) for kind in finder.kinds],
        "wrong": len(finder.wrong.shape),
        "block": finder.block,
        "holes": finder.holes,
    }
    names = network.shapes(1, 1)  # for their order
    arrays = [*finder.contrast, *(finder.weights[name] for name in names)]
    arrays += [part for kind in finder.kinds for part in (*kind.examples, kind.typical)]
    arrays += finder.wrong
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("header.json"), json.dumps(header))
        numbers = b"".join(array.astype("<f4").tobytes() for array in arrays)
        archive.writestr(zipfile.ZipInfo("arrays.f32"), numbers)
    return file.getvalue()


def unpack_finder(data: bytes, name: str) -> dict[str, Any]:
    """Return the fields of a finder, or raise a ValueError that says what is wrong."""
    try:
        check_size(len(data), MOST_BYTES)
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _read(archive)
    except _NewerFile as newer:
        raise ValueError(
            f"{name} has format version {newer}, and this release reads up to {VERSION}. "
            "Upgrade napari-sleuth to open it."
        ) from None
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
        *(ArithmeticError, LookupError, TypeError, ValueError),
    ) as error:
        raise ValueError(
            f"{name} is damaged or is not a finder file ({error}). "
            "Copy it again, or train and save the finder anew."
        ) from error


def _read(archive: zipfile.ZipFile) -> dict[str, Any]:
    header = parse_json(next(unpack(archive, [archive.getinfo("header.json")], MOST_BYTES)))
    _require(header["format"] == FORMAT, "it has another format")
    if header["version"] > VERSION:
        raise _NewerFile(header["version"])
    channels, classes = ChannelChoice.from_json(header["channels"]), header["classes"]
    counts, block = header["examples"], header["block"]
    _require(
        isinstance(classes, list)
        and all(isinstance(name, str) for name in classes)
        and 0 < len(set(classes)) == len(classes) == len(counts) <= MOST_CLASSES
        and all(type(count) is int and 0 < count <= MOST_EXAMPLES for count in counts)
        and header["wrong"] in range(MOST_EXAMPLES + 1)
        and len(channels) <= MOST_CHANNELS
        and type(block) is int
        and LEAST_BLOCK <= block <= MOST_BLOCK,
        "its header is not valid",
    )
    numbers = np.frombuffer(
        next(unpack(archive, [archive.getinfo("arrays.f32")], MOST_BYTES)), "<f4"
    )
    _require(bool((abs(numbers) < 1e4).all()), "some weights are out of range")
    used = 0

    def take(*shape: int) -> np.ndarray:
        nonlocal used
        used += (size := math.prod(shape))
        return numbers[used - size : used].reshape(shape).astype(np.float32)

    contrast = Contrast(take(len(channels)), take(len(channels)))
    seen = int(np.count_nonzero(contrast.signs))
    _require(seen > 0 and set(contrast.signs) <= {-1, 0, 1}, "its contrast is not valid")
    shapes = network.shapes(seen, map_count(len(classes)))
    weights = {name: take(*shape) for name, shape in shapes.items()}
    widths = SHAPE, LOOKS * seen, SUPPORT
    kinds = tuple(
        Kind(Description(*(take(count, width) for width in widths)), take(2, sum(widths)))
        for count in counts
    )
    wrong = Description(*(take(header["wrong"], width) for width in widths))
    _require(
        all((abs(kind.examples.shape) < 20).all() and kind.typical[1].min() >= 0 for kind in kinds),
        "its examples are not valid",
    )
    _require(used == len(numbers), "its header and its weights disagree")
    return {
        "channels": channels,
        "classes": tuple(classes),
        "block": block,
        "holes": bool(header["holes"]),
        "contrast": contrast,
        "weights": weights,
        "kinds": kinds,
        "wrong": wrong,
    }


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
