"""The Trace panel's buttons that work on finished outlines."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from napari.layers import Image, Shapes

from ...viewer.finding.commands import open_finder, outline_rest, save_finder
from ...viewer.jobs import Job, counted
from ...viewer.objects.measuring import fill_labels
from ...viewer.objects.targets import with_objects
from ...viewer.planes import image_of
from ...viewer.results import Results
from ...viewer.tools import Tools
from ...viewer.trace.carrying import carry, fill_between
from ...viewer.trace.exchange import open_outlines, saving
from ...viewer.wholes import (
    ALONG,
    chosen_axis,
    link_outlines,
    measure_wholes,
    possible_axes,
    save_tracks,
    show_whole,
)
from ...viewer.workspace import Workspace
from ..controls import ALL_SLICES, THIS_SLICE, button, chooser, column, row
from ..dialogs import ask_file, ask_folder, ask_where, folder_of
from ..results import open_results

if TYPE_CHECKING:
    from .panel import TracePanel

FINDER = ".finder"
SAVED_FILES = {
    "GeoJSON for QuPath (*.geojson)": ".geojson",
    "ImageJ ROI set (*.zip)": ".zip",
    "Label image (*.tif)": ".tif",
    "Measurements (*.csv)": ".csv",
    f"What Outline the rest has learned (*{FINDER})": FINDER,
}
OPENED_FILES = (
    f"Outlines, masks or a finder (*.geojson *.json *.gz *.zip *.roi *.xml *.tif *.png *{FINDER})"
)
AXES = {"z": "in depth", "t": "in time"}
TO_THE_END = 10**6


class OutlineActions:
    """Outline the rest, carry and link through slices, measure, fill labels, open and save."""

    def __init__(self, panel: "TracePanel") -> None:
        self._panel, self._viewer = panel, panel.viewer
        self.scope = chooser(lambda: [(THIS_SLICE, False), (ALL_SLICES, True)])
        self.scope.tooltip = "How far Outline the rest and Carry go."
        self._axes = list(AXES)
        self.along = chooser(lambda: [(AXES[axis], axis) for axis in self._axes])
        self.along.tooltip = "Whether the slices are a stack or a film, for all linking."
        self.along.changed.connect(self._on_along)
        self.buttons = {
            text: button(
                text, tip, action, panel.jobs, main=text in ("Outline the rest", "Measure")
            )
            for text, action, tip in (
                ("Outline the rest", self._rest, "Learn from your outlines, and find the others."),
                ("← Carry", partial(self._carry, -1), "Re-fit these outlines on earlier slices."),
                ("Carry →", partial(self._carry, 1), "Re-fit these outlines on later slices."),
                ("Fill between", self._between, "Outline the slices between traced ones."),
                ("Link", self._link, "Work out which outlines are the same object."),
                ("Whole objects", self._wholes, "List each solid's volume, or each track's speed."),
                ("Measure", self._measure, "List each outline's size, shape and intensities."),
                ("Fill labels", self._fill, "Make a Labels layer that follows the outlines."),
                ("Open…", self._open, "Open GeoJSON, ImageJ ROIs, masks or a finder."),
                ("Save…", self._save, "Save the outlines, their measurements or the finder."),
            )
        }
        rest, back, on, between, link, wholes, measure, labels, load, save = self.buttons.values()
        self._through = column(row(back, on, between), row(link, self.along, wholes))
        self.finding = column(row(rest, self.scope), self._through)
        self.results = column(row(measure, labels), row(load, save))
        panel.jobs.busy_changed.connect(self._on_busy)

    def show_for(self, layer: Image | None) -> None:
        """Offer the actions across slices only if an image has some."""
        image = None if layer is None else image_of(self._viewer, layer)
        for widget in (self._through, self.scope):
            widget.native.setVisible(bool(image and image.axes))
        if image and image.axes:
            self._axes = possible_axes(image)
            usual = "t" if "t" in image.axes and "z" not in image.axes else "z"
            with self.along.changed.blocked():
                self.along.reset_choices()
                self.along.value = chosen_axis(layer, image) or usual

    def _on_along(self, axis: str) -> None:
        if (layer := self._panel.form.image.value) is not None:
            layer.metadata[ALONG] = axis

    @property
    def _layers(self) -> dict[str, Image | Shapes | None]:
        return {"image": self._panel.form.image.value, "shapes": self._panel.target}

    def _rest(self) -> None:
        job = outline_rest.job(self._viewer, **self._layers, all_slices=self.scope.value)
        self._start(job, self._panel.review_layer)

    def _carry(self, direction: int) -> None:
        steps = direction * (TO_THE_END if self.scope.value else 1)
        self._start(carry.job(self._viewer, steps, **self._layers))

    def _between(self) -> None:
        self._start(fill_between.job(self._viewer, **self._layers))

    def _link(self) -> None:
        self._start(link_outlines.job(self._viewer, self._panel.target, self.along.value))

    def _wholes(self) -> None:
        job = measure_wholes.job(self._viewer, self._panel.target, self.along.value)
        self._start(job, self._show_wholes)

    def _show_wholes(self, table: pd.DataFrame) -> None:
        plane, view = with_objects(self._viewer, **self._layers, any_plane=True)
        Results.of(self._viewer).show(
            table,
            title=f"Whole objects in {view.layer.name}",
            visit=lambda row: show_whole(view, row["whole"]),
            folder=folder_of(plane.layer),
            actions={"Save tracks…": self._save_tracks} if "parent" in table else {},
        )
        open_results(self._viewer)

    def _save_tracks(self) -> None:
        if folder := ask_folder(self._panel, "An empty folder, for the Cell Tracking Challenge"):
            self._start(save_tracks.job(self._viewer, folder, self._panel.target))

    def _measure(self) -> None:
        plane, view = with_objects(self._viewer, **self._layers, any_plane=True)
        Results.of(self._viewer).follow_view(view, folder=folder_of(plane.layer))
        open_results(self._viewer)

    def _fill(self) -> None:
        Workspace.of(self._viewer).part(Tools).stop()
        self._start(fill_labels.job(self._viewer, **self._layers))

    def _save(self) -> None:
        jobs, (plane, view) = (
            self._panel.jobs,
            with_objects(self._viewer, **self._layers, any_plane=True),
        )
        name, folder = view.layer.name, folder_of(plane.layer)
        if (path := ask_where(jobs, "Save", name, SAVED_FILES, folder)) is None:
            return
        if path.suffix.lower() == FINDER:
            self._start(save_finder.job(self._viewer, path))
        else:
            done = f"Saved {counted(len(view.objects.accepted()), 'outline')} to {path.name}."
            self._start(Job(saving(path, view.layer, plane.layer), lambda _: jobs.say(done)))

    def _open(self) -> None:
        image = self._panel.form.image.value
        if (path := ask_file(self._panel, "Open", OPENED_FILES, folder_of(image))) is None:
            return
        if path.suffix.lower() == FINDER:
            self._start(open_finder.job(self._viewer, path))
        else:
            self._start(open_outlines.job(self._viewer, path, image))

    def _start(self, job: Job, then: Callable[[Any], object] | None = None) -> None:
        self._panel.jobs.start(*(job if then is None else job.then(then)))

    def _on_busy(self, busy: bool) -> None:
        # Another press would throw the work away.
        self.finding.enabled = self.results.enabled = not busy
