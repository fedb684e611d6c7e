"""The Project panel."""

from .panel import ProjectPanel

__all__ = ["ProjectPanel"]
