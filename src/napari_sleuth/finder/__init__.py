"""A finder that learns to outline any kind of object from a few examples."""

from .model import Finder, load_finder
from .storage import SUFFIX
from .training import compile_kernels, outline_objects, train_finder

__all__ = ["SUFFIX", "Finder", "compile_kernels", "load_finder", "outline_objects", "train_finder"]
