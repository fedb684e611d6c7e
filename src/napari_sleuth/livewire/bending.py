"""Bending the cheapest path: to a smooth curve where the evidence is weak, and else hardly at all.

Each point is offered moves: onto ever smoother versions of the path, on in the direction of the
outline so far, and across to where the image looks most like the boundary. A small perceptron
weighs them by how far the path can be trusted there.
"""

import json
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from .channels import Channels
from .grid import left_normals
from .lessons import ACROSS, MIDDLE, Lesson
from .smoothing import along, smoothed

CURVES = 6  # the first moves lead to other curves, and share a weight of 1
LONGEST_MOVE = 12
SHIFT = 4  # pixels to each side within which the boundary is looked for
SHIFTS = np.arange(-SHIFT, SHIFT + 1.0)
INNER = slice(SHIFT, -SHIFT)  # the part of a profile that is compared at each shift
WINDOWS = np.add.outer(range(len(SHIFTS)), range(len(ACROSS) - 2 * SHIFT))
RECENT = 60  # pixels of the outline that count


class Offer(NamedTuple):
    """A lightly smoothed path, and for each of its points (features,) and (moves, 2)."""

    curve: np.ndarray
    features: np.ndarray
    moves: np.ndarray

    def taken(self) -> np.ndarray:
        """Return the curve after the moves, as the perceptron weighs them."""
        first, first_bias, second, second_bias = _weights()
        out = np.maximum(self.features @ first + first_bias, 0) @ second + second_bias
        shares = np.exp(out[:, :CURVES].clip(max=30))
        shares /= 1 + shares.sum(axis=1, keepdims=True)
        weights = np.hstack([shares, np.tanh(out[:, CURVES:])])
        return self.curve + np.einsum("nk,nkd->nd", weights, self.moves)


class Bender:
    """Offers moves to the paths that go on from `contour`, which has `anchors` at some indices."""

    def __init__(
        self, channels: Channels, contour: np.ndarray, anchors: np.ndarray, lesson: Lesson | None
    ) -> None:
        self._channels, self._lesson, count = channels, lesson, len(contour)
        self._known = count / (count + 10) * (count > 3)
        headings = contour[-1] - contour[[-min(7, count), -min(18, count)]]
        self._headings = headings / np.maximum(np.hypot(*headings.T), 1)[:, None]
        before, after = np.diff(contour[[-min(40, count), -(min(40, count) + 1) // 2, -1]], axis=0)
        turned = np.arctan2(before[0] * after[1] - before[1] * after[0], before @ after)
        self._curvature = 2 * turned / min(40, count) * self._known
        rows, columns = (contour - contour[0]).T
        # Which side the object is on, as far as the outline has curled round it.
        self._side = np.tanh((rows[:-1] @ columns[1:] - columns[:-1] @ rows[1:]) / (4 * count + 40))

        self._profile, coherence = np.zeros((len(ACROSS), 1)), 0.0
        if self._known:
            recent = contour[-RECENT:]
            profiles = channels.profiles(recent, left_normals(recent, 4), ACROSS)
            weights = np.exp(np.arange(len(recent)) / 30)
            self._profile = np.average(profiles, 0, weights)
            typical = np.average(_norm(_step(profiles)), 0, weights)
            coherence = _norm(_step(self._profile)) / (typical + 1e-6)
        # Short segments say that the wire has been hard to lead.
        lengths = np.diff(anchors)[-4:] if len(anchors) > 1 else np.array([30])
        pace = np.log(np.array([lengths.mean(), lengths[-1]]) / 30).clip(-2, 1.5)
        self._history = np.array([self._known, coherence * self._known, *pace])

    def offer(self, path: np.ndarray, levels: np.ndarray, clarity: np.ndarray) -> Offer:
        """Describe a path of four pixels or more, with the cost level and clarity of each."""
        count, span = len(path), path[-1] - path[0]
        length, shares = max(np.hypot(*span), 1), np.arange(count) / (count - 1)
        curve, chord = smoothed(path, 2.5), path[0] + shares[:, None] * span
        bow = shares * (1 - shares)
        parabola = chord + np.outer(bow, bow @ (curve - chord) / (bow @ bow))
        curves = [smoothed(path, 1.2), *(smoothed(curve, x) for x in (4, 8, 16)), parabola, chord]
        onto = np.array(curves) - curve
        distances = _norm(onto)
        onto /= np.sqrt(1 + (distances / LONGEST_MOVE) ** 2)[..., None]

        normals = left_normals(curve, 4)
        profiles = along(self._channels.profiles(curve, normals, ACROSS), 2)
        shifts, doubts, looks = self._read(profiles, shares)
        free = 1 - np.exp(-np.minimum(shares, 1 - shares) * (count - 1) / 3)
        across = np.vstack([shifts, np.full(count, self._side)]) * free

        aside, reach = np.array([-span[1], span[0]]) / length, min(length, RECENT)
        gone = np.minimum(np.arange(count) / reach, 1)
        onwards = np.outer(self._headings @ aside, gone * (1 - gone) ** 2 * (1 - shares) ** 0.3)
        arcs = np.outer([np.clip(self._curvature * reach / 2, -1, 1), self._side / 3], bow)
        swings = reach * np.vstack([onwards, arcs])
        moves = np.concatenate([onto, across[..., None] * normals, swings[..., None] * aside])

        support = np.column_stack([levels / 64 - 2, np.log(clarity + 0.1)])
        local = np.column_stack([support, np.log(distances[[0, 2]].T + 0.3), looks])
        steps = _step(profiles)
        overall = [
            np.log(count / 30),
            min(np.log(_norm(np.diff(path, axis=0)).sum() / length), 1.5),
            _norm(steps.mean(axis=0)) / (_norm(steps).mean() + 1e-6),
            self._headings[0] @ span / length,
            np.log(distances[-1].max() + 1),
        ]
        whole = np.tile(np.concatenate([local.mean(axis=0), overall, self._history]), (count, 1))
        where = free, shares, np.log(distances[-1] + 0.5)
        features = np.column_stack([along(local, 2), along(support, 7), whole, *where, *doubts])
        return Offer(curve, features, moves.transpose(1, 0, 2))

    def _read(
        self, profiles: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return where several cues put the boundary, their doubts, and how its sides look."""
        usual, known = self._profile, self._known
        if self._lesson is not None:
            taught = self._lesson.facing(usual if known else profiles.mean(axis=0)).mean(axis=0)
            usual, known = taught + 0.6 * known * (usual - taught), max(known, 0.8)
        slopes = (profiles[:, 2:] - profiles[:, :-2])[:, MIDDLE - SHIFT - 1 : MIDDLE + SHIFT]
        steepness = _norm(slopes)
        scale = steepness.max(axis=1).mean() + 1e-4
        steps, usual_step = _step(profiles), _step(usual) + 0 * profiles[0, 0]
        mean_step, heights = steps.mean(axis=0), _norm(steps) + 1e-6
        way = mean_step + known * usual_step
        rises = slopes @ (way / (_norm(way) + 1e-9) / scale)

        windows = profiles[:, WINDOWS]
        ends = np.multiply.outer(1 - shares, profiles[0]) + np.multiply.outer(shares, profiles[-1])
        to_usual, to_ends, to_mean = (
            _unlikeness(windows, template[..., None, INNER, :], scale)
            for template in (usual, ends, profiles.mean(axis=0))
        )
        cues = [4 * rises, 6 * along(rises, 6), 4 * steepness / scale, -3 * to_ends, -3 * to_mean]
        scores = np.array([*cues, -3 * known * to_usual, -5 * known * along(to_usual, 6)])
        chances = np.exp(scores - scores.max(axis=2, keepdims=True) - SHIFTS**2 / 18)
        chances /= chances.sum(axis=2, keepdims=True)
        shifts = chances @ SHIFTS
        sides = profiles[:, -SHIFT - 1 :].mean(axis=1) - profiles[:, : SHIFT + 1].mean(axis=1)
        looks = [
            np.log(np.minimum(heights / max(self._channels.noise, 1e-6), 50) + 0.1),
            steps @ mean_step / heights / (_norm(mean_step) + 1e-6),
            known * steps @ usual_step / heights / (_norm(usual_step) + 1e-6),
            np.log(_norm(sides) / scale + 0.2),
            np.log(heights / scale + 0.1),
            known * np.minimum(to_usual[:, SHIFT], 4),
            known * (to_usual[:, SHIFT] - to_usual.min(axis=1)),
        ]
        return shifts, np.sqrt((chances @ SHIFTS**2 - shifts**2).clip(0)), np.transpose(looks)


def _unlikeness(windows: np.ndarray, template: np.ndarray, scale: float) -> np.ndarray:
    """Compare (n, shifts, across, channels) with a template, forgiving most of an offset."""
    differences, width = windows - template.astype(np.float32), windows.shape[2]
    offsets = np.einsum("nskc->nsc", differences)
    squares = np.einsum("nskc,nskc->ns", differences, differences)
    squares -= 0.84 / width * np.einsum("nsc,nsc->ns", offsets, offsets)
    return np.log(squares / (width * scale**2) + 0.02)


def _step(profiles: np.ndarray) -> np.ndarray:
    return profiles[..., MIDDLE + 2, :] - profiles[..., MIDDLE - 2, :]


def _norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c->...", vectors, vectors))


@cache
def _weights() -> list[np.ndarray]:
    """benchmarks/tracing_fit.py fits them."""
    layers = json.loads((files(__package__) / "bending.json").read_text("ascii"))
    return [np.array(layer) for layer in layers]
