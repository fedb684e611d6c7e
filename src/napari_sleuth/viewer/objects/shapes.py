"""A Shapes layer that shows a table of objects, and passes edits of its own on to the table."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from weakref import ref

import numpy as np
from napari.components import ViewerModel
from napari.layers import Shapes

from ...objects import Object, Objects
from ..jobs import SHAPES_A_STEP, Steps
from ..world import screen_map, slider_point, transfer
from .features import OUTLINES, column_names, from_features, to_features
from .grid import PLACEMENT, Grid, copy_placement


class _Row(NamedTuple):
    """An object, and its shape as the layer last had it."""

    each: Object
    vertices: np.ndarray
    kind: str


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
        self._rows: list[_Row] = []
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
            self._adopt()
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
        elif grid != self.grid:
            self.read()
            self.grid, self._relation = grid, None
        self._on_placement()

    def follow_image(self, event: Any) -> None:
        """Give the layer the placement that its image has just been given."""
        if (image := self.grid.layer) is event.source:
            with self._quietly():
                copy_placement(image, self.layer)
            self._on_placement()

    def rename_class(self, old: str, new: str) -> None:
        """Give the objects of one class another."""
        self.objects.update([each.id for each in self.objects if each.label == old], label=new)

    def remeasure(self, _: object = None) -> None:
        """Show lengths and areas in the pixel size that the image has now."""
        self.read()
        self.draw()

    def read(self) -> None:
        """Take the changes to the layer's shapes and features into the table, as one edit."""
        if self._quiet or self._unsettled:
            return
        layer, old = self.layer, self._rows
        data, kinds = layer.data, layer.shape_type
        origins, altered = _origins(old, data, kinds)
        in_order = origins == [*range(len(old))]
        if in_order and not altered and layer.features.equals(self._features):
            return
        features = layer.features.reindex(range(len(data))).to_dict("records") or [{}] * len(data)
        before = self._features.to_dict("records") or [{}] * len(old)
        shapes = self.grid.read(
            [data[n] for n in altered], [kinds[n] for n in altered], layer, self.world
        )
        put: dict[int, Object] = {}
        for n, each in zip(altered, shapes, strict=True):
            if (origin := origins[n]) is None:
                fields = from_features(features[n], self._names)
                fields = {"label": fields["label"], "properties": fields["properties"]}
                put[n] = replace(each, **fields, **self._by_hand)
            else:
                was = old[origin].each
                same_count = len(data[n]) == len(old[origin].vertices)
                fields = {"maker": "user", "anchors": was.anchors if same_count else ()}
                fields |= {} if was.verdict else self._by_hand
                put[n] = was.at(each, **fields)
        # Features stay in their rows when data is assigned, so only in order are they an edit.
        for n in range(len(old)) if in_order else ():
            was, now = (from_features(row, self._names) for row in (before[n], features[n]))
            if edits := {k: v for k, v in now.items() if k != "score" and _differ(v, was.get(k))}:
                each = put.get(n, old[n].each)
                vouched = {"verdict": "right"} if each.is_guess and "label" in edits else {}
                put[n] = replace(each, **vouched | edits)
        gone = [old[n].each.id for n in {*range(len(old))} - {*origins}]
        kept = [None if origin is None else old[origin].each for origin in origins]
        self._commit(kept, put, gone)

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
        self._erase(stale)
        self._rows = [row._replace(each=wanted.pop(row.each.id)) for row in self._rows]
        new = list(wanted.values())[:count]
        with self._quietly():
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

    def _adopt(self) -> None:
        layer = self.layer
        shapes = self.grid.read(layer.data, layer.shape_type, layer, self.world)
        features = layer.features.to_dict("records") or [{}] * len(shapes)
        put, taken = {}, set()
        for n, (each, row) in enumerate(zip(shapes, features, strict=True)):
            each = replace(each, **from_features(row, self._names))
            # One object has one outline in each plane. A second is a copy, and another object.
            put[n] = replace(each, whole=0) if (each.whole, each.plane) in taken else each
            taken.add((each.whole, each.plane))
        table = self._objects
        table.last_id = max(table.last_id, *(each.whole for each in put.values()))
        with table.history.unrecorded():
            self._commit([None] * len(put), put, [])

    def _commit(self, kept: list[Any], put: dict[int, Object], gone: list[int]) -> None:
        """Edit the table, and note which object each shape now is."""
        table = self._objects
        try:
            with self._quietly(), table.history.step("Edit shapes"):
                for n, each in zip(put, table.edit(put.values()), strict=True):
                    kept[n] = each
                table.delete(id for id in gone if id in table)
        except Exception:  # the edit could not be saved, so it must not seem to have been
            self._erase(range(self.layer.nshapes))
            raise
        else:
            data, kinds = self.layer.data, self.layer.shape_type
            self._rows = [_Row(x, d.copy(), k) for x, d, k in zip(kept, data, kinds, strict=True)]
        finally:
            self.draw()

    def _erase(self, rows: Sequence[int]) -> None:
        if not rows:
            return
        with self._quietly():
            self.layer.selected_data = set()
            # Older napari removes shapes one at a time, which takes longer than adding the rest.
            if len(rows) == self.layer.nshapes or len(rows) > SHAPES_A_STEP:
                self.layer.data, self._rows = [], []
                self.layer.features = self.layer.features[:0]
            else:
                self.layer.remove(list(rows))
                self._rows = [row for n, row in enumerate(self._rows) if n not in rows]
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
        self._rows += [_Row(each, data.copy(), each.kind) for each, data in added]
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
        self._styles: dict[int, Any] = {}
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
            self.draw()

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
            data, kinds = [row.vertices for row in rows], [row.kind for row in rows]
            moved = self.grid.read(data, kinds, self.layer, self.world)
            put = {n: rows[n].each.at(each) for n, each in enumerate(moved)}
            with self._objects.history.unrecorded():
                self._commit([None] * len(rows), put, [])
        self.draw()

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


def _origins(
    rows: list[_Row], data: list[np.ndarray], kinds: list[str]
) -> tuple[list[int | None], list[int]]:
    """Return the earlier row of each shape, or None for a new one, and which have changed."""
    earlier = defaultdict(list)
    for n, row in enumerate(rows):
        earlier[row.vertices.tobytes()].append(n)
    origins: list[int | None] = [
        same.pop(0) if (same := earlier.get(shape.tobytes())) else None for shape in data
    ]
    altered = [n for n, at in enumerate(origins) if at is None or rows[at].kind != kinds[n]]
    unknown = [n for n, at in enumerate(origins) if at is None]
    if len(unknown) == len(left := sorted({*range(len(rows))} - {*origins})):
        for n, at in zip(unknown, left, strict=True):
            origins[n] = at
    return origins, altered


def _same_shape(first: Object, second: Object) -> bool:
    same_place = (first.plane, first.channel) == (second.plane, second.channel)
    return same_place and first.geometry is second.geometry and first.kind == second.kind


def _differ(first: Any, second: Any) -> bool:
    return repr(first) != repr(second)
