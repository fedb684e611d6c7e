"""From a film's links and divisions to its tracks and their parents."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .identities import Link, Pair, group

Division = tuple[int, int, int, float]  # the outlines of a mother and her daughters; the log-odds


def lineage(
    frames: np.ndarray,
    length: int,
    links: Sequence[Link],
    divisions: Sequence[Division],
    joins: Sequence[Pair],
    cuts: Sequence[Pair],
) -> tuple[np.ndarray, dict[int, int]]:
    """Return the track of each outline, and the parent of each track that has one."""
    joined = defaultdict(list)
    for earlier, later in joins:
        joined[earlier, frames[later]].append(later)
    declared = [(m, *ends) for (m, at), ends in joined.items() if len(ends) == 2 and frames[m] < at]
    families = {(mother, daughter) for mother, *daughters in declared for daughter in daughters}
    joins = [join for join in joins if join not in families]

    links, goes_on = list(links), {link.earlier for link in links} | {x[0] for x in divisions}
    for mother, first, second, odds in divisions:
        lasting = [x for x in (first, second) if x in goes_on or frames[x] == length - 1]
        if len(lasting) == 1 and (mother, first) not in families:
            # A daughter that is gone in the next frame was a piece of a broken outline.
            links.append(Link(mother, lasting[0], odds))
        else:
            families |= {(mother, first), (mother, second)}
    ends = {m for m, *_ in declared}, {daughter for _, *pair in declared for daughter in pair}
    links = [link for link in links if link.earlier not in ends[0] and link.later not in ends[1]]
    tracks = group(frames, links, joins, cuts, one_a_plane=True)

    born, last = np.full(len(frames) + 1, length), np.zeros(len(frames) + 1, int)
    np.minimum.at(born, tracks, frames)
    np.maximum.at(last, tracks, frames)
    return tracks, {
        int(tracks[daughter]): int(tracks[mother])
        for mother, daughter in sorted(families, key=lambda pair: (pair[0] in ends[0], pair))
        if last[tracks[mother]] < born[tracks[daughter]]
    }
