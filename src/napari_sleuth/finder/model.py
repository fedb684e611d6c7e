"""A trained finder, and how it goes over an image."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from ..files import PathLike, atomic_write
from ..images import ChannelChoice
from ..objects.table import DEFAULT_THRESHOLD
from ..parallel import one_blas_thread, parallel_map
from ..progress import Progress, silent, track
from . import network, scoring, storage
from .candidates import Regions, choose, propose
from .description import Description, describe
from .examples import to_geometries
from .exposure import Contrast, Exposure, Resized, measure
from .outlining import trace
from .targets import DOWN, INSIDE, MAPS, RIGHT, to_maps
from .tiling import Tile, cores, joined

LEAST_MARGIN, MOST_MARGIN = 64, 256  # in resized pixels
LARGEST = 20  # times the area of the largest example


class Candidates(NamedTuple):
    """The regions of a piece of image that might be objects."""

    regions: Regions
    description: Description
    classes: np.ndarray
    features: np.ndarray
    doubts: np.ndarray  # how surely each is like a wrong mark

    def take(self, rows: np.ndarray) -> Candidates:
        """Return some of them."""
        arrays = self.classes[rows], self.features[rows], self.doubts[rows]
        return Candidates(self.regions.take(rows), self.description.take(rows), *arrays)

    def choose(self, taken: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a label image of the best, and the index and the score of each."""
        chances = scoring.score(self.features, scoring.fitted("scorer"))
        return choose(self.regions, chances, self.doubts, taken, least)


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
        resized, known = Resized(plane, self.block), shapely.STRtree(to_geometries(known, plane))
        progress("Finding", 0, 0)
        work = partial(self._find_in, resized.exposure(), threshold)
        tiles = [Tile.round(core, self._margin, resized, known) for core in cores(resized.shape)]
        tasks = map(Tile.detached, tiles) if plane.in_memory and tiles[1:] else tiles
        return joined(list(track(parallel_map(work, tasks), "Finding", progress, len(tiles))))

    @one_blas_thread()
    def outline_at(self, image: Any, point: ArrayLike, *, known: Any = ()) -> pd.DataFrame:
        """Outline the object at a (row, column) point, however doubtful it is.

        The table is as from `find`, with one row, or none if no outline can be made out.
        """
        plane, point = self.channels.apply(image), np.asarray(point, float)
        shape = plane.shape[:2]
        if point.shape != (2,) or not (abs(point * 2 + 1 - shape) <= shape).all():
            raise ValueError(f"The point {point} is not in the image, whose shape is {shape}.")
        resized = Resized(plane, self.block)
        at = shapely.get_coordinates(resized.inward(shapely.points(point)))[0]
        at = np.round(at).clip(0, np.subtract(resized.shape, 1)).astype(int)
        tree = shapely.STRtree(to_geometries(known, plane))
        tile = Tile.round(np.array([at, at]), self._margin + 16, resized, tree)
        pixels = tile.read()
        pixels = self.contrast.apply(pixels, measure([pixels], self.block))
        outputs = self.outputs(pixels)
        row, column = at - [axis.start for axis in tile.window]
        # The click says that there is an object, so what is left to judge is where it ends.
        near = outputs[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2, INSIDE]
        outputs[..., INSIDE] += np.clip(1.5 - near.max(), 0, 5)
        clicked = np.zeros(pixels.shape[:2])
        clicked[row, column] = 1
        candidates = self.candidates(pixels, maps := to_maps(outputs))
        hit = np.flatnonzero(candidates.regions.sums(clicked))
        return joined([self._outline(tile, maps, candidates.take(hit), 0)]).head(1)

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
            others = others.at_most(storage.MOST_EXAMPLES)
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

    def _find_in(self, exposure: Exposure, threshold: float, tile: Tile) -> pd.DataFrame:
        pixels = self.contrast.apply(tile.read(), exposure)
        maps = to_maps(self.outputs(pixels))
        return tile.own(self._outline(tile, maps, self.candidates(pixels, maps), threshold))

    def _outline(
        self, tile: Tile, maps: np.ndarray, candidates: Candidates, least: float
    ) -> pd.DataFrame:
        labels, chosen, scores = candidates.choose(tile.taken(), least)
        classes = np.array(self.classes, object)[candidates.classes[chosen]]
        return tile.table(trace(labels, maps[..., INSIDE], self.holes), scores, classes)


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
