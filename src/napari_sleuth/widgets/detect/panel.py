"""The Detect panel."""

from collections.abc import Callable

import napari
from magicgui.widgets import Container, RadioButtons
from napari.layers import Image

from ...viewer.detect.exchange import open_detectors
from ...viewer.detect.session import Detection
from ...viewer.layers import unwrap
from ...viewer.warming import prepare_kernels
from ..channels import ImageSettings
from ..controls import chooser, column, field, layer_choices
from ..docks import connect_while_open, follow_layers, furnish, open_panel, show_messages
from ..jobs import JobRunner
from ..recovery import KeptWork
from .bank import BankView
from .hits import HitsForm
from .learning import DiscoverForm, TrainForm

FROM_BOXES, DISCOVER = "From boxes", "Discover"


class Modes(RadioButtons):
    """A choice that layers do not change."""

    def reset_choices(self, *_: object) -> None:
        """Make the buttons only once. Those that are replaced flash up as windows."""
        if not self.choices:
            super().reset_choices()


class DetectPanel(Container):
    """Trains or discovers detectors, runs them, and shows them and their hits."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        self.viewer = viewer = unwrap(napari_viewer)
        self.detection = detection = Detection.of(viewer)
        self.jobs = jobs = JobRunner()
        self.image = chooser(lambda: layer_choices(viewer, Image))
        self.channels = ImageSettings(viewer, lambda: self.image.value, pixel_size=False)
        self.mode = Modes(choices=[FROM_BOXES, DISCOVER], orientation="horizontal")
        self.mode.value = FROM_BOXES
        self.mode.native.layout().setContentsMargins(0, 0, 0, 0)
        self.mode.native.setStyleSheet("QGroupBox { border: none; margin: 0; padding: 0; }")
        self.training = TrainForm(viewer, jobs, self.chosen_image)
        self.discovery = DiscoverForm(viewer, jobs)
        self.bank = BankView(viewer, jobs)
        self.hits = HitsForm(viewer, jobs, self.chosen_image)
        self.kept = KeptWork(viewer, jobs)
        top = [self.kept.widget, field("Image", self.image), self.channels.widget, self.mode]
        top += [self.training.widget, self.discovery.widget]
        body = column(*top, self.hits.widget)
        body.native.layout().insertWidget(len(top), self.bank, 1)
        super().__init__(widgets=[body], labels=False)
        furnish(self.native, body.native, jobs)

        self.mode.changed.connect(self._on_mode)
        self.image.changed.connect(self._show_state)
        self.image.changed.connect(self.channels.refresh)
        jobs.busy_changed.connect(lambda _: self._show_state())
        follow_layers(self.native, viewer, self._on_layers)
        links = [
            (detection.changed, self.bank.refresh),
            (detection.changed, self._show_state),
            (detection.hits_changed, self._on_hits),
            (detection.counted, self.hits.show_counts),
            (detection.workspace.history.changed, self.bank.show_state),
            (viewer.layers.selection.events.active, self._on_active_layer),
        ]
        connect_while_open(self.native, links)
        show_messages(self.native, viewer, jobs)
        prepare_kernels("patches.warming")
        self._on_mode()
        self._on_active_layer()
        self._show_state()

    def chosen_image(self) -> Image:
        """Return the image layer that the panel works on."""
        if self.image.value is None:
            raise ValueError("There is no image. Open one first.")
        return self.image.value

    def _on_mode(self) -> None:
        self.training.widget.native.setVisible(self.mode.value == FROM_BOXES)
        self.discovery.widget.native.setVisible(self.mode.value == DISCOVER)

    def _on_layers(self) -> None:
        self.reset_choices()
        self._show_state()

    def _on_hits(self) -> None:
        self.bank.show_selection()
        self._show_state()

    def _on_active_layer(self, *_: object) -> None:
        self.reset_choices()
        active = self.viewer.layers.selection.active
        images = [view.grid.layer for view in self.detection.views if view.layer is active]
        for box in (self.image, self.training.shapes):
            for layer in (active, *images):
                if any(layer is choice for choice in box.choices):
                    box.value = layer

    def _show_state(self) -> None:
        self.training.run.enabled = self.discovery.run.enabled = not self.jobs.busy
        self.bank.show_state()
        self.hits.show_state(self.detection.view_on(self.image.value))


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple[None]]] | None:
    """Return the reader of a dropped detector file, which fills the panel and adds no layer."""

    def read(path: str) -> list[tuple[None]]:
        if (viewer := napari.current_viewer()) is None:
            raise ValueError(
                "Detectors open in a viewer's window. In a script, use load_detectors."
            )
        open_panel(viewer, "Detect")
        open_detectors(viewer, path)
        return [(None,)]

    return read if isinstance(path, str) else None
