"""A finder that learns to outline any kind of object from a few examples."""

from .model import Finder, load_finder
from .storage import SUFFIX
from .training import outline_objects, train_finder

__all__ = ["SUFFIX", "Finder", "load_finder", "outline_objects", "train_finder"]
