"""The detector file: a ZIP archive of one JSON header and raw arrays."""

import json
import math
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..files import PathLike, atomic_write, unpack
from ..images import ChannelChoice
from .detector import PATCH_SIDE, Detector, Patch
from .features.cells import CellFeatures
from .features.contrast import Prominence
from .features.tokens import Tokens

SUFFIX = ".detectors"
FORMAT, VERSION = "napari-sleuth detectors", 2

_ARRAYS = ("weights", "bias", "extent", "size_bias", "probes", "probe_bias")
_NUMBERS = ("colour_penalty", "border_penalty", "overlap", "quality")
_SETTINGS = ("cell", "colour", "levels_per_octave", "short_side", "headroom")
_MOST_BYTES, _MOST_HEADER_BYTES = 2**31, 2**26
_MOST_CELLS, _MOST_OCTAVES = 256, 20


class _NewerFile(Exception):
    pass


def write_detectors(path: PathLike, detectors: Sequence[Detector]) -> None:
    """Write detectors atomically."""
    tokens = list(dict.fromkeys(filter(None, (each.features.tokens for each in detectors))))
    header = {
        "format": FORMAT,
        "version": VERSION,
        "tokens": [
            {"model": t.model, "pitch": t.pitch, "limit": t.limit, "shape": t.projection.shape}
            for t in tokens
        ],
        "detectors": [_entry(detector, tokens) for detector in detectors],
    }
    numbers = [each.projection for each in tokens]
    numbers += [getattr(detector, name) for detector in detectors for name in _ARRAYS]
    pictures = [patch.picture for detector in detectors for patch in detector.patches]
    with atomic_write(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr("header.json", json.dumps(header), zipfile.ZIP_DEFLATED)
        archive.writestr("arrays.f32", b"".join(array.astype("<f4").tobytes() for array in numbers))
        pixels = b"".join(picture.tobytes() for picture in pictures)
        archive.writestr("patches.u8", pixels, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_detectors(path: PathLike) -> list[Detector]:
    """Read detectors, or raise a ValueError that says what is wrong with the file."""
    path = Path(path)
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive)
        except _NewerFile as newer:
            raise ValueError(
                f"{path.name} has format version {newer}, and this release reads up to {VERSION}. "
                "Upgrade napari-sleuth to open it."
            ) from None
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
            *(ArithmeticError, LookupError, TypeError, ValueError),
        ) as error:
            raise ValueError(
                f"{path.name} is damaged or is not a detector file ({error}). "
                "Copy it again, or train and save the detectors anew."
            ) from error


def _entry(detector: Detector, tokens: list[Tokens]) -> dict:
    features = detector.features
    return {
        "name": detector.name,
        "shapes": {name: getattr(detector, name).shape for name in _ARRAYS},
        "first_level": detector.first_level,
        "overhang": detector.overhang,
        "tokens": tokens.index(features.tokens) if features.tokens else None,
        "features": {name: getattr(features, name) for name in _SETTINGS},
        "channels": features.channels.to_json(),
        "prominence": detector.prominence and asdict(detector.prominence),
        **{name: float(getattr(detector, name)) for name in _NUMBERS},
        "patches": [
            # The file is made to be shared, so it does not tell where the images were kept.
            {
                "image": patch.image,
                "source": PureWindowsPath(patch.source).name,
                "box": patch.box,
                "plane": patch.plane,
            }
            for patch in detector.patches
        ],
    }


def _read(archive: zipfile.ZipFile) -> list[Detector]:
    header = json.loads(_member(archive, "header.json", _MOST_HEADER_BYTES))
    _require(header["format"] == FORMAT, "it has another format")
    if header["version"] > VERSION:
        raise _NewerFile(header["version"])
    if header["version"] == 1:
        _upgrade(header)
    numbers = np.frombuffer(_member(archive, "arrays.f32", _MOST_BYTES), "<f4")
    _require(bool(np.isfinite(numbers).all()), "some weights are not numbers")
    pixels = np.frombuffer(_member(archive, "patches.u8", _MOST_BYTES), np.uint8)
    pictures = pixels.reshape(-1, PATCH_SIDE, PATCH_SIDE, 3)

    detectors, used, shown = [], 0, 0

    def take(shape: list[int]) -> np.ndarray:
        nonlocal used
        array = numbers[used : used + math.prod(shape)].reshape(shape).astype(np.float32)
        used += array.size
        return array

    tokens = [
        Tokens(
            str(entry["model"]), float(entry["pitch"]), take(entry["shape"]), float(entry["limit"])
        )
        for entry in header.get("tokens", ())
    ]
    for entry in header["detectors"]:
        fields: dict[str, Any] = {name: float(entry[name]) for name in _NUMBERS}
        fields |= {name: take(entry["shapes"][name]) for name in _ARRAYS}
        features = CellFeatures(
            ChannelChoice.from_json(entry["channels"]),
            tokens=None if entry.get("tokens") is None else tokens[entry["tokens"]],
            **entry["features"],
        )
        _check_features(features)
        if (known := entry["prominence"]) is not None:
            ratios = tuple(map(float, known["ratios"]))
            step, noise = float(known["step"]), float(known["noise"])
            fields["prominence"] = Prominence(int(known["channel"]), step, ratios, noise)
        patches = []
        for patch in entry["patches"]:
            top, left, bottom, right = map(float, patch["box"])
            box = top, left, bottom, right
            image, plane = int(patch["image"]), tuple(map(int, patch.get("plane", ())))
            patches.append(Patch(image, str(patch["source"]), box, pictures[shown], plane))
            shown += 1
        rows, columns = map(int, entry["overhang"])
        detector = Detector(
            name=str(entry["name"]),
            features=features,
            first_level=int(entry["first_level"]),
            overhang=(rows, columns),
            patches=tuple(patches),
            **fields,
        )
        _check_detector(detector)
        detectors.append(detector)
    _require(used == len(numbers), "its header and its weights disagree")
    return detectors


def _upgrade(header: dict) -> None:
    """Version 1 had one set of features for all, and knew only the number of channels."""
    count = header["features"].pop("channels")
    _require(0 < count <= _MOST_CELLS, "its features are out of range")
    shared = {"features": header["features"], "channels": ChannelChoice.unnamed(count).to_json()}
    for entry in header["detectors"]:
        entry |= shared | {"prominence": None}


def _member(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    return next(unpack(archive, [archive.getinfo(name)], most))


def _check_features(features: CellFeatures) -> None:
    counts = [features.cell, features.levels_per_octave]
    _require(
        all(isinstance(count, int) and 0 < count <= _MOST_CELLS for count in counts)
        and isinstance(features.colour, bool)
        and (features.short_side is None or 0 < features.short_side <= 2**14)
        and 0 <= features.headroom <= 2**14,
        "its features are out of range",
    )


def _check_detector(detector: Detector) -> None:
    """Compiled code does not check its indices, so every shape is checked here."""
    templates, rows, columns, depth = detector.weights.shape
    features, prominence = detector.features, detector.prominence
    probes, tokens = detector.probes.shape[1], features.tokens
    _require(
        depth == features.depth
        and (not tokens or (tokens.projection.ndim == 2 and 0 < tokens.limit <= 1))
        and (not tokens or 0.5 <= tokens.pitch <= 2**_MOST_OCTAVES)
        and (not prominence or 0 <= prominence.channel < len(features.channels))
        and (not prominence or 0.5 <= prominence.step <= 2**_MOST_OCTAVES)
        and (
            not prominence
            or (len(prominence.ratios) == 3 and all(map(math.isfinite, prominence.ratios)))
        )
        and templates > 0
        and 0 < min(rows, columns) <= max(rows, columns) <= _MOST_CELLS
        and (detector.bias.shape, detector.extent.shape) == ((templates,), (templates, 2))
        and detector.probes.shape == (templates, probes, rows, columns, depth)
        and detector.probe_bias.shape == (templates, probes)
        and probes not in (1, 2, 3)
        and detector.size_bias.ndim == 1
        and 0 <= detector.levels.start < detector.levels.stop
        and detector.levels.stop <= _MOST_OCTAVES * features.levels_per_octave
        and 0 <= min(detector.overhang) <= max(detector.overhang) <= _MOST_CELLS
        and bool((detector.extent > 0).all())
        and all(math.isfinite(getattr(detector, name)) for name in _NUMBERS),
        f"the parts of detector {detector.name!r} do not fit together",
    )


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
