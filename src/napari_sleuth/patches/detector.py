"""One detector: its templates, and the patches that show what it finds."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..images import Image, LazyPlane
from .boxes import clip
from .features.cells import CellFeatures
from .features.contrast import Prominence
from .features.hog import hog_picture
from .features.resampling import Resampler

PATCH_SIDE = 48
PATCHES_KEPT = 5
# Scores are calibrated so that the best threshold is the first, and a usual hit the second.
DEFAULT_THRESHOLD, TYPICAL_SCORE = 0.5, 0.9


class Patch(NamedTuple):
    """A place where a detector fired while it was made."""

    image: int
    """The position of the image among those that the detector was made from."""
    source: str
    """The image's file or name, if it had one."""
    box: tuple[float, ...]
    picture: np.ndarray
    """A (48, 48, 3) uint8 thumbnail."""
    plane: tuple[int, ...] = ()
    """Its position in a stack."""

    @classmethod
    def cut(cls, image: int, plane: LazyPlane, resampler: Resampler, box: np.ndarray) -> Patch:
        """Return the patch in a box of the plane with this number."""
        inside, picture = clip(box, plane.shape).tolist(), resampler.thumbnail(box, PATCH_SIDE)
        return cls(image, source_name(plane.image), tuple(inside), picture, plane.position)


def source_name(image: Image) -> str:
    """Return what a patch calls its image: the file, with any series or well, or else its name."""
    return f"{image.path or image.name}{f' [{image.part}]' if image.part else ''}"


@dataclass(frozen=True, eq=False)
class Detector:
    """Linear templates for one kind of thing: one for each of its angles and shapes.

    A window's log-odds are its product with `weights`, plus `bias` and `size_bias`, less the
    penalties for an unusual colour, for sticking out of the image and for being faint.

    Attributes
    ----------
    name : str
    features : CellFeatures
        What it sees.
    weights : (templates, rows, columns, depth) array
    bias : (templates,) array
    extent : (templates, 2) array
        The height and width of the thing, in cells. It is centred in the window.
    first_level : int
    size_bias : (levels,) array
        One term for each level of the pyramid that is searched.
    probes, probe_bias : (templates, n, rows, columns, depth) and (templates, n) arrays
        Filters that are applied to hits only. The first four correct the box: its centre in
        units of its size, and the logarithms of its height and width. The others measure colour,
        scaled so that the examples lie within a distance of 1. There may be none.
    colour_penalty, border_penalty : float
        What a unit of colour distance beyond 1 costs, and what lying wholly outside would.
    overhang : (int, int)
        By how many cells a window may stick out of the image.
    overlap : float
        Of two hits that share more than this part of the smaller, the weaker is dropped.
    quality : float
        Higher is better: the rank score of discovery, or how many standard deviations above the
        background a held-out example scores.
    patches : tuple of Patch
    prominence : Prominence or None
        How far a hit must stand out from its image.
    """

    name: str
    features: CellFeatures
    weights: np.ndarray
    bias: np.ndarray
    extent: np.ndarray
    first_level: int
    size_bias: np.ndarray
    probes: np.ndarray
    probe_bias: np.ndarray
    colour_penalty: float = 0
    border_penalty: float = 0
    overhang: tuple[int, int] = (0, 0)
    overlap: float = 0.4
    quality: float = 0
    patches: tuple[Patch, ...] = field(default=())
    prominence: Prominence | None = None

    def __repr__(self) -> str:
        return f"Detector({self.name!r}, templates of shape {self.weights.shape})"

    @property
    def window(self) -> tuple[int, int]:
        """The size of the window in cells."""
        return self.weights.shape[1], self.weights.shape[2]

    @property
    def levels(self) -> range:
        """The levels of the pyramid that are searched."""
        return range(self.first_level, self.first_level + len(self.size_bias))

    @cached_property
    def fingerprint(self) -> bytes:
        """What tells it from any other detector, whatever their names."""
        return hashlib.sha256(self.weights.tobytes() + self.bias.tobytes()).digest()

    def picture(self) -> np.ndarray:
        """Draw the edges that the first template looks for, as a uint8 image."""
        return hog_picture(self.weights[0])
