"""The switch that shows the cost map while tracing."""

from functools import partial
from typing import Any

from magicgui.widgets import CheckBox
from napari.layers import Image
from qtpy.QtCore import QTimer

from ...livewire import LiveWire
from ...viewer.planes import Plane
from ...viewer.trace.cost_view import cost_layer, new_cost_layer, visible_window
from ...viewer.trace.tool import MouseTool
from ...viewer.trace.tracing import TraceTool
from ...viewer.window import main_thread_caller
from ..docks import connect_while_open
from ..jobs import JobRunner

SETTLE_MS = 150


class CostView:
    """Keeps a layer of the costs in step with the anchors, the settings and the camera."""

    def __init__(self) -> None:
        self.switch = CheckBox(
            text="Show the cost map while tracing",
            tooltip="Bright where the wire likes to run. It changes as the wire learns.",
        )
        self.switch.changed.connect(self._on_switch)
        self.jobs = JobRunner()  # its own, so that a redraw never cancels other work
        self._tool: TraceTool | None = None
        self._layer: Image | None = None
        self._settle = QTimer(self.jobs, singleShot=True, interval=SETTLE_MS)
        self._settle.timeout.connect(self._ask)
        self._follow = connect_while_open(self.jobs)

    def follow(self, tool: MouseTool) -> None:
        """Show the costs of a tool for as long as it is on."""
        if isinstance(tool, TraceTool) and tool is not self._tool:
            self._tool = tool
            self._follow([(tool.anchors_changed, self._refresh), (tool.stopped, self._on_stopped)])
            for name in ("center", "zoom"):
                tool.listen(tool.viewer.scene.camera.events[name], lambda _: self._refresh())
            self._refresh()

    def _refresh(self) -> None:
        if self._tool is not None and self.switch.value:
            self._settle.start()

    def _on_switch(self, on: bool) -> None:
        self._refresh() if on else self._remove()

    def _on_stopped(self) -> None:
        self._remove()
        self._tool = None

    def _ask(self) -> None:
        if self._tool is not None:
            self._tool.with_costs(partial(self._compute, self._tool))

    def _compute(self, tool: TraceTool, source: tuple[Plane, LiveWire]) -> None:
        if tool.active:
            work = partial(cost_layer, *source, visible_window(source[0]))
            self.jobs.start(work, partial(self._show, tool))

    def _show(self, tool: TraceTool, contents: dict[str, Any]) -> None:
        if not (tool.active and self.switch.value):
            return
        layers = tool.viewer.layers
        if self._layer is not None and self._layer in layers:
            self._layer.data, self._layer.affine = contents["data"], contents["affine"]
        else:
            self._layer = new_cost_layer(tool.image, contents)
            tool.add_layer(self._layer, layers.index(tool.image) + 1)

    def _remove(self) -> None:
        if self._tool is not None and self._layer is not None:
            main_thread_caller()(partial(self._tool.remove_layer, self._layer))
        self._layer = None
