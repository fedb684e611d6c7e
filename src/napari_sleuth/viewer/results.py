"""The table of results that a viewer shows, and which of its rows are selected."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from numpy.typing import ArrayLike
from psygnal import Signal

from ..files import PathLike, write_csv
from ..images import Image
from ..objects import Object, Objects, measure, profiles, summarise, with_units, without_blanks
from ..progress import Progress
from .jobs import Job, counted
from .objects.shapes import ShapesView
from .workspace import Workspace
from .world import to_world

Load = Callable[[Progress], pd.DataFrame]


@dataclass(frozen=True)
class Sheet:
    """What is said of a table, and what can be done with it.

    Attributes
    ----------
    title, summary
        What it is of, and a line about it.
    visit
        Shows a row in the viewer, or returns the job that does.
    name, folder
        What saving suggests.
    actions
        More buttons, by their text.
    """

    title: str = "Results"
    summary: str = ""
    visit: Callable[[Any], Job | None] | None = None
    name: str = ""
    folder: Path | None = None
    actions: Mapping[str, Callable[[], object]] = field(default_factory=dict)


class Results:
    """A plain table, or the measurements of some objects, which follow every edit.

    Nothing is measured until `updating` is run, so a table that nobody looks at costs nothing.

    Attributes
    ----------
    table
        The rows as they were when last updated.
    stale
        Whether they may have changed since.
    selected
        Whether each row is selected.
    """

    outdated = Signal()
    changed = Signal()
    selection_changed = Signal()

    def __init__(self, workspace: Workspace | None = None) -> None:
        self.sheet, self.table, self.selected = Sheet(), pd.DataFrame(), np.zeros(0, bool)
        self._source: _Live | Load = lambda _: pd.DataFrame()
        self._version = self._shown = 0

    @staticmethod
    def of(viewer: ViewerModel) -> Results:
        """Return the results of a viewer."""
        return Workspace.of(viewer).part(Results)

    @property
    def stale(self) -> bool:
        return self._shown != self._version

    @property
    def objects(self) -> Objects | None:
        """The objects that the table follows, if it does."""
        return self._source.objects if isinstance(self._source, _Live) else None

    @property
    def has_paths(self) -> bool:
        """Whether some of the objects are open paths."""
        return any(not each.closed for each in self._accepted())

    @property
    def summary(self) -> str:
        """A line about the table."""
        counts = Counter(each.label for each in self._accepted())
        classes = ", ".join(f"{count:,} {label}" for label, count in counts.items() if label)
        rows = counted(len(self.table), "row" if self.objects is None else "object")
        chosen = f" {count:,} selected." if (count := int(self.selected.sum())) else ""
        text = (
            self.sheet.summary or f"{self.sheet.title}: {rows}{f' ({classes})' if classes else ''}."
        )
        return text + chosen

    def follow(self, objects: Objects, image: Image, **sheet: Any) -> None:
        """Show the accepted objects of an image, and share their selection.

        The keywords are those of `Sheet`, and `visit` is given an `Object`.
        """
        self._replace(_Live(objects, lambda: image), sheet)

    def follow_view(self, view: ShapesView, **sheet: Any) -> None:
        """Do as `follow` for a layer's objects and the pixel size of its image, as that changes."""
        if (home := view.grid.home) is None:
            raise ValueError(f"Choose the image that “{view.layer.name}” belongs to.")
        events = [home.layer.events[name] for name in ("data", "scale", "units", "metadata")]
        sheet = {"title": view.layer.name, "visit": partial(_centre, view), **sheet}

        def image() -> Image:
            if any(each.across for each in view.objects.accepted()):
                raise ValueError(
                    "Some outlines were drawn with the axes rolled. Save… as CSV measures them all."
                )
            return home.image

        self._replace(_Live(view.objects, image, events, view.read), sheet)

    def show(self, table: pd.DataFrame | Load, **sheet: Any) -> None:
        """Show a table, or what a function returns on a thread, now and after each `refresh`.

        The keywords are those of `Sheet`, and `visit` is given a row as a dict.
        """
        self._replace(table if callable(table) else lambda _: table, sheet)
        if isinstance(table, pd.DataFrame):
            self._take(table, self._version)

    def refresh(self, *_: object) -> None:
        """Note that the table is out of date."""
        self._version += 1
        self.outdated.emit()

    def updating(self) -> Job:
        """Return the job that brings `table` up to date, and returns it."""
        load, source, version = self._loading(), self._source, self._version
        return Job(load, lambda x: self._take(x, version) if source is self._source else x)

    def saving(self, path: PathLike, what: str = "table") -> Job:
        """Return the job that writes what is there now: the "table", "summary" or "profiles"."""
        load = self._loading(what)

        def work(progress: Progress) -> str:
            write_csv(table := load(progress), path)
            return f"Saved {counted(len(table), 'row')} to {Path(path).name}."

        return Job(work, lambda message: message)

    def select(self, rows: ArrayLike) -> None:
        """Select rows, given their positions in `table` or a mask, and so their objects."""
        mask = np.zeros(len(self.table), bool)
        mask[np.asarray(rows) if np.size(rows) else slice(0)] = True
        if self.objects is not None and len(mask):
            self.objects.selected = self.table["id"][mask].tolist()
        else:
            self.selected = mask
            self.selection_changed.emit()

    def visit(self, row: int) -> Job | None:
        """Show a row in the viewer, or return the job that does."""
        if self.sheet.visit is None:
            return None
        (cells,) = self.table.iloc[[row]].to_dict("records")
        return self.sheet.visit(cells if self.objects is None else self.objects[cells["id"]])

    def profiling(self) -> Load | None:
        """Return what reads the intensity along the selected object, if that is one open path."""
        if isinstance(live := self._source, _Live) and len(ids := live.objects.selected) == 1:
            path = live.objects[next(iter(ids))]
            return None if path.closed else live.loading("profiles", [path])
        return None

    def _accepted(self) -> list[Object]:
        return [] if self.objects is None else self.objects.accepted()

    def _loading(self, what: str = "table") -> Load:
        if not isinstance(source := self._source, _Live):
            return source
        source.read()
        return source.loading(what, source.objects.accepted())

    def _replace(self, source: _Live | Load, sheet: dict[str, Any]) -> None:
        is_alike = isinstance(source, _Live) and isinstance(self._source, _Live)
        for signal, slot in self._links():
            signal.disconnect(slot)
        self._source, self.sheet = source, Sheet(**sheet)
        for signal, slot in self._links():
            signal.connect(slot)
        # The old rows must not be taken for the new source's.
        self._take(self.table[:0] if is_alike else pd.DataFrame(), -1)
        self.refresh()

    def _links(self) -> list[tuple[Any, Callable[..., None]]]:
        if not isinstance(live := self._source, _Live):
            return []
        objects = live.objects
        return [
            (objects.changed, self.refresh),
            (objects.thresholds_changed, self.refresh),
            (objects.selection_changed, self._on_selection),
            *((event, self.refresh) for event in live.events),
        ]

    def _take(self, table: pd.DataFrame, version: int) -> pd.DataFrame:
        self.table, self._shown, self.selected = table, version, np.zeros(len(table), bool)
        self._read_selection()
        self.changed.emit()
        return table

    def _read_selection(self) -> None:
        if self.objects is not None and len(self.table):
            self.selected = self.table["id"].isin(self.objects.selected).to_numpy()

    def _on_selection(self) -> None:
        self._read_selection()
        self.selection_changed.emit()


@dataclass
class _Live:
    """Measures some objects, and remembers their rows so that an edit measures only its own."""

    objects: Objects
    image: Callable[[], Image]
    events: Sequence[Any] = ()
    read: Callable[[], None] = lambda: None  # takes in edits that sent no signal
    _known: tuple[Image | None, list[Object], Any] = field(default_factory=lambda: (None, [], None))

    def loading(self, what: str, objects: list[Object]) -> Load:
        image = self.image()

        def load(progress: Progress) -> pd.DataFrame:
            if what == "profiles":
                return with_units(profiles(objects, image, progress), image)
            table = self._measured(objects, image, progress)
            table = summarise(table, image) if what == "summary" else table
            return without_blanks(with_units(table, image))

        return load

    def _measured(self, objects: list[Object], image: Image, progress: Progress) -> pd.DataFrame:
        was, known, table = self._known
        rows = {each: row for row, each in enumerate(known)} if was is image else {}
        new = [each for each in objects if each not in rows]
        if new or not rows:
            added = measure(new, image, progress)
            table = pd.concat([table, added], ignore_index=True) if rows else added
            rows |= {each: row for row, each in enumerate(new, len(table) - len(new))}
        table = table.iloc[[rows[each] for each in objects]].reset_index(drop=True)
        self._known = image, objects, table
        return table


def _centre(view: ShapesView, each: Object) -> None:
    """Go to an object's plane, and bring it to the middle of the canvas."""
    if (viewer := view.viewer) is not None:
        (where,) = view.grid.slices([each])
        (middle,) = where.to_data(each.geometry.centroid.coords[0])
        point = np.array(viewer.dims.point)
        point[-len(middle) :] = to_world(viewer, view.grid.layer, middle)
        viewer.dims.point = tuple(point)
        viewer.scene.camera.center = tuple(point[list(viewer.dims.displayed)])
