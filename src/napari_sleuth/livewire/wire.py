"""The live-wire: anchors in, boundary out."""

from collections.abc import Iterable
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..images import check_image, tiles
from ..images.blocks import cached
from ..objects.raster import digital_line
from ..progress import Progress, silent, track
from .channels import Channels
from .contours import TOLERANCE, Contour
from .costs import AdaptiveCosts, Costs
from .evidence import Feature, faintest, gather
from .grid import LENGTHS, TILE
from .lessons import learn
from .published import PublishedCosts
from .route import Route
from .search import PathSearch
from .subpixel import onto_edge

Preset = Literal["adaptive", "published"]

MOST_CHANNELS = 512


class LiveWire:
    """Intelligent Scissors: the cheapest path along a boundary, from an anchor to any point.

    Points are (row, column), and are rounded to the nearest pixel.

    Parameters
    ----------
    image
        (rows, columns) or (rows, columns, channels), of any real dtype. NumPy, dask and zarr
        arrays are read only where the wire goes. Of a multiscale list, the first level is used.
    feature : {"edge", "bright ridge", "dark ridge"}
        What the wire follows.
    costs : {"adaptive", "published"}
        The default costs, or those of Mortensen and Barrett [1]_, which follow edges only.
    training
        Whether the accepted part of the contour teaches the wire what to look for.
    examples
        The (n, 2) vertices of outlines that are finished on this image. They teach it too, where
        their edge looks like the one at the anchor.

    References
    ----------
    .. [1] E. N. Mortensen and W. A. Barrett, "Interactive Segmentation with Intelligent Scissors",
       Graphical Models and Image Processing 60 (1998).

    Examples
    --------
    >>> from skimage.data import coins
    >>> wire = LiveWire(coins())
    >>> wire.anchor(wire.snap((156, 347)))
    >>> wire.anchor(wire.snap((217, 347)))
    >>> outline = wire.close()
    """

    def __init__(
        self,
        image: Any,
        *,
        feature: Feature = "edge",
        costs: Preset = "adaptive",
        training: bool = True,
        examples: Iterable[ArrayLike] = (),
    ) -> None:
        for name, value, kind in (("feature", feature, Feature), ("costs", costs, Preset)):
            if value not in get_args(kind):
                raise ValueError(f"{name} must be one of {get_args(kind)}, not {value!r}.")
        if costs == "published" and feature != "edge":
            raise ValueError("The published costs follow edges only. Use the adaptive ones.")
        image = check_image(image)
        if len(image.shape) == 3 and image.shape[2] > MOST_CHANNELS:
            raise ValueError(
                f"An image of shape {image.shape} has {image.shape[2]} channels; the limit is "
                f"{MOST_CHANNELS}. Put the channels last, or take one slice of a stack."
            )
        self._image = cached(image)
        self._feature, self._preset, self._training = feature, costs, training
        self._examples = [np.asarray(outline, float) for outline in examples]
        if not all(
            x.ndim == 2 and len(x) > 2 == x.shape[1] and np.isfinite(x).all()
            for x in self._examples
        ):
            raise ValueError("Each example must be three or more (row, column) vertices.")
        self._segments: list[np.ndarray] = []  # the first is the first anchor alone
        self._wired: list[bool] = []  # for each of them, whether the wire found it
        self._search: PathSearch | Route | None = None

    @property
    def anchors(self) -> np.ndarray:
        """The (k, 2) anchors so far."""
        return np.array([segment[-1] for segment in self._segments], int).reshape(-1, 2)

    @property
    def segments(self) -> list[np.ndarray]:
        """The accepted pixels from each anchor to the next, both ends included."""
        return [segment.copy() for segment in self._segments[1:]]

    @property
    def path(self) -> np.ndarray:
        """The (n, 2) accepted pixels, from the first anchor to the last."""
        return np.concatenate([self.anchors[:1], *(part[1:] for part in self._segments[1:])])

    def anchor(self, point: ArrayLike, progress: Progress = silent) -> None:
        """Accept the wire up to exactly this point, train on it, and start anew from there."""
        path = self.path_to(point, progress) if self._segments else [self._pixel(point)]
        self.follow(path, wired=True)

    def follow(self, points: ArrayLike, wired: bool = False) -> None:
        """Accept straight lines through points, whatever the image shows, as one segment.

        With `wired` they are a path that a wire found, which `contour` may move onto the edge.
        """
        pixels = self._pixels(points)
        if not self._segments:
            self._segments, self._wired = [pixels[:1]], [True]
        segment = digital_line(np.vstack([self._segments[-1][-1], pixels]))
        if len(segment) > 1:
            self._segments.append(segment)
            self._wired.append(wired)
            self._search = None

    def undo(self) -> None:
        """Take back the last anchor, if there is one."""
        del self._segments[-1:], self._wired[-1:]
        self._search = None

    def path_to(self, point: ArrayLike, progress: Progress = silent) -> np.ndarray:
        """Return the (n, 2) pixels of the wire from the last anchor. Only the anchors affect it."""
        target = self._pixel(point)
        if target == self._pixel(self._accepted()[-1][-1]):
            return np.array([target])
        return self.route().path_to(target, progress)

    def cheapest_to(self, point: ArrayLike, progress: Progress = silent) -> np.ndarray:
        """Return the wire before it is bent. Its beginning stays put as the point moves on."""
        route = self.route()
        find = route.cheapest if isinstance(route, Route) else route.path_to
        return find(self._pixel(point), progress)

    def route(self) -> Route | PathSearch:
        """Return the search from the last anchor."""
        if self._search is None:
            seed, shape = self._pixel(self._accepted()[-1][-1]), self._image.shape
            costs = self._costs(self.path)
            if isinstance(costs, AdaptiveCosts):
                self._search = Route(shape, seed, costs, costs.bender())
            else:
                self._search = PathSearch(shape, seed, costs.levels, costs.prices)
        return self._search

    def close(self, progress: Progress = silent) -> np.ndarray:
        """Run the wire back to the first anchor, and return the (n, 2) outline.

        The first point is not repeated at the end. The next anchor starts a new contour.
        """
        self.anchor(self._accepted()[0][0], progress)
        outline = self.path
        self._segments, self._wired, self._search = [], [], None
        return outline[: max(len(outline) - 1, 1)]

    def contour(self, closed: bool = True, tolerance: float = TOLERANCE) -> Contour:
        """Return the accepted part as a light shape that lies between the pixels, on the edge.

        To be `closed` it must have come back to its first anchor. What was drawn by hand stays
        where it is, and with a `tolerance` of 0 every pixel does.
        """
        if not self.segments:
            raise ValueError("A contour needs at least two different anchors.")
        return Contour.traced(self.segments, closed, tolerance, self.place if tolerance else None)

    def place(self, pixels: np.ndarray, closed: bool) -> np.ndarray:
        """Return where between the pixels the edge lies that a path of this wire follows."""
        if self._feature != "edge":
            return pixels
        channels = Channels(self._image, self._pixel(pixels[0]), opponents=False)
        drawn = [x for x, wired in zip(self._segments, self._wired, strict=True) if not wired]
        codes = (self._image.shape[1], 1)
        stays = np.isin(pixels @ codes, np.concatenate([pixels[:0], *drawn]) @ codes)
        return np.where(stays[:, None], pixels, onto_edge(channels, pixels, closed))

    def take_over(self, other: Self) -> None:
        """Go on from what another wire has accepted."""
        self._segments, self._wired, self._search = [*other._segments], [*other._wired], None

    def clamp(self, points: ArrayLike) -> np.ndarray:
        """Return the pixels of the image that are nearest to (..., 2) points."""
        return np.asarray(points).round().clip(0, np.subtract(self._image.shape[:2], 1)).astype(int)

    def snap(self, point: ArrayLike, radius: float = 6) -> tuple[int, int]:
        """Return the strongest edge or ridge pixel within `radius`, or the point if none is."""
        centre, reach = self._pixel(point), int(radius)
        if not 0 <= radius <= TILE:
            raise ValueError(f"The snap radius must be from 0 to {TILE} pixels, not {radius}.")
        top, left = np.maximum(np.subtract(centre, reach), 0)
        bottom, right = np.minimum(np.add(centre, reach + 1), self._image.shape[:2])
        channels = Channels(self._image, centre, reach + 24, opponents=self._feature == "edge")
        evidence = gather(channels, self._feature, top, left, bottom - top, right - left)
        rows, columns = np.ogrid[top:bottom, left:right]
        distance = np.hypot(rows - centre[0], columns - centre[1])
        # The falloff keeps the point from sliding along an even edge.
        pull = np.sqrt(evidence.strength * evidence.broad_strength)
        pull *= (distance <= radius) * (1 - 0.3 * distance / max(radius, 1))
        if pull.max() < 2 * faintest(channels):
            return centre
        row, column = np.unravel_index(pull.argmax(), pull.shape)
        return int(top + row), int(left + column)

    def cost_map(
        self, rows: slice = slice(None), columns: slice = slice(None), progress: Progress = silent
    ) -> np.ndarray:
        """Return each pixel's cheapest link for the next wire, from 0 (free) to 1 (no edge)."""
        top, bottom, _ = rows.indices(self._image.shape[0])
        left, right, _ = columns.indices(self._image.shape[1])
        view = np.empty((bottom - top, right - left), np.float32)
        centre = np.array([[(top + bottom) // 2, (left + right) // 2]])
        costs = self._costs(self.path) if self._segments else self._costs(centre, trainable=False)
        per_pixel = costs.prices / LENGTHS[:, None] / costs.prices[0].max()
        for tile in track(list(tiles(view.shape, TILE)), "Computing costs", progress):
            levels = costs.levels(top + tile[0].start, left + tile[1].start)
            height, width = view[tile].shape
            view[tile] = per_pixel[np.arange(8), levels[:height, :width]].min(axis=2)
        return view

    def _costs(self, contour: np.ndarray, trainable: bool = True) -> Costs:
        anchor, training = self._pixel(contour[-1]), self._training and trainable
        if self._preset == "published":
            return PublishedCosts(Channels(self._image, anchor, opponents=False), contour, training)
        channels = Channels(self._image, anchor, opponents=self._feature == "edge")
        anchors = np.cumsum([len(segment) - 1 for segment in self._segments])
        teaching = training and self._feature == "edge"
        lesson = learn(channels, self._examples, contour[-1]) if teaching else None
        return AdaptiveCosts(channels, self._feature, contour, anchors, training, lesson)

    def _accepted(self) -> list[np.ndarray]:
        if not self._segments:
            raise ValueError("There is no wire before the first anchor. Call anchor(point) first.")
        return self._segments

    def _pixel(self, point: ArrayLike) -> tuple[int, int]:
        row, column = self._pixels(np.asarray(point)[None])[0].tolist()
        return row, column

    def _pixels(self, points: ArrayLike) -> np.ndarray:
        pixels = np.round(np.asarray(points, float))
        if pixels.ndim != 2 or pixels.shape[1] != 2 or not len(pixels):
            raise ValueError("A point must be a (row, column) pair.")
        height, width = self._image.shape[:2]
        if not (inside := ((pixels >= 0) & (pixels < (height, width))).all(axis=1)).all():
            row, column = pixels[inside.argmin()]
            raise ValueError(
                f"The point ({row:g}, {column:g}) is outside the image, which has {height} rows "
                f"and {width} columns."
            )
        return pixels.astype(int)


def compile_kernels() -> None:
    """Have numba compile, or load from its cache, everything that a wire needs."""
    for feature in ("edge", "dark ridge"):
        wire = LiveWire(np.eye(8), feature=feature)
        wire.anchor((0, 0))
        wire.anchor((7, 7))
