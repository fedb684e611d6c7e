from .bank import Detectors, load_detectors
from .detector import Detector, Patch
from .discovery.discover import discover_patches
from .discovery.doublets import find_doublets
from .from_boxes.training import train_detectors

__all__ = [
    "Detector",
    "Detectors",
    "Patch",
    "discover_patches",
    "find_doublets",
    "load_detectors",
    "train_detectors",
]
