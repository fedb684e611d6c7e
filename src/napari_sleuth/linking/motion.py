"""How the objects of a film move and change, estimated as it goes."""

from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from scipy.special import gammaln

from .sections import Sections

TAILS = 3  # degrees of freedom of Student's t: now and then a cell leaps, or its outline is wrong
CONDENSING = 0.05
NEIGHBOURS = 6
MEMORY = 30  # links that the earlier frames' estimate counts for, at most
GROWN = 99  # the age of an object whose birth was not seen
SIZE, SHAPE, LIGHT = slice(0, 1), slice(1, 3), slice(3, None)  # among the traits


@dataclass(frozen=True)
class Tracks:
    """The last outline of each track that may go on.

    Attributes
    ----------
    outlines
        Their numbers through the whole film.
    traits
        The logarithm of area, the elongation, and the logarithm of each channel's brightness.
    velocities
        The last move, in pixels a frame, or NaN.
    waits, ages
        The frames from the outline to the next frame, and from its birth by division.
    """

    outlines: np.ndarray
    centres: np.ndarray
    traits: np.ndarray
    clearance: np.ndarray
    velocities: np.ndarray
    waits: np.ndarray
    ages: np.ndarray

    @classmethod
    def starting(cls, sections: Sections, first: int) -> Self:
        """Return a track for each section."""
        count = len(sections)
        traits = np.column_stack([np.log(sections.areas), sections.elongation, sections.brightness])
        known = first + np.arange(count), sections.centres, traits, sections.clearance
        return cls(*known, np.full((count, 2), np.nan), np.ones(count), np.full(count, GROWN))

    @property
    def radii(self) -> np.ndarray:
        """Those of discs with the same areas."""
        return np.sqrt(np.exp(self.traits[:, 0]) / np.pi)

    def room(self) -> float:
        """Return the pixels that there are for each object."""
        sides = np.ptp(self.centres, axis=0) + 8 * np.median(self.radii)
        return float(sides.prod() / len(self.outlines))

    def waiting(self, lost: np.ndarray) -> Self:
        """Return those that were lost in this frame, which may come back in the next."""
        kept = type(self)(*(getattr(self, x.name)[lost & (self.waits == 1)] for x in fields(self)))
        return replace(kept, waits=kept.waits + 1)

    def beside(self, other: Self) -> Self:
        """Return these and some others."""
        pairs = ((getattr(self, x.name), getattr(other, x.name)) for x in fields(self))
        return type(self)(*map(np.concatenate, pairs))


@dataclass(frozen=True)
class Motion:
    """What is expected of an object from one frame to the next.

    Attributes
    ----------
    step
        The scale of its distance from where it was expected, in pixels. 0 until it is known.
    persistence
        The share of its last move that it repeats.
    trend, scatter
        The typical change of each trait, such as by bleaching, and the scale of the rest.
    variety
        The scale on which each trait differs between objects.
    links
        How many links these rest on.
    """

    step: float = 0
    persistence: float = 0.5
    trend: np.ndarray = field(default_factory=lambda: np.zeros(1))
    scatter: np.ndarray = field(default_factory=lambda: np.full(1, 0.15))
    variety: np.ndarray = field(default_factory=lambda: np.full(1, 0.3))
    links: float = 2

    def started(self, old: Tracks, new: Tracks) -> Self:
        """Return the estimate to try first on a new frame."""
        traits = new.traits
        variety = np.maximum(_scale(traits - np.median(traits, axis=0)), 0.1)
        variety = _blend(np.full(1, 0.3), 3, variety, len(traits))
        scatter = np.broadcast_to(self.scatter, variety.shape)
        trend = np.zeros_like(variety)
        if min(len(old.outlines), len(traits)) > NEIGHBOURS:
            trend[LIGHT] = np.median(traits[:, LIGHT], 0) - np.median(old.traits[:, LIGHT], 0)
        radius, step = np.median(old.radii), self.step
        if not step:
            nearest = np.median(KDTree(new.centres).query(old.centres)[0])
            step = float(np.clip(nearest, 0.3 * radius, 3 * radius))
        return replace(self, step=step, trend=trend, scatter=scatter, variety=variety)

    def first_guess(self, old: Tracks, shift: np.ndarray) -> np.ndarray:
        """Return where each object is expected, before any link to the new frame is known."""
        moving = old.velocities[np.isfinite(old.velocities[:, 0])]
        common = np.median(moving, axis=0) if shift.any() and len(moving) else 0
        own = np.nan_to_num(old.velocities - common)
        return old.centres + shift + self.persistence * own * old.waits[:, None]

    def reach(self, old: Tracks) -> np.ndarray:
        """Return the scale of each object's distance from where it is expected."""
        unknown = np.isnan(old.velocities[:, 0]) / max(1 - self.persistence**2, 0.1)
        return np.hypot(self.step * np.sqrt(old.waits * unknown.clip(1)), 0.1 * old.radii)

    def refitted(
        self,
        old: Tracks,
        new: Tracks,
        sources: np.ndarray,
        targets: np.ndarray,
        tried: Self,
        expected: np.ndarray,
    ) -> tuple[Self, np.ndarray]:
        """Return this estimate with some links added, and where objects are then expected."""
        if not (count := len(sources)):
            return tried, expected
        waits = old.waits[:, None]
        moves = (new.centres[targets] - old.centres[sources]) / waits[sources]
        flow = _flow(old.centres, sources, moves)
        known = np.flatnonzero(np.isfinite(old.velocities[:, 0]))
        own = np.nan_to_num(old.velocities - _flow(old.centres, known, old.velocities[known]))
        shares = np.linspace(0, 1, 11)
        misses = np.linalg.norm(
            moves - flow[sources] - shares[:, None, None] * own[sources], axis=2
        )
        best = shares[np.log(misses + 0.3 * tried.step).sum(axis=1).argmin()]
        persistence = _blend(self.persistence, self.links, best, own[sources].any(axis=1).sum())
        expected = old.centres + (flow + persistence * own) * waits

        step = np.median(np.hypot(*(new.centres[targets] - expected[sources]).T)) / 1.33
        changes = new.traits[targets] - old.traits[sources]
        trend = _blend(np.zeros(1), 3, np.median(changes, axis=0), count)
        scatter = np.maximum(_scale(changes - trend), 0.04)
        return replace(
            tried,
            step=float(_blend(self.step or tried.step, self.links, max(step, 0.3), count)),
            persistence=float(persistence),
            trend=trend,
            scatter=_blend(self.scatter, self.links, scatter, count),
            links=min(self.links + count, MEMORY),
        ), expected

    def log_likeness(self, changes: np.ndarray, resizing: np.ndarray) -> np.ndarray:
        """Return the log-density of changes of traits in one object.

        Mostly it stays as it is. With the chance `resizing` its size leaps, as at the border or in
        a poor outline. Or it condenses or swells, as a nucleus does about a division.
        """
        changes, leap = changes - self.trend, np.hypot(self.scatter, 0.1)
        leap[SIZE], leap[SHAPE] = 0.5, 0.25
        ways = [
            _log_traits(changes, self.scatter),
            np.log(resizing) + _log_traits(changes, leap),
            np.log(CONDENSING) + _log_traits(_with_total_light(changes), leap),
        ]
        return np.logaddexp.reduce(ways)

    def log_commonness(self, objects: Tracks) -> np.ndarray:
        """Return the log-density of objects' traits among all objects."""
        spread = np.maximum(self.variety, self.scatter)
        return _log_traits(objects.traits - np.median(objects.traits, axis=0), spread)

    def log_kinship(self, inherited: np.ndarray, differences: np.ndarray) -> np.ndarray:
        """Return the log-density of two daughters' mean less their mother, and their difference."""
        halved, scales = self.trend.copy(), np.hypot(self.scatter, 0.15)
        halved[SIZE], scales[SIZE], scales[SHAPE] = np.log(0.5), 0.3, 0.25
        changes = inherited - halved
        either = np.logaddexp(
            *(_log_traits(x, scales) for x in (changes, _with_total_light(changes)))
        )
        return either - np.log(2) + _log_traits(differences, np.hypot(1.5 * self.scatter, 0.08))


def log_density(offsets: np.ndarray, scale: np.ndarray | float, tails: int = TAILS) -> np.ndarray:
    """Return the log-density of (..., d) offsets under a round Student's t distribution."""
    d = offsets.shape[-1]
    constant = gammaln((tails + d) / 2) - gammaln(tails / 2) - d / 2 * np.log(tails * np.pi)
    squares = np.square(offsets).sum(axis=-1) / np.square(scale)
    return constant - d * np.log(scale) - (tails + d) / 2 * np.log1p(squares / tails)


def stage_shift(old: Tracks, new: Tracks) -> np.ndarray:
    """Return a jump that the whole field has made, or 0 if none stands out."""
    sample = old.centres[:: 1 + len(old.centres) // 100]
    near = KDTree(new.centres).query(sample, range(1, min(len(new.centres), 30) + 1))[1]
    shifts = (new.centres[near] - sample[:, None]).reshape(-1, 2)
    votes, radius = KDTree(shifts), 0.5 * np.median(old.radii) + 1
    counts = votes.query_ball_point(shifts, radius, return_length=True)
    if counts.max() < max(2 * len(votes.query_ball_point((0, 0), radius)), len(sample) / 2, 4):
        return np.zeros(2)
    return np.median(shifts[votes.query_ball_point(shifts[counts.argmax()], radius)], axis=0)


def _flow(centres: np.ndarray, movers: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Return the move at each centre that the nearest other movers agree on."""
    if len(movers) < 4:
        return np.zeros_like(centres)
    count = min(NEIGHBOURS + 1, len(movers))
    near = KDTree(centres[movers]).query(centres, count)[1]
    is_mover = (movers[near[:, 0]] == np.arange(len(centres)))[:, None]
    local = np.median(moves[np.where(is_mover, near[:, 1:], near[:, :-1])], axis=1)
    # As much of the whole field's move, and of the neighbours', is used as foretells the movers'.
    whole = np.median(moves, axis=0)
    guesses = [share * local + (1 - share) * whole for share in (0, 0.5, 1)] + [0 * local]
    return min(guesses, key=lambda guess: np.hypot(*(guess[movers] - moves).T).sum())


def _log_traits(changes: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Channels mostly tell the same, so together they count as one trait."""
    each = log_density(changes[..., None], scales)
    light = each[..., LIGHT].sum(axis=-1) / max(each[..., LIGHT].shape[-1], 1)
    return each[..., 0] + 0.5 * each[..., SHAPE].sum(axis=-1) + light


def _with_total_light(changes: np.ndarray) -> np.ndarray:
    totals = changes.copy()
    totals[..., LIGHT] += changes[..., SIZE]
    return totals


def _scale(deviations: np.ndarray) -> np.ndarray:
    return np.median(np.abs(deviations), axis=0) / 0.765


def _blend(
    prior: np.ndarray | float, weight: float, found: np.ndarray | float, count: int
) -> np.ndarray:
    return np.asarray((prior * weight + found * count) / (weight + count))
