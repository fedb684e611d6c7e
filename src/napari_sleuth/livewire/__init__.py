"""Trace: Intelligent Scissors on images of any size."""

from .wire import LiveWire

__all__ = ["LiveWire"]
