"""The mouse, as seen from an image."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from ...livewire import LiveWire
from ..planes import Plane
from ..world import from_world, screen_map

GRAB_RADIUS = 10  # screen pixels
CLICK_TRAVEL = 4  # screen pixels between press and release, from which it is a drag
LARGEST_SNAP = 32  # image pixels


@dataclass(frozen=True)
class Pointer:
    """A copy of a mouse event that the background thread can keep.

    Attributes
    ----------
    plane
        The displayed slice, at the resolution level that suits the zoom.
    data
        The position in the layer's data coordinates.
    to_screen
        The matrix from steps in data coordinates to steps in screen pixels.
    """

    plane: Plane
    data: np.ndarray
    to_screen: np.ndarray
    straight: bool = False
    freehand: bool = False

    @classmethod
    def of(cls, event: Any, viewer: ViewerModel, image: ImageLayer) -> Self:
        """Read a napari mouse event."""
        return cls(
            Plane.displayed(viewer, image, image.data_level),
            from_world(viewer, image, event.position),
            screen_map(viewer, image),
            straight="Shift" in event.modifiers,
            freehand="Control" in event.modifiers,
        )

    def distances(self, plane: Plane, points: np.ndarray) -> np.ndarray:
        """Return how far (n, 2) points of a plane are from the pointer, in screen pixels."""
        steps = plane.to_data(points) - plane.to_data(plane.from_data(self.data))
        return np.linalg.norm(steps @ self.to_screen, axis=1)

    def pixel(self, plane: Plane, wire: LiveWire, snap: int) -> np.ndarray:
        """Return the pixel meant: inside the image, and on the edge within `snap` screen pixels."""
        point = plane.from_data(self.data)
        zoom = np.sqrt(self.distances(plane, point + np.eye(2)).prod())
        pixel, radius = wire.clamp(point), min(snap / zoom, LARGEST_SNAP)
        # Beyond the image, the user means its border.
        if radius < 1 or self.straight or self.freehand or np.abs(pixel - point).max() > 0.5:
            return pixel
        return np.array(wire.snap(pixel, radius))


def is_drag(start: np.ndarray, event: Any) -> bool:
    """Return whether the mouse is too far from the canvas position of its press for a click."""
    return bool(np.hypot(*(np.asarray(event.pos) - start)) >= CLICK_TRAVEL)
