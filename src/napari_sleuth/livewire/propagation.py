"""Carrying a contour through the slices of a stack, or the frames of a film."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from ..images import Pixels
from . import bands
from .channels import Channels
from .contours import Contour
from .evidence import Feature
from .outliner import Outliner

LEAST_CONTRAST = 0.3
LEAST_SUPPORT = -2.5


class Carrier:
    """Fits a contour to other slices, with costs learned where the user traced it."""

    def __init__(self, traced: Sequence[tuple[Pixels, Contour]], feature: Feature = "edge") -> None:
        contour = traced[0][1]
        radius = np.sqrt(shapely.Polygon(contour.vertices).area / np.pi) if contour.closed else 12
        self._reach = float(np.clip(0.6 * radius, 3, 16))
        examples = []
        for image, own in traced:
            band = bands.normals(own.line, own.closed, self._reach)
            sideways = (band[:, -1:] - band[:, :1]) / 6
            examples += [(image, own, band + shift * sideways) for shift in (-1, 0, 1)]
        self._outliner = Outliner(examples, feature)

    def carry(self, contour: Contour, source: Pixels, target: Pixels) -> Contour | None:
        """Return a contour of `source` as it is in `target`, or None if the object is gone."""
        line = contour.line + _motion(contour, source, target)
        # The object goes on beyond the border, so where the border cut it, it still does.
        last = np.subtract(target.shape[:2], 1)
        if contour.closed:
            line = np.where(contour.line < 0.5, np.minimum(line, 0), line)
            line = np.where(contour.line > last - 0.5, np.maximum(line, last), line)
        return self.refit(line, contour.closed, target)

    def refit(self, line: np.ndarray, closed: bool, image: Pixels) -> Contour | None:
        """Return the boundary near a line, or None if there is none like the traced one."""
        for _ in range(2):
            fit = self._outliner.fit(image, bands.normals(line, closed, self._reach), closed)
            faded = closed and fit.contrast < LEAST_CONTRAST
            if faded or fit.support < LEAST_SUPPORT or fit.contour.closed != closed:
                return None
            line = fit.contour.line
        return fit.contour


def blend(first: Contour, second: Contour, share: float) -> np.ndarray:
    """Return the line that is a share of the way from one contour to another."""
    count = int(np.clip(shapely.LineString(first.line).length / 2, 16, 400))
    start, end = (bands.resample(each.line, count, first.closed) for each in (first, second))
    turns = range(count) if first.closed else [0]
    pairings = [np.roll(points, turn, axis=0) for points in (end, end[::-1]) for turn in turns]
    end = min(pairings, key=lambda points: np.square(points - start).sum())
    line = start + share * (end - start)
    return np.vstack([line, line[:1]]) if first.closed else line


def _motion(contour: Contour, source: Pixels, target: Pixels) -> np.ndarray:
    """Return how far the object has moved, by matching the picture of it."""
    shape = np.array(source.shape[:2])
    top, left = corner = (np.floor(contour.vertices.min(0)).astype(int) - 4).clip(0, shape - 1)
    far = (np.ceil(contour.vertices.max(axis=0)).astype(int) + 5).clip(corner + 1, shape)
    height, width = size = far - corner
    reach = int(np.clip(0.4 * size.mean(), 6, 48))
    row, column = corner + size // 2
    channels = Channels(source, (row, column), opponents=False)
    before = channels.read(top, left, height, width)
    after = channels.of(target).read(top - reach, left - reach, *(size + 2 * reach))
    pairs = zip(after, before, strict=True)
    errors = sum(cv2.matchTemplate(scene, picture, cv2.TM_SQDIFF) for scene, picture in pairs)
    shifts = np.moveaxis(np.indices(np.shape(errors)), 0, -1) - reach
    # Of two matches that are about as good, the nearer is the same object.
    errors = errors * (1 + np.square(shifts / reach).sum(axis=2))
    return shifts.reshape(-1, 2)[np.argmin(errors)]
