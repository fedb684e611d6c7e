"""The Trace panel."""

from .panel import TracePanel

__all__ = ["TracePanel"]
