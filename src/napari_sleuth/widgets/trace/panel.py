"""The Trace panel."""

from functools import partial

import napari
from napari.layers import Shapes
from qtpy.QtCore import QTimer
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget

from ...livewire.wire import compile_kernels
from ...progress import Progress
from ...viewer.layers import default_image
from ...viewer.planes import unwrap
from ...viewer.trace.commands import default_target
from ...viewer.trace.editing import EditTool
from ...viewer.trace.tool import MouseTool
from ...viewer.trace.tracing import TraceTool
from ...viewer.warming import shapes_compiled
from ...viewer.window import main_thread_caller
from ..controls import SPACING, button
from ..docks import follow_layers, furnish
from ..jobs import JobRunner
from .actions import OutlineActions
from .costs import CostView
from .form import NEW_LAYER, TraceForm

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
IDLE_HINT = (
    "Press <b>Trace</b> and click around an object or two. "
    "<b>Outline the rest</b> then finds the others, and <b>Measure</b> lists them."
)
SLOW_MS = 400


class TracePanel(QWidget):
    """Turns the live-wire on and off, and holds its settings."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer = viewer = unwrap(napari_viewer)
        self.tool: MouseTool | None = None
        self.jobs = JobRunner()
        self.costs = CostView()
        self.form = TraceForm(viewer)
        self.form.details.append(self.costs.switch)
        self.buttons: dict[type, QPushButton] = {
            kind: button(text, tip, partial(self._toggle, kind), self.jobs, main=main).native
            for kind, text, tip, main in (
                (TraceTool, "Trace", "Outline an object with the live-wire.", True),
                (EditTool, "Edit anchors", "Correct a finished outline.", False),
            )
        }
        self.more = QCheckBox("Show all settings")
        self.more.toggled.connect(self.form.details.native.setVisible)
        self.outline_actions = OutlineActions(self)
        self.hints = QLabel(wordWrap=True)
        self._lay_out()

        for switch in self.buttons.values():
            switch.setCheckable(True)
            switch.clicked.connect(self._show_state)
        self.form.image.changed.connect(self._on_image)
        self.form.target.changed.connect(self._on_target)
        for widget in self.form.settings.values():
            widget.changed.connect(self._on_settings)
        follow_layers(self, viewer, self._on_layers)
        self._watch = QTimer(self, interval=SLOW_MS)
        self._watch.timeout.connect(self._on_tick)
        self._was_busy = False

        self._on_layers()
        if self.form.image.choices:
            self.form.image.value = default_image(viewer)
        self._on_image()
        self._show_state()
        self.jobs.start(_prepare, partial(self._on_prepared, None))

    def start(self, kind: type[MouseTool] = TraceTool) -> MouseTool:
        """Turn on the tracing or the editing tool, on the chosen layers."""
        self.stop()
        image = self.form.image.value or default_image(self.viewer)
        if kind is EditTool and not (self.target and self.target.nshapes):
            raise ValueError("There are no outlines to edit. Trace one first.")
        tool = kind(self.viewer, image, self.target, self.form.read(), main_thread_caller())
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
        for switch in self.buttons.values():
            tools.addWidget(switch)
        layout = QVBoxLayout(body := QWidget())
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        layout.addWidget(self.form.basics.native)
        layout.addLayout(tools)
        layout.addSpacing(2 * SPACING)
        for widget in (self.outline_actions.widget.native, self.hints):
            layout.addWidget(widget)
        layout.addSpacing(2 * SPACING)
        layout.addWidget(self.more)
        layout.addWidget(self.form.details.native)
        self.form.details.native.hide()
        layout.addStretch()
        furnish(self, body, self.costs.jobs, self.jobs)

    def _toggle(self, kind: type[MouseTool]) -> None:
        if isinstance(self.tool, kind):
            self.stop()
        elif shapes_compiled().done():
            self.start(kind)
        else:  # a layer for the outlines would hold up the window until then
            self.jobs.start(_prepare, partial(self._on_prepared, kind))

    def _on_prepared(self, kind: type[MouseTool] | None, _: None) -> None:
        self.jobs.start(compile_kernels, lambda _: None)
        if kind is not None:
            self.jobs.attempt(partial(self.start, kind))

    def _on_layers(self, *_: object) -> None:
        before = self.form.image.value
        with self.form.image.changed.blocked(), self.form.target.changed.blocked():
            self.form.basics.reset_choices()
        if self.form.image.value is not before and self.tool is None:
            self._on_image()

    def _on_image(self) -> None:
        self.stop()
        self.outline_actions.show_for(image := self.form.image.value)
        if image is not None:
            self.form.target.value = default_target(self.viewer, image) or NEW_LAYER

    def _on_target(self) -> None:
        if self.tool is not None:
            self.jobs.attempt(partial(self.start, type(self.tool)))

    def _on_settings(self) -> None:
        # The paper has no ridge costs.
        costs = self.form.settings["costs"]
        costs.enabled = self.form.settings["feature"].value == "edge"
        if not costs.enabled:
            costs.value = "adaptive"
        if self.tool is not None:
            self.tool.configure(self.form.read())

    def _on_stopped(self) -> None:
        self.tool = None
        self._show_state()

    def _on_tick(self) -> None:
        busy = self.tool is not None and self.tool.busy
        if busy and self._was_busy:
            self.viewer.status = "The live-wire is searching… It is quicker near the last anchor."
        self._was_busy = busy

    def _show_state(self, *_: object) -> None:
        text = IDLE_HINT
        for kind, switch in self.buttons.items():
            switch.setChecked(isinstance(self.tool, kind))
            if switch.isChecked():
                rows = (
                    f"<tr><td><b>{k}</b>&nbsp;</td><td>{v}</td>" for k, v in HINTS[kind].items()
                )
                text = f"<table>{''.join(rows)}</table>"
        self.hints.setText(text)
        self._watch.stop() if self.tool is None else self._watch.start()


def _prepare(progress: Progress) -> None:
    progress("Preparing the live-wire", 0, 0)
    shapes_compiled().result()
