"""Linking the sections of a volume.

Sections that overlap are chained, and a chain is then cut wherever it looks like two objects on
top of each other.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.special import expit

from .choice import choose
from .identities import Link
from .sections import Sections

LEAST_OVERLAP = 0.05  # of the geometric mean of two areas
OVER_A_GAP = 0.4  # what an overlap counts for across a plane that missed the object
WINDOW = 25  # planes that a link looks along its chain
# The log-odds that a link is true, from `describe`. benchmarks/stacks_fit.py fits them.
WEIGHTS = np.array([6.18, -2.01, -3.28, -4.89, -4.73, 4.37, -1.19, -1.34, -2.25, 0.18])

# A chain has a row for each section.
OUTLINE, PLANE, AREA, ROW, COLUMN, BRIGHTNESS, CUT_OFF, COMMON = range(8)


class VolumeLinker:
    """Takes the planes of a volume in turn.

    Parameters
    ----------
    depth
        The step between planes, in pixels. If None, objects are taken to be typically round.
    """

    def __init__(self, depth: float | None) -> None:
        self._depth = depth
        self._recent: list[tuple[Sections, int]] = []  # each with the number of its first outline
        self._chains: dict[int, list[np.ndarray]] = {}  # by their last outline
        self._spare: list[np.ndarray] = []  # overlaps that lost to others
        self._planes = self._outlines = 0

    def add(self, sections: Sections) -> None:
        """Chain the sections of the next plane to those before."""
        candidates = [np.empty((0, 4))]
        for (before, first), worth in zip(self._recent, (1, OVER_A_GAP), strict=False):
            old, new, common = before.overlaps(sections)
            share = common / np.sqrt(before.areas[old] * sections.areas[new].astype(float))
            found = np.column_stack([old + first, new, common, worth * (share - LEAST_OVERLAP)])
            candidates.append(found[[end in self._chains for end in (old + first).tolist()]])
        overlaps = np.concatenate(candidates)
        old, new, common, gains = overlaps.T
        old, new = old.astype(int), new.astype(int)
        chosen = choose(old - old.min(initial=self._outlines), new[:, None], gains)
        spare = np.delete(overlaps, chosen, axis=0)
        self._spare.append(spare[spare[:, -1] > 0] + (0, self._outlines, 0, 0))

        count = len(sections)
        numbers = self._outlines + np.arange(count)
        brightness = sections.brightness.sum(axis=1) / max(sections.brightness.shape[1], 1)
        columns = numbers, np.full(count, self._planes), sections.areas, sections.centres
        rows = np.column_stack([*columns, brightness, sections.clearance == 0, np.zeros(count)])
        rows[new[chosen], COMMON] = common[chosen]
        ends = dict(zip(new[chosen].tolist(), old[chosen].tolist(), strict=True))
        for place, number in enumerate(numbers.tolist()):
            self._chains[number] = self._chains.pop(ends[place]) if place in ends else []
            self._chains[number].append(rows[place])
        self._recent = [(sections, self._outlines), *self._recent[:1]]
        self._planes, self._outlines = self._planes + 1, self._outlines + count

    def chains(self) -> tuple[list[np.ndarray], float]:
        """Return the chains, and the step between planes in pixels."""
        chains = [np.array(chain) for chain in self._chains.values()]
        depth = self._depth
        if depth is None and chains:
            widths = np.array([2 * np.sqrt(chain[:, AREA].max() / np.pi) for chain in chains])
            steps = widths / [np.ptp(chain[:, PLANE]) + 1 for chain in chains]
            # Specks, and objects that the volume cuts off, must not decide.
            order, weights = np.argsort(steps), np.array([x[:, AREA].sum() for x in chains])
            reached = np.cumsum(np.sqrt(weights[order]))
            depth = steps[order[np.searchsorted(reached, reached[-1] / 2)]]
        return chains, depth or 1

    def links(self) -> Iterator[Link]:
        """Yield the links that are left when the chains are parted, and their loose ends joined."""
        chains, depth = self.chains()
        parts = [part for chain in chains for part in _parted(chain, depth)]
        heads, tails = ({int(part[end, OUTLINE]): part for part in parts} for end in (0, -1))
        spare = np.concatenate(self._spare)
        for old, new, common, _ in spare[np.argsort(-spare[:, -1])].astype(int).tolist():
            if old in tails and new in heads:
                chain = np.vstack([tails[old], heads[new]])
                chain[len(tails[old]), COMMON] = common
                if len(_parted(chain, depth)) == 1:
                    del tails[old], heads[new]
                    heads[int(chain[0, OUTLINE])] = tails[int(chain[-1, OUTLINE])] = chain
        for chain in heads.values():
            if len(outlines := chain[:, OUTLINE].astype(int).tolist()) > 1:
                yield from map(Link, outlines, outlines[1:], describe(chain, depth) @ WEIGHTS)


def describe(chain: np.ndarray, depth: float) -> np.ndarray:
    """Return what speaks for or against each link of a chain, as (links, features)."""
    planes, areas, light = chain[:, [PLANE, AREA, BRIGHTNESS]].T
    size, steps = np.log(areas + 4), np.diff(planes)
    peaks = _peaks(size)
    radii = np.sqrt(areas[peaks] / np.pi)
    waist = np.sqrt(size[peaks].min(axis=0) - np.minimum(size[:-1], size[1:]))
    # The link at the very bottom of a waist has growing sections on both sides.
    padded = np.pad(size, 1, "edge")
    bottom = np.sqrt(np.minimum(padded[:-3] - size[:-1], padded[3:] - size[1:]).clip(0))
    moves = np.pad(np.diff(chain[:, [ROW, COLUMN]], axis=0) / steps[:, None], ((1, 1), (0, 0)))
    turns = np.hypot(*np.diff(moves, axis=0).T)
    swerve = np.sqrt(np.minimum(turns[:-1], turns[1:]) / radii.max(axis=0))
    features = [
        np.ones(len(steps)),
        waist,
        bottom,
        1 - chain[1:, COMMON] / np.minimum(areas[:-1], areas[1:]),
        swerve,
        np.full(len(steps), np.median(swerve)),
        np.sqrt(np.abs(np.diff(light)).clip(0, 1)),
        steps > 1,
        (steps * depth / radii.max(axis=0)).clip(0, 3),
        np.maximum(chain[:-1, CUT_OFF], chain[1:, CUT_OFF]),
    ]
    return np.column_stack(features)


def _parted(whole: np.ndarray, depth: float) -> list[np.ndarray]:
    """Cut a chain at its worst links, and then its parts, until no link is in doubt."""
    chains, parts = [whole], []
    while chains:
        chain = chains.pop()
        own = expit(-describe(chain, depth) @ WEIGHTS) if len(chain) > 1 else np.zeros(1)
        # The section at a waist could be either object's, so its two links share the doubt.
        beside = np.pad(own, 1)
        own[own + np.maximum(beside[:-2], beside[2:]) < 0.5] = 0
        if own.any():
            worst = (own > 0) & (own == ndimage.maximum_filter1d(own, WINDOW))
            worst[1:] &= ~worst[:-1]
            chains += np.split(chain, np.flatnonzero(worst) + 1)
        else:
            parts.append(chain)
    return parts


def _peaks(values: np.ndarray) -> np.ndarray:
    """Return where the highest values are, just before and just after each link, as (2, links)."""
    windows = sliding_window_view(np.pad(values, WINDOW - 1, constant_values=-np.inf), WINDOW)
    links = np.arange(len(values) - 1)
    before = links - windows[links, ::-1].argmax(axis=1)
    return np.array([before, links + 1 + windows[links + WINDOW].argmax(axis=1)])
