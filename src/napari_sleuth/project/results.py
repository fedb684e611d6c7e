"""A project's tables and exports."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from .. import formats
from ..files import check_writable
from ..formats.exporting import Format, stamped, write_table
from ..formats.folders import Names, exported_folder
from ..linking import Wholes, link_table
from ..objects import Object
from ..progress import Progress, track
from .catalogue import ByImage, listed
from .running import is_linkable

if TYPE_CHECKING:
    from .project import Project

EXPORTS = {
    **formats.EXPORTS,
    "wholes": Format("Table of solids and tracks (CSV)", ".csv"),
    "ctc": Format("Cell Tracking Challenge", ".tif", True),
}


@dataclass
class Results:
    """What the accepted objects of a project come to. `warn` is told of all that is left out."""

    project: "Project"
    warn: Callable[[str], None]
    progress: Progress

    @cached_property
    def accepted(self) -> ByImage[list[Object]]:
        """The objects of the images that have been worked on."""
        project = self.project
        states = {
            x: project.tally(x).state for x in track(project.images, "Counting", self.progress)
        }
        if project.images.missing:
            self.warn(f"Left out, as their files are missing: {listed(project.images.missing)}.")
        if untouched := [name for name, state in states.items() if state == "untouched"]:
            if len(untouched) == len(states):
                raise ValueError("There are no objects yet. Outline or box a few first.")
            self.warn(f"Not yet searched, and so without results: {listed(untouched)}.")
        return ByImage({x: None for x, state in states.items() if state != "untouched"}, self._of)

    def objects(self) -> pd.DataFrame:
        """Return a row for each object."""
        if not self.project.store.has_objects():
            return formats.measure_all({}, {})
        return self._measure("csv")

    def summary(self) -> pd.DataFrame:
        """Return a row for each image, plane and class. One not searched has no count."""
        project, tables = self.project, []
        measured = dict(list(self._measure("summary").groupby("file")))
        for name in (*project.images, *project.images.missing):
            table = measured.get(name, pd.DataFrame({"file": [name]}))
            table = table.assign(state=project.tally(name).state)
            if name in measured:
                self._mark_unsearched(name, table)
            tables.append(table)
        table = pd.concat(tables, ignore_index=True).astype({"count": "Int64"})
        return table[[*dict.fromkeys(["file", "state", *table])]]

    def wholes(self) -> pd.DataFrame:
        """Return a row for each solid and each track."""
        tables = {name: wholes.measure(self.progress) for name, wholes in self._linked()}
        return pd.concat(tables, names=["file", None]).reset_index("file").reset_index(drop=True)

    def export(self, path: Path, format: str) -> None:
        """Write one of `EXPORTS`."""
        project = self.project
        if format not in EXPORTS:
            raise ValueError(f"There is no format {format!r}. Choose one of {', '.join(EXPORTS)}.")
        taken = (project.folder / entry.file for entry in project.images.entries.values())
        if path.resolve() in {project.folder, project.path, *taken}:
            raise ValueError(f"{path} is part of the project. Choose another name.")
        if not EXPORTS[format].folder:
            check_writable(path)
        if format in ("summary", "wholes"):
            write_table(path, getattr(self, format)(), stamped(format, self.note()))
        elif format == "ctc":
            with exported_folder(path, "*/*.tif", stamped(format, self.note())) as folder:
                self._write_films(folder)
        else:
            images, note = project.images, self.note()
            formats.export(path, self.accepted, images, format, note, self.progress, self.warn)

    def note(self) -> dict[str, Any]:
        """Return the settings and the examples behind the objects."""
        project, thresholds = self.project, asdict(self.project.thresholds)
        # JSON has no infinity.
        thresholds["areas"] = [
            area if area < float("inf") else None for area in thresholds["areas"]
        ]
        return {
            "folder": project.folder.name,
            "classes": project.classes,
            "thresholds": thresholds,
            "channels": project.channels or "all",
            "pixel size": project.images.pixel_sizes or "each file's own",
            **{tool: learned.lesson for tool, learned in project.learned.items()},
            "left out": [x for x in project.images if x not in self.accepted],
            "missing": list(project.images.missing),
        }

    def _of(self, name: str) -> list[Object]:
        objects = self.project.accepted[name]
        # Corrections and thresholds have changed the outlines since a run linked them.
        if any(each.whole and each.maker in ("finder", "detector") for each in objects):
            return link_table(objects, self.project.images[name]).objects
        return objects

    def _measure(self, format: str) -> pd.DataFrame:
        images = self.project.images
        return formats.measure_all(self.accepted, images, format, self.progress, self.warn)

    def _mark_unsearched(self, name: str, table: pd.DataFrame) -> None:
        entry, axes = self.project.images.entry(name), list(self.project.images[name].axes)
        if axes and entry.searched and not entry.reviewed:
            searched = {tuple(map(int, mark.split()[1:])) for mark in entry.searched}
            unsearched = [tuple(plane) not in searched for plane in table[axes].to_numpy().tolist()]
            table.loc[unsearched, "state"] = "started"
        blank = (table["state"] == "started") & (table["count"] == 0)
        table["count"] = table["count"].mask(blank)
        table.loc[blank, "state"] = "untouched"

    def _linked(self, axis: Any = None) -> Iterator[tuple[str, Wholes]]:
        done = False
        for name in self.accepted:
            try:
                image = self.project.images[name]
                if not is_linkable(image):
                    raise ValueError("it is not a stack or a film.")
                yield name, link_table(self.project.accepted[name], image, axis, self.progress)
                done = True
            except (OSError, ValueError) as error:
                self.warn(f"Left out {name}: {error}")
        if not done:
            raise ValueError(f"The project has no {'film' if axis else 'stack or film'} to link.")

    def _write_films(self, folder: Path) -> None:
        names = Names()
        for name, wholes in self._linked("t"):
            for position, links in wholes.stacks.items():
                stem = names.of_image(name + "".join(f" [{at}]" for at in position), nested=False)
                links.write_ctc(folder / f"{stem}_RES", self.progress)
