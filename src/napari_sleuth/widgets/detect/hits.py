"""The part of the Detect panel that runs the detectors, and goes through their hits."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from magicgui.widgets import FloatSlider, Label
from napari.layers import Image, Shapes
from qtpy.QtCore import QTimer

from ...files import PathLike
from ...formats import write_boxes
from ...viewer.detect import actions, exchange
from ...viewer.detect.counts import Counts, count_folder, count_layer
from ...viewer.detect.hits import MOST_DRAWN, RIGHT, WRONG, Hits
from ...viewer.detect.session import LOWEST_THRESHOLD, DetectSession
from ...viewer.jobs import Steps, counted
from ..controls import ALL_SLICES, THIS_SLICE, button, chooser, column, row
from ..dialogs import ask_file, ask_folder, ask_where, folder_of
from ..jobs import JobRunner
from ..tables import ResultTable

A_FOLDER = "A folder…"
BOX_FILES = {"CSV (*.csv)": ".csv", "COCO JSON (*.json)": ".json", "PASCAL VOC (*.xml)": ".xml"}
REDRAW_MS = 40


class HitsForm:
    """Detect, filter, correct, count and export. `image` returns the chosen layer."""

    def __init__(self, session: DetectSession, jobs: JobRunner, image: Callable[[], Image]) -> None:
        self._session, self._jobs, self._image = session, jobs, image
        self.scope = chooser(lambda: [(x, x) for x in (THIS_SLICE, ALL_SLICES, A_FOLDER)])
        self.threshold = FloatSlider(
            value=session.threshold, min=LOWEST_THRESHOLD, max=1, step=0.01, readout=False
        )
        self.level, self.count = Label(), Label()
        self.buttons = {
            text: button(text, tip, action, jobs, main=text in ("Detect", "Count"))
            for text, action, tip in (
                ("Detect", self._detect, "Run the selected detectors, or all if none is selected."),
                ("Heat map", self.heat_map, "Show the score at every place of this slice."),
                ("Right", partial(self.mark, RIGHT), "Mark the selected boxes as right."),
                ("Wrong", partial(self.mark, WRONG), "Mark the selected boxes as wrong."),
                ("Retrain", self.retrain, "Learn from the examples and marks, and detect again."),
                ("Count", self._count, "List the number of hits in each slice or file."),
                ("Import…", self._import, "Open CSV, PASCAL VOC or COCO boxes as a layer."),
                ("Export…", self._export, "Save the hits, or the selected Shapes layer, as boxes."),
            )
        }
        detect, heat, right, wrong, retrain, *results = self.buttons.values()
        self.widget = column(
            row(detect, self.scope, heat),
            row(self.level, self.threshold, self.count),
            row(right, wrong, retrain),
            row(*results),
        )
        self._redraw = QTimer(self.widget.native, singleShot=True, interval=REDRAW_MS)
        self._redraw.timeout.connect(self._draw_some)
        self.threshold.changed.connect(self._on_threshold)

    def chosen(self) -> Hits:
        """Return the hits on the chosen image."""
        if hits := self._session.hits(self._image()):
            return hits
        raise ValueError("There are no hits on this image yet. Press Detect.")

    def detect_folder(self, folder: PathLike, output: PathLike | None = None) -> None:
        """Start on a folder, whose counts open in a tab."""
        job, beside = count_folder(self._session, folder, output), Path(folder).absolute().parent
        self._jobs.start(job.work, lambda counts: self._show_counts(job.finish(counts), beside))

    def heat_map(self) -> None:
        """Start on the heat map of the displayed slice."""
        self._jobs.start(*actions.heat_map(self._session, self._image()))

    def mark(self, verdict: str, rows: list[int] | None = None) -> None:
        """Mark the selected hits, or these rows of their layer."""
        self.chosen().mark(verdict, rows)
        self._session.hits_changed()

    def retrain(self) -> None:
        """Start to learn from the marks."""
        self._jobs.start(*actions.retrain(self._session, self._image()))

    def count_hits(self) -> ResultTable:
        """Open the counts of the chosen image in a tab."""
        counts = count_layer(self._session, self.chosen())
        table = self._show_counts(counts, folder := folder_of(self._image()))
        if folder is not None and folder == Path(self._image().source.path):
            table.jobs.say(f"For the names of the files, choose “{A_FOLDER}” and count again.")
        return table

    def show_state(self, hits: Hits | None) -> None:
        """Show the number of hits, and enable what can be done with them."""
        idle, ready = not self._jobs.busy, bool(self._session.detectors)
        count = hits.count(self._session.threshold) if hits else 0
        self.level.value = f"Score ≥ {self._session.threshold:.2f}"
        self.count.value = counted(count, "hit") if hits else ""
        if count > MOST_DRAWN:
            self.count.value += f" ({MOST_DRAWN:,} drawn)"
        for names, enabled in (
            (("Import…", "Export…"), idle),
            (("Detect", "Heat map", "Count"), idle and ready),
            (("Right", "Wrong"), hits is not None),
            (("Retrain",), idle and ready and hits is not None),
        ):
            for name in names:
                self.buttons[name].enabled = enabled

    def _detect(self) -> None:
        if self.scope.value != A_FOLDER:
            everywhere = self.scope.value == ALL_SLICES
            self._jobs.start(*actions.detect(self._session, self._image(), everywhere))
        elif folder := ask_folder(self._jobs, "Detect in a folder", self._home()):
            self.detect_folder(folder)

    def _count(self) -> None:
        if self.scope.value == A_FOLDER:
            self._detect()
            return
        job = actions.detect_elsewhere(self._session, self._image(), self.scope.value == ALL_SLICES)
        if job is None:
            self.count_hits()
            return

        def finish(found: object) -> Steps:
            yield from job.finish(found)
            self.count_hits()

        self._jobs.start(job.work, finish)

    def _home(self) -> Path | None:
        """Return the folder that the examples came from, where more such images are likely."""
        plane = self._session.lesson.plane
        return folder_of(plane and plane.layer)

    def _show_counts(self, counts: Counts, folder: Path | None) -> ResultTable:
        title, viewer = f"{counts.name} counts", self._session.viewer
        table = ResultTable(
            viewer, title, counts.summary, counts.table, counts.visit, title, folder
        )

        def save_boxes(jobs: JobRunner) -> None:
            if path := ask_where(jobs, "Save the boxes", f"{counts.name} boxes", BOX_FILES, folder):
                done = f"Saved {counted(len(counts.hits), 'box', 'boxes')} to {path.name}."
                jobs.start(
                    lambda _: write_boxes(counts.hits, path, counts.shapes),
                    lambda _: jobs.say(done),
                )

        table.offer("Save boxes…", "As CSV, COCO or PASCAL VOC.", partial(save_boxes, table.jobs))
        return table

    def _import(self) -> None:
        image, kinds = self._image(), "Boxes (*.csv *.tsv *.txt *.xml *.json)"
        if path := ask_file(self._jobs, "Import boxes", kinds, folder_of(image)):
            self._jobs.start(*exchange.import_boxes(self._session, path, image))

    def _export(self) -> None:
        image, active = self._image(), self._session.viewer.layers.selection.active
        shapes = active if isinstance(active, Shapes) else self.chosen().layer
        title = f"Export “{shapes.name}”"
        if path := ask_where(self._jobs, title, shapes.name, BOX_FILES, folder_of(image)):
            self._jobs.start(*exchange.export_boxes(self._session, path, image, shapes))

    def _on_threshold(self, threshold: float) -> None:
        # The count follows the slider at once; the boxes, as fast as they can be drawn.
        self._session.threshold = threshold
        self._session.hits_changed()
        if not self._redraw.isActive():
            self._redraw.start()

    def _draw_some(self) -> None:
        if self._session.draw_some():
            self._redraw.start()
