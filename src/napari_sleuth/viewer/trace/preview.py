"""The wire on screen, in a layer of its own so that redrawing never touches the user's shapes."""

from dataclasses import dataclass, field

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ..layers import PREVIEW
from ..planes import Plane
from ..world import placement, screen_map

WIDTH, MARKER_RADIUS = 2.0, 3.5  # screen pixels
COLOURS = ("#00c8ffff", "#2bff2b70", "#2bff2bff")  # accepted, closing, live

_DIAMOND = np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 0), (0, 0)])


def _nothing() -> np.ndarray:
    return np.empty((0, 2))


@dataclass(frozen=True)
class Sketch:
    """What to draw, as (n, 2) points of a plane. The live wire ends at the cursor."""

    plane: Plane
    accepted: np.ndarray = field(default_factory=_nothing)
    anchors: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    live: np.ndarray = field(default_factory=_nothing)
    closing: np.ndarray = field(default_factory=_nothing)


class Preview:
    """A Shapes layer of three paths, which keep their width on screen at any zoom."""

    def __init__(self, viewer: ViewerModel, image: ImageLayer) -> None:
        self._viewer = viewer
        self._pixel_sizes = (
            np.linalg.norm(screen_map(viewer, image), axis=1) / viewer.scene.camera.zoom
        )
        self._sketch: Sketch | None = None
        self._width = 0.0
        metadata = {PREVIEW: "wire"}
        self.layer = Shapes(name="live-wire", opacity=1, metadata=metadata, **placement(image))

    def show(self, sketch: Sketch | None) -> None:
        """Draw a sketch, or nothing."""
        self._sketch = sketch
        self.redraw()

    def redraw(self) -> None:
        """Draw the last sketch at the present zoom."""
        if self._viewer.dims.ndisplay != 2:  # the zoom changes just before the tool ends
            return
        layer, sketch = self.layer, self._sketch
        is_blank = sketch is None or not len(sketch.accepted) + len(sketch.live)
        if is_blank and not layer.nshapes:
            return
        # napari would rebuild the mesh three times for one change.
        with layer.events.blocker_all(), layer.block_thumbnail_update():
            if sketch is None or is_blank:
                layer.data = []
            else:
                self._put(sketch)
        layer.refresh(thumbnail=False, highlight=False, extent=False)

    def _put(self, sketch: Sketch) -> None:
        layer, axes = self.layer, list(sketch.plane.axes)
        screen_pixel = 1 / (self._viewer.scene.camera.zoom * self._pixel_sizes[axes])
        marker = np.zeros((len(_DIAMOND), layer.ndim))
        marker[:, axes] = MARKER_RADIUS * screen_pixel * _DIAMOND
        accepted, closing, live = (
            _marked(sketch.plane.to_data(sketch.accepted), sketch.anchors, marker),
            sketch.plane.to_data(sketch.closing),
            _marked(sketch.plane.to_data(sketch.live), np.arange(len(sketch.live))[-1:], marker),
        )
        # Three paths always, so each keeps its colour. A missing one hides under the cursor.
        stand_in = (live if len(live) else accepted)[-2:]
        paths = [path if len(path) > 1 else stand_in for path in (accepted, closing, live)]
        width = WIDTH * float(np.sqrt(screen_pixel.prod()))
        if not layer.nshapes:
            layer.add_paths(paths, edge_color=list(COLOURS), edge_width=width)
        else:
            if width != self._width:
                layer.edge_width = width
            layer.data = paths
        self._width = width


def _marked(path: np.ndarray, where: np.ndarray, marker: np.ndarray) -> np.ndarray:
    """Return the path with a small loop at some vertices: far quicker to draw than more shapes."""
    loops = (path[where, None] + marker[1:]).reshape(-1, path.shape[1])
    return np.insert(path, np.repeat(where + 1, len(marker) - 1), loops, axis=0)
