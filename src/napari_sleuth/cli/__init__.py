"""The `napari-sleuth` command: batch work, with no Qt and no display."""

from . import finders, projects
from .commands import app

__all__ = ["app", "finders", "projects"]
