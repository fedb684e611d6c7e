from .editing import merge, split
from .geometry import drawn, from_boxes, from_shape, from_vertices, to_boxes, to_vertices
from .history import History
from .measuring import measure, profiles, summarise, with_units, without_blanks
from .raster import from_labels, paint
from .table import Change, Object, Objects, Thresholds

__all__ = [
    "Change",
    "History",
    "Object",
    "Objects",
    "Thresholds",
    "drawn",
    "from_boxes",
    "from_labels",
    "from_shape",
    "from_vertices",
    "measure",
    "merge",
    "paint",
    "profiles",
    "split",
    "summarise",
    "to_boxes",
    "to_vertices",
    "with_units",
    "without_blanks",
]
