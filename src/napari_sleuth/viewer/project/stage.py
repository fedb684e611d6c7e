"""The layers that show one image of a project and its objects, and then the next."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer
from napari.utils.colormaps import AVAILABLE_COLORMAPS

from ...objects import Object, Objects
from ..images.display import Display
from ..jobs import Steps
from ..objects.grid import Grid, copy_placement
from ..objects.overlay import Overlay
from ..objects.shapes import ShapesView
from ..objects.targets import FOUND
from ..objects.views import new_view
from ..planes import Plane
from ..showing import bring_forward, show_image

LOOKS = ("contrast_limits", "gamma", "visible", "colormap")


class Stage:
    """Image layers, a Shapes layer of the user's own objects, and a quick overlay of the others."""

    def __init__(self) -> None:
        self.images: list[ImageLayer] = []
        self.view: ShapesView | None = None
        self.overlay: Overlay | None = None
        # By the channel and the type of its pixels.
        self.looks: dict[str, dict[str, Any]] = {}

    @property
    def layers(self) -> list[Layer]:
        """All of its layers, some of which the user may have removed."""
        return [*self.images, *(part.layer for part in (self.overlay, self.view) if part)]

    def is_whole(self, viewer: ViewerModel) -> bool:
        """Return whether it shows an image, and the viewer has all its layers."""
        return self.view is not None and all(layer in viewer.layers for layer in self.layers)

    def show(self, viewer: ViewerModel, display: Display, table: Objects) -> Steps:
        """Show an image and its table, in the same layers if they can take it."""
        before = self.is_whole(viewer) and self.images[0].extent.world
        if before is not False and display.fits(self.images):
            # A view would take a new pixel size for a move of its objects.
            self._give(Objects(), Grid.of(Plane.of(self.images[0], viewer=viewer)), overlay=False)
            show_image(viewer, display, self.images)
        else:
            self.clear(viewer)
            self._add(viewer, display)
        assert self.view is not None
        copy_placement(self.images[0], self.view.layer)
        with self.view.deferred():
            self._give(table, Grid.of(Plane.of(self.images[0], viewer=viewer)))
        if before is False or not np.array_equal(before, self.images[0].extent.world):
            viewer.reset_view()
        viewer.layers.selection.active = self.view.layer
        yield from self.view.drawing()

    def clear(self, viewer: ViewerModel) -> None:
        """Remove the layers, which then no longer change the table."""
        self.note_looks()
        if self.view is not None:
            self._give(Objects(), self.view.grid)
        for layer in reversed(self.layers):
            if layer in viewer.layers:
                viewer.layers.remove(layer)
        self.images, self.view, self.overlay = [], None, None

    def note_looks(self) -> Mapping[str, Any]:
        """Note the display settings of the image's layers, and return all that are known."""
        for layer in self.images:
            looks = {name: np.asarray(getattr(layer, name)).tolist() for name in LOOKS[:3]}
            if layer.colormap.name in AVAILABLE_COLORMAPS and layer.colormap.name.isalnum():
                looks["colormap"] = layer.colormap.name
            self.looks[self._kind(layer)] = looks
        return self.looks

    def _add(self, viewer: ViewerModel, display: Display) -> None:
        self.images = show_image(viewer, display, ())
        bring_forward(viewer, self.images)
        for layer in self.images:
            for name, value in self.looks.get(self._kind(layer), {}).items():
                if name != "colormap" or value in AVAILABLE_COLORMAPS:
                    setattr(layer, name, value)
        plane = Plane.of(self.images[0], viewer=viewer)
        self.overlay = Overlay(viewer, plane, Objects(), "found", lambda x: not _is_own(x))
        self.view = new_view(viewer, plane, FOUND, Objects(), shows=_is_own)
        self.view.layer.name = "yours"

    def _give(self, table: Objects, grid: Grid, overlay: bool = True) -> None:
        assert self.view is not None and self.overlay is not None
        self.view.show(table, grid)
        if overlay:
            self.overlay.show(table, grid)

    def _kind(self, layer: ImageLayer) -> str:
        name = layer.name if self.images[1:] else "RGB" * layer.rgb
        return f"{name} {layer.dtype}"


def _is_own(each: Object) -> bool:
    return each.is_example
