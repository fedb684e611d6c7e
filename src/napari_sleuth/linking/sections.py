"""The objects of one plane, as lists of pixels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..objects.raster import covered
from ..progress import Progress, track

SIDE = 1 << 20  # more than any plane has rows or columns


@dataclass(frozen=True)
class Sections:
    """What one plane shows of each of its objects.

    Attributes
    ----------
    keys : (n,) array
        What the plane calls them.
    owners, pixels : (m,) and (m, 2) arrays
        Each covered pixel's object, as its place in `keys`, and its row and column.
    values : (m, channels) array
        The image at those pixels. Without an image there are no channels.
    darkest : (channels,) array
        The level of the plane's background.
    shape
        The plane's rows and columns, or `SIDE` if they are unknown.
    """

    keys: np.ndarray
    owners: np.ndarray
    pixels: np.ndarray
    values: np.ndarray
    darkest: np.ndarray
    shape: tuple[int, ...]

    @classmethod
    def of(cls, objects: Any, image: np.ndarray | None) -> Self:
        """Read a label image, or geometries by key. Those that cover no pixel are kept too."""
        if isinstance(objects, Mapping):
            shape = (SIDE, SIDE) if image is None else image.shape[:2]
            keys, owners, pixels = _rasterise(objects, shape)
        else:
            labels = _checked(np.asarray(objects), image)
            shape, pixels = labels.shape, np.argwhere(labels)
            keys, owners = np.unique(labels[tuple(pixels.T)].astype(np.int64), return_inverse=True)
        if image is None:
            return cls(keys, owners, pixels, np.empty((len(pixels), 0)), np.empty(0), shape)
        image, step = np.atleast_3d(image), 1 + max(shape) // 64
        sample = _finite(image[::step, ::step].astype(float))
        darkest = np.quantile(sample, 0.02, axis=(0, 1))
        return cls(keys, owners, pixels, image[tuple(pixels.T)].astype(float), darkest, shape)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def areas(self) -> np.ndarray:
        """The number of pixels of each."""
        return np.bincount(self.owners, minlength=len(self))

    @cached_property
    def centres(self) -> np.ndarray:
        """The (n, 2) centroids."""
        return self.means(self.pixels)

    @cached_property
    def brightness(self) -> np.ndarray:
        """The (n, channels) logarithm of the mean over the background."""
        heights = np.maximum(self.means(_finite(self.values - self.darkest)), 0)
        return np.log(heights + 0.05 * heights.sum(axis=0) / max(len(self), 1) + 1e-30)

    @cached_property
    def elongation(self) -> np.ndarray:
        """An (n, 2) vector that is 0 for a disc, near 1 long for a rod, and turns twice as fast."""
        down, across = (self.pixels - self.centres[self.owners]).T
        moments = self.means(np.column_stack([down**2, across**2, down * across]))
        axial, diagonal = moments[:, 0] - moments[:, 1], 2 * moments[:, 2]
        return np.column_stack([axial, diagonal]) / (moments[:, :2].sum(axis=1)[:, None] + 1)

    @cached_property
    def clearance(self) -> np.ndarray:
        """How many pixels lie between each and the plane's border."""
        gaps = np.minimum(self.pixels, np.subtract(self.shape, 1) - self.pixels)
        least = np.full(len(self), SIDE)
        np.minimum.at(least, self.owners, np.minimum(*gaps.T))
        return least

    def means(self, values: np.ndarray) -> np.ndarray:
        """Return each object's mean of (m, k) values."""
        sums = [np.bincount(self.owners, column, len(self)) for column in values.T]
        return np.reshape(sums, (values.shape[1], len(self))).T / self.areas[:, None]

    def overlaps(self, other: Self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the pairs of our and the other's objects that share pixels, and how many."""
        codes = np.concatenate([self.pixels, other.pixels]) @ (SIDE, 1)
        shared, places = np.unique(codes, return_inverse=True)
        ours, theirs = (
            sparse.csr_array((np.ones(len(at)), (each.owners, at)), (len(each), len(shared)))
            for each, at in zip((self, other), np.split(places, [len(self.pixels)]), strict=True)
        )
        common = (ours @ theirs.T).tocoo()
        return common.row, common.col, common.data


def length(planes: Any) -> int:
    """Return the number of planes. A zarr array has no `len`."""
    return planes.shape[0] if getattr(planes, "shape", ()) else len(planes)


def read_sections(planes: Any, image: Any, stage: str, progress: Progress) -> Iterator[Sections]:
    """Yield the sections of each plane, reading one plane at a time."""
    for number in track(range(length(planes)), stage, progress):
        yield Sections.of(planes[number], None if image is None else np.asarray(image[number]))


def _checked(labels: np.ndarray, image: np.ndarray | None) -> np.ndarray:
    if labels.ndim != 2:
        raise ValueError(
            f"The planes must be (n, rows, columns) labels, but one has the shape {labels.shape}."
        )
    if image is not None and labels.shape != image.shape[:2]:
        raise ValueError(
            f"The planes do not match the image: labels have {labels.shape} pixels, "
            f"and the image {image.shape[:2]}."
        )
    if labels.dtype.kind not in "iuf" or labels.min(initial=0) < 0 or _has_fractions(labels):
        raise ValueError(
            "Labels must be whole numbers from 0, one for each object of a plane. "
            "skimage.measure.label makes them from a plane's mask."
        )
    return labels


def _finite(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, posinf=0, neginf=0)


def _has_fractions(labels: np.ndarray) -> bool:
    return labels.dtype.kind == "f" and not (np.isfinite(labels).all() and not (labels % 1).any())


def _rasterise(
    objects: Mapping[int, Any], shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    geometries = list(objects.values())
    runs, starts = covered(geometries, (slice(0, shape[0]), slice(0, shape[1])))
    owners = np.repeat(np.arange(len(geometries)), np.diff(starts))
    for speck in np.flatnonzero(np.diff(starts) == 0):
        centre = np.round(geometries[speck].centroid.coords[0]).astype(int)
        row, column = centre.clip(0, np.subtract(shape, 1))
        runs, owners = np.vstack([runs, (row, column, column + 1)]), np.append(owners, speck)
    rows, firsts, lasts = runs.T
    lengths = lasts - firsts
    columns = np.arange(lengths.sum()) + np.repeat(lasts - np.cumsum(lengths), lengths)
    pixels = np.column_stack([np.repeat(rows, lengths), columns])
    return np.array(list(objects), np.int64), np.repeat(owners, lengths), pixels
