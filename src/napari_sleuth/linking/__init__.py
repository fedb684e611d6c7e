"""Which outlines of a stack or a film are the same object."""

from .links import Links, link_labels, link_objects
from .wholes import Wholes, link_table

__all__ = ["Links", "Wholes", "link_labels", "link_objects", "link_table"]
