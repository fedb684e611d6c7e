"""From links between outlines to whole objects, under the user's joins and cuts."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

Pair = tuple[int, int]


class Link(NamedTuple):
    """Two outlines, numbered through the stack, and the log-odds that they belong together."""

    earlier: int
    later: int
    odds: float


class Contradiction(Exception):
    """Raised with a join that cuts, or other joins, rule out."""


def group(
    planes: np.ndarray,
    links: Iterable[Link],
    joins: Iterable[Pair],
    cuts: Iterable[Pair],
    one_a_plane: bool,
) -> np.ndarray:
    """Return the whole object of each outline, numbered from 1 as they first appear.

    As in Kruskal's algorithm, the joins are made first and then the links, surest first. So where
    a link must give way to a cut or a join, it is the weakest.
    """
    wholes = DisjointSet(range(len(planes)))
    # Two wholes may not merge if they hold the same mark: a plane, or one side each of a cut.
    marks: defaultdict[int, set[int]] = defaultdict(set)
    if one_a_plane:
        marks.update({outline: {plane} for outline, plane in enumerate(planes.tolist())})
    for mark, cut in enumerate(cuts):
        for outline in cut:
            marks[outline].add(~mark)

    def merge(first: int, second: int) -> bool:
        roots = wholes[first], wholes[second]
        if roots[0] != roots[1]:
            fewer, more = sorted((marks[root] for root in roots), key=len)
            if not fewer.isdisjoint(more):
                return False
            more |= fewer
            wholes.merge(*roots)
            del marks[roots[0]], marks[roots[1]]
            marks[wholes[first]] = more
        return True

    for join in joins:
        if not merge(*join):
            raise Contradiction(*join)
    for link in sorted(links, key=lambda link: -link.odds):
        merge(link.earlier, link.later)
    return pd.factorize(np.array([wholes[outline] for outline in range(len(planes))], int))[0] + 1
