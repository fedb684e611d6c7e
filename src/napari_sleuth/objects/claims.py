"""Which newly found objects are ones that the user has dealt with already."""

from collections.abc import Iterable

import numpy as np
import shapely

from .table import Object

SAME = 0.5


def unclaimed(found: Iterable[Object], known: Iterable[Object]) -> list[Object]:
    """Return the objects found on a plane that repeat none of its known ones.

    A repeat shares over half of their union. Beside a known object of its own class that was not
    rejected, it is enough to share over half of the smaller: the user has split or merged it.
    """
    found, known = list(found), [each for each in known if each.closed]
    ours, theirs = (np.array([x.geometry for x in side], object) for side in (found, known))
    new, old = shapely.STRtree(theirs).query(ours, "intersects")
    shared = shapely.area(shapely.intersection(ours[new], theirs[old]))
    areas = shapely.area([ours[new], theirs[old]])
    alike = [
        found[n].label == known[o].label and not known[o].rejected
        for n, o in zip(new, old, strict=True)
    ]
    whole = np.where(alike, areas.min(axis=0), areas.sum(axis=0) - shared)
    repeats = set(new[shared > SAME * whole].tolist())
    return [each for number, each in enumerate(found) if number not in repeats]
