"""The editing tool: drag, insert and remove a finished contour's anchors."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import shapely
from napari.layers import Shapes

from ...images.blocks import cached
from ...livewire.contours import Contour
from ...livewire.editing import insert_anchor, reroute
from ...progress import Progress
from ..planes import Plane
from .pointer import GRAB_RADIUS, Pointer, is_drag
from .preview import Sketch
from .shapes import contours_on, replace_contour
from .tool import MouseTool


class EditTool(MouseTool):
    """Shows the anchors of the contour nearest the cursor, and re-routes it as they change."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._found: tuple[Plane, list[Contour], np.ndarray] | None = None
        self._last_pointer: Pointer | None = None
        self._history: list[tuple[Plane, Contour, Contour]] = []
        self._dragging = False
        self.listen(self.target.events.data, self._forget_contours)

    def undo(self) -> None:
        """Take the last edit back."""
        if self._history:
            plane, old, new = self._history.pop()
            replace_contour(self.viewer, self.target, plane, new, old)
            self._preview.show(_sketch(plane, old))

    def _keys(self) -> dict[str, Callable[[], None]]:
        return {
            "Backspace": self._remove_anchor,
            "Delete": self._remove_anchor,
            "Escape": self._interrupt,
            "Control-Z": self.undo,
        }

    def _on_move(self, pointer: Pointer) -> None:
        self._last_pointer = pointer
        contour, _, _ = self._grab(pointer)
        self._preview.show(None if contour is None else _sketch(pointer.plane, contour))

    def _on_press(self, layer: Shapes, event: Any) -> Iterator[None]:
        start, pointer = np.array(event.pos), self._pointer(event)
        if pointer is None:
            return
        self._last_pointer = pointer
        if event.button == 2:
            self._remove_anchor()
            return
        old, anchor, on_line = self._grab(pointer)
        if old is None or event.button != 1 or not on_line:
            return
        plane, contour = pointer.plane, old
        if anchor is None:
            contour, anchor = insert_anchor(old, plane.from_data(pointer.data))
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
        elif contour is not old:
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
        plane, (contour, anchor, _) = pointer.plane, self._grab(pointer)
        if contour is not None and anchor is not None:
            work = partial(self._reroute, plane, plane.pixels, contour, anchor, None)
            self._change(plane, contour, work)

    def _grab(self, pointer: Pointer) -> tuple[Contour | None, int | None, bool]:
        """Return the nearest contour, its anchor under the pointer, and if the pointer is on it."""
        plane = pointer.plane
        if self._found is None or self._found[0] != plane:
            contours = [contour for _, contour in contours_on(self.viewer, self.target, plane)]
            self._found = plane, contours, np.array([shapely.LineString(c.line) for c in contours])
        _, contours, lines = self._found
        if not contours:
            return None, None, False
        point = shapely.Point(plane.from_data(pointer.data))
        nearest = shapely.distance(lines, point).argmin()
        contour, foot = contours[nearest], shapely.shortest_line(lines[nearest], point).coords[0]
        distances = pointer.distances(plane, np.vstack([contour.vertices[contour.anchors], foot]))
        anchor = int(distances[:-1].argmin()) if distances[:-1].min() <= GRAB_RADIUS else None
        return contour, anchor, anchor is not None or distances[-1] <= GRAB_RADIUS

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

    def _change(self, plane: Plane, old: Contour, work: Callable[[Progress], Contour]) -> None:
        def commit(new: Contour) -> None:
            if replace_contour(self.viewer, self.target, plane, old, new):
                self._history.append((plane, old, new))
                self._show(_sketch(plane, new))

        self.message.emit("")
        self._worker.submit(work, commit)
        self._worker.wait(self._patience)

    def _forget_contours(self, event: Any) -> None:
        self._found = None


def _sketch(plane: Plane, contour: Contour) -> Sketch:
    return Sketch(plane, contour.line, contour.anchors)
