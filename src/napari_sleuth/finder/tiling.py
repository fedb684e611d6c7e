"""Going over an image in overlapping tiles, and keeping each object once."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from ..objects import from_vertices, paint, to_vertices
from .exposure import Resized, Window
from .outlining import without_overlaps

TILE = 768  # in resized pixels
_BOUNDS = ["top", "left", "bottom", "right"]


class Tile(NamedTuple):
    """The `core` of a resized image that a task answers for, and the `window` that it looks at."""

    resized: Resized
    core: np.ndarray  # (top, left) and (bottom, right)
    window: Window
    known: np.ndarray
    pixels: np.ndarray | None = None

    @classmethod
    def round(
        cls, core: np.ndarray, margin: float, resized: Resized, known: shapely.STRtree
    ) -> Tile:
        """Return the tile of a core, with the known outlines that reach into it."""
        window = resized.around(core[0], core[1], margin)
        corners = resized.outward(np.transpose([(axis.start - 1, axis.stop) for axis in window]))
        near = np.sort(known.query(shapely.box(*corners.ravel())))
        return cls(resized, core, window, known.geometries[near])

    def read(self) -> np.ndarray:
        """Return the window's pixels."""
        return self.resized.read(self.window) if self.pixels is None else self.pixels

    def detached(self) -> Tile:
        """Return it with its own pixels only, so that a whole array need not travel with it."""
        return self._replace(resized=self.resized.without_pixels(), pixels=self.read())

    def taken(self) -> np.ndarray:
        """Return which pixels of the window the known outlines cover."""
        return paint(self.resized.inward(self.known), self.resized.shape, self.window) > 0

    def table(self, polygons: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> pd.DataFrame:
        """Return some polygons of the window as objects of the image, clear of the known ones."""
        corner, fixed = [axis.start for axis in self.window], len(self.known)
        polygons = shapely.transform(polygons, lambda at: self.resized.outward(at + corner))
        if fixed:
            polygons = without_overlaps(np.r_[self.known, polygons], fixed)[fixed:]
        polygons = polygons[kept := shapely.area(polygons) > 0]
        core = shapely.box(*self.resized.outward(self.core - 0.5).ravel())
        columns = {
            "outline": pd.Series([*map(to_vertices, polygons)], dtype=object),
            "score": scores[kept].astype(float),
            "area": shapely.area(polygons),
            "class": classes[kept],
            "on_seam": ~core.covers(polygons),
        }
        return pd.DataFrame(columns | dict(zip(_BOUNDS, shapely.bounds(polygons).T, strict=True)))

    def own(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the objects whose middle is in the core."""
        # One on a seam is kept from both sides, which may not quite agree where it is.
        low, high = self.resized.outward(self.core + np.array([[-4], [4]]))
        middles = table[_BOUNDS].to_numpy().reshape(-1, 2, 2).mean(axis=1)
        return table[((low <= middles) & (middles <= high)).all(axis=1)]


def cores(shape: tuple[int, int]) -> list[np.ndarray]:
    """Divide an image into equal cores."""
    edges = [np.linspace(0, length, -(-length // TILE) + 1) for length in shape]
    return [np.transpose(core) for core in product(*map(pairwise, edges))]


def joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Put the objects of all tiles in order, and settle those that overlap at the seams."""
    table = pd.concat([each for each in tables if len(each)] or tables[:1], ignore_index=True)
    table = table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    outlines, areas = table["outline"].to_numpy(copy=True), table["area"].to_numpy(copy=True)
    if tables[1:]:
        bounds = table[_BOUNDS].to_numpy()
        seams, near = (
            shapely.STRtree(shapely.box(*bounds[table["on_seam"]].T)),
            np.zeros(len(table)),
        )
        for start in range(0, len(table), step := 10_000):
            near[start + seams.query(shapely.box(*bounds[start : start + step].T))[0]] = 1
        rows = np.flatnonzero(near)
        polygons = without_overlaps(np.array([*map(from_vertices, outlines[rows])], object))
        areas[rows] = shapely.area(polygons)
        for row, polygon in zip(rows, polygons, strict=True):
            outlines[row] = polygon and to_vertices(polygon)
    table = table.assign(outline=outlines, area=areas)[["outline", "score", "area", "class"]]
    return table[areas > 0].reset_index(drop=True)
