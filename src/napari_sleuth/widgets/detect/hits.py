"""The part of the Detect panel that runs the detectors, and goes through their hits."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import napari
from magicgui.widgets import FloatSlider, Label
from napari.layers import Image, Shapes
from qtpy.QtCore import QTimer

from ...viewer.detect import commands
from ...viewer.detect.counts import Counts
from ...viewer.detect.exchange import export_boxes, import_boxes
from ...viewer.detect.hits import LOWEST_THRESHOLD
from ...viewer.detect.learning import retrain
from ...viewer.detect.overlays import show_heat_map
from ...viewer.detect.session import MOST_DRAWN, Detection
from ...viewer.jobs import counted
from ...viewer.objects.shapes import ShapesView
from ...viewer.results import Results
from ...viewer.review.commands import review
from ..controls import ALL_SLICES, BUSY, THIS_SLICE, button, chooser, column, enable, row
from ..dialogs import ask_file, ask_folder, ask_where, folder_of
from ..jobs import JobRunner
from ..results import open_results
from .bank import UNTRAINED

A_FOLDER = "A folder…"
BOX_FILES = {"CSV (*.csv)": ".csv", "COCO JSON (*.json)": ".json", "PASCAL VOC (*.xml)": ".xml"}
REDRAW_MS = 40


class HitsForm:
    """Detect, filter, correct, count and export. `image` returns the chosen layer."""

    def __init__(self, viewer: napari.Viewer, jobs: JobRunner, image: Callable[[], Image]) -> None:
        self._viewer, self._jobs, self._image = viewer, jobs, image
        self._detection = Detection.of(viewer)
        self.scope = chooser(lambda: [(x, x) for x in (THIS_SLICE, ALL_SLICES, A_FOLDER)])
        self.threshold = FloatSlider(min=LOWEST_THRESHOLD, max=1, step=0.01, readout=False)
        self.threshold.tooltip = "The least score of the selected detectors' hits, or of all."
        self.level, self.count = Label(), Label()
        self.buttons = {
            text: button(text, tip, action, jobs, main=text in ("Detect", "Count"))
            for text, action, tip in (
                ("Detect", self._detect, "Run the selected detectors, or all if none is selected."),
                ("Heat map", self._heat_map, "Show the score at every place of this slice."),
                ("Right", partial(self._mark, "right"), "Mark the selected boxes as right."),
                ("Wrong", partial(self._mark, "wrong"), "Mark the selected boxes as wrong."),
                ("Review", self._review, "Add and reject hits with one click each."),
                ("Retrain", self._retrain, "Learn from the examples and marks, and detect again."),
                ("Count", self._count, "List the number of hits in each slice or file."),
                ("Import…", self._import, "Open CSV, PASCAL VOC or COCO boxes as a layer."),
                ("Export…", self._export, "Save the hits, or the selected Shapes layer, as boxes."),
            )
        }
        buttons = list(self.buttons.values())
        self.widget = column(
            row(buttons[0], self.scope, buttons[1]),
            row(self.level, self.threshold, self.count),
            row(*buttons[2:6]),
            row(*buttons[6:]),
        )
        self._redraw = QTimer(self.widget.native, singleShot=True, interval=REDRAW_MS)
        self._redraw.timeout.connect(self._draw_some)
        self.threshold.changed.connect(self._on_threshold)

    def show_state(self, view: ShapesView | None) -> None:
        """Show the threshold and the number of hits, and enable what can be done with them."""
        detection, found = self._detection, view is not None
        thresholds = detection.thresholds
        score = thresholds.by_label.get(next(iter(detection.selected), ""), thresholds.score)
        with self.threshold.changed.blocked():
            self.threshold.value = min(max(score, LOWEST_THRESHOLD), 1)
        self.level.value = f"Score ≥ {score:.2f}"
        count = 0 if view is None else sum(map(detection.accepts, view.objects))
        drawn = f" ({MOST_DRAWN:,} drawn)" if count > MOST_DRAWN else ""
        self.count.value = counted(count, "hit") + drawn if found else ""
        busy, untrained = BUSY * self._jobs.busy, UNTRAINED * (not detection.bank)
        no_hits = "This image has no hits yet. Press Detect." * (not found)
        for names, obstacle in (
            (("Import…", "Export…"), busy),
            (("Detect", "Heat map", "Count"), busy or untrained),
            (("Right", "Wrong", "Review"), no_hits and (untrained or no_hits)),
            (("Retrain",), busy or untrained or no_hits),
        ):
            for name in names:
                enable(self.buttons[name], obstacle)

    def show_counts(self, counts: Counts) -> None:
        """Open the table of counts under the canvas."""
        counts.actions["Save boxes…"] = partial(_save_boxes, self._viewer, counts)
        Results.of(self._viewer).changed.emit()
        open_results(self._viewer)

    def _detect(self) -> None:
        if self.scope.value != A_FOLDER:
            everywhere = self.scope.value == ALL_SLICES
            job = commands.detect_in.job(self._viewer, self._image(), all_slices=everywhere)
            self._jobs.start(*job)
        elif folder := ask_folder(self._jobs, "Detect in a folder", self._home()):
            self._jobs.start(*commands.detect_in.job(self._viewer, folder, counts=True))

    def _count(self) -> None:
        if self.scope.value == A_FOLDER:
            self._detect()
        else:
            everywhere = self.scope.value == ALL_SLICES
            self._jobs.start(*commands.counting_slices(self._viewer, self._image(), everywhere))

    def _heat_map(self) -> None:
        self._jobs.start(*show_heat_map.job(self._viewer, self._image()))

    def _mark(self, verdict: str) -> None:
        commands.mark_hits(self._viewer, verdict, image=self._image())

    def _review(self) -> None:
        review(self._viewer, self._image(), self._layer())
        self._jobs.say("Click a missed object to add it, and right-click a wrong hit. Esc ends.")

    def _retrain(self) -> None:
        self._jobs.start(*retrain.job(self._viewer, self._image()))

    def _layer(self) -> Shapes:
        return commands.hits_view(self._detection, self._detection.plane(self._image())).layer

    def _home(self) -> Path | None:
        """Return the folder that the examples came from, where more such images are likely."""
        view = self._detection.examples.view
        return folder_of(view and view.grid.layer)

    def _import(self) -> None:
        image, kinds = self._image(), "Boxes (*.csv *.tsv *.txt *.xml *.json)"
        if path := ask_file(self._jobs, "Import boxes", kinds, folder_of(image)):
            self._jobs.start(*import_boxes.job(self._viewer, path, image))

    def _export(self) -> None:
        image, active = self._image(), self._viewer.layers.selection.active
        shapes = active if isinstance(active, Shapes) else self._layer()
        title = f"Export “{shapes.name}”"
        if path := ask_where(self._jobs, title, shapes.name, BOX_FILES, folder_of(image)):
            self._jobs.start(*export_boxes.job(self._viewer, path, shapes, image))

    def _on_threshold(self, threshold: float) -> None:
        # The count follows the slider at once; the boxes, as fast as they can be drawn.
        with self._detection.deferred():
            commands.set_threshold(self._viewer, round(threshold, 2), *self._detection.selected)
        if not self._redraw.isActive():
            self._redraw.start()

    def _draw_some(self) -> None:
        if any(view.draw_some() for view in self._detection.views):
            self._redraw.start()


def _save_boxes(viewer: napari.Viewer, counts: Counts) -> None:
    jobs = open_results(viewer).jobs
    if path := ask_where(jobs, "Save the boxes", f"{counts.title} boxes", BOX_FILES, counts.folder):
        jobs.start(*counts.saving(path, jobs.say))
