"""Cheapest paths from one seed, found lazily.

This is Dijkstra's algorithm with Dial's bucket queue. As in Falcão's live-wire on the fly, it stops
at the cursor and resumes from there. Tiles of costs are asked for when the front first meets them.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise, product

import numpy as np
from numba import njit

from ..objects.raster import digital_line
from ..progress import Progress, silent
from .grid import STEPS, TILE, TILE_BITS, links_of

MOST_TILES = 4096  # 67 megapixels, in 800 MB
PIXELS_PER_REPORT = 50_000

_AREA = TILE * TILE
_OFFSETS = STEPS @ (TILE, 1)
_UNREACHED = np.iinfo(np.uint32).max
_WALL, _UNLOADED = 0, -1  # slot 0 stands for every tile outside the image
_ARRIVED, _PAUSED, _QUEUE_FULL = -1, -2, -3

_forecaster = ThreadPoolExecutor(1, "live-wire costs")


class PathSearch:
    """The tree of cheapest paths from `seed`, grown on demand.

    Parameters
    ----------
    shape
        The image's rows and columns.
    seed
        The pixel where every path starts.
    levels
        Given a tile's top and left, returns the (TILE, TILE, 8) uint8 cost level of the links
        that leave each of its pixels.
    prices
        The (8, 256) integer cost of each link at each level, from 1 to 1,000.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        seed: tuple[int, int],
        levels: Callable[[int, int], np.ndarray],
        prices: np.ndarray,
    ) -> None:
        self._shape, self._seed = shape, seed
        self._compute_levels, self._prices = levels, prices.astype(np.uint16)
        # A node is a pixel of a loaded tile: slot × TILE² + row × TILE + column.
        self._slots: dict[tuple[int, int], int] = {}
        self._forecasts: dict[tuple[int, int], Future[np.ndarray]] = {}
        capacity = 1 + min(80, -(-shape[0] // TILE) * -(-shape[1] // TILE))
        self._corners = np.zeros((capacity, 2), np.int64)
        self._neighbours = np.zeros((capacity, 3, 3), np.int64)
        self._levels = np.empty((capacity, TILE, TILE, 8), np.uint8)
        # A key is 8 × the distance from the seed + the link that arrives. No path beats key 0.
        self._keys = np.empty((capacity, TILE, TILE), np.uint32)
        self._keys[_WALL] = 0

        # No link is shorter than a bucket is wide, so a bucket's nodes can settle in any order.
        self._width_bits = int(np.log2(prices.min()))
        count = 1 << ((int(prices.max()) >> self._width_bits) + 1).bit_length()
        self._buckets = np.zeros((count, 200), np.uint32)
        self._sizes = np.zeros(count, np.uint32)
        self._reached = np.zeros(1, np.int64)  # how many buckets have been emptied
        self._load(seed[0] // TILE, seed[1] // TILE)
        self._keys.flat[self._node(seed)] = 0
        self._buckets[0, 0], self._sizes[0] = self._node(seed), 1

    def path_to(self, target: tuple[int, int], progress: Progress = silent) -> np.ndarray:
        """Return the (n, 2) pixels of a cheapest path. If cancelled, the search loses nothing."""
        is_far = np.abs(np.subtract(target, self._seed)).max() > 2 * TILE
        while (outcome := self._expand(self._node(target))) != _ARRIVED:
            if outcome == _QUEUE_FULL:
                self._buckets = np.hstack([self._buckets, self._buckets])
            elif outcome != _PAUSED:
                slot, row, column = np.unravel_index(outcome, self._neighbours.shape)
                self._load(*(self._corners[slot] // TILE + (row - 1, column - 1)).tolist())
                if is_far:
                    self._forecast_around(len(self._slots))
            progress("Searching", 0, 0)
        keys = self._keys.ravel()
        nodes = _walk_back(self._node(target), self._node(self._seed), keys, self._neighbours)
        slots, rows, columns = np.unravel_index(nodes[::-1], self._keys.shape)
        path = self._corners[slots] + np.column_stack([rows, columns])
        return self._straighten(path, self._levels[slots, rows, columns])

    def levels_along(self, path: np.ndarray) -> np.ndarray:
        """Return the cost level of the link that leaves each pixel of a path, or ends it."""
        tiles = [(row, column) for row, column in (path[:-1] // TILE).tolist()]
        for tile in sorted(set(tiles) - self._slots.keys()):
            self._load(*tile)
        slots = [self._slots[tile] for tile in tiles]
        levels = self._levels[slots, *(path[:-1] % TILE).T, links_of(path)]
        return np.append(levels, levels[-1:])

    def _expand(self, target: int) -> int:
        keys, levels = self._keys.ravel(), self._levels.reshape(-1, 8)
        queue = (self._buckets, self._sizes, self._reached, self._width_bits)
        return _expand(target, keys, levels, self._prices, self._neighbours, *queue)

    def _node(self, pixel: tuple[int, int]) -> int:
        """Return a pixel's node, or -1 if its tile is not loaded."""
        slot = self._slots.get((pixel[0] // TILE, pixel[1] // TILE))
        return -1 if slot is None else slot * _AREA + pixel[0] % TILE * TILE + pixel[1] % TILE

    def _load(self, row: int, column: int) -> None:
        slot = len(self._slots) + 1
        if slot > MOST_TILES:
            raise ValueError("That is too far for one wire. Put an anchor nearer the last one.")
        top, left = row * TILE, column * TILE
        forecast = self._forecasts.pop((row, column), None)
        if forecast is None or forecast.cancel():
            levels = self._compute_levels(top, left)
        else:
            levels = forecast.result()
        if slot == len(self._keys):
            self._corners, self._neighbours, self._levels, self._keys = (
                _lengthened(array, min(2 * slot, MOST_TILES + 1))
                for array in (self._corners, self._neighbours, self._levels, self._keys)
            )
        self._slots[row, column] = slot
        self._corners[slot], self._levels[slot], self._keys[slot] = (top, left), levels, 0
        self._keys[slot, : self._shape[0] - top, : self._shape[1] - left] = _UNREACHED
        for down, right in product((-1, 0, 1), repeat=2):
            y, x = row + down, column + right
            inside = 0 <= y * TILE < self._shape[0] and 0 <= x * TILE < self._shape[1]
            other = self._slots.get((y, x), _UNLOADED) if inside else _WALL
            self._neighbours[slot, 1 + down, 1 + right] = other
            if other > _WALL:
                self._neighbours[other, 1 - down, 1 - right] = slot

    def _forecast_around(self, slot: int) -> None:
        """Have a second core start on the tiles that a long search will meet next."""
        for step in np.argwhere(self._neighbours[slot] == _UNLOADED) - 1:
            row, column = tile = tuple((self._corners[slot] // TILE + step).tolist())
            if tile not in self._forecasts:
                corner = row * TILE, column * TILE
                self._forecasts[row, column] = _forecaster.submit(self._compute_levels, *corner)

    def _straighten(self, path: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Among equally cheap paths, prefer straight lines across stretches of uniform cost."""
        uniform = levels.view(np.uint64).ravel()[:-1]
        breaks = [0, *(np.flatnonzero(uniform[1:] != uniform[:-1]) + 1).tolist(), len(uniform)]
        for start, end in pairwise(breaks):
            if end - start < 4:
                continue
            stretch = path[start : end + 1]
            line = digital_line(stretch[[0, -1]])
            if len(line) == len(stretch) and self._cost(line) == self._cost(stretch):
                stretch[:] = line
        return path

    def _cost(self, path: np.ndarray) -> float:
        nodes = np.array([self._node(pixel) for pixel in path[:-1].tolist()])
        if nodes.min() < 0:
            return np.inf
        links = links_of(path)
        return float(self._prices[links, self._levels.reshape(-1, 8)[nodes, links]].sum())


def _lengthened(array: np.ndarray, length: int) -> np.ndarray:
    longer = np.empty((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


@njit(inline="always")
def _step(node: int, link: int, neighbours: np.ndarray) -> tuple[int, int]:
    """Return the node across a link, negative if not loaded, and its place in `neighbours`."""
    row = (node >> TILE_BITS & TILE - 1) + STEPS[link, 0]
    column = (node & TILE - 1) + STEPS[link, 1]
    slot, down, right = node >> 2 * TILE_BITS, 1 + (row >> TILE_BITS), 1 + (column >> TILE_BITS)
    other = neighbours[slot, down, right] * _AREA + (row & TILE - 1) * TILE + (column & TILE - 1)
    return other, slot * 9 + down * 3 + right


@njit(cache=True, nogil=True)
def _expand(
    target: int,
    keys: np.ndarray,
    levels: np.ndarray,
    prices: np.ndarray,
    neighbours: np.ndarray,
    buckets: np.ndarray,
    sizes: np.ndarray,
    reached: np.ndarray,
    width_bits: int,
) -> int:
    """Settle nodes until the target is, or return what is needed to go on.

    Nodes leave the queue in the same order wherever the search pauses, so ties fall the same way.
    """
    index = np.uint64  # spares numba its test for negative indices
    last, shift = len(sizes) - 1, width_bits + 3
    others = np.empty(8, np.int64)
    budget = PIXELS_PER_REPORT
    while budget > 0:
        current = reached[0]
        if target >= 0 and keys[target] >> shift <= current:
            return _ARRIVED
        bucket = index(current & last)
        room = (buckets.shape[1] - 1 - np.int64(sizes.max())) // 8
        if room < sizes[bucket]:
            return _QUEUE_FULL
        budget -= sizes[bucket]
        for position in range(np.int64(sizes[bucket]) - 1, -1, -1):
            node = np.int64(buckets[bucket, index(position)])
            distance = np.int64(keys[index(node)]) >> 3
            if distance >> width_bits != current:
                continue  # a cheaper path has since moved it to an earlier bucket
            if 0 < node >> TILE_BITS & TILE - 1 < TILE - 1 and 0 < node & TILE - 1 < TILE - 1:
                for link in range(8):
                    others[link] = node + _OFFSETS[link]
            else:
                for link in range(8):
                    others[link], place = _step(node, link, neighbours)
                    if others[link] < 0:
                        sizes[bucket] = position + 1
                        return place
            # Which links improve is unpredictable, so this loop has no branch.
            for link in range(8):
                other = index(others[link])
                old = np.int64(keys[other])
                new = distance + prices[link, levels[index(node), link]] << 3 | link
                keys[other] = min(old, new)
                later = index(new >> shift & last)
                buckets[later, sizes[later]] = other
                sizes[later] += new >> shift < old >> shift
        sizes[bucket] = 0
        reached[0] += 1
    return _PAUSED


@njit(cache=True, nogil=True)
def _walk_back(node: int, seed: int, keys: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    nodes = [node]
    while node != seed:
        node, _ = _step(node, keys[node] & 7 ^ 4, neighbours)
        nodes.append(node)
    return np.array(nodes)
