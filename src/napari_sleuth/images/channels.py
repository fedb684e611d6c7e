"""Which channels something was learned on, and the same channels of another image."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .lazy import LazyPlane
from .model import RGB, Image
from .opening import as_plane


@dataclass(frozen=True)
class ChannelChoice:
    """Some channels of an image.

    Attributes
    ----------
    among
        The names of all the image's channels.
    numbers
        Which of them were chosen, from 0.
    """

    among: tuple[str, ...]
    numbers: tuple[int, ...]

    @classmethod
    def of(cls, source: Any) -> Self:
        """Return the channels of a plane, or of whatever `as_plane` takes."""
        plane = as_plane(source)
        if plane.mixed:
            return cls.unnamed(plane.mixed)
        return cls(plane.image.channels, plane.numbers)

    @classmethod
    def unnamed(cls, count: int) -> Self:
        """Return all the channels of an array that has this many."""
        return cls(Image.from_array(np.zeros((1, 1, count))).channels, tuple(range(count)))

    @classmethod
    def from_json(cls, values: Any) -> Self:
        """Return what `to_json` stored."""
        match values:
            case {"among": [*among], "numbers": [_, *_] as numbers} if all(
                isinstance(name, str) for name in among
            ) and all(type(number) is int and 0 <= number < len(among) for number in numbers):
                return cls(tuple(among), tuple(numbers))
        raise ValueError("its list of channels is damaged")

    def to_json(self) -> dict[str, list]:
        """Return the choice as JSON values."""
        return {"among": list(self.among), "numbers": list(self.numbers)}

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the chosen channels."""
        return tuple(self.among[number] for number in self.numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    def apply(self, source: Any) -> LazyPlane:
        """Return the same channels of another plane, or of whatever `as_plane` takes.

        They are found by name, or else by position among as many channels. Grey and RGB convert
        into each other. If as many channels of the plane were chosen already, those stay.

        Raises
        ------
        ValueError
            If it is not clear which channels are the same.
        """
        plane = as_plane(source)
        if plane.is_guess:
            with suppress(ValueError):
                return self.apply(replace(plane, chosen=None, is_guess=False))
        theirs = plane.channels
        ours, named = _given_names(self.among), _given_names(plane.image.channels)
        if len(theirs) == len(self) and (plane.chosen or plane.mixed):
            return plane
        if set(self.names) <= set(ours) & set(theirs):
            return plane.select(self.names)
        if len(theirs) == len(self.among) and all(ours.get(n, at) == at for n, at in named.items()):
            return plane.select(self.numbers)
        if len(theirs) == len(self) and not set(ours) & set(named):
            return plane
        if (len(self.among), theirs) == (1, RGB) or (self.names, len(theirs)) == (RGB, 1):
            return replace(plane, mixed=len(self))
        raise ValueError(
            f"“{plane.image.name}” has {_listed(theirs)}, but this was learned on "
            f"{_listed(self.names)}. Choose {len(self)} of them: under Channels, "
            "with channels= or with --channel."
        )


def _given_names(names: tuple[str, ...]) -> dict[str, int]:
    """Return the position of each name that says more than its position."""
    return {name: at for at, name in enumerate(names) if name != f"channel {at + 1}"}


def _listed(names: tuple[str, ...]) -> str:
    count = "one channel" if len(names) == 1 else f"{len(names)} channels"
    return count if names == ("channel 1",) else f"{count} ({', '.join(names)})"
