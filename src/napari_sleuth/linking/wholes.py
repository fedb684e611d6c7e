"""Linking the objects of an image, which knows its own axes, spacing and units."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from statistics import mode

import pandas as pd

from ..images import Image
from ..objects import Object
from ..progress import Progress, silent
from .links import Axis, Links, link_objects


@dataclass(frozen=True)
class Wholes:
    """The solids or tracks of an image. Each is numbered by the least id of its outlines.

    Attributes
    ----------
    objects
        The objects that were given, with their `whole` set.
    along
        The image's axis that they were linked along.
    stacks
        The links at each position along the `others`, its remaining axes: at () if it has none.
    """

    objects: list[Object] = field(repr=False)
    along: str
    others: list[str]
    stacks: dict[tuple[int, ...], Links] = field(repr=False)

    def measure(self, progress: Progress = silent) -> pd.DataFrame:
        """Return `Links.measure` of every stack, with its position and each whole's main class."""
        classes = defaultdict[int, list[str]](list)
        for each in self.objects:
            classes[each.whole] += [each.label] if each.label else []
        tables = []
        for position, links in self.stacks.items():
            tables.append(table := links.measure(progress))
            table.insert(1, "class", [mode(classes[whole] or [""]) for whole in table["whole"]])
            for place, (axis, at) in enumerate(zip(self.others, position, strict=True), 1):
                table.insert(place, axis, at)
        return pd.concat([x for x in tables if len(x)] or tables[:1], ignore_index=True)


def link_table(
    objects: Iterable[Object], image: Image, axis: Axis | None = None, progress: Progress = silent
) -> Wholes:
    """Link objects through an image's planes, keeping to their `joins` and `cuts`.

    By default that is along z, or else along t. An axis with no name is taken for whichever is
    asked for. Joins and cuts with objects that are not given, or not in the same stack, are passed
    over.
    """
    names = list(image.axes)
    axis = axis or ("t" if "t" in names and "z" not in names else "z")
    fitting = [str(axis)] if axis in names else [x for x in names if x not in ("z", "t")]
    if not fitting:
        raise ValueError(f"“{image.name}” has no planes along {axis} to link objects through.")
    along, objects = fitting[-1], list(objects)
    place, count = names.index(along), image.axes[along]
    stacks = {x[:place] + x[place + 1 :]: list[Object]() for x in image.positions()}
    planes = set(image.positions())
    for each in objects:
        if each.plane not in planes:
            raise ValueError(f"An object on plane {each.plane} is not one of “{image.name}”’s.")
        stacks[each.plane[:place] + each.plane[place + 1 :]].append(each)
    if len({each.id for each in objects} - {0}) < len(objects):
        raise ValueError("Objects need ids of their own to be linked. Put them in a table first.")

    step, step_unit = image.spacing.get(along, (1, "frame"))
    # Without the step in z, a volume can only be counted in voxels.
    calibrated = axis == "t" or step_unit == image.unit
    linked, wholes = {}, dict[int, int]()
    for position, members in stacks.items():
        at = {each.id: (each.plane[place], each.id) for each in members}
        outlines = [dict[int, object]() for _ in range(count)]
        for each in members:
            outlines[each.plane[place]][each.id] = each.geometry
        links = link_objects(
            outlines,
            [image.plane((*position[:place], n, *position[place:])) for n in range(count)],
            axis,
            spacing=(step, *image.pixel_size) if calibrated else None,
            joins=[(at[x.id], at[other]) for x in members for other in x.joins if other in at],
            cuts=[(at[x.id], at[other]) for x in members for other in x.cuts if other in at],
            progress=progress,
        )
        least = links.outlines.groupby("whole")["key"].min().to_dict()
        linked[position] = links = replace(
            links,
            outlines=links.outlines.assign(whole=[least[x] for x in links.outlines["whole"]]),
            parents={least[child]: least[parent] for child, parent in links.parents.items()},
            unit=image.unit if calibrated else "pixel",
            time_unit=step_unit,
            channels=image.channels,
        )
        wholes |= zip(links.outlines["key"], links.outlines["whole"], strict=True)
    others = [name for name in names if name != along]
    return Wholes([replace(each, whole=wholes[each.id]) for each in objects], along, others, linked)
