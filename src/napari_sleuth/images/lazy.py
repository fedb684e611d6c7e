"""One plane of an image, which is read only when it is sliced."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .colours import without_alpha

if TYPE_CHECKING:
    from .model import Image

CHANNEL_DIMS = ("c", "s")
ALL = slice(None)

Channels = str | int | Sequence[str | int] | None


class _Decoded:
    """The pixels of a plane that cannot be read in parts, kept as long as a view of it is."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.pixels: dict[tuple, np.ndarray] = {}

    def __reduce__(self) -> tuple:
        return _Decoded, ()


@dataclass(frozen=True, eq=False)
class LazyPlane:
    """The (rows, columns) of one channel, or the (rows, columns, channels) of several.

    `Image.plane` makes it. Slicing it gives NumPy arrays, and so does `numpy.asarray`.
    It can be sent to a cluster whose workers see the same files.

    Attributes
    ----------
    image, position, level
        Which plane it is.
    chosen
        The numbers of its channels in the image, or None if no choice was made.
    window
        Its rows and columns in the level, or None for all.
    mixed
        1 if the channels are averaged to grey, 3 if one is repeated as a colour, or else 0.
    is_guess
        Whether the channels were chosen only because they are on display.
    """

    image: "Image"
    position: tuple[int, ...]
    level: int = 0
    chosen: tuple[int, ...] | None = None
    window: tuple[range, range] | None = None
    mixed: int = 0
    is_guess: bool = False
    _decoded: _Decoded = field(default_factory=_Decoded, repr=False)

    @property
    def numbers(self) -> tuple[int, ...]:
        """The numbers of its channels in the image."""
        return self.chosen or tuple(range(len(self.image.channels)))

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of its channels."""
        if self.mixed:
            return ("red", "green", "blue") if self.mixed == 3 else ("grey",)
        return tuple(self.image.channels[number] for number in self.numbers)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        count = len(self.channels)
        return (*map(len, self._ranges), *([count] if count > 1 else []))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32) if self.mixed == 1 else self.image.dtype

    @property
    def in_memory(self) -> bool:
        """Whether small windows are quick to read, once the first has been."""
        return self._is_in_memory or self._is_read_whole

    def select(self, channels: Channels) -> Self:
        """Return some of the channels, given as for `Image.plane`."""
        if channels is None:
            return self
        wanted = [channels] if isinstance(channels, str | Integral | int) else list(channels)
        if not wanted:
            raise ValueError("Choose at least one channel.")
        return replace(self, chosen=tuple(map(self._number, wanted)), mixed=0, is_guess=False)

    def crop(self, rows: slice = ALL, columns: slice = ALL) -> Self:
        """Return a part, without reading it. A negative step mirrors it."""
        return replace(self, window=(self._ranges[0][rows], self._ranges[1][columns]))

    def __getitem__(self, key: Any) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        window, rest = [*key, ALL][:2], key[2:]
        if not all(isinstance(part, slice | Integral) for part in window):
            return self[:, :][key]
        picked = [whole[part] for whole, part in zip(self._ranges, window, strict=True)]
        rows, columns = (at if isinstance(at, range) else range(at, at + 1) for at in picked)
        key = (*(ALL if isinstance(at, range) else 0 for at in picked), *rest)
        if not (rows and columns):
            return np.empty((len(rows), len(columns), *self.shape[2:]), self.dtype)[key]
        block = self._read(_span(rows), _span(columns))
        block = block[:: 1 if rows.step > 0 else -1, :: 1 if columns.step > 0 else -1]
        if self.mixed:
            block = block.mean(2, np.float32)[..., None] if self.mixed == 1 else block.repeat(3, 2)
        return (block if block.shape[2] > 1 else block[..., 0])[key]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[:, :], dtype) if copy else np.asarray(self[:, :], dtype)

    def __reduce__(self) -> tuple:
        image, position, level = self.image, self.position, self.level
        if self._is_in_memory:  # the rest of a stack need not travel
            dims = tuple(dim for dim, at in self._key.items() if at is ALL)
            image = replace(image, levels=[self._stored[*self._key.values()]], dims=dims)
            position, level = (), 0
        rest = self.chosen, self.window, self.mixed, self.is_guess
        return LazyPlane, (image, position, level, *rest)

    @property
    def _stored(self) -> Any:
        return self.image.levels[self.level]

    @property
    def _is_in_memory(self) -> bool:
        return getattr(self._stored, "in_memory", isinstance(self._stored, np.ndarray))

    @property
    def _is_read_whole(self) -> bool:
        return self.image.convert is without_alpha or getattr(self._stored, "is_read_whole", False)

    @cached_property
    def _ranges(self) -> tuple[range, range]:
        sizes = dict(zip(self.image.dims, self._stored.shape, strict=True))
        return self.window or (range(sizes["y"]), range(sizes["x"]))

    @cached_property
    def _key(self) -> dict[str, int | slice]:
        """The plane's index in the stored array, which may have fewer planes at a low level."""
        image, key = self.image, {}
        position = dict(zip(image.axes, self.position, strict=True))
        for dim, size in zip(image.dims, self._stored.shape, strict=True):
            at = position.get(dim, 0) * size // image.sizes[dim]
            key[dim] = ALL if dim in ("y", "x", *CHANNEL_DIMS) else at
        return key

    def _number(self, channel: str | int) -> int:
        names = [self.image.channels[number] for number in self.numbers]
        folded = [name.casefold() for name in names]
        if not isinstance(channel, str):
            index = int(channel)
        elif channel in names:
            index = names.index(channel)
        elif channel.casefold() in folded:
            index = folded.index(channel.casefold())
        else:
            index = int(channel) - 1 if channel.isdecimal() else -1
        if not 0 <= index < len(names):
            raise ValueError(
                f"“{self.image.name}” has no channel {channel!r}. It has {', '.join(names)}."
            )
        return self.numbers[index]

    def _read(self, rows: slice, columns: slice) -> np.ndarray:
        if not self._is_read_whole:
            return self._fetch(rows, columns)
        with self._decoded.lock:
            if (which := (self.level, self.numbers)) not in self._decoded.pixels:
                self._decoded.pixels[which] = self._fetch(ALL, ALL)
        return self._decoded.pixels[which][rows, columns]

    def _fetch(self, rows: slice, columns: slice) -> np.ndarray:
        """Return (rows, columns, channels). Channels that are stored apart are read apart."""
        key, image = self._key | {"y": rows, "x": columns}, self.image
        if self.chosen and "c" in key and "s" not in key and not image.convert:
            blocks = [self._block(key | {"c": slice(n, n + 1)}) for n in self.chosen]
            return np.concatenate(blocks, 2) if blocks[1:] else blocks[0]
        block = self._block(key)
        block = image.convert(block) if image.convert else block
        return block if self.numbers == tuple(range(block.shape[2])) else block[..., self.numbers]

    def _block(self, key: dict[str, int | slice]) -> np.ndarray:
        block = np.asarray(self._stored[tuple(key.values())])
        kept = [dim for dim, at in key.items() if isinstance(at, slice)]
        block = block.transpose([kept.index(d) for d in ("y", "x", *CHANNEL_DIMS) if d in kept])
        block = block.reshape(*block.shape[:2], -1)
        return block.astype(block.dtype.newbyteorder("="), copy=False)


def _span(indices: range) -> slice:
    """Return the same indices in ascending order, because zarr takes no negative step."""
    first, last = sorted((indices[0], indices[-1]))
    return slice(first, last + 1, abs(indices.step))
