"""A trained finder, and how it goes over an image."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from ..files import PathLike, atomic_write
from ..images import ChannelChoice
from ..objects import from_vertices, paint, to_vertices
from ..objects.table import DEFAULT_THRESHOLD
from ..parallel import one_blas_thread, parallel_map
from ..progress import Progress, silent, track
from . import network, scoring, storage
from .candidates import Regions, choose, propose
from .description import Description, describe
from .examples import to_geometries
from .exposure import Contrast, Exposure, Resized, Window, measure
from .outlining import trace, without_overlaps
from .targets import DOWN, INSIDE, MAPS, RIGHT, to_maps

TILE = 768  # in resized pixels, as are the margins
LEAST_MARGIN, MOST_MARGIN = 64, 256
LARGEST = 20  # times the area of the largest example


class Candidates(NamedTuple):
    """The regions of a piece of image that might be objects."""

    regions: Regions
    description: Description
    classes: np.ndarray
    features: np.ndarray
    doubts: np.ndarray  # how surely each is like a wrong mark

    @property
    def scores(self) -> np.ndarray:
        """How likely each is to be an object."""
        return scoring.score(self.features, scoring.fitted("scorer")) * (1 - self.doubts)


class _Tile(NamedTuple):
    resized: Resized
    core: np.ndarray  # its (top, left) and (bottom, right)
    window: Window
    pixels: np.ndarray | None  # if they have been read
    known: np.ndarray


@dataclass(frozen=True, eq=False)
class Finder:
    """Finds and outlines objects like those that `train_finder` was shown. It never changes.

    Attributes
    ----------
    channels
        Which channels it was trained on.
    classes
        The names of its classes: ``("",)`` if the examples had none.
    """

    channels: ChannelChoice
    classes: tuple[str, ...]
    block: int = field(repr=False)
    holes: bool = field(repr=False)
    contrast: Contrast = field(repr=False)
    weights: network.Weights = field(repr=False)
    kinds: tuple[scoring.Kind, ...] = field(repr=False)  # for each class
    wrong: Description = field(repr=False)

    def find(
        self,
        image: Any,
        *,
        threshold: float = DEFAULT_THRESHOLD,
        known: Any = (),
        progress: Progress = silent,
    ) -> pd.DataFrame:
        """Find and outline the objects of an image.

        Parameters
        ----------
        image
            A file, a plane, or an array that is 2-D or has its channels last. A lazy one is read
            tile by tile.
        threshold
            The least score. A lower one adds doubtful objects, and changes none of the others.
        known
            Outlines, given as for `train_finder`, that are neither repeated nor overlapped.
        progress
            See `napari_sleuth.progress`.

        Returns
        -------
        DataFrame
            A row for each object, best first: `outline` (its (n, 2) rows and columns), `score`
            from 0 to 1, `area` in pixels, and `class`.
        """
        if not 0 <= threshold <= 1:
            raise ValueError(f"The threshold must be from 0 to 1, not {threshold}.")
        plane = self.channels.apply(image)
        resized, known = Resized(plane, self.block), shapely.STRtree(to_geometries(known))
        progress("Finding", 0, 0)
        work = partial(self._find_in, resized.exposure(), threshold)
        cores = list(_cores(resized.shape))
        tiles = (self._tile(resized, core, self._margin, known, plane.in_memory) for core in cores)
        found = parallel_map(work, tiles if cores[1:] else list(tiles))
        return _joined(list(track(found, "Finding", progress, len(cores))))

    @one_blas_thread()
    def outline_at(self, image: Any, point: ArrayLike, *, known: Any = ()) -> pd.DataFrame:
        """Outline the object at a (row, column) point, however doubtful it is.

        The table is as from `find`, with one row, or none if no outline can be made out.
        """
        plane, point = self.channels.apply(image), np.asarray(point, float)
        if (
            point.shape != (2,)
            or not (abs(point * 2 + 1 - plane.shape[:2]) <= plane.shape[:2]).all()
        ):
            raise ValueError(
                f"The point {point} is not in the image, whose shape is {plane.shape}."
            )
        resized = Resized(plane, self.block)
        at = shapely.get_coordinates(resized.inward(shapely.points(point)))[0]
        at = np.round(at).clip(0, np.subtract(resized.shape, 1)).astype(int)
        tree = shapely.STRtree(to_geometries(known))
        tile = self._tile(resized, np.array([at, at]), self._margin + 16, tree, False)
        pixels = resized.read(tile.window)
        pixels = self.contrast.apply(pixels, measure([pixels], self.block))
        outputs = self.outputs(pixels)
        row, column = at - [axis.start for axis in tile.window]
        # The click says that there is an object, so what is left to judge is where it ends.
        near = outputs[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2, INSIDE]
        outputs[..., INSIDE] += np.clip(1.5 - near.max(), 0, 5)
        clicked = np.zeros(pixels.shape[:2])
        clicked[row, column] = 1
        candidates = self.candidates(pixels, maps := to_maps(outputs))
        scores = np.where(candidates.regions.sums(clicked) > 0, candidates.scores, -1)
        return _joined([self._outline(tile, maps, candidates, scores, 0)]).head(1)

    def save(self, path: PathLike) -> None:
        """Write the finder to a file, atomically. `load_finder` reads it."""
        with atomic_write(path) as draft:
            draft.write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        """Return what `save` writes, which `load_finder` also takes."""
        return storage.pack(self)

    def outputs(self, pixels: np.ndarray) -> np.ndarray:
        """Return the mean of the network's outputs for some pixels, upright and upside down."""
        turned = network.predict(self.weights, pixels[::-1, ::-1])[::-1, ::-1]
        turned[..., DOWN : RIGHT + 1] *= -1
        return (network.predict(self.weights, pixels) + turned) / 2

    def candidates(self, pixels: np.ndarray, maps: np.ndarray) -> Candidates:
        """Return the candidates among some pixels as the network takes them, given its maps."""
        largest = max(kind.examples.shape[:, 0].max() for kind in self.kinds)
        regions, votes = propose(maps, LARGEST * np.exp(largest))
        found = describe(regions, pixels, maps)
        classes, features = np.zeros(len(votes), int), scoring.compare(found, votes, self.kinds[0])
        doubts = scoring.doubt(found, self.kinds[0].examples, self.wrong)
        best = np.full(len(votes), -1.0)
        # With several classes, the maps' opinion is weighed with the likeness to each's examples.
        for number in range(maps.shape[2] - MAPS):
            kind, own = self.kinds[number], scoring.compare(found, votes, self.kinds[number])
            others = Description.joined([x.examples for x in self.kinds if x is not kind])
            chance = regions.sums(maps[..., MAPS + number])
            chance *= 0.05 + scoring.score(own, scoring.fitted("scorer"))
            chance *= 1.1 - scoring.doubt(found, kind.examples, others)
            better = chance > best
            classes[better], best[better], features[better] = number, chance[better], own[better]
            doubts[better] = scoring.doubt(found.take(better), kind.examples, self.wrong)
        return Candidates(regions, found, classes, features, doubts)

    @property
    def _margin(self) -> float:
        """How far round a tile is looked at: the length of the longest example, or more."""
        shapes = np.concatenate([kind.examples.shape for kind in self.kinds])
        squares = (shapes[:, 0] + shapes[:, 2:].sum(axis=1)).max()
        return float(np.clip(np.exp(squares / 2), LEAST_MARGIN, MOST_MARGIN))

    def _tile(
        self, resized: Resized, core: np.ndarray, margin: float, known: shapely.STRtree, read: bool
    ) -> _Tile:
        window = resized.around(core[0], core[1], margin)
        corners = resized.outward(np.transpose([(a.start - 1, a.stop) for a in window]))
        near = known.geometries[np.sort(known.query(shapely.box(*corners.ravel())))]
        if read:  # so that the whole of an array does not travel to a cluster with each tile
            return _Tile(resized.without_pixels(), core, window, resized.read(window), near)
        return _Tile(resized, core, window, None, near)

    def _find_in(self, exposure: Exposure, threshold: float, tile: _Tile) -> pd.DataFrame:
        pixels = tile.resized.read(tile.window) if tile.pixels is None else tile.pixels
        pixels = self.contrast.apply(pixels, exposure)
        maps = to_maps(self.outputs(pixels))
        candidates = self.candidates(pixels, maps)
        found = self._outline(tile, maps, candidates, candidates.scores, threshold)
        # An object on a seam is kept from both sides, which may not quite agree where it is.
        low, high = tile.resized.outward(tile.core + np.array([[-4], [4]]))
        middles = (found[["top", "left"]].to_numpy() + found[["bottom", "right"]].to_numpy()) / 2
        return found[((low <= middles) & (middles <= high)).all(axis=1)]

    def _outline(
        self,
        tile: _Tile,
        maps: np.ndarray,
        candidates: Candidates,
        scores: np.ndarray,
        least: float,
    ) -> pd.DataFrame:
        taken = paint(tile.resized.inward(tile.known), tile.resized.shape, tile.window) > 0
        labels, chosen = choose(candidates.regions, scores, taken, least)
        corner = [axis.start for axis in tile.window]
        polygons = trace(labels, maps[..., INSIDE], self.holes)
        polygons = shapely.transform(polygons, lambda at: tile.resized.outward(at + corner))
        if len(tile.known):
            polygons = without_overlaps(np.r_[tile.known, polygons], len(tile.known))
            polygons = polygons[len(tile.known) :]
        kept = shapely.area(polygons) > 0
        table = pd.DataFrame(shapely.bounds(polygons[kept]), columns=_BOUNDS)
        table["outline"] = pd.Series([*map(to_vertices, polygons[kept])], dtype=object)
        table["score"], table["area"] = (
            scores[chosen[kept]].astype(float),
            shapely.area(polygons[kept]),
        )
        table["class"] = np.array(self.classes, object)[candidates.classes[chosen[kept]]]
        table["on_seam"] = ~shapely.box(*tile.resized.outward(tile.core - 0.5).ravel()).covers(
            polygons[kept]
        )
        return table


def load_finder(source: PathLike | bytes) -> Finder:
    """Read a finder from the file that `Finder.save` wrote, or from `Finder.to_bytes`.

    Raises
    ------
    ValueError
        If the file is damaged, is not a finder, or comes from a later release.
    """
    if isinstance(source, bytes):
        return Finder(**storage.unpack_finder(source, "The finder"))
    with (path := Path(source)).open("rb") as file:
        return Finder(**storage.unpack_finder(file.read(storage.MOST_BYTES + 1), path.name))


_BOUNDS = ["top", "left", "bottom", "right"]


def _cores(shape: tuple[int, int]) -> Iterator[np.ndarray]:
    edges = [np.linspace(0, length, -(-length // TILE) + 1) for length in shape]
    return map(np.transpose, product(*map(pairwise, edges)))


def _joined(tiles: list[pd.DataFrame]) -> pd.DataFrame:
    """Put the objects of all tiles in order, and settle those that overlap at the seams."""
    table = pd.concat([tile for tile in tiles if len(tile)] or tiles[:1], ignore_index=True)
    table = table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    outlines, areas = table["outline"].to_numpy(copy=True), table["area"].to_numpy(copy=True)
    if tiles[1:]:
        bounds = table[_BOUNDS].to_numpy()
        seams = shapely.STRtree(shapely.box(*bounds[table["on_seam"]].T))
        chunks = np.array_split(bounds, len(bounds) // 10_000 + 1)
        near = [
            np.isin(np.arange(len(chunk)), seams.query(shapely.box(*chunk.T))[0])
            for chunk in chunks
        ]
        rows = np.flatnonzero(np.concatenate(near))
        polygons = without_overlaps(np.array([*map(from_vertices, outlines[rows])], object))
        areas[rows] = shapely.area(polygons)
        for row, polygon in zip(rows, polygons, strict=True):
            outlines[row] = polygon and to_vertices(polygon)
    table = table.assign(outline=outlines, area=areas)[["outline", "score", "area", "class"]]
    return table[areas > 0].reset_index(drop=True)
