"""Outlines as files that QuPath and ImageJ read."""

from .files import SUFFIXES, read_outlines, write_outlines
from .records import OPEN_KINDS, Outline, boundary

__all__ = ["OPEN_KINDS", "SUFFIXES", "Outline", "boundary", "read_outlines", "write_outlines"]
