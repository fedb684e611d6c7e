"""The default link costs.

Each link gets a score, the log-odds that the boundary takes it, and costs its length times the
chance that the boundary does not.
"""

from functools import partial
from typing import Protocol

import cv2
import numpy as np
from numba import njit

from .bending import Bender
from .channels import Channels
from .evidence import Feature, crop, faintest, gather
from .grid import LENGTHS, TILE
from .lessons import Lesson
from .training import MARGIN, Training

WORST, BEST = -2.0, 6.0  # scores beyond these cost the same
LEAST_COST = 0.065  # of a perfect edge, where none costs about 1: it bounds the detours
# Objects run off the image, so its border is a fair edge, and a good one from an anchor on it.
BORDER_SCORES = {False: 1.5, True: 3.5}
RETRACE_PENALTY = 3.0
CLARITY_STEPS = 32


class Costs(Protocol):
    """What `PathSearch` needs: a cost level for each link of a tile, and each level's price."""

    prices: np.ndarray

    def levels(self, top: int, left: int) -> np.ndarray: ...


class AdaptiveCosts:
    """Costs for the wire that starts at the end of `contour`."""

    _chances = 1 / (1 + np.exp(np.linspace(BEST, WORST, 256)))
    prices = np.round(512 * np.outer(LENGTHS, LEAST_COST + _chances))

    def __init__(
        self,
        channels: Channels,
        feature: Feature,
        contour: np.ndarray,
        anchors: np.ndarray,
        training: bool,
        lesson: Lesson | None = None,
    ) -> None:
        history = (contour, anchors) if training else (contour[-1:], anchors[:0])
        self._bender = partial(Bender, channels, *history, lesson)
        self._channels, self._feature, self._anchor = channels, feature, contour[-1]
        self._training = None
        self._anchor_colour = None
        if training:
            row, column = self._anchor
            self._anchor_colour = gather(channels, feature, row, column, 1, 1).colours
        if training and (len(contour) > 3 or lesson is not None):
            self._training = Training(channels, feature, contour, anchors, lesson)
        from_ends = np.minimum(*(np.hypot(*(contour - end).T) for end in contour[[0, -1]]))
        self._traced = contour[from_ends > 3]
        self._clarity: dict[tuple[int, int], np.ndarray] = {}

    def levels(self, top: int, left: int, border: bool = True) -> np.ndarray:
        """Return the (TILE, TILE, 8) cost levels of one tile, with the border as an edge or not."""
        margin = 0 if self._training is None else MARGIN
        size = TILE + 2 * margin
        wide = gather(self._channels, self._feature, top - margin, left - margin, size, size)
        score, axial, diagonal, strength, broad, colours = (
            np.ascontiguousarray(crop(plane, margin)) for plane in wide
        )
        rows, columns = (np.arange(TILE) - (self._anchor - (top, left))[:, None]).astype("f4")
        distance = np.sqrt(rows[:, None] ** 2 + columns**2)

        if self._anchor_colour is not None:
            _reward_likeness(score, strength, broad, colours, self._anchor_colour.ravel(), distance)
        if len(self._traced):
            self._penalise_retracing(score, top, left)
        # Noise must not bend the wire where there is no edge.
        np.putmask(score, broad < 2.2 * faintest(self._channels), 100 * WORST)
        # Without training a link is as good as its opposite.
        scores = np.empty((4 if self._training is None else 8, TILE, TILE), np.float32)
        for link, turn in enumerate((axial, diagonal)):
            np.add(score, turn, out=scores[link])
            np.subtract(score, turn, out=scores[link + 2])
        if self._training is not None:
            scores[4:] = scores[:4]
            self._training.adjust(scores, wide, distance)
        last = np.subtract(self._channels.shape, TILE)
        if border and not (0 < top < last[0] and 0 < left < last[1]):
            self._reward_border(scores, top, left)
        clarity = broad * (CLARITY_STEPS / max(self._channels.noise, 1e-6))
        self._clarity[top, left] = np.minimum(clarity, 255).astype(np.uint8)
        return _quantise(scores.reshape(len(scores), -1)).view(np.uint8).reshape(TILE, TILE, 8)

    def bender(self) -> Bender | None:
        """Return what smooths these costs' paths. A neurite's bends are what is being measured."""
        return self._bender() if self._feature == "edge" else None

    def clarity(self, pixels: np.ndarray) -> np.ndarray:
        """Return the edge's strength over the noise, at pixels whose levels were asked for."""
        tiles = self._clarity
        steps = [tiles[y & -TILE, x & -TILE][y % TILE, x % TILE] for y, x in pixels.tolist()]
        return np.array(steps) / CLARITY_STEPS

    def _penalise_retracing(self, score: np.ndarray, top: int, left: int) -> None:
        points = self._traced - (top - 1, left - 1)
        points = points[((points >= 0) & (points < TILE + 2)).all(axis=1)]
        if len(points):
            traced = np.zeros((TILE + 2, TILE + 2), np.float32)
            traced[tuple(points.T)] = RETRACE_PENALTY
            score -= crop(cv2.dilate(traced, None), 1)

    def _reward_border(self, scores: np.ndarray, top: int, left: int) -> None:
        height, width = self._channels.shape
        at_border = min(*self._anchor, *((height, width) - self._anchor - 1)) <= 3
        if not at_border and self._feature != "edge":
            return
        across, down = scores[0::4], scores[2::4].swapaxes(1, 2)
        for links, start, length in ((across, top, height), (down, left, width)):
            for line in (-start, length - 1 - start):
                if 0 <= line < TILE:
                    links[:, line] = np.maximum(links[:, line], BORDER_SCORES[at_border])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _reward_likeness(
    score: np.ndarray,
    strength: np.ndarray,
    broad: np.ndarray,
    colours: np.ndarray,
    anchor_colour: np.ndarray,
    distance: np.ndarray,
) -> None:
    """Add to the score of the part of an edge's slope that has the anchor's own colour."""
    real, apart = np.float32, np.empty(TILE, np.float32)
    for y in range(TILE):
        apart[:] = 1e-20
        for channel, own in enumerate(anchor_colour):
            for x in range(TILE):
                apart[x] += (colours[channel, y, x] - own) ** 2
        for x in range(TILE):
            slope = (real(0.6) * strength[y, x]) ** 2 + (real(0.2) * broad[y, x]) ** 2
            score[y, x] += real(68) * slope / ((slope + apart[x]) * (real(40) + distance[y, x]))


@njit(cache=True, nogil=True, fastmath=True)
def _quantise(scores: np.ndarray) -> np.ndarray:
    """Pack (8, n) scores into n words of one byte a link, from 0 for `BEST` to 255 for `WORST`.

    Four scores stand for their opposite links too.
    """
    words = np.zeros(scores.shape[1], np.uint64)
    best, scale = np.float32(BEST), np.float32(255 / (BEST - WORST))
    zero, top = np.float32(0), np.float32(255)
    for link in range(len(scores)):
        for i in range(len(words)):
            level = np.int32(min(max((best - scores[link, i]) * scale, zero), top))
            words[i] |= np.uint64(level) << np.uint64(8 * link)
    if len(scores) == 4:
        for i in range(len(words)):
            words[i] |= words[i] << np.uint64(32)
    return words
