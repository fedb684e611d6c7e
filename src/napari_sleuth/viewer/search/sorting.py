"""Sorting the viewer's index into classes: the model, and its console lines."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
from napari.components import ViewerModel
from psygnal import Signal

from ...objects import Object, Objects
from ...progress import Progress, track
from ...project import Project
from ...project.running import Batch
from ...retrieval import Index
from ...retrieval.store.examples import read_examples, write_examples
from .. import window
from ..jobs import Job, console_line, counted
from ..objects.classes import Classes
from ..objects.shapes import ShapesView
from ..review import edits
from ..workspace import Workspace
from .model import Search

# The properties of an object whose class came from sorting, and not from the user.
SORTED_AS, CONFIDENCE = "sorted as", "class confidence"


@dataclass(frozen=True)
class Owner:
    """The tables that the objects of an index are in, by image, and their project or layer."""

    tables: Mapping[str, Objects]
    project: Project | None = None
    view: ShapesView | None = None

    def check(self) -> None:
        """Refuse to go on with a project that has been closed."""
        if self.project is not None and not self.project.store.is_current:
            raise ValueError("The project of these objects was closed. Index its objects again.")


class Sorting:
    """The examples of each class among the items of the index, and what follows from them.

    Attributes
    ----------
    examples
        The class of some items, by number. Those of objects are kept in the objects themselves,
        and others beside the index.
    classes, groups
        The tables of `Index.classify` and `Index.groups`, once they are made.
    owner
        Where the classes of objects go back to.
    """

    examples_changed = Signal()
    sorted = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._search, self._names = workspace.part(Search), workspace.part(Classes)
        self._history = workspace.history
        self.examples: dict[int, str] = {}
        self.classes: pd.DataFrame | None = None
        self.groups: pd.DataFrame | None = None
        self.owner: Owner | None = None
        self._names.renamed.connect(self._on_renamed)

    @property
    def can_sort(self) -> bool:
        """Whether there are examples of two classes."""
        return len(set(self.examples.values())) > 1

    def start(self, examples: dict[int, str], owner: Owner | None) -> None:
        """Begin with the examples of a new index."""
        self.examples, self.owner, self.classes, self.groups = examples, owner, None, None
        self._names.names = [*self._names.names, *examples.values()]

    def label(self, given: Mapping[int, str]) -> None:
        """Make items examples of classes, or of none for "", as one step of the history."""
        index, ids = self._search.need_index(), defaultdict(list)
        if self.owner is not None:
            self.owner.check()
        for item, name in given.items() if self.owner else ():
            place = index.items[item].place
            ids[place["image"], name].append(place["id"])
        with self._history.step("Class"):
            for (image, name), own in ids.items():
                assert self.owner is not None
                table = self.owner.tables[image]
                edits.classify(table, own := [id for id in own if id in table], name)
                table.edit([_by_hand(table[id]) for id in own if SORTED_AS in table[id].properties])
            self._change(index, self.examples | dict(given))

    def _change(self, index: Index, examples: Mapping[int, str]) -> None:
        before, after = (partial(self._put, index, one) for one in (self.examples, examples))
        after()
        self._history.record("Class", before, after)

    def _put(self, index: Index, examples: Mapping[int, str]) -> None:
        if index is self._search.index:
            examples = {item: name for item, name in examples.items() if name}
            if self.owner is None:
                write_examples(index.path, {index.items[n].name: x for n, x in examples.items()})
            self.examples = examples
            self._names.names = [*self._names.names, *examples.values()]
            self.examples_changed.emit()

    def _on_renamed(self, old: str, new: str) -> None:
        if self._search.index is not None and old in self.examples.values():
            renamed = {n: new if name == old else name for n, name in self.examples.items()}
            self._change(self._search.index, renamed)


def known_examples(index: Index, owner: Owner | None, before: Index | None) -> dict[int, str]:
    """Return the examples that the user has given, also in the index `before` of the same items."""
    if owner is not None:
        examples, table, shown = {}, Objects(), None
        for number, item in enumerate(index.items):
            if item.place["image"] != shown:
                table = owner.tables[shown := item.place["image"]]
            if (id := item.place["id"]) in table and _is_users(table[id]):
                examples[number] = table[id].label
        return examples
    named = read_examples(index.path)
    is_sibling = before and before.path != index.path and before.origin == index.origin
    if before and is_sibling and (kept := read_examples(before.path)):
        write_examples(index.path, named := kept)
    return {n: named[item.name] for n, item in enumerate(index.items) if item.name in named}


@console_line
def classify_items(viewer: ViewerModel, examples: Mapping[Any, str] | None = None) -> Job:
    """Sort the viewer's index into classes. The Search panel shows them under Sort.

    Parameters
    ----------
    examples
        The class of some items, as for `Index.classify`. They add to those given before, and ""
        takes one back.

    Returns
    -------
    pandas.DataFrame
        That of `Index.classify`.
    """
    workspace = Workspace.of(viewer)
    search, sorting = workspace.part(Search), workspace.part(Sorting)
    index = search.need_index()
    if examples:
        sorting.label({index.number(item): str(name) for item, name in examples.items()})
    known = sorting.examples

    def finish(table: pd.DataFrame) -> pd.DataFrame:
        if index is search.index:
            sorting.classes = table
            sorting.sorted.emit()
        return table

    return Job(lambda progress: index.classify(known, progress=progress), finish)


@console_line
def propose_groups(viewer: ViewerModel, count: int | None = None) -> Job:
    """Return the `Index.groups` of the viewer's index. The Search panel shows them under Sort."""
    workspace = Workspace.of(viewer)
    search, sorting = workspace.part(Search), workspace.part(Sorting)
    index = search.need_index()

    def finish(table: pd.DataFrame) -> pd.DataFrame:
        if index is search.index:
            sorting.groups = table
            sorting.sorted.emit()
        return table

    return Job(lambda progress: index.groups(count, progress=progress), finish)


@console_line
def apply_classes(viewer: ViewerModel) -> Job:
    """Give every indexed object the class that sorting finds, as one step of the history.

    A class that the user gave stays, and the outlines of a linked object get the same one.
    """
    workspace = Workspace.of(viewer)
    index, sorting = workspace.part(Search).need_index(), workspace.part(Sorting)
    if (owner := sorting.owner) is None:
        raise ValueError(
            "These are not objects of a layer or a project. Export… saves the classes."
        )
    owner.check()
    known, call = sorting.examples, window.on_main_thread(workspace.viewer)

    def work(progress: Progress) -> int:
        table, changed = index.classify(known, progress=progress), 0
        found: dict[str, dict[int, tuple[str, float]]] = defaultdict(dict)
        for item, label, sure in zip(index.items, table["class"], table["confidence"], strict=True):
            found[item.place["image"]][item.place["id"]] = label, sure
        batch = None if owner.project is None else Batch(owner.project)
        try:
            for name in track(found, "Giving classes", progress):
                changed += call(partial(_apply, owner.tables[name], found[name], name, batch))
        finally:
            if batch:
                call(partial(batch.record, "Apply classes"))
        return changed

    def finish(changed: int) -> int:
        if owner.view is not None and owner.view.style is None:
            owner.view.style = workspace.part(Classes).style
            owner.view.draw()
        workspace.message(f"Gave {counted(changed, 'object')} a class. Undo takes that back.")
        return changed

    return Job(work, finish)


def _apply(
    table: Objects, found: Mapping[int, tuple[str, float]], name: str, batch: Batch | None
) -> int:
    votes: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    objects = [each for each in table if each.id in found]
    for each in objects:
        label, confidence = found[each.id]
        # One outline that the user has classed outweighs all the rest of its object.
        votes[each.number][each.label if _is_users(each) else label] += (
            len(objects) if _is_users(each) else confidence
        )
    put = []
    for each in objects:
        if not _is_users(each):
            label = max(votes[each.number].items(), key=lambda vote: vote[1])[0]
            notes = {SORTED_AS: label, CONFIDENCE: round(found[each.id][1], 3)}
            put.append(replace(each, label=label, properties={**each.properties, **notes}))
    batch.edit(name, put) if batch else table.edit(put, name="Apply classes")
    return len(put)


def _is_users(each: Object) -> bool:
    return each.is_example and each.label not in ("", each.properties.get(SORTED_AS))


def _by_hand(each: Object) -> Object:
    kept = {k: v for k, v in each.properties.items() if k not in (SORTED_AS, CONFIDENCE)}
    return replace(each, properties=kept)
