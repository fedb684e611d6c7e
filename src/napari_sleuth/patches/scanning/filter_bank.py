"""Score every window of a feature map against a bank of linear filters.

A large bank uses Winograd's minimal filtering (Lavin and Gray, 2016). An 8×8 filter is cut into
four 4×4 parts that are stacked as channels, and each 5×5 tile of scores then costs 64 products a
channel in place of 400.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...parallel import on_spare_cores

_TAPS, _TILE = 4, 5
_SPAN = _TAPS + _TILE - 1
# Below this many filters, transforming the map costs more than it saves.
_WINOGRAD_FROM = 16
# These keep the products of one step in the processor's cache.
_TILES_A_STEP, _FILTERS_A_STEP = 192, 128


def _toom_cook() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the 2-D transforms of data, filters and products, for flattened tiles."""
    points = np.array([0, 1, -1, 2, -2, 0.5, -0.5])

    def evaluation(terms: int) -> np.ndarray:
        at_infinity = np.eye(terms)[-1]
        return np.vstack([np.vander(points, terms, increasing=True), at_infinity])

    data, filters, products = (
        np.kron(matrix, matrix).astype(np.float32)
        for matrix in (np.linalg.inv(evaluation(_SPAN)).T, evaluation(_TAPS), evaluation(_TILE).T)
    )
    return data, filters, products


_DATA, _FILTERS, _PRODUCTS = _toom_cook()


def windows(cells: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """View a (rows, columns, channels) map as (rows', columns', *shape, channels) windows."""
    return sliding_window_view(cells, (*shape[:2], cells.shape[2]))[:, :, 0]


class FilterBank:
    """Linear filters of one shape, scored together.

    Parameters
    ----------
    weights : (filters, rows, columns, channels) array
    """

    def __init__(self, weights: np.ndarray) -> None:
        self.weights = np.ascontiguousarray(weights, np.float32)
        self.shape: tuple[int, int] = self.weights.shape[1:3]

    def __len__(self) -> int:
        return len(self.weights)

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        # Workers of a cluster get the weights alone; their transform is four times larger.
        return FilterBank, (self.weights,)

    def score(self, maps: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return a (rows', columns', filters) array of scores for each feature map.

        Element ``[i, j]`` belongs to the window whose first cell is ``[i, j]``.
        """
        if len(self) < _WINOGRAD_FROM or not maps:
            return on_spare_cores(lambda x: _correlate(np.ascontiguousarray(x), self.weights), maps)
        sizes = self._sizes(maps)
        ends = np.cumsum(sizes.prod(1))
        scores = np.empty((ends[-1], len(self)), np.float32)
        for first, window, block in self._blocks(maps):
            _scatter(block, window, scores, first)
        return [
            part.reshape(*size, len(self))
            for part, size in zip(np.split(scores, ends[:-1]), sizes, strict=True)
        ]

    def maxima(
        self, maps: Sequence[np.ndarray], groups: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find each filter's best window in each group, without holding all the scores.

        Parameters
        ----------
        maps : sequence of (rows, columns, channels) arrays
        groups : (windows,) int array
            The group of each window, counted map by map and row by row.
        count : int
            The number of groups.

        Returns
        -------
        scores, windows : (count, filters) arrays
            An empty group scores minus infinity.
        """
        best = np.full((count, len(self)), -np.inf, np.float32)
        where = np.zeros((count, len(self)), np.int32)
        for first, window, block in self._blocks(maps):
            _keep_best(block, window, groups, best, where, first)
        return best, where

    def _sizes(self, maps: Sequence[np.ndarray]) -> np.ndarray:
        return (
            np.array([cells.shape[:2] for cells in maps], int).reshape(-1, 2) - self.shape + 1
        ).clip(0)

    @cached_property
    def _transformed(self) -> list[np.ndarray]:
        """The filters in steps, each (products, stacked channels, filters)."""
        down, across = (-(-side // _TAPS) for side in self.shape)
        spare = (0, 0), (0, -self.shape[0] % _TAPS), (0, -self.shape[1] % _TAPS), (0, 0)
        steps = []
        for first in range(0, len(self), _FILTERS_A_STEP):
            step = np.pad(self.weights[first : first + _FILTERS_A_STEP], spare)
            parts = step.reshape(len(step), down, _TAPS, across, _TAPS, -1)
            taps = parts.transpose(2, 4, 1, 3, 5, 0).reshape(_TAPS**2, -1)
            steps.append((_FILTERS @ taps).reshape(_SPAN**2, -1, len(step)))
        return steps

    def _blocks(self, maps: Sequence[np.ndarray]) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield (first filter, window numbers, scores), with -1 for windows off their map."""
        down, across = (-(-side // _TAPS) for side in self.shape)
        layout = _tile_layout(self._sizes(maps))
        if not len(layout):
            return
        for step in np.array_split(layout, -(-len(layout) // _TILES_A_STEP)):
            shape = (_SPAN, _SPAN, len(step), down, across, self.weights.shape[3])
            tiles = np.zeros(shape, np.float32)
            window = np.full((_TILE, _TILE, len(step)), -1, np.int32)
            for level in np.unique(step[:, 0]):
                cells = np.ascontiguousarray(maps[level], np.float32)
                _cut_tiles(cells, level, step, tiles, window)
            data = (_DATA @ tiles.reshape(_SPAN**2, -1)).reshape(_SPAN**2, len(step), -1)
            for index, filters in enumerate(self._transformed):
                scores = _PRODUCTS @ (data @ filters).reshape(_SPAN**2, -1)
                yield index * _FILTERS_A_STEP, window.ravel(), scores.reshape(window.size, -1)


@numba.njit(cache=True, nogil=True)
def _tile_layout(sizes: np.ndarray) -> np.ndarray:
    """List each tile's map, first row and column, and its map's size and first window."""
    tiles = (sizes + _TILE - 1) // _TILE
    layout = np.empty(((tiles[:, 0] * tiles[:, 1]).sum(), 6), np.int64)
    tile = first = 0
    for level in range(len(sizes)):
        rows, columns = sizes[level, 0], sizes[level, 1]
        for top in range(0, rows, _TILE):
            for left in range(0, columns, _TILE):
                layout[tile] = level, top, left, rows, columns, first
                tile += 1
        first += rows * columns
    return layout


@numba.njit(cache=True, nogil=True)
def _cut_tiles(
    cells: np.ndarray, level: int, layout: np.ndarray, tiles: np.ndarray, window: np.ndarray
) -> None:
    for tile in range(len(layout)):
        own_level, top, left, rows, columns, first = layout[tile]
        if own_level != level:
            continue
        for y in range(min(_TILE, rows - top)):
            for x in range(min(_TILE, columns - left)):
                window[y, x, tile] = first + (top + y) * columns + left + x
        for down in range(tiles.shape[3]):
            for across in range(tiles.shape[4]):
                part = cells[top + down * _TAPS :, left + across * _TAPS :]
                for y in range(min(_SPAN, part.shape[0])):
                    for x in range(min(_SPAN, part.shape[1])):
                        source = cells[top + down * _TAPS + y, left + across * _TAPS + x]
                        target = tiles[y, x, tile, down, across]
                        for channel in range(len(source)):
                            target[channel] = source[channel]


@numba.njit(cache=True, nogil=True)
def _scatter(block: np.ndarray, window: np.ndarray, scores: np.ndarray, first: int) -> None:
    for row in range(len(block)):
        if window[row] >= 0:
            source, target = block[row], scores[window[row], first:]
            for i in range(len(source)):
                target[i] = source[i]


@numba.njit(cache=True, nogil=True)
def _keep_best(
    block: np.ndarray,
    window: np.ndarray,
    groups: np.ndarray,
    best: np.ndarray,
    where: np.ndarray,
    first: int,
) -> None:
    for row in range(len(block)):
        number = window[row]
        if number >= 0:
            scores, top, at = (
                block[row],
                best[groups[number], first:],
                where[groups[number], first:],
            )
            for i in range(len(scores)):
                better = scores[i] > top[i]
                at[i] = number if better else at[i]
                top[i] = scores[i] if better else top[i]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _correlate(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    count, height, width, channels = weights.shape
    rows, columns = max(cells.shape[0] - height + 1, 0), max(cells.shape[1] - width + 1, 0)
    taps = np.empty(weights[0].size, np.float32)
    # With the cells under a row of windows stored column by column, each window is one run.
    strip = np.zeros((cells.shape[1] + 3, height, channels), np.float32)
    run, pitch = strip.ravel(), height * channels
    scores, row = np.empty((rows, columns, count), np.float32), np.empty(columns + 3, np.float32)
    for y in range(rows):
        # Only the newest row of cells is copied, over the oldest. The taps turn to match.
        for new in range(y + height - 1 if y else 0, y + height):
            for x in range(cells.shape[1]):
                target, source = strip[x, new % height], cells[new, x]
                for channel in range(channels):
                    target[channel] = source[channel]
        for k in range(count):
            for dy in range(height):
                for dx in range(width):
                    target = taps[dx * pitch + (y + dy) % height * channels :]
                    for channel in range(channels):
                        target[channel] = weights[k, dy, dx, channel]
            for x in range(0, columns, 4):  # four windows share each load of a tap
                first, second = run[x * pitch :], run[(x + 1) * pitch :]
                third, fourth = run[(x + 2) * pitch :], run[(x + 3) * pitch :]
                a = b = c = d = np.float32(0)
                for i in range(len(taps)):
                    a, b = a + taps[i] * first[i], b + taps[i] * second[i]
                    c, d = c + taps[i] * third[i], d + taps[i] * fourth[i]
                row[x], row[x + 1], row[x + 2], row[x + 3] = a, b, c, d
            for x in range(columns):
                scores[y, x, k] = row[x]
    return scores


@numba.njit(cache=True, nogil=True, fastmath=True)
def score_at(cells: np.ndarray, where: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Score chosen windows, each (row, column, k), against the filters ``weights[k]``."""
    sets, count, height, width, channels = weights.shape
    lines = cells.reshape(len(cells), cells.shape[1] * channels)
    filters = weights.reshape(sets, count, height, width * channels)
    scores = np.zeros((len(where), count), np.float32)
    for n in range(len(where)):
        for k in range(count):
            for dy in range(height):
                under = lines[where[n, 0] + dy, where[n, 1] * channels :]
                scores[n, k] += _dot(filters[where[n, 2], k, dy], under)
    return scores


@numba.njit(cache=True, nogil=True, fastmath=True, inline="always")
def _dot(taps: np.ndarray, values: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(taps)):
        total += taps[i] * values[i]
    return total
