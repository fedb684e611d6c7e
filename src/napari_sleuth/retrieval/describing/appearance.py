"""What an index keeps of an item's looks, beside its vectors: a thumbnail, keypoints and size."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...images import LazyPlane
from ...images.pictures import ORIENTATIONS
from .keypoints import Keypoints
from .pictures import decode_thumbnail, montage_grid

COLUMNS = ("thumbnail", "frames", "signatures", "extent")


def extent_of(planes: list[LazyPlane]) -> np.ndarray:
    """Return the rows, columns, EXIF orientation, number and positions of the planes described."""
    positions = [at for plane in planes for at in plane.position]
    return np.array([*planes[0].shape[:2], planes[0].image.orientation, len(planes), *positions])


@dataclass(frozen=True)
class Appearance:
    """One item's part of those of `COLUMNS` that its index has. Version 1 has only the first."""

    row: Mapping[str, np.ndarray]

    @cached_property
    def thumbnail(self) -> np.ndarray:
        """Its small RGB picture."""
        return decode_thumbnail(self.row["thumbnail"])

    @property
    def keypoints(self) -> Keypoints:
        """Its keypoints, of which an index with neither BOW nor VLAD has none."""
        if "frames" not in self.row:
            return Keypoints(np.zeros((0, 4), np.float16), np.zeros((0, 16), np.uint8))
        return Keypoints(self.row["frames"], self.row["signatures"])

    @property
    def area(self) -> int:
        """The pixels of a plane."""
        return int(self.row["extent"][:2].prod())

    def in_image(self, fractions: np.ndarray) -> tuple[tuple[int, ...], np.ndarray]:
        """Return the plane and stored coordinates of (n, 2) fractions of the thumbnail's sides."""
        rows, columns, orientation, count, *positions = self.row["extent"].tolist()
        grid = np.array(montage_grid(count))
        cell = (fractions.mean(0) * grid).astype(int).clip(0, grid - 1)
        down, across = (fractions * grid - cell).T
        mirrored, turns = ORIENTATIONS.get(orientation, (0, 0))
        for _ in range(turns):
            down, across = across, 1 - down
        points = np.column_stack([down, 1 - across if mirrored else across]) * (rows, columns)
        plane = np.reshape(positions, (count, -1))[min(cell[0] * grid[1] + cell[1], count - 1)]
        return tuple(plane.tolist()), points - 0.5


@dataclass(frozen=True)
class Appearances:
    """Those of all items: the stored columns, where each item starts in them, and how to cut."""

    columns: Mapping[str, np.ndarray]
    starts: Mapping[str, np.ndarray]
    row: Callable[[str, int], np.ndarray]

    def __getitem__(self, item: int) -> Appearance:
        return Appearance({name: self.row(name, item) for name in COLUMNS if name in self.columns})

    @property
    def has_keypoints(self) -> bool:
        """Whether the index has them."""
        return "signatures" in self.columns

    @property
    def signatures(self) -> tuple[np.ndarray, np.ndarray]:
        """The signatures of all keypoints, and where each item's start."""
        return self.columns["signatures"], self.starts["signatures"]

    @cached_property
    def usual_area(self) -> float:
        """The median of the items' areas."""
        extents, starts = self.columns["extent"], self.starts["extent"][:-1]
        return float(np.median(extents[starts] * extents[starts + 1]))
