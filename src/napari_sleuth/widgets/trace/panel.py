"""The Trace panel."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import napari
from napari.layers import Shapes
from qtpy.QtCore import QTimer
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget

from ...livewire.wire import compile_kernels
from ...viewer.layers import default_image
from ...viewer.planes import unwrap
from ...viewer.trace.commands import default_target
from ...viewer.trace.editing import EditTool
from ...viewer.trace.tool import MouseTool
from ...viewer.trace.tracing import TraceTool
from ..jobs import JobRunner, main_thread_caller
from .actions import OutlineActions
from .costs import CostView
from .form import NEW_LAYER, read_settings, trace_form

HINTS: dict[type, dict[str, str]] = {
    TraceTool: {
        "Click": "anchor",
        "Double-click": "anchor and finish",
        "Enter": "finish",
        "Shift+Enter": "finish, left open",
        "Backspace": "undo an anchor",
        "Esc": "drop this outline",
        "Hold Shift": "straight line",
        "Hold Ctrl": "freehand",
    },
    EditTool: {
        "Drag": "move an anchor",
        "Click": "insert one",
        "Right-click": "remove one",
        "Ctrl+Z": "undo",
    },
}
IDLE_HINT = "Press <b>Trace</b>, then click around an object."
SLOW_MS = 400


class TracePanel(QWidget):
    """Turns the live-wire on and off, and holds its settings."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer = viewer = unwrap(napari_viewer)
        self.tool: MouseTool | None = None
        self.jobs = JobRunner()
        self.costs = CostView()
        self.form = trace_form(viewer)
        self.form.append(self.costs.switch)
        self.buttons: dict[type, QPushButton] = {
            TraceTool: QPushButton("Trace"),
            EditTool: QPushButton("Edit anchors"),
        }
        self.outline_actions = OutlineActions(self)
        self.hints = QLabel(wordWrap=True)
        self._lay_out()

        for kind, button in self.buttons.items():
            button.setCheckable(True)
            button.clicked.connect(partial(self._toggle, kind))
        self.form.image.changed.connect(self._on_image)
        self.form.target.changed.connect(self._on_target)
        for name in asdict(read_settings(self.form)):
            self.form[name].changed.connect(self._on_settings)
        events = viewer.layers.events
        for emitter in (events.inserted, events.removed, events.reordered):
            emitter.connect(self._on_layers)
        self._watch = QTimer(self, interval=SLOW_MS)
        self._watch.timeout.connect(self._on_tick)
        self._was_busy = False

        self._on_layers()
        if self.form.image.choices:
            self.form.image.value = default_image(viewer)
        self._on_image()
        self._show_state()
        self.jobs.start(compile_kernels, lambda _: None)

    def start(self, kind: type[MouseTool] = TraceTool) -> MouseTool:
        """Turn on the tracing or the editing tool, on the chosen layers."""
        self.stop()
        image = self.form.image.value or default_image(self.viewer)
        if kind is EditTool and not (self.target and self.target.nshapes):
            raise ValueError("There are no outlines to edit. Trace one first.")
        tool = kind(self.viewer, image, self.target, read_settings(self.form), main_thread_caller())
        self.form.target.value = tool.target
        self.tool = tool
        tool.message.connect(self.jobs.say)
        tool.stopped.connect(self._on_stopped)
        self.costs.follow(tool)
        self._show_state()
        return tool

    def stop(self) -> None:
        """Turn the tool off. Accepted work is kept."""
        if self.tool is not None:
            self.tool.stop()

    def attempt(self, action: Callable[[], object]) -> None:
        """Do what a button does, and show on the status line why it could not be done."""
        self.jobs.say("")
        try:
            action()
        except (ValueError, OSError) as error:
            self.jobs.say(str(error))
        self._show_state()

    @property
    def target(self) -> Shapes | None:
        """The chosen Shapes layer."""
        return None if self.form.target.value == NEW_LAYER else self.form.target.value

    def hideEvent(self, event: QHideEvent) -> None:
        # A closing dock sends nothing else in time. Minimising the window is "spontaneous".
        if self.tool is not None and not event.spontaneous():
            self.tool.message.disconnect()
            self.tool.end()
        super().hideEvent(event)

    def _lay_out(self) -> None:
        tools = QHBoxLayout()
        for button in self.buttons.values():
            tools.addWidget(button)
        layout = QVBoxLayout(self)
        layout.addLayout(tools)
        for widget in (
            self.form.native,
            self.outline_actions,
            self.jobs,
            self.hints,
            self.costs.jobs,
        ):
            layout.addWidget(widget)
        layout.addStretch()

    def _toggle(self, kind: type[MouseTool], *_: object) -> None:
        self.attempt(self.stop if isinstance(self.tool, kind) else partial(self.start, kind))

    def _on_layers(self, event: object = None) -> None:
        for layer in self.viewer.layers:
            layer.events.name.connect(self._on_layers)
        before = self.form.image.value
        with self.form.image.changed.blocked(), self.form.target.changed.blocked():
            self.form.reset_choices()
        if self.form.image.value is not before and self.tool is None:
            self._on_image()

    def _on_image(self) -> None:
        self.stop()
        self.outline_actions.show_for(image := self.form.image.value)
        if image is not None:
            self.form.target.value = default_target(self.viewer, image) or NEW_LAYER

    def _on_target(self) -> None:
        if self.tool is not None:
            self.attempt(partial(self.start, type(self.tool)))

    def _on_settings(self) -> None:
        # The paper has no ridge costs.
        self.form.costs.enabled = self.form.feature.value == "edge"
        if not self.form.costs.enabled:
            self.form.costs.value = "adaptive"
        if self.tool is not None:
            self.tool.configure(read_settings(self.form))

    def _on_stopped(self) -> None:
        self.tool = None
        self._show_state()

    def _on_tick(self) -> None:
        busy = self.tool is not None and self.tool.busy
        if busy and self._was_busy:
            self.viewer.status = "The live-wire is searching… It is quicker near the last anchor."
        self._was_busy = busy

    def _show_state(self) -> None:
        text = IDLE_HINT
        for kind, button in self.buttons.items():
            button.setChecked(isinstance(self.tool, kind))
            if button.isChecked():
                rows = (
                    f"<tr><td><b>{k}</b>&nbsp;</td><td>{v}</td>" for k, v in HINTS[kind].items()
                )
                text = f"<table>{''.join(rows)}</table>"
        self.hints.setText(text)
        self._watch.stop() if self.tool is None else self._watch.start()
