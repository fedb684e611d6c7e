"""How many hits there are on each slice of a layer, or in each image of a folder."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ...files import PathLike, check_writable
from ...formats import write_boxes
from ...formats.planes import plane_name
from ...images import Image, all_images
from ...objects import Object, Objects
from ...patches.detector import source_name
from ...progress import Progress
from ..images.display import Display, prepare
from ..jobs import Job, Steps, counted
from ..objects.shapes import ShapesView
from ..planes import Plane
from ..results import Results
from ..showing import WHOLE_CANVAS, look_at
from . import hits
from .overlays import visit_file
from .session import Detection


class Row(NamedTuple):
    """One plane, with the name of its image in exported files, and the table of its hits."""

    image: Image
    source: str
    place: hits.Place
    table: Objects

    @property
    def name(self) -> str:
        return plane_name(self.image.name, self.place["plane"])


@dataclass(eq=False)
class Counts:
    """The hits on some planes. They are counted anew each time, so corrections count."""

    title: str
    rows: Sequence[Row]
    labels: Sequence[str]
    accepts: Callable[[Object], bool]
    visit: Callable[[Row], Job] | None = None
    folder: Path | None = None
    actions: dict[str, Callable[[], object]] = field(default_factory=dict)
    """More buttons for the table, which a panel may add."""

    def table(self) -> pd.DataFrame:
        """Return the number of hits of each label on each plane, also where there is none."""
        tallies = [Counter(each.label for each in own) for own in self._accepted()]
        table = pd.DataFrame(
            tallies, columns=[*dict.fromkeys([*self.labels, *sum(tallies, Counter())])]
        )
        table = table.fillna(0).astype(int).rename(columns={"image": "image hits", "": "no class"})
        table.insert(0, "image", [row.name for row in self.rows])
        return table

    def hits(self) -> pd.DataFrame:
        """Return a row for each hit, best first on each plane. One of a stack is "name [3]"."""
        return self._boxes(lambda row: {"image": plane_name(row.source, row.place["plane"])})

    def saving(self, path: PathLike, say: Callable[[str], object]) -> Job:
        """Return the job that writes the hits as boxes, with a column for each axis of stacks."""
        table = self._boxes(
            lambda row: {
                "image": row.source,
                **dict(zip(row.image.axes, row.place["plane"], strict=True)),
            }
        ).drop(columns="mark")
        shapes = {row.source: row.image.shape for row in self.rows}
        done = f"Saved {counted(len(table), 'box', 'boxes')} to {Path(path).name}."
        return Job(lambda _: write_boxes(table, path, shapes), lambda _: say(done))

    def show(self, detection: Detection) -> None:
        """Make these the viewer's results, which then follow the threshold and the corrections."""
        rows = {row.name: row for row in self.rows}
        self._results = Results.of(detection.workspace.viewer)
        self._results.show(
            lambda _: self.table(),
            title=f"{self.title} counts",
            summary=f"Hits in {self.title}. Click a row to correct them.",
            visit=lambda cells: self.visit and self.visit(rows[cells["image"]]),
            name=f"{self.title} counts.csv",
            folder=self.folder,
            actions=self.actions,
        )
        self._sheet = self._results.sheet
        detection.hits_changed.connect(self._outdate)  # weakly, so for as long as they are shown
        detection.counted.emit(self)

    def _outdate(self) -> None:
        if self._results.sheet is self._sheet:
            self._results.refresh()

    def _accepted(self) -> list[list[Object]]:
        planes: dict[tuple, list[Object]] = {}
        for table in dict.fromkeys(row.table for row in self.rows):
            for each in filter(self.accepts, table):
                planes.setdefault((table, each.plane, each.across), []).append(each)
        return [
            planes.get((x.table, x.place["plane"], x.place.get("across")), []) for x in self.rows
        ]

    def _boxes(self, where: Callable[[Row], dict[str, Any]]) -> pd.DataFrame:
        accepted = [
            sorted(own, key=lambda x: -x.score if x.score >= 0 else 0) for own in self._accepted()
        ]
        places = pd.DataFrame([where(row) for row in self.rows] or {"image": []})
        places = places.astype(dict.fromkeys(places.columns[1:], "Int64"))
        places = places.loc[places.index.repeat([*map(len, accepted)])].reset_index(drop=True)
        return places.join(hits.box_table([each for own in accepted for each in own]))


def of_view(
    detection: Detection, view: ShapesView, planes: Sequence[Plane], table: Objects | None = None
) -> Counts:
    """Return the counts of some planes of a view's image."""
    image, layer = planes[0].image, planes[0].layer
    named = replace(image, name=image.path.name if image.path and not image.part else image.name)
    own = view.objects if table is None else table
    rows = [Row(named, named.name, hits.place_of(view, plane), own) for plane in planes]

    def visit(row: Row) -> Job:
        corners = planes[0].at(row.place["plane"]).to_data([(0, 0), image.shape])
        viewer = detection.workspace.viewer
        return Job(lambda _: None, lambda _: look_at(viewer, layer, corners, WHOLE_CANVAS))

    labels = detection.chosen().names if detection.bank else []
    folder = image.path and image.path.parent
    return Counts(layer.name, rows, labels, detection.accepts, visit, folder)


def counting(detection: Detection, folder: PathLike, output: PathLike | None = None) -> Job:
    """Return the job that detects in every plane of a folder, and ends with its `Counts`."""
    bank, folder, notes = detection.chosen(), Path(folder).expanduser(), list[str]()
    root, workspace = folder if folder.is_dir() else folder.parent, detection.workspace
    if output is not None:
        check_writable(Path(output))

    def work(progress: Progress) -> dict[Image, list[tuple[hits.Place, list[Object]]]]:
        images = all_images(folder, relative=True, warn=notes.append, progress=progress)
        found: dict[Image, list[tuple[hits.Place, list[Object]]]] = {}
        for image, position, new in hits.search(bank, images, notes.append, progress):
            found.setdefault(image, []).append(({"plane": position}, new))
        return found

    def finish(found: dict[Image, list[tuple[hits.Place, list[Object]]]]) -> Steps:
        homes = [(view.grid.home, view.objects) for view in detection.views]
        known = {k: v for k, v in detection.files.items() if not all(x.is_guess for x in v[1])}
        opened = {source_name(home.image): table for home, table in homes if home}
        rows, detection.files = [], known
        for image, planes in found.items():
            source = source_name(image)
            table = opened.get(source, known[source][1] if source in known else None)
            # A new table has a history of its own until it is filled: there is nothing to undo.
            table = Objects() if table is None else table
            with detection.deferred():
                hits.renew(detection, table, planes, bank)
            table.history, detection.files[source] = workspace.history, (image, table)
            rows += [Row(image, str(root / image.name), place, table) for place, _ in planes]
            yield
        yield from detection.drawing()
        title, visit = folder.absolute().name, partial(_visit, detection)
        counts = Counts(title, rows, bank.names, detection.accepts, visit, folder.absolute().parent)
        total = int(counts.table().iloc[:, 1:].sum(axis=None))
        said = [f"{counted(total, 'hit')} in {counted(len(found), 'image')}."]
        if output is not None:
            counts.saving(output, said.append).run()
        counts.show(detection)
        workspace.message(" ".join([*said, *notes]))
        return counts

    return Job(work, finish)


def _visit(detection: Detection, row: Row) -> Job:
    def finish(display: Display) -> Steps:
        viewer = detection.workspace.viewer
        view = next((x for x in detection.views if x.objects is row.table), None)
        if view is None or view.grid.home is None or view.grid.layer not in viewer.layers:
            plane = visit_file(detection, display)
            yield
            view = detection.new_view(plane, row.table)
        assert view.grid.home is not None
        plane = view.grid.home.at(row.place["plane"])
        look_at(viewer, plane.layer, plane.to_data([(0, 0), row.image.shape]), WHOLE_CANVAS)
        yield from hits.bring_up(detection, view)

    return Job(lambda _: prepare(row.image), finish)
