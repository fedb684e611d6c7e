"""Geometry of boxes, each a row of (top, left, bottom, right)."""

import numba
import numpy as np

BOX = ["top", "left", "bottom", "right"]


def sizes(boxes: np.ndarray) -> np.ndarray:
    """Return the (height, width) of each box."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    """Return the (row, column) of each box's middle."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def around(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return the boxes that have the given centres and sizes."""
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def clip(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the part of each box that lies in an image of this shape."""
    return np.minimum(np.maximum(boxes, 0), (*shape[:2], *shape[:2]))


def contains(box: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Say which (row, column) points lie in a box."""
    inside = (points >= box[:2]) & (points < box[2:])
    return inside[..., 0] & inside[..., 1]


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the areas that boxes have in common, broadcasting the two arrays."""
    start = np.maximum(first[..., :2], second[..., :2])
    return (np.minimum(first[..., 2:], second[..., 2:]) - start).clip(0).prod(-1)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection over union of boxes, broadcasting the two arrays."""
    common = intersections(first, second)
    return common / (sizes(first).prod(-1) + sizes(second).prod(-1) - common).clip(1e-12)


def suppress(
    boxes: np.ndarray, scores: np.ndarray, overlap: float, groups: np.ndarray | None = None
) -> np.ndarray:
    """Return the indices of the boxes that no better box of their group covers, best first.

    Parameters
    ----------
    boxes : (n, 4) array
    scores : (n,) array
    overlap : float
        A box is dropped when it shares more than this part of the smaller of the two
        with a better box that is kept.
    groups : (n,) int array, optional
        Only boxes of one group suppress each other.
    """
    # Position breaks ties, so that the order in which boxes were found does not matter.
    order = np.lexsort((*boxes.T[::-1], -scores))
    kept = np.zeros(len(order), bool)
    ranked = np.zeros(len(order), int) if groups is None else groups[order]
    by_group = np.argsort(ranked, kind="stable")
    for members in np.split(by_group, np.flatnonzero(np.diff(ranked[by_group])) + 1):
        if len(members):
            kept[members] = _survivors(boxes[order[members]].astype(float), overlap)
    return order[kept]


def _survivors(boxes: np.ndarray, overlap: float) -> np.ndarray:
    """Suppress greedily. Kept boxes are filed in a grid, so the time is linear in their number."""
    size, corners = sizes(boxes), boxes[:, :2] - boxes[:, :2].min(0)
    pitch = max(size.max(), corners.max() / np.sqrt(len(boxes)), 1)
    cells = (corners / pitch).astype(np.int64) + 1
    kept, grid = np.ones(len(boxes), bool), np.full(cells.max(0) + 2, -1, np.int64)
    _sweep(boxes, size.prod(1), cells, float(overlap), grid, kept)
    return kept


@numba.njit(cache=True, nogil=True)
def _sweep(
    boxes: np.ndarray,
    areas: np.ndarray,
    cells: np.ndarray,
    overlap: float,
    newest: np.ndarray,
    kept: np.ndarray,
) -> None:
    older = np.empty(len(boxes), np.int64)
    for i in range(len(boxes)):
        row, column = cells[i, 0], cells[i, 1]
        for near in range(9):
            j = newest[row - 1 + near // 3, column - 1 + near % 3]
            while j >= 0 and kept[i]:
                height = min(boxes[i, 2], boxes[j, 2]) - max(boxes[i, 0], boxes[j, 0])
                width = min(boxes[i, 3], boxes[j, 3]) - max(boxes[i, 1], boxes[j, 1])
                kept[i] = max(height, 0) * max(width, 0) <= overlap * min(areas[i], areas[j])
                j = older[j]
        if kept[i]:
            older[i], newest[row, column] = newest[row, column], i
