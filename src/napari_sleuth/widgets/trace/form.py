"""The Trace panel's layers and settings."""

from dataclasses import fields
from typing import Any, get_args

import napari
from magicgui.widgets import CheckBox, ComboBox, Container, FloatSpinBox, SpinBox
from napari.layers import Image, Shapes

from ...livewire.evidence import Feature
from ...livewire.wire import Preset
from ...viewer.layers import own_layers
from ...viewer.trace.settings import TraceSettings

NEW_LAYER = "new"


def trace_form(viewer: napari.Viewer) -> Container:
    """Return the choice of `image` and `target`, and the settings."""

    def images(_: object) -> list[tuple[str, Any]]:
        return [(layer.name, layer) for layer in own_layers(viewer, Image)]

    def targets(_: object) -> list[tuple[str, Any]]:
        return [("(new layer)", NEW_LAYER), *((x.name, x) for x in own_layers(viewer, Shapes))]

    form = Container(
        widgets=[
            ComboBox(name="image", label="Image", choices=images),
            ComboBox(name="target", label="Outlines", choices=targets),
            *_settings_widgets(),
        ]
    )
    form.margins = (0, 0, 0, 0)
    # magicgui aligns the labels before napari's theme enlarges their font.
    form.native.setStyleSheet("QLabel { min-width: 4em; }")
    return form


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
            text="Learn from the outline so far",
            tooltip="Training: holds the wire to the kind of edge that you have been tracing.",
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


def read_settings(form: Container) -> TraceSettings:
    """Return the settings that a form shows."""
    return TraceSettings(**{field.name: form[field.name].value for field in fields(TraceSettings)})
