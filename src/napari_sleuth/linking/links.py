"""Linking a stack's or a film's outlines into whole objects."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import uuid4

import dask.array as da
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..files import PathLike
from ..objects.raster import paint
from ..progress import Progress, silent, track
from . import challenge, tables
from .films import FilmLinker
from .identities import Contradiction, Pair, group
from .lineage import lineage
from .sections import length, read_sections
from .volumes import VolumeLinker

Axis = Literal["z", "t"]
Outline = tuple[int, int]  # the number of its plane, and its label or key there
Pairs = Iterable[tuple[Outline, Outline]]


@dataclass(frozen=True)
class Links:
    """Which whole object, a solid or a track, each outline belongs to.

    Attributes
    ----------
    outlines : DataFrame
        For each outline, plane by plane: its `plane`, `key` and `whole`, and in pixels its `area`
        and the `row` and `column` of its centre. Wholes are numbered from 1.
    parents
        The whole that each daughter of a division came from.
    planes, image, axis, spacing, unit, time_unit
        What `link_objects` was given.
    channels
        The names of the image's channels, for the table. They are numbered by default.
    """

    outlines: pd.DataFrame = field(repr=False)
    parents: dict[int, int] = field(repr=False)
    planes: Any = field(repr=False)
    image: Any = field(repr=False)
    axis: Axis
    spacing: np.ndarray
    unit: str = "pixel"
    time_unit: str = "frame"
    channels: tuple[str, ...] = ()

    def wholes_on(self, plane: int) -> dict[int, int]:
        """Return the whole of each key of a plane."""
        rows = self.outlines.iloc[slice(*self.outlines["plane"].searchsorted([plane, plane + 1]))]
        return dict(zip(rows["key"].tolist(), rows["whole"].tolist(), strict=True))

    def plane_labels(self, plane: int) -> np.ndarray:
        """Return one plane as a label image of wholes."""
        objects, wholes = self.planes[plane], self.wholes_on(plane)
        if isinstance(objects, Mapping):
            if self.image is None:
                raise ValueError("Outlines that were linked without an image have no pixel grid.")
            shape, values = np.shape(self.image[plane])[:2], [wholes[key] for key in objects]
            return paint(objects.values(), shape, values=values)
        places = np.searchsorted([0, *wholes], np.asarray(objects))
        return np.array([0, *wholes.values()], np.int32)[places]

    def labels(self) -> da.Array:
        """Return the (n, rows, columns) labels of wholes, each plane made when it is asked for."""
        chunks = ((1,) * length(self.planes), *((side,) for side in self.plane_labels(0).shape))
        return da.map_blocks(
            lambda block_id: self.plane_labels(block_id[0])[None],
            chunks=chunks,
            meta=np.empty((0, 0, 0), np.int32),
            name=f"linked-{uuid4().hex}",
        )

    def measure(self, progress: Progress = silent) -> pd.DataFrame:
        """Return a row for each whole, with its planes and its intensities in each channel.

        A solid has its centre, `volume` and `surface`. A track has its `parent`, `duration`,
        `path_length`, `displacement`, `speed` and `mean_area`.
        """
        sections = read_sections(self.planes, self.image, "Measuring", progress)
        if self.axis == "z":
            table = tables.solids(self.outlines, sections, self.spacing, self.channels)
            return table.assign(unit=self.unit)
        table = tables.tracks(self.outlines, self.parents, sections, self.spacing, self.channels)
        return table.assign(unit=self.unit, time_unit=self.time_unit)

    def tracks(self) -> tuple[np.ndarray, dict[int, list[int]]]:
        """Return the `data` and the `graph` of a napari Tracks layer, in frames and pixels."""
        self._require_film("tracks")
        rows = self.outlines.sort_values(["whole", "plane"])[["whole", "plane", "row", "column"]]
        return rows.to_numpy(float), {child: [parent] for child, parent in self.parents.items()}

    def write_ctc(self, folder: PathLike, progress: Progress = silent) -> None:
        """Write a film in the Cell Tracking Challenge's format.

        The folder must be new, empty, or hold an earlier export and nothing else. It changes only
        once everything is written.
        """
        self._require_film("the Cell Tracking Challenge's format")
        frames = map(self.plane_labels, track(range(length(self.planes)), "Writing", progress))
        challenge.write(folder, frames, length(self.planes), self.parents)

    def _require_film(self, what: str) -> None:
        if self.axis != "t":
            raise ValueError(f'Only a film, linked with axis="t", has {what}.')


def link_labels(
    planes: Any,
    image: Any = None,
    axis: Axis = "z",
    *,
    spacing: ArrayLike | None = None,
    progress: Progress = silent,
) -> np.ndarray | da.Array:
    """Give each object of a stack or a film one label on all its planes.

    Parameters
    ----------
    planes : (n, rows, columns) array
        Labels that mean nothing from one plane to the next.
    image, axis, spacing, progress
        As for `link_objects`, which also gives lineage and measurements.

    Returns
    -------
    (n, rows, columns) array
        A NumPy array if the planes are in memory, and otherwise a lazy dask array.
    """
    links = link_objects(planes, image, axis, spacing=spacing, progress=progress)
    in_memory = isinstance(planes, np.ndarray | list | tuple) and not isinstance(planes, np.memmap)
    return links.labels().compute(scheduler="synchronous") if in_memory else links.labels()


def link_objects(
    planes: Any,
    image: Any = None,
    axis: Axis = "z",
    *,
    spacing: ArrayLike | None = None,
    unit: str = "pixel",
    time_unit: str = "frame",
    joins: Pairs = (),
    cuts: Pairs = (),
    progress: Progress = silent,
) -> Links:
    """Find which outlines of a stack or a film are the same object, reading a plane at a time.

    In z, objects that sit on top of each other are parted. In t, motion is followed and divisions
    are recorded. In both, an object may be missing from a plane.

    Parameters
    ----------
    planes
        For each plane, a label image, or a mapping from whole numbers to shapely geometries whose
        x is the row. It may be lazy.
    image : (n, rows, columns) or (n, rows, columns, channels) array, optional
        It may be lazy, or a sequence of planes. Brightness helps to tell objects apart.
    axis : {"z", "t"}
        Whether the planes are slices or frames.
    spacing : three numbers, optional
        The step between planes, between rows and between columns. Without it, the step in z is
        judged from the objects, and measurements are in pixels and planes.
    unit, time_unit
        The units of `spacing`, for the table.
    joins, cuts
        Pairs of outlines, each as (plane, key), that must and must not be the same object. In t,
        joining one outline to two of a later frame makes it their mother.
    progress
        Called with (stage, done, total).

    Examples
    --------
    >>> links = link_objects(labels, film, "t", spacing=(5, 0.65, 0.65), unit="µm", time_unit="min")
    >>> links.measure()
    """
    steps = _checked(planes, image, axis, spacing)
    joins, cuts = (sorted({(min(pair), max(pair)) for pair in pairs}) for pairs in (joins, cuts))
    volume = VolumeLinker(None if spacing is None else steps[0] / np.sqrt(steps[1:].prod()))
    film, numbers, rows, count = FilmLinker(), dict[Outline, int](), [], 0
    named = defaultdict(set)
    for pair in joins + cuts:
        for plane, key in pair:
            named[plane].add(key)

    def numbered(pairs: Pairs) -> list[Pair]:
        return [(numbers[a], numbers[b]) for a, b in pairs if a in numbers and b in numbers]

    for plane, sections in enumerate(read_sections(planes, image, "Linking", progress)):
        keys = enumerate(sections.keys.tolist(), count)
        numbers |= {(plane, key): number for number, key in keys if key in named[plane]}
        if axis == "z":
            volume.add(sections)
        else:
            due = (numbered(x for x in pairs if x[1][0] == plane) for pairs in (joins, cuts))
            film.add(sections, *due)
        columns = np.full(len(sections), plane), sections.keys, sections.areas, *sections.centres.T
        rows.append(columns)
        count += len(sections)
    if missing := [x for pair in joins + cuts for x in pair if x not in numbers]:
        raise ValueError("Plane {} has no outline {} to join or cut.".format(*missing[0]))

    names = "plane", "key", "area", "row", "column"
    outlines = pd.DataFrame(
        dict(zip(names, map(np.concatenate, zip(*rows, strict=True)), strict=True))
    )
    at, pairs = outlines["plane"].to_numpy(), (numbered(joins), numbered(cuts))
    try:
        if axis == "z":
            wholes, parents = group(at, volume.links(), *pairs, one_a_plane=False), dict[int, int]()
        else:
            wholes, parents = lineage(at, length(planes), film.links, film.divisions, *pairs)
    except Contradiction as error:
        first, second = outlines.iloc[list(error.args)][["plane", "key"]].to_numpy().tolist()
        raise ValueError(
            f"Outline {first[1]} of plane {first[0]} cannot be joined to outline {second[1]} of "
            f"plane {second[0]}: a cut parts them, or their track would be twice in one frame."
        ) from None
    outlines.insert(2, "whole", wholes)
    return Links(outlines, parents, planes, image, axis, steps, unit, time_unit)


def _checked(planes: Any, image: Any, axis: str, spacing: ArrayLike | None) -> np.ndarray:
    if axis not in ("z", "t"):
        raise ValueError(f'axis must be "z" or "t", not {axis!r}.')
    if not length(planes):
        raise ValueError("There are no planes to link.")
    if image is not None and length(image) != length(planes):
        raise ValueError(
            f"The planes do not match the image: there are {length(planes)}, "
            f"and it has {length(image)}."
        )
    steps = np.ones(3) if spacing is None else np.asarray(spacing, float)
    if steps.shape != (3,) or not (np.isfinite(steps) & (steps > 0)).all():
        raise ValueError(
            "spacing must be three positive numbers, the steps between planes, rows and columns, "
            f"not {spacing!r}."
        )
    return steps
