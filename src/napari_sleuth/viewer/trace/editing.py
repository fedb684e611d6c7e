"""The editing tool: drag, insert and remove a finished contour's anchors."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import shapely
from napari.layers import Shapes

from ...images.blocks import cached
from ...livewire.contours import Contour
from ...livewire.editing import insert_anchor, reroute
from ...objects import Object
from ...progress import Progress
from ..planes import Plane
from ..world import transfer
from .contours import objects_on, to_contour, to_object
from .pointer import GRAB_RADIUS, Pointer, is_drag
from .preview import Sketch
from .tool import MouseTool


class _Grip(NamedTuple):
    """The nearest outline, its anchor under the pointer, and whether the pointer is on it."""

    each: Object
    contour: Contour
    anchor: int | None
    on_line: bool


class EditTool(MouseTool):
    """Shows the anchors of the contour nearest the cursor, and re-routes it as they change."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._last_pointer: Pointer | None = None
        self._dragging = False

    def _keys(self) -> dict[str, Callable[[], None]]:
        return {
            "Backspace": self._remove_anchor,
            "Delete": self._remove_anchor,
            "Escape": self._interrupt,
        }

    def _on_move(self, pointer: Pointer) -> None:
        self._last_pointer = pointer
        grip = self._grab(pointer)
        self._preview.show(grip and _sketch(pointer.plane, grip.contour))

    def _on_press(self, layer: Shapes, event: Any) -> Iterator[None]:
        start, pointer = np.array(event.pos), self._pointer(event)
        if pointer is None:
            return
        self._last_pointer = pointer
        if event.button == 2:
            self._remove_anchor()
            return
        if (grip := self._grab(pointer)) is None or event.button != 1 or not grip.on_line:
            return
        plane, (old, contour, anchor, _) = pointer.plane, grip
        if anchor is None:
            contour, anchor = insert_anchor(contour, plane.from_data(pointer.data))
        move = partial(self._reroute, plane, cached(plane.pixels), contour, anchor)

        self._dragging, layer.mouse_pan, moved = True, False, False
        yield
        while event.type == "mouse_move" and self._dragging:
            moved |= is_drag(start, event)
            if moved:
                self._worker.outdate()
                work = partial(move, self._pointer(event))
                self._worker.submit(work, lambda new: self._show(_sketch(plane, new)), preview=True)
                self._worker.wait(self._patience)
            yield
        if not self._dragging:
            return
        self._interrupt()
        if moved:
            self._change(plane, old, partial(move, self._pointer(event)))
        elif contour is not grip.contour:
            self._change(plane, old, lambda _: Contour.joined(contour.segments, contour.closed))

    def _on_double_click(self, layer: Shapes, event: Any) -> None:
        """Do nothing: the first click has done all there is to do."""

    def _interrupt(self) -> None:
        if self._dragging:
            self._dragging, self.target.mouse_pan = False, self.target.mode == "pan_zoom"
        self._worker.outdate()
        self._worker.submit(lambda _: None, self._show)

    def _remove_anchor(self) -> None:
        if (pointer := self._last_pointer) is None or self._dragging:
            return
        plane, grip = pointer.plane, self._grab(pointer)
        if grip is not None and grip.anchor is not None:
            work = partial(self._reroute, plane, plane.pixels, grip.contour, grip.anchor, None)
            self._change(plane, grip.each, work)

    def _grab(self, pointer: Pointer) -> _Grip | None:
        view, plane = self.view, pointer.plane
        objects = np.array(objects_on(view, plane), object)
        lines = np.array([each.geometry for each in objects], object)
        closed = shapely.get_dimensions(lines) == 2
        lines[closed] = shapely.boundary(lines[closed])
        # The wire makes one line, so it cannot edit an outline with holes or in parts.
        single = shapely.get_type_id(lines) == shapely.GeometryType.LINESTRING
        if not single.any():
            return None
        (own,) = transfer([pointer.data], plane.layer, view.grid.layer, view.world)
        point = shapely.Point(own[list(objects[0].across or view.grid.axes)])
        each = objects[single][shapely.distance(lines[single], point).argmin()]
        contour, point = to_contour(view, plane, each), shapely.Point(plane.from_data(pointer.data))
        foot = shapely.shortest_line(shapely.LineString(contour.line), point).coords[0]
        distances = pointer.distances(plane, np.vstack([contour.vertices[contour.anchors], foot]))
        anchor = int(distances[:-1].argmin()) if distances[:-1].min() <= GRAB_RADIUS else None
        return _Grip(each, contour, anchor, anchor is not None or distances[-1] <= GRAB_RADIUS)

    def _reroute(
        self,
        plane: Plane,
        pixels: Any,
        contour: Contour,
        anchor: int,
        pointer: Pointer | None,
        progress: Progress,
    ) -> Contour:
        progress("Searching", 0, 0)
        settings = self._settings
        wire = settings.wire(pixels)
        point = None if pointer is None else pointer.pixel(plane, wire, settings.snap)
        return reroute(wire, contour, anchor, point, settings.simplify, progress)

    def _change(self, plane: Plane, old: Object, work: Callable[[Progress], Contour]) -> None:
        def commit(new: Contour) -> None:
            if old.id in (table := self.view.objects):
                edited = to_object(self.view, plane, new, table[old.id])
                table.edit([edited], name="Edit anchors")
                self._show(_sketch(plane, new))

        self.message.emit("")
        self._worker.submit(work, commit)
        self._worker.wait(self._patience)


def _sketch(plane: Plane, contour: Contour) -> Sketch:
    return Sketch(plane, contour.line, contour.anchors)
