"""The Search panel."""

from .panel import SearchPanel

__all__ = ["SearchPanel"]
