"""The Trace panel and its console lines."""

from .console import carry, fill_between, outline_rest, trace
from .panel import TracePanel

__all__ = ["TracePanel", "carry", "fill_between", "outline_rest", "trace"]
