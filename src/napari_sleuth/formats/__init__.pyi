from .boxes import read_boxes, write_boxes
from .exporting import EXPORTS, export, measure_all, write_objects
from .labels import label_objects
from .reading import read_objects

__all__ = [
    "EXPORTS",
    "export",
    "label_objects",
    "measure_all",
    "read_boxes",
    "read_objects",
    "write_boxes",
    "write_objects",
]
