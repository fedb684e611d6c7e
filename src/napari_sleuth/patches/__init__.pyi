from .detector import Detector, Patch
from .detectors import Detectors, load_detectors
from .discovery import discover_patches
from .doublets import find_doublets
from .training import train_detectors

__all__ = [
    "Detector",
    "Detectors",
    "Patch",
    "discover_patches",
    "find_doublets",
    "load_detectors",
    "train_detectors",
]
