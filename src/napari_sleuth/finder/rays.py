"""Outline one, get them all: where Detect and Trace meet."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike
from scipy.special import expit

from ..images import Pixels, check_image, tiles
from ..images.blocks import cached
from ..livewire.bands import Ellipse, rays
from ..livewire.blobs import blobs
from ..livewire.contours import Contour
from ..livewire.outliner import Fit, Outliner
from ..patches import Detectors, train_detectors
from ..progress import Progress, silent, track

MOST_EXAMPLES = 30
MOST_OVERLAP = 0.3
TILE = 1024


class ObjectFinder:
    """Finds and outlines the objects that are like some examples, each an image and a contour."""

    def __init__(
        self, examples: Sequence[tuple[Pixels, Contour]], progress: Progress = silent
    ) -> None:
        examples = [(image, contour) for image, contour in examples if contour.closed]
        if not examples:
            raise ValueError("There is no closed outline to learn from. Trace an object first.")
        examples = examples[:: -(-len(examples) // MOST_EXAMPLES)]
        shapes = [Ellipse.like(contour.vertices) for _, contour in examples]
        self._area = float(np.mean([np.pi * np.linalg.det(shape.axes) for shape in shapes]))
        self._elongation = max(np.linalg.cond(shape.axes) for shape in shapes)
        # Guesses will be off-centre and of the wrong size, so the examples' bands are too.
        errors = np.random.default_rng(0).uniform(-0.3, 0.3, (len(examples), 5, 3))
        errors[:, 0] = 0
        readable = [(cached(image), contour) for image, contour in examples]
        self._outliner = Outliner(
            [
                (image, contour, rays(Ellipse(centre + axes @ error[:2], axes * np.exp(error[2]))))
                for (image, contour), (centre, axes), own in zip(
                    readable, shapes, errors, strict=True
                )
                for error in own
            ]
        )
        self._detectors = _train_on_boxes(examples, progress)

    def find(
        self, image: Pixels, known: Sequence[Contour] = (), progress: Progress = silent
    ) -> list[tuple[Contour, float]]:
        """Return the new objects of an image, best first, each with a score from 0.5 to 1."""
        hits = self._detectors.detect(image, progress=progress)
        boxes = hits[["top", "left", "bottom", "right"]].to_numpy(float)
        image, fits = cached(image), []
        # A box is a rougher guess than a blob, so it is fitted twice.
        guesses = [(Ellipse.in_box(box), 2) for box in boxes]
        guesses += [(blob, 1) for blob in self._blobs(image, progress)]
        # Neighbours share the blocks that a lazy image is read in.
        guesses.sort(key=lambda guess: tuple(guess[0].centre // TILE))
        for ellipse, rounds in track(guesses, "Outlining", progress):
            fit = self._outliner.fit(image, rays(ellipse))
            if rounds > 1 and fit.contour.closed and fit.contrast > 0.1:
                fit = self._outliner.fit(image, rays(Ellipse.like(fit.contour.vertices)))
            if fit.contour.closed and (odds := self._odds(fit)) > 0:
                fits.append((fit.contour, float(expit(odds))))
        return _without_overlaps(sorted(fits, key=lambda fit: -fit[1]), known)

    def _blobs(self, image: Pixels, progress: Progress) -> Iterator[Ellipse]:
        radius, outliner = np.sqrt(self._area / np.pi), self._outliner
        margin = int(4 * radius)
        for tile in track(list(tiles(image.shape, TILE)), "Looking for blobs", progress):
            start, stop = np.transpose([(span.start, span.stop) for span in tile])
            corner = np.maximum(start - margin, 0)
            window = map(slice, corner, np.minimum(stop + margin, image.shape[:2]))
            values = outliner.insideness(image, *window)
            for centre, axes in blobs(values, outliner.outer_value, outliner.edge_value, radius):
                if ((start <= centre + corner) & (centre + corner < stop)).all():
                    yield Ellipse(centre + corner, axes)

    def _odds(self, fit: Fit) -> float:
        """Return the log-odds that a fit is a whole object of the examples' kind."""
        axes = Ellipse.like(fit.contour.vertices).axes
        size, contrast = np.log(np.pi * np.linalg.det(axes) / self._area), np.log(fit.contrast)
        stretch = np.log(np.linalg.cond(axes) / self._elongation / 2)
        return (
            2.4
            + fit.support
            + 2.7 * min(contrast, 0.7)
            + min(0.8 * size, -1.9 * size)
            + 4 * min(fit.cut_off, 0.4)
            - 3.5 * np.clip(fit.level, 0, 1)
            - 5.5 * fit.tint
            - 4 * max(stretch, 0) * (fit.cut_off == 0)
        )


def outline_objects(
    image: Any, outlines: Sequence[ArrayLike], *, progress: Progress = silent
) -> pd.DataFrame:
    """Find and outline the other objects of an image that are like one or a few outlined ones.

    Parameters
    ----------
    image
        2-D, or 3-D with channels last. A lazy image is read piece by piece.
    outlines
        The (n, 2) vertices of each example, such as `LiveWire.close` returns.
    progress
        See `napari_sleuth.progress`.

    Returns
    -------
    DataFrame
        One row for each new object, best first: `outline` (its (n, 2) vertices), `score`,
        and `area` in pixels.
    """
    image, examples = check_image(image), []
    for outline in outlines:
        vertices = np.asarray(outline, float)
        if vertices.ndim != 2 or vertices.shape[1] != 2 or len(vertices) < 3:
            raise ValueError(
                "Give a list of outlines, each of at least three (row, column) points."
            )
        if not ((vertices >= -1) & (vertices <= image.shape[:2])).all():
            raise ValueError(f"An outline lies outside the image, whose shape is {image.shape}.")
        examples.append(Contour.joined([np.vstack([vertices, vertices[:1]])], closed=True))
    finder = ObjectFinder([(image, contour) for contour in examples], progress)
    rows = [
        (contour.vertices, score, shapely.Polygon(contour.vertices).area)
        for contour, score in finder.find(image, examples, progress)
    ]
    return pd.DataFrame(rows, columns=["outline", "score", "area"])


def _train_on_boxes(examples: Sequence[tuple[Pixels, Contour]], progress: Progress) -> Detectors:
    images = {id(image): image for image, _ in examples}
    boxes = [
        [np.add(shapely.Polygon(c.vertices).bounds, 0.5) for own, c in examples if own is image]
        for image in images.values()
    ]
    # An example that the detector leaves out still teaches the outliner.
    return train_detectors([*images.values()], boxes, warn=lambda _: None, progress=progress)


def _without_overlaps(
    fits: list[tuple[Contour, float]], known: Sequence[Contour]
) -> list[tuple[Contour, float]]:
    """Keep each fit that is mostly clear of the better ones, and trim it where it is not."""
    known = [contour for contour in known if contour.closed]
    contours = [*known, *(contour for contour, _ in fits)]
    polygons = shapely.make_valid([shapely.Polygon(contour.vertices) for contour in contours])
    tree, is_kept, kept = shapely.STRtree(polygons), np.arange(len(contours)) < len(known), []
    for index, (contour, score) in enumerate(fits, len(known)):
        whole, near = polygons[index], tree.query(polygons[index], "intersects")
        if is_kept[near].any():
            rest = whole.difference(shapely.union_all(polygons[near[is_kept[near]]]))
            rest = max(shapely.get_parts(rest), key=shapely.area, default=rest)
            if rest.area < (1 - MOST_OVERLAP) * whole.area or rest.interiors:
                continue
            ring = shapely.get_coordinates(rest.exterior)[:-1]
            contour = Contour.joined(Contour.with_corner_anchors(ring, True).segments, True)
        is_kept[index] = True
        kept.append((contour, score))
    return kept
