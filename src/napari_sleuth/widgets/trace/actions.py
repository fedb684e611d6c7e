"""The Trace panel's buttons that work on finished outlines."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import napari
import numpy as np
import pandas as pd
from napari.layers import Image, Shapes

from ...progress import Progress
from ...viewer.jobs import Job, Steps, counted
from ...viewer.showing import look_at
from ...viewer.trace import automatic
from ...viewer.trace.commands import filling
from ...viewer.trace.exchange import opening, saving
from ...viewer.trace.table import measuring
from ..controls import ALL_SLICES, THIS_SLICE, button, chooser, column, row
from ..dialogs import ask_file, ask_where, folder_of
from ..tables import ResultTable

if TYPE_CHECKING:
    from .panel import TracePanel

OUTLINE_FILES = {
    "GeoJSON for QuPath (*.geojson)": ".geojson",
    "ImageJ ROI set (*.zip)": ".zip",
    "Measurements (*.csv)": ".csv",
}
OBJECT_SHARE = 0.2


class OutlineActions:
    """Outline the rest, carry through slices, measure, fill labels, open and save."""

    def __init__(self, panel: "TracePanel") -> None:
        self._panel = panel
        self.scope = chooser(lambda: [(THIS_SLICE, False), (ALL_SLICES, True)])
        self.buttons = {
            text: button(
                text, tip, action, panel.jobs, main=text in ("Outline the rest", "Measure")
            )
            for text, action, tip in (
                (
                    "Outline the rest",
                    self.outline_rest,
                    "Find and outline more objects like these.",
                ),
                ("← Carry", partial(self.carry, -1), "Re-fit these outlines on the slice before."),
                ("Carry →", partial(self.carry, 1), "Re-fit these outlines on the next slice."),
                ("Fill between", self.fill_between, "Outline the slices between traced ones."),
                ("Measure", self.measure, "List each outline's length, area, place and mean."),
                ("Fill labels", self.fill_labels, "Paint a Labels layer. Ctrl+Z undoes it."),
                ("Open…", self._open, "Open GeoJSON or ImageJ ROIs."),
                ("Save…", self._save, "Save the outlines as GeoJSON or ImageJ ROIs."),
            )
        }
        rest, *through, measure, labels, load, save = self.buttons.values()
        self._through = row(*through)
        self.widget = column(
            row(rest, self.scope), self._through, row(measure, labels), row(load, save)
        )
        panel.jobs.busy_changed.connect(self._on_busy)

    def show_for(self, image: Image | None) -> None:
        """Offer the actions across slices only where there are slices."""
        for widget in (self._through, self.scope):
            widget.native.setVisible(image is not None and image.ndim > 2)

    def outline_rest(self, all_slices: bool | None = None) -> None:
        """Start on the objects that are like the outlined ones."""
        self._panel.stop()
        self._start(automatic.rest_job, self.scope.value if all_slices is None else all_slices)

    def carry(self, steps: int) -> None:
        """Start carrying the outlines of this slice."""
        self._start(automatic.carry_job, steps, self._panel.form.read().feature)

    def fill_between(self) -> None:
        """Start on the slices between traced ones."""
        self._start(automatic.between_job, self._panel.form.read().feature)

    def measure(self) -> None:
        """Start on a table of the outlines, which opens in a tab."""
        viewer, image, shapes = self._layers()
        outlines = shapes.data

        def go_to(number: int, _: None) -> None:
            look_at(viewer, shapes, outlines[number], OBJECT_SHARE)
            if number < shapes.nshapes and np.array_equal(shapes.data[number], outlines[number]):
                shapes.selected_data = {number}

        def show(table: pd.DataFrame) -> ResultTable:
            return ResultTable(
                viewer,
                "Measurements",
                f"{counted(len(table), 'outline')} in “{shapes.name}”.",
                table,
                lambda number: Job(lambda _: None, partial(go_to, number)),
                f"{shapes.name} measurements",
                folder_of(image),
            )

        self._run(measuring(shapes, image), show)

    def fill_labels(self) -> None:
        """Start to paint the outlines into a Labels layer."""
        self._panel.stop()
        viewer, image, shapes = self._layers()
        self._run(*filling(viewer, shapes, None, image))

    def _layers(self) -> tuple[napari.Viewer, Image, Shapes]:
        image, shapes = self._panel.form.image.value, self._panel.target
        if image is None or shapes is None or not shapes.nshapes:
            raise ValueError("There are no outlines yet. Press Trace and outline an object.")
        return self._panel.viewer, image, shapes

    def _run(self, work: Callable[[Progress], Any], finish: Callable[[Any], object]) -> None:
        self._panel.jobs.start(work, finish)
        self.widget.enabled = False  # another press would throw the work away

    def _on_busy(self, busy: bool) -> None:
        if not busy:
            self.widget.enabled = True

    def _start(self, plan: Callable[..., Job], *arguments: object) -> None:
        panel, job = self._panel, plan(*self._layers(), *arguments)

        def finish(result: object) -> Steps:
            layer, message = yield from job.finish(result)
            if layer in panel.viewer.layers:
                panel.form.target.value = layer
            panel.jobs.say(message)

        self._run(job.work, finish)

    def _save(self) -> None:
        jobs, (_, image, shapes) = self._panel.jobs, self._layers()
        if path := ask_where(jobs, "Save outlines", shapes.name, OUTLINE_FILES, folder_of(image)):
            done = f"Saved {counted(shapes.nshapes, 'outline')} to {path.name}."
            self._run(saving(path, shapes, image), lambda _: jobs.say(done))

    def _open(self) -> None:
        panel, kinds = self._panel, "Outlines (*.geojson *.json *.zip *.roi)"
        image = panel.form.image.value
        if path := ask_file(panel, "Open outlines", kinds, folder_of(image)):
            job = opening(panel.viewer, path, image)
            self._run(job.work, lambda x: setattr(panel.form.target, "value", job.finish(x)))
