"""Describing an outlined object: without its neighbours, in every channel, at any rotation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
import shapely

from ...images import ChannelChoice, IntensityRange, LazyPlane, as_plane, intensity_range, to_rgb
from ...objects import from_boxes, paint
from ...progress import Progress, silent
from ..vectors import unit
from .appearance import COLUMNS
from .encoder import Arrays, Encoder, column
from .pictures import encode_thumbnail
from .textons import bands, learn_textons, responses, texton_vectors

MEASURED = ("size", "shape", "brightness", "pattern", "grain")
PER_CHANNEL = MEASURED[2:]
FEATURES = (*MEASURED, "mixture", "texture")
USUAL_SIDE, LONGEST_SIDE = 48, 192  # of an object, as it is looked at
CONTEXT = 0.2  # of its size, on each side of its thumbnail
OUTLINE_COLOUR = np.array([255, 210, 30], np.uint8)
RINGS, PIXELS = 3, 600


class Cutout(NamedTuple):
    """An outline on a plane."""

    plane: LazyPlane
    geometry: shapely.Geometry


def box_round(
    geometry: shapely.Geometry, shape: Sequence[int], context: float = CONTEXT
) -> list[int]:
    """Return (top, left, bottom, right) of an outline with its context, within an image."""
    low, high = np.reshape(geometry.bounds, (2, 2)) + 0.5
    margin = context * (high - low).max() + 1
    return (
        np.clip(np.round([low - margin, high + margin]), 0, shape[:2]).astype(int).ravel().tolist()
    )


@dataclass(frozen=True)
class CutoutEncoder(Encoder):
    """An encoder of `Cutout`s, which have `FEATURES` beside any others.

    Attributes
    ----------
    step
        The length that becomes one pixel, the same for all objects, so that their grain compares.
    calibrated
        Whether lengths are in the images' unit, and not in pixels.
    """

    step: float = 1.0
    calibrated: bool = False

    @property
    def names(self) -> list[str]:
        return [*FEATURES, *super().names]

    def recipe(self) -> list[object]:
        return [*super().recipe(), self.step, self.calibrated]

    def describe(self, source: Any, limits: IntensityRange | None = None) -> Arrays:
        """Return the measurements of a cutout. Any other image counts as one object."""
        if not isinstance(source, Cutout):
            plane = as_plane(source)
            source = Cutout(plane, from_boxes([[0, 0, *plane.shape[:2]]])[0])
        plane = source.plane if self.channels is None else self.channels.apply(source.plane)
        size = np.array(plane.image.pixel_size if self.calibrated else (1.0, 1.0))
        pixels, mask = _cut(plane, source.geometry, size / self.step)
        inside, details = pixels[mask], bands(pixels, mask)
        outline = shapely.transform(source.geometry, lambda points: points * size)
        description = {
            "size": np.log([outline.area, outline.length]),
            "shape": _shape(outline, mask),
            "brightness": np.stack([inside.mean(0), *np.percentile(inside, (10, 50, 90), 0)], 1),
            **_pattern_and_grain(pixels, details, mask),
            "pixels": responses(pixels, details, mask)[mask][:: 1 + mask.sum() // PIXELS],
        }
        shown = to_rgb(pixels, _display_range(source.plane, self.channels))
        if super().names:
            description |= self._other_features(shown, mask)
        edge = cv2.dilate(mask.view(np.uint8), None) > mask
        shown[edge] = shown[edge] // 2 + OUTLINE_COLOUR // 2
        return description | {"thumbnail": encode_thumbnail(shown[None])}

    def _other_features(self, shown: np.ndarray, mask: np.ndarray) -> Arrays:
        """Describe a picture of the object alone, on the colour of its surroundings."""
        alone = shown.copy()
        alone[~mask] = 0 if mask.all() else np.median(shown[~mask], 0)
        description = Encoder(self.features, self.describers).describe(alone, (0, 255))
        return {name: part for name, part in description.items() if name not in COLUMNS}

    def learn(self, sample: Sequence[Arrays], progress: Progress = silent) -> Self:
        """Return an encoder that knows the usual value and spread of every measurement."""
        model = super().learn(sample, progress).model
        pixels = [one["pixels"][:: 1 + len(sample) // 50] for one in sample]
        model |= learn_textons(np.concatenate(pixels))
        for name in MEASURED:
            values = np.stack([one[name] for one in sample])
            centre = np.median(values, 0)
            model[f"{name} usual"] = np.stack([centre, np.abs(values - centre).mean(0) + 1e-9])
        return replace(self, model=model)

    def encode(self, description: Arrays) -> Arrays:
        row = super().encode(description)
        for name in MEASURED:
            centre, spread = self.model[f"{name} usual"]
            # As an angle, a measurement gives a cosine that falls with the difference.
            angles = 0.7 * np.arcsinh((row.pop(name) - centre) / spread).clip(-3, 3)
            row[column(name)] = unit(np.stack([np.cos(angles), np.sin(angles)], -1).ravel())
        pixels = row.pop("pixels")
        vectors = texton_vectors(self.model, pixels, np.ones(len(pixels), np.float32))
        return row | {column("mixture"): vectors[0], column("texture"): vectors[1]}


@lru_cache(4)
def _display_range(plane: LazyPlane, channels: ChannelChoice | None) -> IntensityRange:
    """Return black and white for all the thumbnails of a plane, so that dim objects look dim."""
    plane = plane if channels is None else channels.apply(plane)
    return intensity_range(plane, per_channel=not plane.image.rgb)


def _cut(
    plane: LazyPlane, geometry: shapely.Geometry, zoom: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (rows, columns, channels) round an outline, rescaled, and which are inside it."""
    top, left, bottom, right = box = box_round(geometry, plane.shape)
    sides = np.array([bottom - top, right - left])
    if not sides.all():
        raise ValueError("it lies outside its image.")
    zoom = zoom * min(1, LONGEST_SIDE / (sides * zoom).max())
    shape = np.maximum(np.round(sides * zoom), 1).astype(int)
    source = plane[top:bottom, left:right] if sides.prod() < 2048**2 else _sparse(plane, box)
    block = np.nan_to_num(np.atleast_3d(source).astype(np.float32), posinf=0, neginf=0)
    method = cv2.INTER_AREA if zoom.max() < 1 else cv2.INTER_LINEAR
    own = shapely.transform(geometry, lambda points: points - (top, left))
    scaled = shapely.transform(own, lambda points: (points + 0.5) * shape / sides - 0.5)
    mask = paint([scaled], tuple(shape)) > 0
    if not mask.any():  # it is thinner than a pixel
        mask[*(np.round(shapely.get_coordinates(scaled)).astype(int).clip(0, shape - 1).T)] = True
    # OpenCV averages no more than four channels at once.
    channels = [
        cv2.resize(one, shape[::-1].tolist(), interpolation=method)
        for one in block.transpose(2, 0, 1)
    ]
    return np.dstack(channels), mask


def _sparse(plane: LazyPlane, box: list[int]) -> np.ndarray:
    """Return every so many pixels of a box that is too large to read."""
    top, left, bottom, right = box
    step = math.ceil(max(bottom - top, right - left) / 1024)
    return plane[top:bottom:step, left:right:step]


def _shape(outline: shapely.Geometry, mask: np.ndarray) -> np.ndarray:
    """Return elongation, solidity, roundness, thickness, and how many-cornered it is."""
    points = np.argwhere(mask) @ [1, 1j]
    points -= points.mean()
    radii = np.abs(points) + 1e-9
    # The magnitudes of complex moments do not change with a turn.
    moments = [
        abs(np.sum(radii**2 * (points / radii) ** n)) / np.sum(radii**2) for n in range(2, 6)
    ]
    thickness = _depth(mask).max() / math.sqrt(mask.sum())
    solidity, roundness = outline.area / outline.convex_hull.area, outline.area / outline.length**2
    return np.array([*moments, solidity, roundness, thickness])


def _pattern_and_grain(pixels: np.ndarray, by_size: list[np.ndarray], mask: np.ndarray) -> Arrays:
    """Return for each channel where its signal lies, and the size and spottiness of details."""
    inside = pixels[mask]
    spread = inside.std(0) + 1e-9
    standard = (inside - inside.mean(0)) / spread
    rings = np.array_split(np.argsort(_depth(mask)[mask], kind="stable"), RINGS)
    profile = [standard[ring].sum(0) / max(len(ring), 1) for ring in rings]
    offsets = np.argwhere(mask) @ [1, 1j]
    lopsided = np.abs((offsets - offsets.mean()) @ standard) / len(inside) ** 1.5
    others = standard.sum(1, keepdims=True) - standard
    with_others = np.mean(standard * others, 0) / (others.std(0) + 1e-6)
    pattern = [*profile, lopsided, np.cbrt(np.mean(standard * standard**2, 0)), with_others]
    details = np.stack([band[mask] for band in by_size[:3]]) / spread
    energies = np.sqrt(np.mean(details**2, 1)) + 1e-6
    spots = np.cbrt(np.mean(details[1] * details[1] ** 2, 0)) / energies[1]
    grain = [np.log(spread), *np.log(energies), np.log(energies[1] * spread), spots]
    return {"pattern": np.stack(pattern, 1), "grain": np.stack(grain, 1)}


def _depth(mask: np.ndarray) -> np.ndarray:
    padded = cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
