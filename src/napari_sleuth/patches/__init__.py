"""Patch detectors: trained from a few boxes, or discovered from images alone."""

from .detectors import Detectors, load_detectors
from .training import train_detectors

__all__ = ["Detectors", "load_detectors", "train_detectors"]
