"""The Trace panel, and the console line that turns its tool on."""

from .panel import TracePanel, trace

__all__ = ["TracePanel", "trace"]
