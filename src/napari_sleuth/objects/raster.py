"""Between geometry and pixels, by one rule.

An area covers the pixels whose centres lie inside it. A centre on its edge counts on the top and
left sides only, so that neighbours share no pixel. A path covers the pixels that it visits.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numba
import numpy as np
import shapely
import skimage
from numpy.typing import ArrayLike
from shapely import Geometry

from .table import Object

Window = tuple[slice, slice]

# A centre is tested this far down and right of itself, which settles ties whatever the rounding.
_NUDGE = np.array([0.00071, 0.001])


class Runs(NamedTuple):
    """The pixels of some geometries, as runs along rows.

    Attributes
    ----------
    runs : (n, 3) array
        Row, first column, and the column after the last. Each geometry's are in reading order.
    starts : array
        Geometry i has ``runs[starts[i] : starts[i + 1]]``.
    """

    runs: np.ndarray
    starts: np.ndarray


def covered(geometries: Sequence[Geometry] | np.ndarray, window: Window) -> Runs:
    """Return the pixels that each geometry covers within a (rows, columns) window."""
    shapes = np.asarray(geometries, object)
    limits = np.array([(axis.start, axis.stop) for axis in window], np.int64)
    closed = shapely.get_dimensions(shapes) == 2
    parts, owners = shapely.get_parts(shapes[closed], return_index=True)
    rings, of_part = shapely.get_rings(parts, return_index=True)
    points, of_ring = shapely.get_coordinates(rings, return_index=True)
    owners = np.flatnonzero(closed)[owners][of_part][of_ring]
    found = [_scan(points - _NUDGE, of_ring, owners, limits)]
    for index in np.flatnonzero(~closed & ~shapely.is_empty(shapes)):
        lines = map(shapely.get_coordinates, shapely.get_parts(shapes[index]))
        pixels = np.unique(np.concatenate([*map(digital_line, lines)]), axis=0)
        pixels = pixels[((pixels >= limits[:, 0]) & (pixels < limits[:, 1])).all(axis=1)]
        found.append(np.column_stack([np.full(len(pixels), index), pixels, pixels[:, 1] + 1]))
    runs = np.concatenate(found)
    runs = runs[np.argsort(runs[:, 0], kind="stable")]
    return Runs(runs[:, 1:].copy(), np.searchsorted(runs[:, 0], np.arange(len(shapes) + 1)))


def paint(
    objects: Iterable[Object | Geometry],
    shape: tuple[int, ...],
    window: Window | None = None,
    values: ArrayLike | None = None,
) -> np.ndarray:
    """Return a label image. Where objects overlap the smaller shows, as a nucleus in its cell.

    Parameters
    ----------
    objects
        The objects of one plane, or their geometries.
    shape
        The image's rows and columns.
    window
        The (rows, columns) slices to return, if not the whole image.
    values
        The label of each. By default an object's id, and else its place in the list, from 1.
    """
    listed = list(objects)
    geometries = np.array([getattr(each, "geometry", each) for each in listed], object)
    if values is None:
        values = [getattr(each, "id", 0) or place for place, each in enumerate(listed, 1)]
    rows, columns = (
        slice(*axis.indices(length)[:2])
        for axis, length in zip(window or (slice(None),) * 2, shape, strict=False)
    )
    labels = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.int32)
    order = np.argsort(-shapely.area(geometries), kind="stable")
    runs, starts = covered(geometries[order], (rows, columns))
    runs -= (rows.start, columns.start, columns.start)
    _fill(labels, runs, np.repeat(np.asarray(values, np.int32)[order], np.diff(starts)))
    return labels


def from_labels(labels: ArrayLike) -> dict[int, Geometry]:
    """Return the outline of each label but 0, along the edges of its pixels.

    Holes and separate parts are kept, so that `paint` gives the labels back exactly.
    """
    labels = np.asarray(labels)
    if labels.ndim != 2 or labels.dtype.kind not in "biu":
        raise ValueError(f"Labels must be 2-D whole numbers, not {labels.ndim}-D {labels.dtype}.")
    patches = np.pad(skimage.measure.label(labels, connectivity=1).astype(np.int32, copy=False), 1)
    corners, starts = _trace(patches)
    if not len(starts):
        return {}
    rings = shapely.linearrings(corners[:, :2] - 1.5, indices=corners[:, 2])
    # The first ring of a patch is its outline, and any others are its holes.
    patch, names = patches[tuple(starts.T)], labels[tuple(starts.T - 1)]
    order = np.lexsort((patch, names))
    new = np.diff(patch[order], prepend=0) != 0
    parts = shapely.polygons(rings[order], indices=new.cumsum() - 1)
    names, first, groups = np.unique(names[order][new], return_index=True, return_inverse=True)
    outlines, several = parts[first], np.bincount(groups)[groups] > 1
    if several.any():
        shapely.multipolygons(parts[several], indices=groups[several], out=outlines)
    return dict(zip(map(int, names), outlines, strict=True))


def digital_line(vertices: ArrayLike) -> np.ndarray:
    """Return the 8-connected pixels of the straight lines through some vertices, none repeated."""
    corners = np.asarray(vertices).round().astype(int)
    steps = np.abs(np.diff(corners, axis=0)).max(axis=1)
    reached = np.concatenate([[0], np.cumsum(steps)])
    along = np.arange(reached[-1] + 1)
    pixels = [np.interp(along, reached, axis) for axis in (corners - corners[0]).T]
    return corners[0] + np.floor(np.transpose(pixels) + 0.5).astype(int)


@numba.njit(cache=True, nogil=True)
def _trace(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Walk round each patch and hole. Return (row, column, ring) of the corners, and first pixels.

    Where a patch touches itself at a corner the walk crosses over, so that no ring touches itself.
    """
    walked, corners, starts = np.zeros(patches.shape, np.bool_), [0][:0], [0][:0]
    for top in range(1, patches.shape[0] - 1):
        for left in range(1, patches.shape[1] - 1):
            patch = patches[top, left]
            if not patch or patches[top - 1, left] == patch or walked[top, left]:
                continue
            y, x, down, right = top, left, 0, 1  # from a pixel's top left, with it on the right
            while not (right == 1 and walked[y, x]):
                if right == 1:
                    walked[y, x] = True
                y, x = y + down, x + right
                on_left = patches[y + (down - right - 1) // 2, x + (right + down - 1) // 2] == patch
                on_right = (
                    patches[y + (down + right - 1) // 2, x + (right - down - 1) // 2] == patch
                )
                if on_left or not on_right:
                    corners.extend((y, x, len(starts) // 2))
                    down, right = (-right, down) if on_left else (right, -down)
            starts.extend((top, left))
    return np.array(corners).reshape(-1, 3), np.array(starts).reshape(-1, 2)


def _scan(
    points: np.ndarray, of_ring: np.ndarray, owners: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """Return (owner, row, start, stop) for each run between two crossings of a row by an edge."""
    (top, bottom), (left, right) = limits
    rows = np.ceil(points[:, 0]).clip(top, bottom).astype(np.int64)
    steps = np.abs(np.diff(rows)) * (np.diff(of_ring) == 0)
    # A crossing is one number, which sorts by its owner, then its row, then its column.
    keys, row_bits = np.empty(steps.sum(), np.int64), int(bottom - top).bit_length()
    column_bits = int(right - left).bit_length()
    lines = (owners << row_bits) + rows - top
    _cross(points, rows, steps, lines, column_bits, left, right, keys)
    keys.sort()
    starts, stops = keys[0::2], keys[1::2]
    starts, stops = starts[kept := starts < stops], stops[kept]
    lines, last = starts >> column_bits, (1 << column_bits) - 1
    runs = lines >> row_bits, lines & (1 << row_bits) - 1, starts & last, stops & last
    return np.column_stack(runs) + np.array([0, top, left, left])


@numba.njit(cache=True, nogil=True)
def _cross(
    points: np.ndarray,
    rows: np.ndarray,
    steps: np.ndarray,
    lines: np.ndarray,
    column_bits: int,
    left: int,
    right: int,
    keys: np.ndarray,
) -> None:
    used = 0
    for i in range(len(steps)):
        # Always from the upper end, so that both neighbours of an edge find the same crossing.
        a, b = (i, i + 1) if rows[i] < rows[i + 1] else (i + 1, i)
        for step in range(steps[i]):
            along = (rows[a] + step - points[a, 0]) / (points[b, 0] - points[a, 0])
            column = np.ceil(points[a, 1] + along * (points[b, 1] - points[a, 1]))
            keys[used] = (
                (lines[a] + step << column_bits) + int(min(max(column, left), right)) - left
            )
            used += 1


@numba.njit(cache=True, nogil=True)
def _fill(labels: np.ndarray, runs: np.ndarray, values: np.ndarray) -> None:
    for i, (row, start, stop) in enumerate(runs):
        labels[row, start:stop] = values[i]
