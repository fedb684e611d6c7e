"""The Trace panel's layers and settings."""

from typing import Any, get_args

import napari
from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, SpinBox
from napari.layers import Image, Shapes

from ...livewire import proposals
from ...livewire.evidence import Feature
from ...livewire.wire import Preset
from ...viewer.trace.settings import TraceSettings
from ..channels import ImageSettings
from ..controls import chooser, column, field, layer_choices

NEW_LAYER = "new"


class TraceForm:
    """The choice of `image` and `target`, and the `settings` by name."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self.image = chooser(lambda: layer_choices(viewer, Image))
        self.target = chooser(lambda: [("(new layer)", NEW_LAYER), *layer_choices(viewer, Shapes)])
        self.settings = {widget.name: widget for widget in _settings_widgets()}
        follow, *rest = (
            x if isinstance(x, CheckBox) else field(x.label, x) for x in self.settings.values()
        )
        self.channels = ImageSettings(viewer, lambda: self.image.value)
        self.basics = column(
            field("Image", self.image), self.channels.widget, field("Outlines", self.target), follow
        )
        self.details = column(*rest)

    def read(self) -> TraceSettings:
        """Return the settings that are shown."""
        return TraceSettings(**{name: widget.value for name, widget in self.settings.items()})


def _settings_widgets() -> list[Any]:
    """Return one widget for each field of `TraceSettings`, under the field's name."""
    widgets = [
        ComboBox(
            name="feature",
            label="Follow",
            choices=get_args(Feature),
            tooltip="Edges bound objects. Ridges are thin lines: neurites, vessels, membranes.",
        ),
        ComboBox(
            name="closed",
            label="Finish as",
            choices=[("polygon", True), ("open path", False)],
            tooltip="What Enter and double-click give.",
        ),
        ComboBox(
            name="costs",
            label="Costs",
            choices=get_args(Preset),
            tooltip="Adaptive needs fewer clicks. Published is Mortensen and Barrett's method.",
        ),
        SpinBox(
            name="snap",
            label="Snap",
            max=30,
            tooltip="How far the cursor jumps to an edge, in screen pixels. 0 turns it off.",
        ),
        FloatSpinBox(
            name="simplify",
            label="Simplify",
            max=10,
            step=0.1,
            tooltip="How far the shape may stray from the wire, in pixels. 0 keeps every pixel.",
        ),
        CheckBox(
            name="training",
            text="Learn from what has been traced",
            tooltip="Training: holds the wire to the kind of edge that you have been tracing.",
        ),
        CheckBox(
            name="propose",
            text="Outline with one click (SAM 2)",
            enabled=proposals.is_installed(),
            tooltip="Needs the “deep” extra, and downloads 156 MB when it is first used.",
        ),
        CheckBox(
            name="cooling",
            text="Anchor where the wire settles",
            tooltip="Path cooling: the part of the wire that stops moving freezes without a click.",
        ),
    ]
    for widget in widgets:
        widget.value = getattr(TraceSettings(), widget.name)
    return widgets
