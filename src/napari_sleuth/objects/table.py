"""The objects of an image. Layers, measurements, counts and exports are views of this table."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import shapely
from psygnal import Signal

from .history import History

Maker = Literal["user", "finder", "detector", "carry", "import"]
# A wrong object teaches what to avoid. A deleted one only is not found again.
Verdict = Literal["", "right", "wrong", "deleted"]

OPEN_KINDS = ("line", "path")
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True, eq=False, slots=True)
class Object:
    """An outline, a box or a path on one plane of an image.

    Attributes
    ----------
    geometry
        A valid polygon, perhaps with holes or in parts, or a line. Its x is the row and its y the
        column, with the centres of pixels at whole numbers.
    plane
        Its position along the image's other axes.
    id
        Unique in its table, and never given to another object. 0 until it is in one.
    kind
        napari's shape type: "polygon", "rectangle", "ellipse", "path" or "line".
    label
        Its class, or "".
    score
        How sure the tool that found it is, from 0 to 1. NaN if none did.
    maker, verdict
        Who made it, and what the user says of it.
    whole
        The id of one of the outlines of the same object on other planes. 0 if it is not linked.
    joins, cuts
        The ids of outlines on other planes that the user says are, and are not, the same object.
    channel
        The channel on which it was drawn, where channels are stacked like planes. Else None.
    across
        The two axes of its layer that it spans, if it was drawn with the axes rolled. Else None.
    vertices
        The (n, 2) vertices as they were drawn, where the geometry does not tell them: the corners
        round an ellipse, or a polygon that crosses itself.
    anchors
        Which of the vertices are the live-wire's anchors.
    unfinished
        Whether it is a path whose tracing was interrupted.
    properties
        Whatever else the user or another program has noted, as numbers and text.
    """

    geometry: shapely.Geometry
    plane: tuple[int, ...] = ()
    id: int = 0
    kind: str = "polygon"
    label: str = ""
    score: float = math.nan
    maker: Maker = "user"
    verdict: Verdict = ""
    whole: int = 0
    joins: tuple[int, ...] = ()
    cuts: tuple[int, ...] = ()
    channel: int | None = None
    across: tuple[int, int] | None = None
    vertices: np.ndarray | None = None
    anchors: tuple[int, ...] = ()
    unfinished: bool = False
    properties: Mapping[str, Any] = field(default_factory=dict)

    @property
    def closed(self) -> bool:
        """Whether it bounds an area."""
        return self.kind not in OPEN_KINDS

    def redrawn(self, geometry: shapely.Geometry) -> Object:
        """Return it with an outline that the user has cut, merged or painted."""
        kind = "polygon" if self.closed else "path"
        return replace(
            self, geometry=geometry, kind=kind, vertices=None, anchors=(), maker="user", verdict=""
        )

    def at(self, other: Object, **fields: Any) -> Object:
        """Return it with the shape and the place of another object, and any other fields."""
        shape = ("geometry", "vertices", "kind", "plane", "channel", "across")
        return replace(self, **{name: getattr(other, name) for name in shape}, **fields)

    @property
    def number(self) -> int:
        """Its value in a label image, which the outlines of one whole object share."""
        return self.whole or self.id

    @property
    def rejected(self) -> bool:
        """Whether the user has marked it wrong, or deleted it."""
        return self.verdict in ("wrong", "deleted")

    @property
    def is_example(self) -> bool:
        """Whether the user drew or confirmed it."""
        return self.verdict == "right" or (self.maker == "user" and not self.verdict)

    @property
    def is_guess(self) -> bool:
        """Whether a tool found it and the user has not judged it, so that a new run replaces it."""
        return self.maker in ("finder", "detector") and not self.verdict


@dataclass(frozen=True)
class Thresholds:
    """Which guesses count: by a least score, which each class may have its own of, and by area."""

    score: float = DEFAULT_THRESHOLD
    by_label: Mapping[str, float] = field(default_factory=dict)
    areas: tuple[float, float] = (0, math.inf)

    def accepts(self, each: Object) -> bool:
        """Return whether an object is counted, measured and exported."""
        if not each.is_guess:
            return not each.rejected
        if each.score < self.by_label.get(each.label, self.score):
            return False
        least, most = self.areas
        return (not least and most == math.inf) or least <= each.geometry.area <= most


class Change(NamedTuple):
    """The objects that an edit took out and put in, by id. One that it altered is in both."""

    before: dict[int, Object]
    after: dict[int, Object]


class Objects:
    """The objects of one image, in the order of their ids.

    Parameters
    ----------
    objects
        What it starts with. Those with no id get one.
    history
        Where edits are recorded.
    save
        Called with each change before it is made. If it raises, the table stays as it was.
    last_id
        The highest id that was ever given.
    """

    changed = Signal(Change)
    thresholds_changed = Signal()
    selection_changed = Signal()

    def __init__(
        self,
        objects: Iterable[Object] = (),
        history: History | None = None,
        *,
        save: Callable[[Change], object] | None = None,
        last_id: int = 0,
    ) -> None:
        self.history, self.save, self.last_id = history or History(), save, last_id
        self._objects = dict(sorted(self._numbered(objects).items()))
        self._thresholds, self._selected = Thresholds(), frozenset[int]()

    def __iter__(self) -> Iterator[Object]:
        return iter(list(self._objects.values()))

    def __len__(self) -> int:
        return len(self._objects)

    def __contains__(self, id: int) -> bool:
        return id in self._objects

    def __getitem__(self, id: int) -> Object:
        if id not in self._objects:
            raise ValueError(f"There is no object {id}.")
        return self._objects[id]

    def get(self, id: int) -> Object | None:
        """Return the object with an id, if there is one."""
        return self._objects.get(id)

    @property
    def thresholds(self) -> Thresholds:
        """Which of the guesses are accepted."""
        return self._thresholds

    @thresholds.setter
    def thresholds(self, thresholds: Thresholds) -> None:
        if thresholds != self._thresholds:
            self._thresholds = thresholds
            self.thresholds_changed.emit()

    @property
    def selected(self) -> frozenset[int]:
        """The ids that are selected, in every view at once."""
        return frozenset(id for id in self._selected if id in self._objects)

    @selected.setter
    def selected(self, ids: Iterable[int]) -> None:
        if (ids := frozenset(ids)) != self._selected:
            self._selected = ids
            self.selection_changed.emit()

    def accepted(self) -> list[Object]:
        """Return the objects that are counted, measured and exported."""
        return [each for each in self._objects.values() if self._thresholds.accepts(each)]

    def on(self, plane: tuple[int, ...]) -> list[Object]:
        """Return the objects of one plane."""
        return [each for each in self._objects.values() if each.plane == plane]

    def edit(
        self, put: Iterable[Object] = (), remove: Iterable[int] = (), name: str = "Edit"
    ) -> list[Object]:
        """Add, alter and remove objects as one step of the history, and return those put in.

        An object takes the place of the one with its id. One without an id gets a new one.
        """
        before, after = change = self.plan(put, remove)
        if before or after:
            self.apply(change)
            undo = partial(self.apply, Change(after, before))
            self.history.record(name, undo, partial(self.apply, change))
        return list(after.values())

    def plan(self, put: Iterable[Object] = (), remove: Iterable[int] = ()) -> Change:
        """Return the change that `edit` would make."""
        after = self._numbered(put)
        return Change({id: self[id] for id in (*remove, *after) if id in self}, after)

    def update(self, ids: Iterable[int], name: str = "Edit", **fields: Any) -> list[Object]:
        """Give some objects the same class, verdict or other fields."""
        return self.edit([replace(self[id], **fields) for id in ids], name=name)

    def delete(self, ids: Iterable[int]) -> None:
        """Delete objects. One that a tool found is remembered, so that it is not found again."""
        doomed = [self[id] for id in ids]
        found = [each for each in doomed if each.maker in ("finder", "detector")]
        kept = [replace(x, verdict="deleted") for x in found]
        self.edit(kept, [each.id for each in doomed], "Delete")

    def apply(self, change: Change) -> None:
        """Make a change that the history does not hear of."""
        if self.save is not None:
            self.save(change)
        for id in change.before.keys() - change.after.keys():
            self._objects.pop(id, None)
        self._objects = dict(sorted((self._objects | change.after).items()))
        self.last_id = max([self.last_id, *change.after])
        self.changed.emit(change)

    def _numbered(self, objects: Iterable[Object]) -> dict[int, Object]:
        objects, numbered = list(objects), dict[int, Object]()
        self.last_id = max([self.last_id, *(each.id for each in objects)])
        for each in objects:
            if not each.id or each.id in numbered:
                self.last_id += 1
                each = replace(each, id=self.last_id)
            numbered[each.id] = each
        return numbered
