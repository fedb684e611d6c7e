"""Linking the objects of a film, a frame at a time.

Each possible link and division gains its log-likelihood over that of one object vanishing and
others appearing, and the set with the most gain is chosen. How far objects move, and how much they
change, is estimated from the film itself.
"""

from collections.abc import Collection
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from .choice import NONE, choose
from .identities import Link, Pair
from .lineage import Division
from .motion import Motion, Tracks, log_density, stage_shift
from .sections import Sections

CANDIDATES = 6  # nearest objects that a track may go on with
ROUNDS = 3  # of choosing links and estimating the motion from them
FORCED, MARGIN = 1000.0, 6.0
# The chances in a frame. Objects come and go mostly at the border.
BIRTH, DEATH, AT_BORDER, DIVISION, MISSED = 0.01, 0.01, 0.2, 0.03, 0.15


class FilmLinker:
    """Takes the frames of a film in turn.

    Attributes
    ----------
    links
        From each outline to the next of its track.
    divisions
        The last outline of each mother, the first of her daughters, and the log-odds.
    """

    def __init__(self) -> None:
        self.links: list[Link] = []
        self.divisions: list[Division] = []
        self._motion = Motion()
        self._tracks: Tracks | None = None
        self._outlines = 0

    def add(self, sections: Sections, joins: Collection[Pair], cuts: Collection[Pair]) -> None:
        """Link the next frame's objects. The joins and cuts are those that end in this frame."""
        new, old = Tracks.starting(sections, self._outlines), self._tracks
        self._outlines += len(sections)
        if old is None:
            self._tracks = new
            return
        goes_on = np.zeros(len(old.outlines), bool)
        if len(old.outlines) and len(new.outlines):
            chosen = self._match(old, new, joins, cuts)
            goes_on[chosen.sources] = True
            for source, (first, second), gain in zip(*chosen, strict=True):
                ends = int(old.outlines[source]), int(new.outlines[first])
                if second == NONE:
                    self.links.append(Link(*ends, gain))
                else:
                    self.divisions.append((*ends, int(new.outlines[second]), gain))
            sources, targets = chosen.plain()
            moves = new.centres[targets] - old.centres[sources]
            new.velocities[targets] = moves / old.waits[sources, None]
            new.ages[targets] = old.ages[sources] + 1
            new.ages[chosen.targets[chosen.targets[:, 1] != NONE]] = 0
        self._tracks = new.beside(old.waiting(~goes_on))

    def _match(
        self, old: Tracks, new: Tracks, joins: Collection[Pair], cuts: Collection[Pair]
    ) -> Candidates:
        motion = self._motion.started(old, new)
        expected = motion.first_guess(old, stage_shift(old, new))
        for _ in range(ROUNDS):
            candidates = _candidates(old, new, expected, motion).obeying(old, new, joins, cuts)
            chosen = candidates.take(choose(*candidates.promising()))
            motion, expected = self._motion.refitted(old, new, *chosen.plain(), motion, expected)
        self._motion = motion
        return chosen


class Candidates(NamedTuple):
    """Links and divisions, as `choose` takes them."""

    sources: np.ndarray
    targets: np.ndarray
    gains: np.ndarray

    def take(self, which: np.ndarray) -> Self:
        """Return some of them."""
        return type(self)(*(column[which] for column in self))

    def plain(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sources and targets of those that are not divisions."""
        plain = self.targets[:, 1] == NONE
        return self.sources[plain], self.targets[plain, 0]

    def promising(self) -> Self:
        """Give no gain to those far worse than the best for each of their outlines.

        This parts the choice into small, separate ones.
        """
        sources, targets, gains = self
        shares = gains / (targets != NONE).sum(axis=1)
        of_source, of_target = np.zeros(sources.max() + 1), np.zeros(targets.max() + 2)
        np.maximum.at(of_source, sources, shares)
        np.maximum.at(of_target, targets, shares[:, None])
        of_target[NONE] = 0
        rivals = np.minimum(of_source[sources], of_target[targets].max(axis=1))
        return self._replace(gains=gains * (shares > rivals - MARGIN))

    def obeying(
        self, old: Tracks, new: Tracks, joins: Collection[Pair], cuts: Collection[Pair]
    ) -> Self:
        """Rule out what the user has cut, and put in what they have joined."""
        sources, targets, gains = self
        later = np.where(targets == NONE, NONE, new.outlines[targets])
        for cut in cuts:
            gains = gains * ~((old.outlines[sources] == cut[0]) & (later == cut[1]).any(axis=1))
        for source in np.flatnonzero(np.isin(old.outlines, [earlier for earlier, _ in joins])):
            joined = [b - new.outlines[0] for a, b in joins if a == old.outlines[source]]
            sources, gains = np.append(sources, source), np.append(gains, FORCED)
            targets = np.vstack([targets, [*joined, NONE][:2]])
        return type(self)(sources, targets, gains)


def _candidates(old: Tracks, new: Tracks, expected: np.ndarray, motion: Motion) -> Candidates:
    count = min(CANDIDATES, len(new.outlines))
    near = KDTree(new.centres).query(expected, range(1, count + 1))[1]
    reach = motion.reach(old)
    dying = np.log(_unless_at_border(DEATH, old, reach))
    dying = np.where(old.waits > 1, -np.log(MISSED), dying)
    births = _unless_at_border(BIRTH, new, float(np.median(reach)))
    born = np.log(births / new.room()) + motion.log_commonness(new)

    misses = new.centres[near] - expected[:, None]
    changes = new.traits[near] - old.traits[:, None]
    cut_off = (old.clearance[:, None] == 0) | (new.clearance[near] == 0)
    resizing = np.where(cut_off | (old.ages < 2)[:, None], 0.5, 0.03)
    links = log_density(misses, reach[:, None]) + motion.log_likeness(changes, resizing)
    links -= born[near] + dying[:, None]

    pairs = np.array(list(combinations(range(count), 2)), int).reshape(-1, 2)
    first, second = near[:, pairs[:, 0]], near[:, pairs[:, 1]]
    divisions = _log_division(old, new, first, second, expected, reach, motion)
    divisions -= born[first] + born[second] + dying[:, None]
    firsts, seconds = np.hstack([near, first]), np.hstack([np.full_like(near, NONE), second])
    sources = np.repeat(np.arange(len(near)), firsts.shape[1])
    targets = np.column_stack([firsts.ravel(), seconds.ravel()])
    return Candidates(sources, targets, np.hstack([links, divisions]).ravel())


def _log_division(
    old: Tracks,
    new: Tracks,
    first: np.ndarray,
    second: np.ndarray,
    expected: np.ndarray,
    reach: np.ndarray,
    motion: Motion,
) -> np.ndarray:
    """Daughters lie on either side of their mother, share her area, and resemble each other."""
    radii, reach = old.radii[:, None], reach[:, None]
    middles = (new.centres[first] + new.centres[second]) / 2 - expected[:, None]
    apart = new.centres[first] - new.centres[second]
    where = log_density(middles, np.hypot(reach, 0.2 * radii))
    where += log_density(apart, np.hypot(1.5 * reach, 1.3 * radii), tails=10)
    inherited = (new.traits[first] + new.traits[second]) / 2 - old.traits[:, None]
    likeness = motion.log_kinship(inherited, new.traits[first] - new.traits[second])
    return np.log(2 * DIVISION) + where + likeness - 3 * (old.ages < 2)[:, None]


def _unless_at_border(chance: float, objects: Tracks, reach: np.ndarray | float) -> np.ndarray:
    return chance + AT_BORDER * np.exp(-objects.clearance / reach)
