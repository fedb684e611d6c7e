"""What is measured of a region: its shape, its looks, and how well the maps agree with it."""

from typing import NamedTuple

import numpy as np
from numba import njit

from .candidates import Regions
from .targets import DEPTH, DOWN, INSIDE, RADIUS, RIGHT, RIM

SHAPE, LOOKS, SUPPORT = 5, 5, 12


class Description(NamedTuple):
    """A row for each region."""

    shape: np.ndarray  # logarithms of area, thickness, elongation, raggedness and hollowness
    looks: np.ndarray  # each channel's mean, contrast, deviation, excess at the core and grain
    support: np.ndarray  # from the maps; the first is the share of the rim on the image's border

    def take(self, rows: np.ndarray) -> Description:
        """Return some of the rows."""
        return Description(*(part[rows] for part in self))

    def at_most(self, count: int) -> Description:
        """Return up to so many rows, from all along them."""
        return self.take(np.arange(0, len(self.shape), len(self.shape) // count + 1))

    @classmethod
    def joined(cls, parts: list[Description]) -> Description:
        """Return the rows of several descriptions."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def describe(regions: Regions, pixels: np.ndarray, maps: np.ndarray) -> Description:
    """Measure regions, none of them empty, of (rows, columns, channels) pixels and their maps."""
    count, channels = len(regions.starts) - 1, pixels.shape[2]
    shape, support = np.zeros((count, SHAPE)), np.zeros((count, SUPPORT))
    looks = np.zeros((count, 6, channels))
    arrays = np.ascontiguousarray(pixels), np.ascontiguousarray(maps)
    _measure(*regions, *arrays, shape, looks, support)
    mean, square, body, around, core, grain = looks.swapaxes(0, 1)
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    looks = np.hstack([mean, body - around, deviation, core - body, grain])
    return Description(*(x.astype(np.float32) for x in (np.log(shape), looks, support)))


@njit(cache=True, nogil=True)
def _depths(ys: np.ndarray, xs: np.ndarray, top: int, left: int, depth: np.ndarray) -> None:
    """Turn large values at some pixels into their chamfer distances from the zeros."""
    for i in range(len(ys)):
        depth[ys[i] - top, xs[i] - left] = 1e4
    rows, columns = depth.shape
    for step in (1, -1):
        for row in range(1, rows - 1):
            y = row if step > 0 else rows - 1 - row
            for column in range(1, columns - 1):
                x = column if step > 0 else columns - 1 - column
                if depth[y, x]:
                    straight = min(depth[y - step, x], depth[y, x - step]) + 1
                    slanted = min(depth[y - step, x - 1], depth[y - step, x + 1]) + 1.4
                    depth[y, x] = min(depth[y, x], straight, slanted)


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _measure(
    flat: np.ndarray,
    starts: np.ndarray,
    pixels: np.ndarray,
    maps: np.ndarray,
    shapes: np.ndarray,
    looks: np.ndarray,
    supports: np.ndarray,
) -> None:
    rows, columns, channels = pixels.shape
    for index in range(len(starts) - 1):
        area = starts[index + 1] - starts[index]
        ys, xs = np.empty(area, np.int32), np.empty(area, np.int32)
        top, left, bottom, right, cy, cx = rows, columns, 0, 0, 0.0, 0.0
        for i in range(area):
            ys[i], xs[i] = y, x = divmod(flat[starts[index] + i], columns)
            top, left = min(top, y - 1), min(left, x - 1)
            bottom, right = max(bottom, y + 2), max(right, x + 2)
            cy, cx = cy + y / area, cx + x / area
        depths = np.zeros((bottom - top, right - left), np.float32)
        _depths(ys, xs, top, left, depths)
        thickness = depths.max() - 0.5
        yy = xx = 1 / 12
        yx = sides = cut = total = deep = central = 0.0
        inside = peak = depth_error = way_error = crack = cracked = 0.0
        rim = weak = beyond = leak = outward = 0.0
        look = looks[index]
        for i in range(area):
            y, x = ys[i], xs[i]
            dy, dx, depth = cy - y, cx - x, depths[y - top, x - left] - 0.5
            yy, xx, yx = yy + dy * dy / area, xx + dx * dx / area, yx + dy * dx / area
            reach = 1 / np.sqrt(dy * dy + dx * dx + RADIUS**2)
            way_error += (maps[y, x, DOWN] - dy * reach) ** 2 + (
                maps[y, x, RIGHT] - dx * reach
            ) ** 2
            depth_error += (maps[y, x, DEPTH] - depth / thickness) ** 2
            inside, peak = inside + maps[y, x, INSIDE], max(peak, maps[y, x, DEPTH])
            inmost = (depth / thickness) ** 2
            inmost *= inmost
            total, central = total + depth, central + inmost
            for c in range(channels):
                look[0, c] += pixels[y, x, c] / area
                look[1, c] += pixels[y, x, c] ** 2 / area
                look[2, c] += pixels[y, x, c] * depth
                look[4, c] += pixels[y, x, c] * inmost
                slope = (
                    2 * pixels[y, x, c] - pixels[max(y - 1, 0), x, c] - pixels[y, max(x - 1, 0), c]
                )
                look[5, c] += abs(slope) * depth
            if depth > 1.6:
                deep, crack = deep + 1, crack + maps[y, x, RIM]
                cracked = max(cracked, maps[y, x, RIM] * min(depth / 3, 1))
            if depth > 0.6:
                continue
            for down, across in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                if depths[y + down - top, x + across - left]:
                    continue
                if not (0 <= y + down < rows and 0 <= x + across < columns):
                    cut += 1
                    continue
                v = min(max(y + 2 * down, 0), rows - 1)
                u = min(max(x + 2 * across, 0), columns - 1)
                edge = max(maps[y, x, RIM], maps[y + down, x + across, RIM])
                sides, rim, weak = sides + 1, rim + edge, weak + max(1 - 2 * edge, 0)
                beyond, leak = beyond + maps[v, u, INSIDE], leak + maps[y, x, DEPTH] ** 2
                outward += (maps[v, u, DOWN] * down + maps[v, u, RIGHT] * across) * maps[
                    v, u, INSIDE
                ]
                for c in range(channels):
                    look[3, c] += pixels[v, u, c]
        length, sides = sides + cut, max(sides, 1)
        for c in range(channels):
            look[2, c] /= total
            look[3, c] /= sides
            look[4, c] /= central
            look[5, c] /= total
        half, product = (yy + xx) / 2, yy * xx - yx * yx
        major = half + np.sqrt(max(half * half - product, 0))
        shape = (
            float(area),
            thickness + 0.5,
            major / np.sqrt(product),
            length / np.sqrt(32 * np.pi * np.pi * half) * 1.1,
            4 * np.pi * np.sqrt(product) / area,
        )
        support = (
            cut / length,
            inside / area,
            peak,
            np.sqrt(depth_error / area),
            np.sqrt(way_error / area),
            np.sqrt(crack / max(deep, 1)),
            cracked,
            rim / sides,
            np.sqrt(weak / sides),
            beyond / sides,
            np.sqrt(leak / sides),
            outward / sides,
        )
        for k in range(SHAPE):
            shapes[index, k] = shape[k]
        for k in range(SUPPORT):
            supports[index, k] = support[k]
