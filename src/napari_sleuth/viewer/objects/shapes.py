"""A Shapes layer that shows a table of objects, and passes edits of its own on to the table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any
from weakref import ref

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Shapes
from psygnal import Signal

from ...objects import Object, Objects
from ..jobs import SHAPES_A_STEP, Steps
from ..world import screen_map, slider_point, transfer
from .edits import Edits, Row, adopted, edits_of
from .features import OUTLINES, column_names, to_features
from .grid import PLACEMENT, Grid, copy_placement


class ShapesView:
    """Keeps a Shapes layer and a table of objects in step. Shapes that it has become objects.

    Parameters
    ----------
    layer, grid, objects
        The layer, the pixels that the objects count, and the table.
    viewer
        Tells the slice of shapes that have fewer axes than their image.
    columns
        The feature that shows each field, as in `features.OUTLINES`.
    shows
        Which objects are drawn. By default, those that are accepted or marked wrong.
    style
        The edge and face colour of an object. By default the layer's own are used.
    by_hand
        The fields of an object that the user draws or moves with napari's tools.
    most
        How many guesses are drawn, best first.
    """

    replaced = Signal()
    """Another table has taken the place of the one that it showed."""
    role = ""
    """What a tool made the layer for, such as "outlines". Empty for the user's own."""

    def __init__(
        self,
        layer: Shapes,
        grid: Grid,
        objects: Objects,
        viewer: ViewerModel | None = None,
        *,
        columns: Mapping[str, str] = OUTLINES,
        shows: Callable[[Object], bool] | None = None,
        style: Callable[[Object], tuple[str, str]] | None = None,
        by_hand: Mapping[str, Any] | None = None,
        most: int | None = None,
    ) -> None:
        self.layer, self.grid, self._objects = layer, grid, objects
        self.shows, self.style, self.most = shows, style, most
        self._viewer = ref(viewer) if viewer is not None else lambda: None
        self._names, self._by_hand = column_names(layer, columns), dict(by_hand or {})
        self._rows: list[Row] = []
        self._styles: dict[int, Any] = {}
        self._features, self._relation = layer.features.copy(), self._relate()
        self._quiet = self._deferred = self._unsettled = False
        # The layer keeps its view alive, and not the other way round.
        layer.events.data.connect(partial(ShapesView._on_data, self))
        layer.events.features.connect(self._on_features)
        layer.events.highlight.connect(self._on_highlight)
        for name in PLACEMENT:
            layer.events[name].connect(self._on_placement)
        self._listen()
        if layer.nshapes:
            with objects.history.unrecorded():
                self._commit(adopted(layer, self._names, self._read))
        else:
            self.draw()

    @property
    def viewer(self) -> ViewerModel | None:
        """The viewer of the layer, if that is known."""
        return self._viewer()

    @property
    def world(self) -> tuple[float, ...]:
        """A position in the viewer, for the axes that a layer lacks."""
        layer = self.grid.layer
        own = layer.data_to_world(np.zeros(layer.ndim))
        point = () if self.viewer is None else slider_point(self.viewer, layer)
        return (*[0.0] * self.layer.ndim, *own[: max(len(own) - len(point), 0)], *point)

    @property
    def objects(self) -> Objects:
        """The table, with any changes to the layer that napari sent no word of."""
        self.read()
        return self._objects

    @property
    def shown(self) -> list[Object]:
        """The object of each of the layer's shapes."""
        self.read()
        return [row.each for row in self._rows]

    def show(self, objects: Objects, grid: Grid, viewer: ViewerModel | None = None) -> None:
        """Show another table, or the same on another grid."""
        self._viewer = ref(viewer) if viewer is not None else self._viewer
        if objects is not self._objects:
            self._listen(False)
            self._objects, self.grid, self._relation = objects, grid, None
            self._listen()
            self._erase(range(len(self._rows)))
            self._relation = self._relate()
            self.replaced.emit()
        elif grid != self.grid:
            self.read()
            self.grid, self._relation = grid, None
        self._on_placement()

    def remove_with_table(self, layer: Layer) -> None:
        """Have a layer that shows the same objects leave the viewer, when they are replaced."""

        def remove() -> None:
            self.replaced.disconnect(remove)
            if self.viewer is not None and layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

        self.replaced.connect(remove)

    def follow_image(self, event: Any) -> None:
        """Give the layer the placement that its image has just been given."""
        if (image := self.grid.layer) is event.source:
            with self._quietly():
                copy_placement(image, self.layer)
            self._on_placement()

    def rename_class(self, old: str, new: str) -> None:
        """Give the objects of one class another."""
        self.objects.update([each.id for each in self.objects if each.label == old], label=new)

    def refresh(self, _: object = None) -> None:
        """Take in the layer's edits, and show the table's with their present lengths and areas."""
        self.read()
        self.draw()

    def read(self) -> None:
        """Take the changes to the layer's shapes and features into the table, as one edit."""
        if self._quiet or self._unsettled:
            return
        table = self._objects
        # An edit is of the object as it is now, which the layer may not show yet.
        rows = [_latest(row, table) for row in self._rows]
        edits = edits_of(self.layer, rows, self._features, self._names, self._read, self._by_hand)
        if edits is not None:
            self._commit(edits)

    def draw(self) -> None:
        """Bring the layer up to date."""
        while self.draw_some(None):
            pass

    def draw_some(self, count: int | None = SHAPES_A_STEP) -> bool:
        """Bring the layer a step nearer to the table, and return whether there is more to do."""
        if self._unsettled and self.layer.nshapes != len(self._rows):
            return False  # the user is drawing, and the end of that calls this again
        wanted = self._wanted()
        stale = [
            n
            for n, row in enumerate(self._rows)
            if row.each.id not in wanted or not _same_shape(row.each, wanted[row.each.id])
        ]
        looks = {self._rows[n].each.id: n for n in stale if self.style is None}
        colours = self.layer.edge_color.copy(), self.layer.face_color.copy()
        changes = bool(stale) or len(wanted) > len(self._rows)
        with self._quietly(), self._redrawn_once() if changes else nullcontext():
            self._erase(stale)
            self._rows = [row._replace(each=wanted.pop(row.each.id)) for row in self._rows]
            new = list(wanted.values())[:count]
            if new:
                current = self.layer.current_edge_color, self.layer.current_face_color
                own = [
                    tuple(c[looks[x.id]] for c in colours) if x.id in looks else current
                    for x in new
                ]
                self._add(new, own if self.style is None else [*map(self.style, new)])
            self._show_fields()
        return len(wanted) > len(new)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Leave the changes made in a block undrawn, for `drawing` or `draw_some` to show."""
        self.read()
        self._deferred = True
        try:
            yield
        finally:
            self._deferred = False

    def drawing(self) -> Steps:
        """Bring the layer up to date, in steps between which the window can answer."""
        while self.draw_some(SHAPES_A_STEP // 2):
            yield

    def _wanted(self) -> dict[int, Object]:
        accepts = self._objects.thresholds.accepts
        shows = self.shows or (lambda each: each.verdict == "wrong" or accepts(each))
        wanted = {each.id: each for each in self._objects if shows(each)}
        if self.most is not None and len(wanted) > self.most:
            guesses = sorted((x for x in wanted.values() if x.is_guess), key=lambda x: -x.score)
            for each in guesses[self.most :]:
                del wanted[each.id]
        return wanted

    def _read(self, data: Sequence[np.ndarray], kinds: Sequence[str]) -> list[Object]:
        return self.grid.read(data, kinds, self.layer, self.world)

    def _commit(self, edits: Edits) -> None:
        """Edit the table, and note which object each shape now is."""
        table, layer = self._objects, self.layer
        table.last_id = max([table.last_id, *(each.whole for each in edits.put.values())])
        try:
            with self._quietly(), table.history.step("Edit shapes"):
                put = dict(zip(edits.put, table.edit(edits.put.values()), strict=True))
                table.delete([id for id in edits.gone if id in table])
        except Exception:  # the edit could not be saved, so it must not seem to have been
            self._rows = []
            self._erase(range(layer.nshapes))
            raise
        else:
            now, shapes = (
                edits.kept | put,
                enumerate(zip(layer.data, layer.shape_type, strict=True)),
            )
            self._rows = [Row(now[n], data.copy(), kind) for n, (data, kind) in shapes]
        finally:
            self.draw()

    def _erase(self, rows: Sequence[int]) -> None:
        if not rows:
            return
        with self._quietly():
            self.layer.selected_data = set()
            self.layer.remove(list(rows))
            gone = set(rows)
            self._rows = [row for n, row in enumerate(self._rows) if n not in gone]
        self._features = self.layer.features.copy()

    def _add(self, objects: list[Object], colours: list[Any]) -> None:
        layer, viewer = self.layer, self.viewer
        width = layer.current_edge_width
        if viewer is not None:  # an outline drawn from afar would be too thin to see
            width = max(width, 1 / np.linalg.norm(screen_map(viewer, layer), axis=1)[-2:].mean())
        with self._flat():
            layer.add(
                self.grid.write(objects, layer, self.world),
                shape_type=[each.kind for each in objects],
                edge_width=width,
                edge_color=[edge for edge, _ in colours],
                face_color=[face for _, face in colours],
            )
        added = zip(objects, layer.data[len(self._rows) :], strict=True)
        self._rows += [Row(each, data.copy(), each.kind) for each, data in added]
        self._styles |= {each.id: colour for each, colour in zip(objects, colours, strict=True)}

    def _show_fields(self) -> None:
        layer, shown = self.layer, [row.each for row in self._rows]
        features = to_features(shown, self.grid, self._names, layer.features)
        if not features.equals(layer.features):
            defaults = layer.feature_defaults.reindex(index=[0], columns=features.columns)
            layer.features = features
            blank = {name: 0 for name in features if features[name].dtype.kind in "iub"}
            layer.feature_defaults = defaults.fillna(blank)
        self._features = layer.features.copy()
        if self.style is not None:
            styles = {each.id: self.style(each) for each in shown}
            # Only those that have changed, so that colours which the user chose stay.
            if rows := [n for n, x in enumerate(shown) if self._styles.get(x.id) != styles[x.id]]:
                for part, name in enumerate(("edge_color", "face_color")):
                    colours = list(getattr(layer, name))
                    for n in rows:
                        colours[n] = styles[shown[n].id][part]
                    setattr(layer, name, colours)
            self._styles = styles
        self._on_selection()

    def _relate(self) -> Any:
        """Return the map from the layer's coordinates to the grid's, in a form to compare."""
        basis = np.vstack([np.zeros(self.layer.ndim), np.eye(self.layer.ndim)])
        mapped = transfer(basis, self.layer, self.grid.layer, self.world)
        return mapped[:, -self.layer.ndim :].round(6).tolist()

    def _listen(self, on: bool = True) -> None:
        table = self._objects
        self._styles = {}
        for signal, slot in (
            (table.changed, self._on_table),
            (table.thresholds_changed, self._on_table),
            (table.selection_changed, self._on_selection),
        ):
            signal.connect(slot) if on else signal.disconnect(slot)

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        quiet, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = quiet

    @contextmanager
    def _redrawn_once(self) -> Iterator[None]:
        """napari would rebuild the mesh and the thumbnail several times for each change."""
        layer = self.layer
        with layer.events.set_data.blocker(), layer.block_thumbnail_update():
            yield
        layer.refresh()

    @contextmanager
    def _flat(self) -> Iterator[None]:
        """napari cannot add a shape to a 2-D layer while it shows 3-D."""
        viewer = self.viewer
        if viewer is None or viewer.dims.ndisplay == 2 or self.layer.ndim > 2:
            yield
            return
        viewer.dims.ndisplay = 2
        yield
        viewer.dims.ndisplay = 3

    def _on_table(self, *_: object) -> None:
        if not (self._quiet or self._deferred):
            self.refresh()

    def _on_data(self, event: Any) -> None:
        if not self._quiet:
            # Before a change is complete, the layer's features do not match its shapes.
            starts = str(event.action).endswith("ing")
            self._unsettled &= starts
            self.read()
            self._unsettled = starts

    def _on_features(self, _: object) -> None:
        self.read()

    def _on_placement(self, _: object = None) -> None:
        if self._quiet:
            return
        if (relation := self._relate()) != self._relation:
            self._relation, rows = relation, self._rows
            moved = self._read([row.vertices for row in rows], [row.kind for row in rows])
            with self._objects.history.unrecorded():
                self._commit(Edits({}, {n: rows[n].each.at(x) for n, x in enumerate(moved)}, []))
        self._on_table()

    def _on_highlight(self, _: object) -> None:
        if not (self._quiet or self._unsettled) and self.layer.nshapes == len(self._rows):
            shown = {row.each.id for row in self._rows}
            chosen = {self._rows[n].each.id for n in self.layer.selected_data if n < len(shown)}
            if chosen != self._objects.selected & shown:
                self._objects.selected = chosen

    def _on_selection(self) -> None:
        selected = self._objects.selected
        rows = {n for n, row in enumerate(self._rows) if row.each.id in selected}
        if rows != set(self.layer.selected_data) and not self.layer.mode.startswith("add"):
            with self._quietly():
                self.layer.selected_data = rows


def _latest(row: Row, table: Objects) -> Row:
    now = table.get(row.each.id) or row.each
    return row._replace(each=now) if now is not row.each and _same_shape(now, row.each) else row


def _same_shape(first: Object, second: Object) -> bool:
    same_place = (first.plane, first.channel) == (second.plane, second.channel)
    return same_place and first.geometry is second.geometry and first.kind == second.kind
