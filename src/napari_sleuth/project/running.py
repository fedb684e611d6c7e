"""Learning and searching over a project's images, as one step that can be undone."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from ..images import Image, LazyPlane, map_planes
from ..linking import link_table
from ..objects import Change, Object
from ..objects.claims import unclaimed
from ..objects.history import Action
from ..progress import Progress, silent, track
from .learning import Learned, Place, learn

if TYPE_CHECKING:
    from .project import Project

Caller = Callable[[Callable[[], Any]], Any]
Known = Mapping[Place, Sequence[Object]]
Guesses = Mapping[tuple[int, ...], Sequence[Object]]

# A long film is saved in parts, so that little is lost if the run is stopped.
SAVE_SECONDS = 5
BOXED = "object"


def directly(function: Callable[[], Any]) -> Any:
    """Call a function on this thread."""
    return function()


def is_linkable(image: Image) -> bool:
    """Return whether an image is a stack or a film, as any pile of pages is taken to be."""
    return bool({"z", "t", "slice"} & set(image.axes))


def by_plane(objects: Iterable[Object]) -> dict[tuple[int, ...], list[Object]]:
    """Group objects by their planes. Any other plane has none."""
    planes = defaultdict(list)
    for each in objects:
        planes[each.plane].append(each)
    return planes


class Batch:
    """Changes to many images, each saved at once, that become one step of the history.

    What they replace is shelved on disk, so that a million objects can be undone.
    """

    def __init__(self, project: "Project") -> None:
        self.project = project
        self._steps: list[tuple[Action, Action]] = []

    def edit(self, name: str, put: Iterable[Object], remove: Iterable[int] = ()) -> None:
        """Do what `Objects.edit` does."""
        table, store = self.project.objects[name], self.project.store
        change = table.plan(put, remove)
        if change.before or change.after:
            before, after = (store.shelve(side.values()) for side in change)
            table.apply(change)
            swap = partial(self._swap, self.project.images.entry(name).id)
            self._steps.append((partial(swap, after, before), partial(swap, before, after)))

    def assign(self, setter: Callable[[Any], object], old: Any, new: Any) -> None:
        """Change anything else."""
        setter(new)
        self._steps.append((partial(setter, old), partial(setter, new)))

    def record(self, name: str) -> None:
        """Put what has been done in the history."""
        with self.project.history.step(name):
            for undo, redo in self._steps if self.project.store.is_current else ():
                self.project.history.record(name, undo, redo)

    def _swap(self, image: int | None, out: int, back: int) -> None:
        table = self.project.objects[self.project.images.name_of(image)]
        taken, put = self.project.store.fetch(out), self.project.store.fetch(back)
        # What the user did while the batch ran comes before it in the history, and must stay.
        theirs = {x.id for x in table if not _is_same(x, taken.get(x.id))}
        theirs |= {id for id in taken if id not in table}
        sides = ({id: x for id, x in side.items() if id not in theirs} for side in (taken, put))
        table.apply(Change(*sides))


@dataclass
class Run:
    """One go at learning from the user's work, and searching with what was learned.

    Attributes
    ----------
    call
        Has the thread that owns the project's views call a function, and waits for it.
    searched
        The images on which something was searched.
    """

    project: "Project"
    warn: Callable[[str], None]
    progress: Progress = silent
    call: Caller = directly
    searched: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.batch = Batch(self.project)

    def learn(self) -> list[Learned]:
        """Train each tool whose lesson has changed, and return all that can search."""
        project = self.project
        self.call(self._name_boxes)
        lessons, tools = project.lessons(), dict(project.learned)
        for tool in {*lessons, *tools}:
            lesson, last = lessons.get(tool), tools.get(tool)
            if lesson and (last is None or not last.knows(lesson)):
                new: Learned | None = learn(lesson, project.images, last, self.warn, self.progress)
            elif last and lessons and not lesson and "examples" in last.lesson:
                new = None  # its examples have gone over to the other tool
            else:
                continue
            self.call(partial(self.batch.assign, partial(project.set_learned, tool), last, new))
        if not project.learned:
            raise ValueError("There is nothing to learn from. Outline or box a few objects first.")
        return list(project.learned.values())

    def search(self, places: Sequence[Place] | None = None) -> None:
        """Search some planes afresh, or else each one that still needs it."""
        tools = self.learn()
        known: dict[Place, list[Object]] = defaultdict(list)
        for image, each in self.project.store.judged():
            known[self.project.images.name_of(image), each.plane].append(each)
        sources = list(self._due(tools, known) if places is None else self._planes(places))
        if not sources:
            return
        results = map_planes(
            partial(_find, tools, known),
            sources,
            channels=self.project.channels,
            stage="Finding objects",
            warn=self.warn,
            progress=self.progress,
        )
        with closing(results):  # type: ignore[type-var]
            for name, planes in groupby(results, lambda result: result[0].name):
                for guesses in _in_parts(planes):
                    self.call(partial(self._keep, name, tools, guesses, places is not None))
                self.searched.append(name)
                if places is None:
                    self.link(name)

    def link(self, name: str) -> None:
        """Link the objects of a stack or a film into whole ones."""
        if is_linkable(image := self.project.images[name]):
            linked = link_table(self.project.accepted[name], image, progress=self.progress).objects
            self.call(partial(self._keep_wholes, name, {x.id: x.whole for x in linked}))

    def _name_boxes(self) -> None:
        """A detector is named after its class, so its examples need one."""
        lesson = self.project.lessons().get("detector")
        for (name, _), marks in lesson.marks.items() if lesson else ():
            self.batch.edit(name, [replace(x, label=BOXED) for x in marks if not x.label])

    def _keep_wholes(self, name: str, wholes: Mapping[int, int]) -> None:
        table = [x for x in self.project.objects[name] if wholes.get(x.id, 0) != x.whole]
        self.batch.edit(name, [replace(x, whole=wholes.get(x.id, 0)) for x in table])

    def _planes(self, places: Sequence[Place]) -> list[LazyPlane]:
        return [self.project.images[name].plane(position) for name, position in places]

    def _due(self, tools: Sequence[Learned], known: Known) -> Iterator[Image | LazyPlane]:
        images = self.project.images
        corrected = {place for place, own in known.items() if any(x.verdict for x in own)}
        for name in track(list(images), "Opening images", self.progress):
            try:
                image = images[name]
            except (OSError, ValueError) as error:
                self.warn(str(error))
                continue
            due = [
                position
                for position in image.positions()
                if any(
                    self._wanted(name, x, position, (name, position) in corrected) for x in tools
                )
            ]
            yield from [image] if due == image.positions() else map(image.plane, due)

    def _wanted(
        self, name: str, tool: Learned, position: tuple[int, ...], corrected: bool
    ) -> set[str]:
        """Return the classes to search a plane for: on one that was reviewed, only new ones."""
        entry, classes = self.project.images.entry(name), set(tool.lesson["classes"])
        key, *seen = entry.searched.get(_mark(tool, position), [""])
        if key == tool.lesson["key"]:
            return set()
        if entry.reviewed and not key:
            return classes - {x.label for x in self.project.accepted[name] if x.plane == position}
        return classes - set(seen) if corrected or entry.reviewed else classes

    def _keep(self, name: str, tools: Sequence[Learned], guesses: Guesses, afresh: bool) -> None:
        entry, planes = self.project.images.entry(name), by_plane(self.project.objects[name])
        put: list[Object] = []
        remove: list[int] = []
        searched = dict(entry.searched)
        for position, found in guesses.items():
            present = planes[position]
            corrected = any(each.verdict for each in present)
            settled = not afresh and (corrected or entry.reviewed)
            for tool in tools:
                classes = tool.lesson["classes"]
                wanted = classes if afresh else self._wanted(name, tool, position, corrected)
                if not wanted:
                    continue
                renewed = {tool.tool, *({"finder", "detector"} - {x.tool for x in tools})}
                old = {x.id for x in present if x.is_guess and x.maker in renewed and not settled}
                known = [x for x in present if settled or not x.is_guess]
                put += unclaimed(
                    (x for x in found if x.maker == tool.tool and x.label in wanted), known
                )
                remove += old
                searched[_mark(tool, position)] = [tool.lesson["key"], *classes]
        self.batch.edit(name, put, remove)
        setter = partial(self.project.set_entry, entry.id, "searched")
        self.batch.assign(setter, entry.searched, searched)


def _find(
    tools: Sequence[Learned], known: Known, plane: LazyPlane, progress: Progress
) -> list[Object]:
    own = known.get((plane.image.name, plane.position), ())
    return [each for tool in tools for each in tool.find(plane, own, progress)]


def _in_parts(planes: Iterable[tuple[Image, tuple[int, ...], list[Object]]]) -> Iterator[Guesses]:
    part, start = {}, time.monotonic()
    for image, position, found in planes:
        part[position] = found
        is_last = position == tuple(length - 1 for length in image.axes.values())
        if is_last or time.monotonic() - start > SAVE_SECONDS:
            yield part
            part, start = {}, time.monotonic()
    if part:
        yield part


def _mark(tool: Learned, position: tuple[int, ...]) -> str:
    return " ".join(map(str, (tool.tool, *position)))


def _is_same(each: Object, other: Object | None) -> bool:
    return other is not None and all(
        getattr(each, name) == getattr(other, name) for name in ("geometry", "label", "verdict")
    )
