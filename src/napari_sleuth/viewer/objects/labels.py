"""A Labels layer that shows a table of objects, and passes brush strokes on to the table."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import shapely
from napari.layers import Image as ImageLayer
from napari.layers import Labels

from ...objects import Object, from_labels, paint
from ...objects.raster import Window
from ...progress import Progress, silent, track
from ..jobs import Job, Steps
from ..world import placement, transfer
from .grid import PLACEMENT, Slice, copy_placement
from .shapes import ShapesView

MOST_PIXELS = 2**31
PIXELS_A_STEP = 200_000
STROKES_WATCHED = 100  # as many as napari can undo

# The objects of each slice of the Labels layer, with their geometry in its pixels.
Painted = dict[Slice, dict[Object, shapely.Geometry]]
Stroke = tuple[tuple[np.ndarray, ...], np.ndarray]


def fits_in_memory(image: ImageLayer) -> bool:
    """Return whether a Labels layer may be made for an image."""
    return np.prod(image.level_shapes[0][: image.ndim], dtype=float) <= MOST_PIXELS


def new_labels(image: ImageLayer, name: str) -> Labels:
    """Return an empty Labels layer on the grid of an image, which is not in the viewer yet."""
    keywords = placement(image)
    del keywords["ndim"]
    return Labels(np.zeros(labels_shape(image), np.int32), name=name, **keywords)


def labels_shape(image: ImageLayer) -> tuple[int, ...]:
    """Return the shape of an image's Labels layer, or raise an error if it would be too large."""
    if not fits_in_memory(image):
        raise ValueError(
            f"A Labels layer for “{image.name}” would exceed {MOST_PIXELS:,} pixels. "
            "Save the outlines as GeoJSON instead, or crop the image."
        )
    return tuple(int(length) for length in image.level_shapes[0][: image.ndim])


class LabelsView:
    """Paints the accepted objects of a `ShapesView`, each with its `number`.

    Labels that came from elsewhere are left alone, except under the objects.
    """

    def __init__(self, layer: Labels, source: ShapesView) -> None:
        if layer.multiscale:
            raise ValueError(f"“{layer.name}” is multiscale, and napari cannot paint on it.")
        self.layer, self._source, self._table = layer, source, source.objects
        self._painted: Painted = {}
        self._brushed: deque[tuple[Slice, Window]] = deque(maxlen=STROKES_WATCHED)
        self._busy = self._awaiting = False
        image = source.grid.layer
        basis = np.vstack([np.zeros(image.ndim), np.eye(image.ndim)])
        self._aligned = layer.ndim == image.ndim and np.allclose(
            transfer(basis, image, layer), basis
        )
        self._table.changed.connect(self.update)
        self._table.thresholds_changed.connect(self.update)
        source.remove_with_table(layer)
        # The layer keeps its view alive.
        layer.events.paint.connect(partial(LabelsView._on_paint, self))
        layer.events.set_data.connect(self._read)
        layer.events.labels_update.connect(self._on_update)
        for name in PLACEMENT if self._aligned else ():
            image.events[name].connect(self._follow)

    def shows(self, source: ShapesView) -> bool:
        """Return whether these are the objects that it paints."""
        return source.objects is self._table

    def filling(self) -> Job:
        """Return the job that paints every object afresh, as one step of the layer's undo."""
        before, after = self._painted, self._locate()

        def finish(plan: tuple[set[int], list[Stroke]]) -> Steps:
            if self._painted is not before or self._locate() != after:  # edited meanwhile
                plan = self._plan(self._painted, self._locate())
            taken, strokes = plan
            if taken:
                self._renumber(taken)
                _, strokes = self._plan(self._painted, self._locate())
            self._painted, self._busy = self._locate(), True
            try:
                with self.layer.block_history():
                    for pixels, values in strokes:
                        self.layer.data_setitem(pixels, values, refresh=False)
                        yield
                self.layer.refresh()
            finally:
                self._busy = False
            self.update()
            return self.layer

        return Job(partial(self._plan, before, after), finish)

    def _plan(
        self, before: Painted, after: Painted, progress: Progress = silent
    ) -> tuple[set[int], list[Stroke]]:
        """Return the labels that came from elsewhere, and the strokes that paint all objects."""
        data = self.layer.data
        whole = {where: _whole(data, where) for where in (*before, *after)}
        others = np.array(data)
        for where in track(list(before), "Filling", progress):
            plane = others[where.key]
            plane[plane == _raster(before[where], whole[where])] = 0
        taken = set(np.unique(others[others > 0]).tolist())
        return taken, list(self._strokes(before, after, whole.items(), progress))

    def _locate(self) -> Painted:
        grid, located = self._source.grid, defaultdict[Slice, dict](dict)
        for where, members in grid.slices(self._table.accepted()).items():
            geometries = [each.geometry for each in members]
            if not self._aligned:
                basis = where.to_data([(0, 0), (1, 0), (0, 1)])
                basis = transfer(basis, grid.layer, self.layer, self._source.world)
                where = Slice.through(basis, (self.layer.ndim - 2, self.layer.ndim - 1))
                origin, *ends = basis[:, where.axes]
                move = partial(lambda a, b, points: points @ a + b, ends - origin, origin)
                geometries = shapely.transform(geometries, move)
            if all(0 <= at < n for at, n in zip(where.index, self.layer.data.shape, strict=True)):
                located[where] |= zip(members, geometries, strict=True)
        return dict(located)

    def _strokes(
        self,
        before: Painted,
        after: Painted,
        windows: Iterable[tuple[Slice, Window]],
        progress: Progress = silent,
    ) -> Iterator[Stroke]:
        """Yield the pixels that must change in some windows, and their new labels."""
        data = self.layer.data
        highest = max((each.number for plane in after.values() for each in plane), default=0)
        if highest > np.iinfo(data.dtype).max:
            raise ValueError(f"“{self.layer.name}” holds {data.dtype}, too small for more labels.")
        for where, window in track(list(dict(windows).items()), "Filling", progress):
            old, new = (_raster(painted.get(where, {}), window) for painted in (before, after))
            now = np.asarray(data[where.key][window])
            changed = np.argwhere(((new > 0) | (now == old)) & (new != now))
            for start in range(0, len(changed), PIXELS_A_STEP):
                part = changed[start : start + PIXELS_A_STEP]
                pixels = where.to_data(part + [axis.start for axis in window]).astype(int)
                yield tuple(pixels.T), new[tuple(part.T)].astype(data.dtype)

    def _renumber(self, taken: set[int]) -> None:
        """Give other numbers to the objects whose own are labels from elsewhere."""
        table = self._table
        clashing = sorted(taken & {each.number for each in table})
        table.last_id = max([table.last_id, *taken])
        fresh = dict(zip(clashing, range(table.last_id + 1, 2**31), strict=False))
        table.last_id += len(fresh)
        self._busy = True
        with table.history.unrecorded():
            table.edit(replace(x, whole=fresh[x.number]) for x in table if x.number in fresh)
        self._busy = False

    def update(self) -> None:
        """Paint what has changed, outside the layer's undo."""
        if self._busy:
            return
        before, after, windows = self._painted, self._locate(), []
        for where in {*before, *after}:
            old, new = before.get(where, {}), after.get(where, {})
            if changed := [(old | new)[each] for each in old.keys() ^ new.keys()]:
                windows.append((where, _around(changed, self.layer.data, where)))
        strokes, self._painted = list(self._strokes(before, after, windows)), after
        for pixels, values in strokes:
            self.layer.data[pixels] = values
        if strokes:
            self.layer.refresh()

    def _on_paint(self, event: Any) -> None:
        if self._busy or not self._aligned:
            return
        axes = self._source.grid.axes
        for key, *_ in event.value:
            # Either a box, or the coordinates of each pixel.
            spans = [np.arange(k.start, k.stop) if isinstance(k, slice) else k for k in key]
            if all(map(np.size, spans)):
                box = [slice(int(np.min(span)), int(np.max(span)) + 1) for span in spans]
                ranges = [[0] if n in axes else range(x.start, x.stop) for n, x in enumerate(box)]
                for index in np.stack(np.meshgrid(*ranges), -1).reshape(-1, len(box)).tolist():
                    self._brushed.append((Slice(axes, tuple(index)), (box[axes[0]], box[axes[1]])))
        # A drag is announced once it is over, but a console line's stroke before it is made.
        painted = self._painted
        self._read()
        self._awaiting = self._painted is painted

    def _on_update(self, _: object) -> None:
        if self._awaiting:
            self._awaiting = False
            self._read()

    def _read(self, _: object = None) -> None:
        """Edit the objects where a brush, or the undoing of one, has changed their pixels."""
        if self._busy or not self._brushed:
            return
        boxes = defaultdict(list)
        for where, (rows, columns) in self._brushed:
            boxes[where].append(shapely.box(rows.start, columns.start, rows.stop, columns.stop))
        put, gone = [], []
        for where, brushed in boxes.items():
            window, painted = _around(brushed, self.layer.data, where), self._painted.get(where, {})
            old, now = _raster(painted, window), np.asarray(self.layer.data[where.key][window])
            corner = np.array([axis.start for axis in window])
            lost, gained = (from_labels(np.where(old != now, x, 0)) for x in (old, now))
            numbered, nothing = {each.number: each for each in painted}, shapely.Polygon()
            for number in {*lost, *gained}:
                less, more = shapely.transform(
                    [x.get(number, nothing) for x in (lost, gained)], corner.__add__
                )
                each = numbered.get(number) or Object(
                    nothing, whole=number, **self._source.grid.place(where)
                )
                parts = shapely.get_parts((each.geometry - less) | more)
                # What is left of an edge that ran between the centres of pixels.
                parts = parts[~shapely.is_empty(shapely.buffer(parts, -0.4))]
                if len(parts):
                    put.append(each.redrawn(shapely.union_all(parts)))
                elif each.id:
                    gone.append(each.id)
        if not put and not gone:
            return
        table, self._busy = self._table, True
        table.last_id = max([table.last_id, *(each.whole for each in put)])
        try:
            with table.history.step("Paint"):
                table.edit(put)
                table.delete(gone)
        finally:
            self._painted, self._busy = self._locate(), False

    def _follow(self, _: object) -> None:
        copy_placement(self._source.grid.layer, self.layer)


def _raster(painted: dict[Object, shapely.Geometry], window: Window) -> np.ndarray:
    shape = window[0].stop, window[1].stop
    return paint(painted.values(), shape, window, [each.number for each in painted])


def _whole(data: Any, where: Slice) -> Window:
    return slice(0, data.shape[where.axes[0]]), slice(0, data.shape[where.axes[1]])


def _around(geometries: list[shapely.Geometry], data: Any, where: Slice) -> Window:
    size = np.take(data.shape, where.axes)
    corners = shapely.total_bounds(geometries).reshape(2, 2) + np.array([[-1], [2]])
    rows, columns = map(slice, *corners.clip(0, size).astype(int).tolist())
    return rows, columns
