"""The Detect panel, and the reader of a detector file that is dropped on the window."""

from .panel import DetectPanel, get_reader

__all__ = ["DetectPanel", "get_reader"]
