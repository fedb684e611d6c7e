"""The measurements of solids and tracks, gathered a plane at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial import SphericalVoronoi

from .sections import SIDE, Sections

# To half of a voxel's 26 neighbours. The other half lie opposite.
DIRECTIONS = np.array([step for step in product((0, 1, -1), repeat=3) if step > (0, 0, 0)])


def solids(
    outlines: pd.DataFrame, planes: Iterable[Sections], spacing: np.ndarray, channels: Sequence[str]
) -> pd.DataFrame:
    """Return the centre, volume, surface and intensities of each solid."""
    table, intensities = _extents(outlines), _Intensities()
    size = len(table)
    voxels, neighbours, before = np.zeros(size), np.zeros((len(DIRECTIONS), size)), np.empty(0, int)
    for sections, wholes in _with_wholes(outlines, planes):
        intensities.add(sections, wholes)
        places = table.index.searchsorted(wholes)
        codes = np.unique(np.column_stack([places, sections.pixels + 1]) @ (SIDE**2, SIDE, 1))
        voxels += np.bincount(codes // SIDE**2, minlength=size)
        for count, (deeper, *step) in zip(neighbours, DIRECTIONS, strict=True):
            if len(others := before if deeper else codes):
                wanted = codes - np.dot(step, (SIDE, 1))
                found = others.take(np.searchsorted(others, wanted), mode="clip") == wanted
                count += np.bincount(codes[found] // SIDE**2, minlength=size)
        before = codes
    areas = outlines.groupby("whole")["area"].sum()
    for axis in ("plane", "row", "column"):
        moments = (outlines[axis] * outlines["area"]).groupby(outlines["whole"]).sum()
        table[axis] = moments / areas
    table["volume"] = voxels * spacing.prod()
    table["surface"] = _crofton_weights(spacing) @ (voxels - neighbours)
    return table.assign(**intensities.columns(channels)).reset_index()


def tracks(
    outlines: pd.DataFrame,
    parents: dict[int, int],
    planes: Iterable[Sections],
    spacing: np.ndarray,
    channels: Sequence[str],
) -> pd.DataFrame:
    """Return the parent, duration, movement, area and intensities of each track."""
    table, intensities = _extents(outlines), _Intensities()
    for sections, wholes in _with_wholes(outlines, planes):
        intensities.add(sections, wholes)
    places = (outlines[["row", "column"]] * spacing[1:]).groupby(outlines["whole"])
    steps = pd.Series(np.linalg.norm(places.diff(), axis=1))
    table["parent"] = np.array([parents.get(whole, 0) for whole in table.index], int)
    table["duration"] = (table["last_plane"] - table["first_plane"]) * spacing[0]
    table["path_length"] = steps.groupby(outlines["whole"]).sum()
    table["displacement"] = np.linalg.norm(places.last() - places.first(), axis=1)
    table["speed"] = table["path_length"] / table["duration"]
    table["mean_area"] = outlines.groupby("whole")["area"].mean() * spacing[1:].prod()
    return table.assign(**intensities.columns(channels)).reset_index()


class _Intensities:
    """Each whole's statistics in each channel. Pixels that are not finite are left out."""

    def __init__(self) -> None:
        self._parts: list[pd.DataFrame] = []

    def add(self, sections: Sections, wholes: np.ndarray) -> None:
        if sections.values.shape[1]:
            values = pd.DataFrame(np.where(np.isfinite(sections.values), sections.values, np.nan))
            self._parts.append(values.groupby(wholes).agg(["count", "sum", "min", "max"]))

    def columns(self, names: Sequence[str]) -> dict[str, pd.Series]:
        if not self._parts:
            return {}
        parts, columns = pd.concat(self._parts).groupby(level=0), {}
        sums, least, most = parts.sum(), parts.min(), parts.max()
        for channel in sums.columns.unique(0):
            name = names[channel] if names else f"channel {channel + 1}"
            columns[f"mean_{name}"] = sums[channel, "sum"] / sums[channel, "count"]
            columns[f"min_{name}"] = least[channel, "min"]
            columns[f"max_{name}"] = most[channel, "max"]
            columns[f"sum_{name}"] = sums[channel, "sum"]
        return columns


def _extents(outlines: pd.DataFrame) -> pd.DataFrame:
    table = outlines.groupby("whole")["plane"].agg(
        first_plane="min", last_plane="max", missed_planes="nunique"
    )
    table["missed_planes"] = table["last_plane"] - table["first_plane"] + 1 - table["missed_planes"]
    return table


def _with_wholes(
    outlines: pd.DataFrame, planes: Iterable[Sections]
) -> Iterator[tuple[Sections, np.ndarray]]:
    """Yield each plane's sections with the whole of each of their pixels."""
    wholes, first = outlines["whole"].to_numpy(), 0
    for sections in planes:
        yield sections, wholes[first + sections.owners]
        first += len(sections)


def _crofton_weights(spacing: np.ndarray) -> np.ndarray:
    """Return the surface that a run of voxels in each direction stands for.

    By Crofton's formula, a surface is four times the mean, over all directions, of its shadow. Each
    direction stands for the part of the sphere that is nearest to it.
    """
    steps = DIRECTIONS * spacing
    lengths = np.linalg.norm(steps, axis=1)
    units = steps / lengths[:, None]
    shares = SphericalVoronoi(np.vstack([units, -units])).calculate_areas()[: len(units)]
    return 4 * shares / (2 * np.pi) * spacing.prod() / lengths
