"""Which newly found objects are ones that the user has dealt with already."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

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


def unclaimed_on_planes(objects: list[Object], known: Iterable[Object]) -> list[Object]:
    """Return the objects that repeat no known one of their plane."""
    known = list(known)
    planes = defaultdict[tuple, tuple[list, list]](lambda: ([], []))
    for side, members in enumerate((objects, known)):
        for each in members:
            planes[each.plane, each.across][side].append(each)
    kept = {x for sides in planes.values() for x in (unclaimed(*sides) if all(sides) else sides[0])}
    paths = {each.geometry for each in known if not each.closed}
    return [each for each in objects if each in kept and each.geometry not in paths]


def renumbered(objects: list[Object], last_id: int) -> list[Object]:
    """Return objects of another table with ids past a table's last, and still linked."""
    ids, wholes = range(last_id + 1, last_id + 1 + len(objects)), dict[int, int]()
    new_ids = {each.id: id for each, id in zip(objects, ids, strict=True)}
    return [
        replace(
            each,
            id=id,
            whole=each.whole and wholes.setdefault(each.whole, id),
            joins=tuple(new_ids[x] for x in each.joins if x in new_ids),
            cuts=tuple(new_ids[x] for x in each.cuts if x in new_ids),
        )
        for each, id in zip(objects, ids, strict=True)
    ]
