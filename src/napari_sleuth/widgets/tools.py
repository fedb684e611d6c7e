"""The buttons that turn the mouse tools on and off, and the gestures of the one that is on."""

import sys
from collections.abc import Callable
from functools import partial
from threading import main_thread

import napari
from napari.layers import Image, Shapes
from qtpy.QtCore import QTimer
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QLabel

from ..viewer.review.commands import review
from ..viewer.review.tool import ReviewTool
from ..viewer.tools import Tools
from ..viewer.trace.commands import trace
from ..viewer.trace.editing import EditTool
from ..viewer.trace.tool import MouseTool
from ..viewer.trace.tracing import TraceTool
from ..viewer.warming import prepare_kernels, shapes_compiled
from ..viewer.workspace import Workspace
from .controls import button, row
from .docks import connect_while_open
from .jobs import JobRunner

CTRL = "⌘" if sys.platform == "darwin" else "Ctrl"
HINTS: dict[type, dict[str, str]] = {
    TraceTool: {
        "Click": "anchor",
        "Double-click": "anchor and finish",
        "Enter": "finish; with Shift, open",
        "Backspace": "undo an anchor",
        "Esc": "drop this outline",
        "Hold Shift": "straight line",
        f"Hold {CTRL}": "freehand",
    },
    EditTool: {
        "Drag": "move an anchor",
        "Click": "insert one",
        "Right-click": "remove one",
        f"{CTRL}+Z": "undo",
    },
    ReviewTool: {
        "Click (A)": "add one, or select",
        "Right-click (W)": "reject",
        "Right-drag (X)": "reject many",
        f"{CTRL}+drag (S)": "split",
        "Shift+click, M": "merge",
        "1 to 9": "give a class",
    },
}
PROPOSING_HINTS = {
    "Click inside": "outline an object",
    f"{CTRL}+drag": "outline what is in a box",
    "Shift+click": "start a wire instead",
}
STACK_HINTS = {"J, K": "join across slices, cut"}
SLOW_MS = 400


class ToolButtons:
    """Trace, Edit anchors and Review, on the image and the Shapes layer that `layers` returns."""

    def __init__(
        self,
        viewer: napari.Viewer,
        jobs: JobRunner,
        layers: Callable[[], tuple[Image | None, Shapes | None]],
        idle_hint: str = "",
    ) -> None:
        self._viewer, self._jobs, self._layers = viewer, jobs, layers
        self._tools, self.idle_hint = Workspace.of(viewer).part(Tools), idle_hint
        widgets = {
            kind: button(text, tip, partial(self._toggle, kind), jobs, main=kind is TraceTool)
            for kind, text, tip in (
                (TraceTool, "Trace", "Outline an object with the live-wire."),
                (EditTool, "Edit anchors", "Correct a finished outline."),
                (ReviewTool, "Review", "Add, reject, split, merge and class objects."),
            )
        }
        self.row, self.hints = row(*widgets.values()), QLabel(wordWrap=True)
        self.buttons = {kind: widget.native for kind, widget in widgets.items()}
        for switch in self.buttons.values():
            switch.setCheckable(True)
            switch.clicked.connect(lambda _: self.show_state())
        self._watch = QTimer(self.hints, interval=SLOW_MS)
        self._watch.timeout.connect(self._on_tick)
        self._was_busy = False
        connect_while_open(self.hints, [(self._tools.changed, self.show_state)])
        self.show_state()
        shapes_compiled()
        prepare_kernels("livewire.wire", "finder", "objects.measuring")

    def show_state(self) -> None:
        """Press the button of the tool that is on, and list its gestures."""
        tool, text = self._tools.current, self.idle_hint
        for kind, switch in self.buttons.items():
            switch.setChecked(isinstance(tool, kind))
            if tool is not None and switch.isChecked():
                hints = HINTS[kind] | (
                    STACK_HINTS if kind is ReviewTool and tool.image.ndim > 2 else {}
                )
                if kind is TraceTool and self._tools.settings.propose:
                    hints = PROPOSING_HINTS
                rows = (f"<tr><td><b>{k}</b>&nbsp;</td><td>{v}</td>" for k, v in hints.items())
                text = f"<table>{''.join(rows)}</table>"
        self.hints.setText(text)
        self._watch.stop() if tool is None else self._watch.start()

    def on_hide(self, event: QHideEvent) -> None:
        """End the tool when its panel is hidden: a closing dock sends nothing else in time."""
        # Minimising is "spontaneous". Once Python is exiting, the tool's thread takes no more work.
        if (tool := self._tools.current) and not event.spontaneous() and main_thread().is_alive():
            tool.message.disconnect()
            tool.end()

    def _toggle(self, kind: type[MouseTool]) -> None:
        if isinstance(self._tools.current, kind):
            self._tools.stop()
        elif shapes_compiled().done():
            self._start(kind)
        else:  # a layer for the outlines would hold up the window until then
            self._jobs.start(lambda _: shapes_compiled().result(), lambda _: self._start(kind))

    def _start(self, kind: type[MouseTool]) -> None:
        if kind is ReviewTool:
            review(self._viewer, *self._layers())
        else:
            trace(self._viewer, *self._layers(), edit=kind is EditTool)

    def _on_tick(self) -> None:
        busy = self._tools.current is not None and self._tools.current.busy
        if busy and self._was_busy and self._tools.settings.propose:
            self._viewer.status = "SAM 2 is looking at the image… The first use downloads it."
        elif busy and self._was_busy:
            self._viewer.status = "The live-wire is searching… It is quicker near the last anchor."
        self._was_busy = busy
