"""An image: planes along named axes, with channel names and a pixel size."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np

from .arrays import Pixels, check_levels
from .colours import on_white
from .lazy import CHANNEL_DIMS, Channels, LazyPlane
from .units import PIXEL, in_unit, unit_symbol

RGB = ("red", "green", "blue")
MOST_CHANNELS = 10_000
SLIDE_PIXELS = 4096**2


@dataclass(frozen=True, eq=False)
class Image:
    """The pixels of a file, an array or a layer, and what they mean.

    Nothing is read until a plane is sliced. Coordinates are (row, column) of the pixels as they
    are stored, and values are those stored, whatever table displays them.

    Attributes
    ----------
    levels
        The stored arrays, each at a lower resolution than the one before.
    dims
        The name of each of their axes: "y" and "x", "c" for channels, "s" for the samples of a
        colour, and any other for an axis of planes.
    name
        What tables and messages call the image.
    path, part
        Its file, and which series or well it is if the file holds several.
    channels
        The names of the channels. Those left out are numbered.
    pixel_size, unit
        The (row, column) size of a pixel.
    spacing
        The step and its unit along those of `axes` for which it is known.
    convert
        Turns stored (rows, columns, samples) into channels, for alpha, inks and palettes.
    orientation
        The EXIF code of how to turn the image upright. Only pictures of it are turned.
    colours
        The RGB colour, from 0 to 1, in which the file displays each channel, if it says.
    """

    levels: Sequence[Pixels] = field(repr=False)
    dims: tuple[str, ...]
    name: str = "image"
    path: Path | None = None
    part: str = ""
    channels: tuple[str, ...] = ()
    pixel_size: tuple[float, float] = (1.0, 1.0)
    unit: str = PIXEL
    spacing: Mapping[str, tuple[float, str]] = field(default_factory=dict)
    convert: Callable[[np.ndarray], np.ndarray] | None = field(default=None, repr=False)
    orientation: int = 1
    colours: tuple[tuple[float, ...], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        shape, dims = tuple(self.levels[0].shape), self.dims
        if len(dims) != len(shape) or len(set(dims)) < len(dims) or not {"y", "x"} <= set(dims):
            raise ValueError(f"The axes {', '.join(dims)} do not fit an image of shape {shape}.")
        if self.stored_channels > MOST_CHANNELS:
            raise ValueError(
                f"An image of shape {shape} is over the limit of {MOST_CHANNELS:,} channels."
            )
        count = self._sample.shape[2]
        is_colour = count == 3 and self.sizes.get("c", 1) == 1
        names = [*self.channels] if len(self.channels) == count else [""] * count
        names = [*RGB] if is_colour and not any(names) else names
        repeats = Counter(names)
        names = [
            name if name and repeats[name] == 1 else f"{name or 'channel'} {number}"
            for number, name in enumerate(names, 1)
        ]
        object.__setattr__(self, "channels", tuple(names))

    @classmethod
    def from_array(cls, array: Any, dims: Sequence[str] | None = None, **known: Any) -> Self:
        """Return the image in an array, or in a list of ever smaller ones, without loading it.

        Parameters
        ----------
        array
            NumPy, dask, zarr or the like.
        dims
            The names of its axes, such as "zyx" or "tcyx". An empty name is filled in.
            By default the array is 2-D, or 3-D with channels last.
        **known
            Other attributes, such as `name` and `channels`.
        """
        levels = check_levels(array)
        shape = tuple(levels[0].shape)
        if dims is None and len(shape) not in (2, 3):
            raise ValueError(
                f"An image must be 2-D, or 3-D with channels last, not of shape {shape}."
            )
        names = _name_axes("yxs"[: len(shape)] if dims is None else dims, shape)
        image = cls(levels, names, **known)
        return replace(image, convert=on_white) if image._is_opaque_rgba() else image

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The length of each stored axis, at full resolution."""
        return dict(zip(self.dims, map(int, self.levels[0].shape), strict=True))

    @cached_property
    def axes(self) -> dict[str, int]:
        """The name and length of each axis along which there are several planes."""
        within = ("y", "x", *CHANNEL_DIMS)
        return {dim: size for dim, size in self.sizes.items() if dim not in within and size > 1}

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of a plane."""
        return self.sizes["y"], self.sizes["x"]

    @property
    def dtype(self) -> np.dtype:
        """The type of the pixels."""
        return self._sample.dtype

    @property
    def stored_channels(self) -> int:
        """The number of channels before `convert`."""
        return math.prod(self.sizes.get(dim, 1) for dim in CHANNEL_DIMS)

    @property
    def rgb(self) -> bool:
        """Whether the channels are the colours of a photograph."""
        return self.channels == RGB

    @property
    def is_slide(self) -> bool:
        """Whether a plane is so large that it is worked on, and shown, piece by piece."""
        return math.prod(self.shape) > SLIDE_PIXELS

    def positions(self) -> list[tuple[int, ...]]:
        """Return the position of each plane along `axes`: ``[()]`` if there is only one."""
        return list(product(*map(range, self.axes.values())))

    def plane(
        self, position: Sequence[int] = (), channels: Channels = None, level: int = 0
    ) -> LazyPlane:
        """Return one plane, without reading it.

        Parameters
        ----------
        position
            Where it is along `axes`.
        channels
            Names, or numbers from 0. Digits in a string count from 1, as people do.
        level
            The resolution, from 0 for the full one.
        """
        position, lengths = tuple(map(int, position)), self.axes.values()
        if len(position) != len(lengths) or not all(
            0 <= at < length for at, length in zip(position, lengths, strict=True)
        ):
            planes = ", ".join(f"{size} along {axis}" for axis, size in self.axes.items())
            advice = f"it has no plane {position}" if position else "choose one of them"
            raise ValueError(f"“{self.name}” has {planes or 'one'} plane(s): {advice}.")
        return LazyPlane(self, position, level).select(channels)

    def level_for(self, pixels: float) -> int:
        """Return the lowest resolution at which a plane has this many pixels."""
        y, x = self.dims.index("y"), self.dims.index("x")
        return sum(level.shape[y] * level.shape[x] >= pixels for level in self.levels[1:])

    def calibrated(self, pixel_size: float | Sequence[float], unit: str = "µm") -> Self:
        """Return the image with another pixel size: one number, or (row, column)."""
        height, width = np.broadcast_to(np.asarray(pixel_size, float), 2).tolist()
        if not (0 < height < math.inf and 0 < width < math.inf):
            raise ValueError(f"A pixel size must be more than zero, not {pixel_size}.")
        unit = unit_symbol(unit)
        spacing = {axis: in_unit(*step, unit) for axis, step in self.spacing.items()}
        return replace(self, pixel_size=(height, width), unit=unit, spacing=spacing)

    def with_steps(self, steps: Mapping[str, tuple[Any, Any]]) -> Self:
        """Return the image with the (step, unit) of each axis, leaving out those that are void."""
        known = {
            dim: (float(step), unit_symbol(unit))
            for dim, (step, unit) in steps.items()
            if step and unit and 0 < float(step) < math.inf
        }
        width, unit = known.get("x", (1.0, PIXEL))
        height = in_unit(*known.get("y", (width, unit)), unit)[0]
        spacing = {axis: in_unit(*known[axis], unit) for axis in self.axes if axis in known}
        if ((height, width), unit, spacing) == (self.pixel_size, self.unit, self.spacing):
            return self
        return replace(self, pixel_size=(height, width), unit=unit, spacing=spacing)

    @cached_property
    def _sample(self) -> np.ndarray:
        pixel = np.zeros(
            (1, 1, self.stored_channels), np.dtype(self.levels[0].dtype).newbyteorder("=")
        )
        return self.convert(pixel) if self.convert else pixel

    def _is_opaque_rgba(self) -> bool:
        """Nothing declares an array's alpha, but a fourth sample that is all 255 is no signal."""
        if self.sizes.get("s") != 4 or len(self.channels) != 4 or self.dtype != np.uint8:
            return False
        fourth = self.plane([0] * len(self.axes), 3)
        return bool(fourth[:1, :1].min() == 255 and fourth[:2048, :2048].min() == 255)


def _name_axes(dims: Sequence[str], shape: tuple[int, ...]) -> tuple[str, ...]:
    """Name the axes that have no name: the only one with several planes is "slice"."""
    unnamed = [
        n for n, (dim, size) in enumerate(zip(dims, shape, strict=False)) if size > 1 > len(dim)
    ]
    return tuple(dim or ("slice" if unnamed == [n] else f"axis {n}") for n, dim in enumerate(dims))
