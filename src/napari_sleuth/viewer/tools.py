"""The one mouse tool that is on in a viewer, and the live-wire's settings."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from napari.layers import Image as ImageLayer
from napari.layers import Shapes
from psygnal import Signal

from . import window
from .trace.settings import TraceSettings
from .workspace import Workspace

if TYPE_CHECKING:
    from .trace.tool import MouseTool


class Tools:
    """Starts and stops a viewer's mouse tools."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.current: MouseTool | None = None
        self.settings = TraceSettings()

    def start(
        self, kind: "type[MouseTool]", image: ImageLayer | None, target: Shapes | None
    ) -> "MouseTool":
        """Turn a tool on, in place of the present one."""
        self.stop()
        viewer = self._workspace.viewer
        call_soon = window.main_thread_caller() if window.exists(viewer) else None
        self.current = tool = kind(viewer, image, target, self.settings, call_soon)
        tool.message.connect(self._workspace.message)
        tool.stopped.connect(self._on_stopped)
        self.changed.emit()
        return tool

    def stop(self) -> None:
        """Turn the present tool off. Accepted work is kept."""
        if self.current is not None:
            self.current.stop()

    def configure(self, **settings: Any) -> None:
        """Change some of the settings, for the present tool and the later ones."""
        if (new := replace(self.settings, **settings)) != self.settings:
            self.settings = new
            if self.current is not None:
                self.current.configure(new)
            self.changed.emit()

    def _on_stopped(self) -> None:
        self.current = None
        self.changed.emit()
