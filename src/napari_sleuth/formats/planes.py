"""Between an image's axes and the t, z and c that ImageJ and QuPath know."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..images import Image
from ..objects import Object
from .records import Record

ORDER = "tzc"  # ImageJ's


def axis_names(axes: Sequence[str], used: Collection[str] = ()) -> list[str]:
    """Return "t", "z" or "c" for each axis. Those named otherwise become z; t and z; or all three.

    Where a file has `used` other axes than these, they become those.
    """
    given = [axis for axis in axes if axis in [*ORDER]]
    options = sorted(
        combinations([axis for axis in ORDER if axis not in given], len(axes) - len(given)),
        key=lambda x: (
            len({*used} - {*given, *x, "c"}),
            "c" in used and "c" not in x,
            "z" not in x,
        ),
    )
    if not options:
        raise ValueError("QuPath and ImageJ know at most five axes: t, z, c, y and x")
    spare = iter(options[0])
    return [axis if axis in given else next(spare) for axis in axes]


def image_axes(image: Image) -> list[str]:
    """Return `axis_names` for the axes of an image."""
    return axis_names([*_sizes(image)])[: len(image.axes)]


def named(each: Object, axes: Sequence[str]) -> Record:
    """Return an object with its position along some named axes."""
    if each.across is not None:
        raise ValueError("QuPath and ImageJ only have outlines in the plane of y and x.")
    return Record(each, dict(zip(axes, each.plane, strict=True)))


def to_records(objects: Iterable[Object], image: Image) -> list[Record]:
    """Return the objects of an image with their planes and channels. -1 is every channel."""
    axes = image_axes(image)
    records = [named(each, axes) for each in objects]
    for each, position in records if _channels(image) > 1 else ():
        position["c"] = -1 if each.channel is None else each.channel
    return records


def on_image(records: Sequence[Record], image: Image) -> list[Object]:
    """Return the objects of records, each on its plane and channel of an image."""
    used = {axis for _, position in records for axis, at in position.items() if at > 0} - {"stack"}
    sizes = dict(zip(axis_names([*_sizes(image)], used), _sizes(image).values(), strict=True))
    names = [*sizes][: len(image.axes)]
    # Frames and slices are often taken for each other.
    if len(names) == 1 and len(moving := used - {"c"}) == 1 and "c" not in names:
        names = [*moving]
        sizes = dict(zip([*names, "c"], sizes.values(), strict=False))
    stack = {axis: sizes[axis] for axis in ORDER if axis in sizes}
    objects = []
    for each, position in records:
        if 0 <= position.get("stack", -1) < np.prod([*stack.values()]):
            place = np.unravel_index(position["stack"], [*stack.values()])
            position = dict(zip(stack, map(int, place), strict=True))
        for axis, at in position.items():
            if at >= sizes.get(axis, np.inf if axis == "c" else 1):
                has = ", ".join(f"{size} along {name}" for name, size in _sizes(image).items())
                raise ValueError(
                    f"its planes do not fit “{image.name}”, which has {has or 'one'}: "
                    f"an outline is at {at + 1} along {axis}"
                )
        channel = position.get("c", -1) if _channels(image) > 1 else -1
        plane = tuple(max(position.get(axis, 0), 0) for axis in names)
        objects.append(replace(each, plane=plane, channel=None if channel < 0 else channel))
    return objects


def plane_name(name: str, plane: tuple[int, ...]) -> str:
    """Return what a file of boxes calls one plane of an image, as in "film.tif [3]"."""
    return f"{name} {[*map(int, plane)]}" if plane else name


def split_plane_name(name: str) -> tuple[str, tuple[int, ...]]:
    """Return the image and the plane that `plane_name` was given."""
    if match := re.fullmatch(r"(.*) \[(\d+(?:, \d+)*)\]", name, re.DOTALL):
        return match[1], tuple(map(int, match[2].split(",")))
    return name, ()


def _channels(image: Image) -> int:
    """To ImageJ the colours of a photograph are one channel."""
    return 1 if image.rgb else len(image.channels)


def _sizes(image: Image) -> dict[str, int]:
    return image.axes | ({"c": _channels(image)} if _channels(image) > 1 else {})
