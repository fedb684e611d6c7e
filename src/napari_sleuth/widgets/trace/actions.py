"""The Trace panel's buttons that work on finished outlines."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import napari
from napari.layers import Image, Shapes
from qtpy.QtWidgets import QCheckBox, QFileDialog, QGridLayout, QPushButton, QWidget

from ...viewer.trace import automatic
from ...viewer.trace.automatic import Task
from ...viewer.trace.commands import fill_labels
from ...viewer.trace.exchange import open_outlines, saving

if TYPE_CHECKING:
    from .panel import TracePanel

SAVE_FILTERS = {
    "Measurements (*.csv)": ".csv",
    "GeoJSON for QuPath (*.geojson)": ".geojson",
    "ImageJ ROI set (*.zip)": ".zip",
}


class OutlineActions(QWidget):
    """Outline the rest, carry through slices, fill labels, save and open."""

    def __init__(self, panel: "TracePanel") -> None:
        super().__init__()
        self._panel = panel
        self.all_slices = QCheckBox("Outline the rest on all slices")
        self.buttons: dict[str, QPushButton] = {}
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        rest = partial(self.outline_rest, None)
        for text, place, action, tooltip in (
            ("Outline the rest", (0, 0, 1, 3), rest, "Find and outline more objects like these."),
            ("← Carry", (2, 0), partial(self.carry, -1), "Re-fit them on the slice before."),
            ("Carry →", (2, 1), partial(self.carry, 1), "Re-fit them on the next slice."),
            ("Fill between", (2, 2), self.fill_between, "Outline the slices between traced ones."),
            ("Fill labels", (3, 0), self.fill_labels, "Paint a Labels layer. Ctrl+Z undoes it."),
            ("Save…", (3, 1), self._save, "Measurements, GeoJSON or ImageJ ROIs."),
            ("Open…", (3, 2), self._open, "GeoJSON or ImageJ ROIs."),
        ):
            button = self.buttons[text] = QPushButton(text, toolTip=tooltip)
            button.clicked.connect(lambda _=False, act=action: panel.attempt(act))
            grid.addWidget(button, *place)
        grid.addWidget(self.all_slices, 1, 0, 1, 3)

    def show_for(self, image: Image | None) -> None:
        """Offer the actions across slices only where there are slices."""
        for name in ("← Carry", "Carry →", "Fill between"):
            self.buttons[name].setVisible(image is not None and image.ndim > 2)
        self.all_slices.setVisible(image is not None and image.ndim > 2)

    def outline_rest(self, all_slices: bool | None) -> None:
        """Start on the objects that are like the outlined ones."""
        all_slices = self.all_slices.isChecked() if all_slices is None else all_slices
        self._panel.stop()
        self._start(automatic.rest_task, all_slices)

    def carry(self, steps: int) -> None:
        """Start carrying the outlines of this slice."""
        self._start(automatic.carry_task, steps, self._panel.form.feature.value)

    def fill_between(self) -> None:
        """Start on the slices between traced ones."""
        self._start(automatic.between_task, self._panel.form.feature.value)

    def fill_labels(self) -> None:
        """Paint the outlines into a Labels layer."""
        self._panel.stop()
        viewer, image, shapes = self._layers()
        fill_labels(viewer, shapes, image=image)

    def _layers(self) -> tuple[napari.Viewer, Image, Shapes]:
        image, shapes = self._panel.form.image.value, self._panel.target
        if image is None or shapes is None or not shapes.nshapes:
            raise ValueError("There are no outlines yet. Press Trace and outline an object.")
        return self._panel.viewer, image, shapes

    def _start(self, plan: Callable[..., Task], *arguments: object) -> None:
        task = plan(*self._layers(), *arguments)
        self._panel.jobs.start(task.work, partial(self._finish, task))

    def _finish(self, task: Task, result: object) -> None:
        layer, message = task.finish(result)
        if layer in self._panel.viewer.layers:
            self._panel.form.target.value = layer
        self._panel.jobs.say(message)

    def _save(self) -> None:
        _, image, shapes = self._layers()
        name, chosen = QFileDialog.getSaveFileName(self, "Save", "", ";;".join(SAVE_FILTERS))
        if not name:
            return
        path = Path(name)
        if path.suffix.lower() not in SAVE_FILTERS.values():
            path = path.with_name(path.name + SAVE_FILTERS[chosen])
            if path.exists():  # the dialog has only asked about the name as typed
                raise ValueError(f"{path.name} exists. Type its full name to replace it.")
        self._panel.jobs.start(
            saving(path, shapes, image), lambda _: self._panel.jobs.say(f"Saved {path.name}.")
        )

    def _open(self) -> None:
        kinds = "Outlines (*.geojson *.json *.zip *.roi)"
        if name := QFileDialog.getOpenFileName(self, "Open outlines", "", kinds)[0]:
            layer = open_outlines(self._panel.viewer, name, self._panel.form.image.value)
            self._panel.form.target.value = layer
