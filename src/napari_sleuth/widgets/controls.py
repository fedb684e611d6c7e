"""The controls that all panels are made of, so that they look and behave alike."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import ComboBox, Container, Label, PushButton, Widget
from napari.components import ViewerModel
from qtpy.QtCore import Qt

from ..viewer.layers import own_layers
from .jobs import JobRunner

SPACING = 4
BOLD = "QPushButton { font-weight: bold; }"
BUSY = "Wait for the job under way, or cancel it."
THIS_SLICE, ALL_SLICES = "This slice", "All slices"


def button(
    text: str, tooltip: str, action: Callable[[], object], jobs: JobRunner, *, main: bool = False
) -> PushButton:
    """Return a button whose failures go to a status line. The `main` one of a step is bold."""
    widget = PushButton(text=text, tooltip=tooltip)
    widget.native.clicked.connect(lambda *_: jobs.attempt(action))
    # A click leaves the keys with the canvas or the gallery.
    widget.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if main:
        widget.native.setStyleSheet(BOLD)
    return widget


def enable(widget: PushButton, obstacle: str) -> None:
    """Enable a `button`, or else disable it and add to its tooltip what stands in the way."""
    widget.enabled = not obstacle
    widget.tooltip = "\n".join([*(widget.tooltip or "").split("\n")[:1], obstacle]).strip()


def chooser(choices: Callable[[], list[tuple[str, Any]]], **options: Any) -> ComboBox:
    """Return a list that long entries cannot widen."""
    box = ComboBox(choices=lambda _: choices(), **options)
    box.native.setMinimumContentsLength(6)
    box.native.setSizeAdjustPolicy(
        box.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
    )
    return box


def layer_choices(viewer: ViewerModel, kind: type) -> list[tuple[str, Any]]:
    """Return the user's layers of one kind, as the entries of a `chooser`."""
    return [(layer.name, layer) for layer in own_layers(viewer, kind)]


def row(*widgets: Widget) -> Container:
    """Put widgets side by side."""
    return _tight(Container(widgets=widgets, layout="horizontal", labels=False))


def column(*widgets: Widget) -> Container:
    """Put widgets one below the other."""
    return _tight(Container(widgets=widgets, labels=False))


def field(label: str, *widgets: Widget) -> Container:
    """Return a row that starts with a label. Its first widget takes any spare width."""
    title = Label(value=label)
    # In units of the font, which napari's theme changes after magicgui has measured it.
    title.native.setStyleSheet("QLabel { min-width: 4.8em; }")
    container = row(title, *widgets)
    container.native.layout().setStretch(1, 1)
    return container


def _tight(container: Container) -> Container:
    container.margins = (0, 0, 0, 0)
    container.native.layout().setSpacing(SPACING)
    return container
