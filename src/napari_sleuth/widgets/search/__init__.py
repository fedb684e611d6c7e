"""The Search panel, and the console lines that fill it."""

from .console import find_similar, index_images
from .panel import SearchPanel

__all__ = ["SearchPanel", "find_similar", "index_images"]
