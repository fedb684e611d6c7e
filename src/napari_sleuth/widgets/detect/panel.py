"""The Detect panel."""

import napari
from magicgui.widgets import Container, RadioButtons
from napari.layers import Image

from ...viewer.detect.session import DetectSession
from ...viewer.planes import unwrap
from ..controls import chooser, column, field, layer_choices
from ..docks import connect_while_open, follow_layers, furnish
from ..jobs import JobRunner
from .bank import BankView
from .hits import HitsForm
from .learning import DiscoverForm, TrainForm

FROM_BOXES, DISCOVER = "From boxes", "Discover"


class DetectPanel(Container):
    """Trains or discovers detectors, runs them, and shows them and their hits."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        self.viewer = viewer = unwrap(napari_viewer)
        self.session = session = DetectSession.of(viewer)
        self.jobs = jobs = JobRunner()
        self.image = chooser(lambda: layer_choices(viewer, Image))
        self.mode = RadioButtons(choices=[FROM_BOXES, DISCOVER], orientation="horizontal")
        self.mode.value = FROM_BOXES
        self.mode.native.layout().setContentsMargins(0, 0, 0, 0)
        self.mode.native.setStyleSheet("QGroupBox { border: none; margin: 0; padding: 0; }")
        self.training = TrainForm(session, jobs, self.chosen_image)
        self.discovery = DiscoverForm(session, jobs)
        self.bank = BankView(session, jobs)
        self.hits = HitsForm(session, jobs, self.chosen_image)
        top = [field("Image", self.image), self.mode, self.training.widget, self.discovery.widget]
        body = column(*top, self.hits.widget)
        body.native.layout().insertWidget(len(top), self.bank, 1)
        super().__init__(widgets=[body], labels=False)
        furnish(self.native, body.native, jobs)

        self.mode.changed.connect(self._on_mode)
        self.image.changed.connect(self._show_state)
        jobs.busy_changed.connect(lambda _: self._show_state())
        follow_layers(self.native, viewer, self._on_layers)
        links = [
            (session.detectors_changed, self.bank.refresh),
            (session.detectors_changed, self._show_state),
            (session.hits_changed, self._on_hits),
            (session.message, jobs.say),
            (viewer.layers.selection.events.active, self._on_active_layer),
        ]
        connect_while_open(self.native, links)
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
        self.training.shapes.reset_choices()
        self._show_state()

    def _on_active_layer(self, *_: object) -> None:
        self.reset_choices()
        active = self.viewer.layers.selection.active
        images = [hits.plane.layer for hits in self.session.all_hits if hits.layer is active]
        for box in (self.image, self.training.shapes):
            for layer in (active, *images):
                if any(layer is choice for choice in box.choices):
                    box.value = layer

    def _show_state(self) -> None:
        self.training.run.enabled = self.discovery.run.enabled = not self.jobs.busy
        self.bank.show_state()
        self.hits.show_state(self.session.hits(self.image.value))
