"""The layers that show one image of a project and its objects, and then the next."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer
from napari.utils.colormaps import AVAILABLE_COLORMAPS

from ...objects import Objects
from ..images.display import Display
from ..objects.grid import Grid
from ..objects.overlay import Overlay
from ..objects.shapes import ShapesView
from ..objects.targets import FOUND
from ..objects.views import new_view
from ..planes import Plane
from ..showing import bring_forward, show_image

LOOKS = ("contrast_limits", "gamma", "visible", "colormap")
# A Shapes layer takes a millisecond for each shape, so it holds no more until they are edited.
MOST_SHAPES = 50
EDITING = ("select", "direct", "vertex_insert", "vertex_remove")


class Stage:
    """Image layers, a Shapes layer of the user's own objects, and a quick overlay of the others."""

    def __init__(self) -> None:
        self.images: list[ImageLayer] = []
        self.view: ShapesView | None = None
        self.overlay: Overlay | None = None
        # By the channel and the type of its pixels.
        self.looks: dict[str, dict[str, Any]] = {}
        self._shapes: set[int] = set()
        self._table, self._is_edited = Objects(), False

    @property
    def layers(self) -> list[Layer]:
        """All of its layers, some of which the user may have removed."""
        return [*self.images, *(part.layer for part in (self.overlay, self.view) if part)]

    def is_whole(self, viewer: ViewerModel) -> bool:
        """Return whether it shows an image, and the viewer has all its layers."""
        return self.view is not None and all(layer in viewer.layers for layer in self.layers)

    def takes(self, viewer: ViewerModel, display: Display) -> bool:
        """Return whether the layers can show another image without moving."""
        return (
            self.is_whole(viewer) and display.fits(self.images) and display.lies_as(self.images[0])
        )

    def show(self, viewer: ViewerModel, display: Display, table: Objects) -> ShapesView:
        """Show an image and its table. The user's own objects are left for the view's `drawing`."""
        before = self.images[0].extent.world if self.is_whole(viewer) else None
        if self.takes(viewer, display):
            show_image(viewer, display, self.images)
        else:
            self.clear(viewer)
            self._add(viewer, display)
        assert self.view is not None
        with self.view.deferred():
            self._give(table, Grid.of(Plane.of(self.images[0], viewer=viewer)))
        if not np.array_equal(before, self.images[0].extent.world):  # type: ignore[arg-type]
            viewer.reset_view()
        viewer.layers.selection.active = self.view.layer
        return self.view

    def clear(self, viewer: ViewerModel) -> None:
        """Remove the layers, which then no longer change the table."""
        self.note_looks()
        if self.view is not None:
            self._give(Objects(), self.view.grid)
        for layer in reversed(self.layers):
            if layer in viewer.layers:
                viewer.layers.remove(layer)
        self.images, self.view, self.overlay = [], None, None

    def make_editable(self) -> None:
        """Put all of the user's own objects in the Shapes layer, however many."""
        if self.view is not None and self.overlay is not None and not self._is_edited:
            self._is_edited = True
            self._share_out()
            self.overlay.draw()
            self.view.refresh()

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
        self.overlay = Overlay(
            viewer, plane, Objects(), "found", lambda x: x.id not in self._shapes
        )
        self.view = new_view(viewer, plane, FOUND, Objects(), shows=lambda x: x.id in self._shapes)
        self.view.layer.name = "yours"
        self.view.layer.events.mode.connect(self._on_mode)

    def _give(self, table: Objects, grid: Grid) -> None:
        assert self.view is not None and self.overlay is not None
        self._table.changed.disconnect(self._share_out)
        self._table, self._is_edited = table, self.view.layer.mode in EDITING
        table.changed.connect(self._share_out, priority=1)
        self._share_out()
        self.view.show(table, grid)
        self.overlay.show(table, grid)

    def _share_out(self) -> None:
        own = [each.id for each in self._table if each.is_example]
        self._shapes = set(own if self._is_edited else own[-MOST_SHAPES:])

    def _on_mode(self, event: Any) -> None:
        if str(event.mode) in EDITING:
            self.make_editable()

    def _kind(self, layer: ImageLayer) -> str:
        name = layer.name if self.images[1:] else "RGB" * layer.rgb
        return f"{name} {layer.dtype}"
