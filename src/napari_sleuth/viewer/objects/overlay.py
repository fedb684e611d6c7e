"""Thousands of outlines, drawn at once. A Shapes layer takes a millisecond for each."""

from collections.abc import Callable
from functools import partial

import numpy as np
import shapely
from napari.components import ViewerModel
from napari.layers import Vectors
from napari.utils.color import ColorArray

from ...objects import Object, Objects
from ..planes import Plane
from ..workspace import Workspace
from ..world import placement, screen_map
from .classes import Classes
from .grid import PLACEMENT, Grid, copy_placement

WIDTH = 1.5  # screen pixels
SPARE = 10  # one vector in so many is kept in reserve
SELECTED = "#ffffff"


class Overlay:
    """A Vectors layer that shows a table of objects. It is edited through the table alone.

    By default it shows those that are accepted or marked wrong; `shows` narrows them down.
    """

    def __init__(
        self,
        viewer: ViewerModel,
        plane: Plane,
        objects: Objects,
        name: str = "found",
        shows: Callable[[Object], bool] = lambda _: True,
    ) -> None:
        self.grid, self.objects, self._shows = Grid.of(plane), objects, shows
        self._workspace = Workspace.of(viewer)
        self._classes = self._workspace.part(Classes)
        self.layer = Vectors(name=name, vector_style="line", opacity=1, **placement(plane.layer))
        self._owners = np.empty(0, int)
        viewer.scene.camera.events.zoom.connect(self._on_zoom)
        self._classes.changed.connect(self._colour)
        # The layer keeps its view alive.
        self.layer.events.visible.connect(partial(Overlay._on_zoom, self))
        self.show(objects, self.grid)
        viewer.add_layer(self.layer)

    @property
    def shown(self) -> list[Object]:
        """The objects that are drawn."""
        return [self.objects[id] for id in np.unique(self._owners).tolist()]

    def show(self, objects: Objects, grid: Grid) -> None:
        """Show another table, on an image with as many axes."""
        for table, act in ((self.objects, "disconnect"), (objects, "connect")):
            getattr(table.changed, act)(self.draw)
            getattr(table.thresholds_changed, act)(self.draw)
            getattr(table.selection_changed, act)(self._colour)
        self.objects, self.grid = objects, grid
        for name in PLACEMENT:
            grid.layer.events[name].connect(self._follow)
        self._follow()
        self.draw()

    def draw(self) -> None:
        """Bring the layer up to date."""
        accepts = self.objects.thresholds.accepts
        shown = [x for x in self.objects if (x.verdict == "wrong" or accepts(x)) and self._shows(x)]
        vectors, owners = [np.empty((0, 2, self.layer.ndim))], [np.empty(0, int)]
        for where, members in self.grid.slices(shown).items():
            geometries = np.array([each.geometry for each in members], object)
            areas = shapely.get_dimensions(geometries) == 2
            geometries[areas] = shapely.boundary(geometries[areas])
            lines, of_object = shapely.get_parts(geometries, return_index=True)
            points, of_line = shapely.get_coordinates(lines, return_index=True)
            joined, data = of_line[1:] == of_line[:-1], where.to_data(points)
            vectors.append(np.stack([data[:-1], np.diff(data, axis=0)], axis=1)[joined])
            owners.append(np.array([x.id for x in members])[of_object][of_line[1:][joined]])
        self._owners = np.concatenate(owners)
        self._put(np.concatenate(vectors))
        self._colour()

    def _put(self, vectors: np.ndarray) -> None:
        """Write over the layer's data if they fit: assigning them takes 30 ms for a thumbnail."""
        count, data = len(vectors), self.layer.data
        fits = count <= len(data) <= count + 2 * count // SPARE
        if not fits:
            data = np.empty((count + count // SPARE, *vectors.shape[1:]))
        # The spare vectors have no length.
        data[:count], data[count:] = vectors, vectors[-1:] * [[1], [0]]
        if not fits:
            with self.layer.events.set_data.blocker():
                self.layer.data = data

    def _colour(self) -> None:
        ids, of_vector = np.unique(self._owners, return_inverse=True)
        selected, style = self.objects.selected, self._classes.style
        with self._classes.changed.blocked():
            names = [SELECTED if x in selected else style(self.objects[x])[0] for x in ids.tolist()]
        if names:
            palette, of_object = np.unique(names, return_inverse=True)
            colours = np.zeros((len(self.layer.data), 4), np.float32)
            colours[: len(of_vector)] = ColorArray(palette.tolist())[of_object[of_vector]]
            with self.layer.events.edge_color.blocker():
                self.layer.edge_color = colours
        self.layer.refresh(thumbnail=False)

    def _follow(self, _: object = None) -> None:
        copy_placement(self.grid.layer, self.layer)
        self._on_zoom()

    def _on_zoom(self, _: object = None) -> None:
        steps = screen_map(self._workspace.viewer, self.layer)[list(self.grid.axes)]
        width = WIDTH / np.linalg.norm(steps, axis=1).mean()
        # A new width rebuilds the mesh, so small zooms keep the old one.
        if not 0.7 < width / self.layer.edge_width < 1.4:
            self.layer.edge_width = width
