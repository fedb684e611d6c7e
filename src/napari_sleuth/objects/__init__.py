"""The one model of outlines, boxes and hits, their geometry and their measurements."""

from .history import History
from .table import Change, Object, Objects, Thresholds

__all__ = ["Change", "History", "Object", "Objects", "Thresholds"]
