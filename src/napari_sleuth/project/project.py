"""A folder of images, with their objects and what was learned from them."""

import errno
import json
import os
import shutil
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
from psygnal import Signal

from ..files import PathLike, atomic_write
from ..images import Image, list_images
from ..objects import Change, History, Object, Objects, Thresholds
from ..progress import Progress, silent, track
from .catalogue import ByImage, Catalogue, calibration
from .counting import Tally, doubts, tally
from .importing import import_objects
from .learning import Learned, Lesson, Place, Tool, lessons
from .renaming import rename_class
from .results import Results
from .running import Batch, Caller, Run, directly
from .store import Store, data_folder, path_key

FILE_NAME = "project.sleuth"

Warn = Callable[[str], None]


def open_project(
    folder: PathLike,
    *,
    create: bool = True,
    history: History | None = None,
    progress: Progress = silent,
) -> Project:
    """Open the project of a folder of images, or start one.

    It is kept in the folder as "project.sleuth" or, if the folder is read-only, in the user's data
    folder. The images are never changed, and every edit is saved as it is made.

    Parameters
    ----------
    folder
        The folder, with any subfolders; or the project file in it.
    create
        Whether to start a project where there is none.
    history
        Where edits are recorded, if not in a history of the project's own.

    Examples
    --------
    >>> project = open_project("plate 1")
    >>> project.objects["A01.tif"].edit([from_shape(outline) for outline in three_outlines])
    >>> project.run()
    >>> project.export("nuclei.csv")
    """
    folder = Path(folder).expanduser().resolve()
    folder = folder.parent if folder.name == FILE_NAME else folder
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {folder}.")
    beside, aside = folder / FILE_NAME, data_folder("projects") / f"{path_key(folder)}.sleuth"
    if is_new := not (beside.exists() or aside.exists()):
        if not create:
            raise FileNotFoundError(f"{folder} has no project. Start one in the Project panel.")
        list_images(folder, lambda _: None)  # a folder without images is left as it is
    path = beside if not aside.exists() and _is_writable(beside) else aside
    if beside.exists() and not path.exists():
        with atomic_write(path) as draft:
            shutil.copyfile(beside, draft)
    project = Project(folder, Store(path), history or History())
    if is_new:
        project.images.refresh(progress)
    return project


def _is_writable(path: Path) -> bool:
    """Try it, as `os.access` knows nothing of Windows' permissions."""
    if path.parent.suffix == ".zarr":  # the folder is itself an image
        return False
    try:
        (probe := path.with_name(f".{os.getpid()}.sleuth")).touch()
        probe.unlink()
    except OSError as error:
        return error.errno == errno.ENOSPC  # a full disk will have room again
    return not path.exists() or os.access(path, os.W_OK)


class Project:
    """What `open_project` returns.

    Attributes
    ----------
    folder, path
        The folder of the images, and the project's file.
    images : mapping of str to Image
        By their paths within the folder.
    objects : mapping of str to Objects
        The table of each image, with its rejected objects and weak guesses. Edits are saved.
    accepted : mapping of str to list of Object
        The objects of each image that are counted, measured and exported.
    history
        Undoes and redoes edits, settings and runs.
    """

    image_changed = Signal(str)
    settings_changed = Signal(str)

    def __init__(self, source: Path, store: Store, history: History) -> None:
        self.images, self.store, self.history = Catalogue(source, store), store, history
        self.folder, self.path = self.images.folder, store.path
        self.objects = ByImage(self.images, self._table)
        self.accepted = ByImage(self.images, self._accepted)
        self._tables: WeakValueDictionary[int | None, Objects] = WeakValueDictionary()
        self._slid: list[Any] = []
        self.settings = store.settings()
        self._follow_settings()

    def __repr__(self) -> str:
        return f"<Project of {len(self.images):,} images in {self.folder}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the project's file. There is nothing left to save."""
        self.store.close()

    @property
    def classes(self) -> list[str]:
        """The names of the classes, in the order of their keys."""
        return list(self.settings.get("classes") or ())

    @classes.setter
    def classes(self, names: Sequence[str]) -> None:
        self._edit_setting("classes", list(dict.fromkeys(filter(None, names))), "Classes")

    @property
    def thresholds(self) -> Thresholds:
        """Which guesses count, in every image."""
        return self._thresholds

    @thresholds.setter
    def thresholds(self, thresholds: Thresholds) -> None:
        if thresholds != self._thresholds:
            self._edit_setting("thresholds", asdict(thresholds), "Thresholds")

    @property
    def channels(self) -> list[str] | None:
        """The channels in which objects are found, or None for all. All are measured."""
        return self.settings.get("channels")

    @channels.setter
    def channels(self, names: Sequence[str] | None) -> None:
        names = [names] if isinstance(names, str) else names
        self._edit_setting("channels", list(names) if names else None, "Channels")

    def set_pixel_size(
        self, size: float | Sequence[float] | None, unit: str = "µm", like: str | None = None
    ) -> None:
        """Give images a pixel size, as one number or (row, column); or, with None, their own.

        With `like`, only those images get it whose files say the same as that image's.
        """
        key = "" if like is None else calibration(self.images.as_filed(like))
        sizes = {x: given for x, given in self.images.pixel_sizes.items() if key not in ("", x)}
        if size is None:
            sizes.pop("", None)
        else:
            sized = Image.from_array(np.zeros((1, 1))).calibrated(size, unit)
            sizes[key] = sized.pixel_size, sized.unit
        self._edit_setting("pixel sizes", sizes or None, "Pixel size")

    def rename_class(self, old: str, new: str, progress: Progress = silent) -> None:
        """Rename a class in every image. With "" as `old`, name the objects that have none."""
        batch = Batch(self)
        try:
            rename_class(batch, old, new, progress)
        finally:
            batch.record("Rename class")

    def mark_reviewed(self, name: str, reviewed: bool = True) -> None:
        """Say that an image's objects are right, so that `run` leaves them alone."""
        if (entry := self.images.entry(name)).reviewed != reviewed:
            batch = Batch(self)
            batch.assign(partial(self.set_entry, entry.id, "reviewed"), entry.reviewed, reviewed)
            batch.record("Mark as reviewed")

    @cached_property
    def learned(self) -> dict[Tool, Learned]:
        """The project's finder and detectors, each as the `model` of what was learned."""
        return {row[0]: Learned(*row) for row in self.store.learned()}

    def lessons(self) -> dict[Tool, Lesson]:
        """Return what the user's objects in the images that are there teach each tool."""
        names = {entry.id: name for name, entry in self.images.entries.items()}
        judged = ((names[id], each) for id, each in self.store.judged() if id in names)
        return lessons(judged, self.channels)

    def use(self, model: Any) -> None:
        """Search with a `Finder` or `Detectors` from elsewhere, until there is more to learn."""
        learned, batch = Learned.of(model), Batch(self)
        setter, old = partial(self.set_learned, learned.tool), self.learned.get(learned.tool)
        batch.assign(
            setter, old, learned.as_of(self.lessons().get(learned.tool)) if model else None
        )
        batch.record(f"Use a {learned.tool}")

    def run(
        self,
        places: Sequence[Place] | None = None,
        *,
        warn: Warn = warnings.warn,
        progress: Progress = silent,
        call: Caller = directly,
    ) -> list[str]:
        """Learn from the user's outlines, boxes and corrections, and find the rest in every image.

        What the user drew, confirmed or rejected stays, and is not found again. A plane that has
        been reviewed or corrected is searched only for new classes. Each image is saved as it is
        done, so a run that was stopped goes on from there. It is one step of the history.

        Parameters
        ----------
        places
            Search only these (image, position), and replace their guesses even if reviewed.
        warn
            Is told of each image that is left out, and why.
        call
            Has the thread that owns the project's views call a function, if this is another.

        Returns
        -------
        list of str
            The images that were searched.
        """
        run = Run(self, warn, progress, call)
        try:
            run.search(places)
        finally:
            call(partial(run.batch.record, "Run on all" if places is None else "Outline the rest"))
        return run.searched

    def tally(self, name: str) -> Tally:
        """Return an image's state, and its count in each class."""
        counted = tally(self.store, self.images.entry(name), self.thresholds)
        return counted._replace(state="missing") if name in self.images.missing else counted

    def doubts(self, progress: Progress = silent) -> pd.DataFrame:
        """Return the images that have not been reviewed, those that most need a look first."""
        return doubts({name: self.tally(name) for name in track(self.images, "Counting", progress)})

    def import_objects(
        self,
        source: PathLike | None = None,
        *,
        warn: Warn = warnings.warn,
        progress: Progress = silent,
        call: Caller = directly,
    ) -> list[str]:
        """Add other programs' objects, such as Cellpose's masks, and return their images.

        The source is one COCO file, or a folder of label images, GeoJSON or ROI sets that are named
        like the images, perhaps with "_masks" added. By default it is the project's own folder.
        They take the place of guesses.
        """
        run = Run(self, warn, progress, call)
        try:
            return import_objects(run, source)
        finally:
            call(partial(run.batch.record, "Import"))

    def measure(self, *, warn: Warn = warnings.warn, progress: Progress = silent) -> pd.DataFrame:
        """Return a row for each accepted object of every image, with units in the headings.

        `warn` is told of each image that is left out, and why.
        """
        return Results(self, warn, progress).objects()

    def summary(self, *, warn: Warn = warnings.warn, progress: Progress = silent) -> pd.DataFrame:
        """Return a row for each image, plane and class: its state, count, and mean measurements."""
        return Results(self, warn, progress).summary()

    def wholes(self, *, warn: Warn = warnings.warn, progress: Progress = silent) -> pd.DataFrame:
        """Return a row for each solid of the stacks, and each track of the films."""
        return Results(self, warn, progress).wholes()

    def export(
        self,
        path: PathLike,
        format: str = "csv",
        *,
        warn: Warn = warnings.warn,
        progress: Progress = silent,
    ) -> None:
        """Write the accepted objects, with a note of the version, settings and examples.

        Parameters
        ----------
        path
            A file for the tables and for COCO, and otherwise a folder.
        format
            A table: "csv" of the objects, "summary" of the images, "wholes", or "profiles" along
            paths. Or "labels", "coco", "yolo", "voc", "geojson", "imagej" or, for films, "ctc".
        """
        Results(self, warn, progress).export(Path(path), format)

    def set_setting(self, key: str, value: object) -> None:
        """Save a setting, which the history does not hear of."""
        self.store.put_setting(key, value)
        self.settings[key] = json.loads(json.dumps(value))
        self._follow_settings()
        self.settings_changed.emit(key)

    def set_entry(self, id: int | None, field: str, value: object) -> None:
        """Save something about an image, which the history does not hear of."""
        self.images.update(id, **{field: value})
        self.image_changed.emit(self.images.name_of(id))

    def set_learned(self, tool: Tool, learned: Learned | None) -> None:
        """Save or forget what a tool has learned, which the history does not hear of."""
        others = {key: value for key, value in self.learned.items() if key != tool}
        self.store.put_learned(tool, learned and learned.lesson, learned.file if learned else b"")
        self.learned = others | ({tool: learned} if learned else {})
        self.settings_changed.emit("learned")

    def _edit_setting(self, key: str, value: object, name: str) -> None:
        values = [self.settings.get(key), value]
        if json.dumps(values[0]) == json.dumps(value):
            return
        self.set_setting(key, value)
        if name == "Thresholds" == self.history.undo_name and not self.history.redo_name:
            self._slid[1:] = [value]  # one drag of a slider is one step
            return
        self._slid = values
        undo, redo = (lambda n=n: self.set_setting(key, values[n]) for n in (0, 1))
        self.history.record(name, undo, redo)

    def _follow_settings(self) -> None:
        stored = self.settings.get("thresholds") or asdict(Thresholds())
        by_label = {label: float(score) for label, score in dict(stored["by_label"]).items()}
        least, most = map(float, stored["areas"])
        self._thresholds = Thresholds(float(stored["score"]), by_label, (least, most))
        self.images.pixel_sizes = dict(self.settings.get("pixel sizes") or {})
        for table in list(self._tables.values()):
            table.thresholds = self._thresholds

    def _table(self, name: str) -> Objects:
        entry = self.images.entry(name)
        with self.store.threads:
            if (table := self._tables.get(entry.id)) is not None:
                return table
            objects, last_id = self.store.objects(entry)
            save = partial(self._save, entry.id)
            table = Objects(objects, self.history, save=save, last_id=last_id)
            table.thresholds = self.thresholds
            table.changed.connect(partial(self._on_change, entry.id))
            table.thresholds_changed.connect(partial(self._on_thresholds, entry.id))
            self._tables[entry.id] = table
            return table

    def _accepted(self, name: str) -> list[Object]:
        return list(filter(self.thresholds.accepts, self.store.objects(self.images.entry(name))[0]))

    def _save(self, id: int | None, change: Change) -> None:
        labels = (each.label for each in change.after.values() if each.label)
        if (classes := list(dict.fromkeys([*self.classes, *labels]))) != self.classes:
            self.set_setting("classes", classes)
        self.store.save(self.images.entry(self.images.name_of(id)), change)

    def _on_change(self, id: int | None, _: Change) -> None:
        self.image_changed.emit(self.images.name_of(id))

    def _on_thresholds(self, id: int | None) -> None:
        self.thresholds = self._tables[id].thresholds
