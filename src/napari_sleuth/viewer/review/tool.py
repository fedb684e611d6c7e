"""The review tool: one click or stroke for each correction."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import shapely
from napari.layers import Shapes

from ...objects import Object
from ..finding.model import Finding
from ..jobs import Job
from ..objects.classes import Classes
from ..planes import Plane
from ..trace.pointer import CLICK_TRAVEL, Pointer, is_drag
from ..trace.preview import Sketch
from ..trace.tool import MouseTool
from ..wholes import cut_objects, join_objects
from ..workspace import Workspace
from . import edits

LEFT, RIGHT = 1, 2


class ReviewTool(MouseTool):
    """Corrects the objects of its layer's table, also those that another layer draws."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._workspace = Workspace.of(self.viewer)
        self._last_pointer: Pointer | None = None
        self._next_drag: Callable[[Plane, np.ndarray], None] | None = None

    def arm_split(self) -> None:
        """Have the next drag split what it runs across."""
        self._next_drag = self._split
        self.message.emit("Drag across the object to split.")

    def arm_reject(self) -> None:
        """Have the next drag reject what it goes round."""
        self._next_drag = self._reject_within
        self.message.emit("Drag round the wrong objects.")

    def _keys(self) -> dict[Any, Callable[[], object]]:
        classes = {str(key): partial(self._classify, key) for key in range(10)}
        return classes | {
            "A": lambda: self._add(self._last_pointer) if self._last_pointer else None,
            "W": lambda: edits.judge(self.view.objects, self._meant(), "wrong"),
            "R": lambda: edits.judge(self.view.objects, self._meant(), "right"),
            "M": lambda: edits.merged(self.view.objects, self.view.objects.selected),
            "J": lambda: self._start(join_objects.job(self.viewer, None, self.target)),
            "K": lambda: self._start(cut_objects.job(self.viewer, self._meant(), self.target)),
            "S": self.arm_split,
            "X": self.arm_reject,
            "Delete": lambda: self.view.objects.delete(self._meant()),
            "Backspace": lambda: self.view.objects.delete(self._meant()),
            "Escape": self._escape,
        }

    def _on_move(self, pointer: Pointer) -> None:
        self._last_pointer = pointer

    def _on_press(self, layer: Shapes, event: Any) -> Iterator[None]:
        start, button, pointer = np.array(event.pos), event.button, self._pointer(event)
        if pointer is None:
            return
        self._last_pointer, plane = pointer, replace(pointer.plane, level=0)
        held = (
            self._split if pointer.freehand else self._select_within if pointer.straight else None
        )
        gesture = self._reject_within if button == RIGHT else self._next_drag or held
        points, dragged = [plane.from_data(pointer.data)], False
        layer.mouse_pan = layer.mouse_zoom = gesture is None
        yield
        while event.type == "mouse_move":
            dragged |= is_drag(start, event)
            if gesture and dragged and self.active and (now := self._pointer(event)):
                points.append(plane.from_data(now.data))
                self._preview.show(Sketch(plane, live=np.array(points)))
            yield
        layer.mouse_zoom, layer.mouse_pan = True, layer.mode == "pan_zoom"
        if not self.active:
            return
        self._preview.show(None)
        self.message.emit("")
        if not dragged:
            self._attempt(partial(self._click, pointer, button))
        elif gesture and len(points) > 1:
            self._next_drag = None
            self._attempt(partial(gesture, plane, np.array(points)))

    def _on_double_click(self, layer: Shapes, event: Any) -> None:
        """Do nothing: the first click has done all there is to do."""

    def _interrupt(self) -> None:
        self._last_pointer = self._next_drag = None

    def _escape(self) -> None:
        self._next_drag, self.view.objects.selected = None, ()
        self.message.emit("")

    def _click(self, pointer: Pointer, button: int) -> None:
        table, each = self.view.objects, self._under(pointer)
        if button == RIGHT and each is not None:
            edits.judge(table, [each.id], "" if each.rejected else "wrong")
        elif button == LEFT and each is not None:
            table.selected = table.selected ^ {each.id} if pointer.straight else {each.id}
        elif button == LEFT and not pointer.straight:
            self._add(pointer)

    def _add(self, pointer: Pointer) -> None:
        plane, table = replace(pointer.plane, level=0), self.view.objects
        point, finder = plane.from_data(pointer.data), self._workspace.part(Finding).finder
        if np.any((point < -0.5) | (point > np.subtract(plane.image.shape, 0.5))):
            return
        place = self.view.grid.place(self.view.grid.slice_of(plane))
        others, pixels = self._on(plane), plane.pixels
        accepted = list(filter(table.thresholds.accepts, others))

        def commit(each: Object) -> None:
            # Selected, so that a number key classes it and Delete takes it back.
            table.selected = {table.edit([replace(each, **place)], name="Add")[0].id}

        self._start(Job(lambda _: edits.missed(finder, pixels, point, others, accepted), commit))

    def _split(self, plane: Plane, stroke: np.ndarray) -> None:
        table, pixels = self.view.objects, plane.pixels
        objects = [each for each in self._on(plane) if table.thresholds.accepts(each)]
        commit = partial(table.edit, name="Split")
        self._start(Job(lambda _: edits.cut(objects, stroke, pixels), commit))

    def _start(self, job: Job) -> None:
        self._worker.submit(*job)
        self._worker.wait(self._patience)

    def _reject_within(self, plane: Plane, stroke: np.ndarray) -> None:
        table = self.view.objects
        # What the user drew or confirmed takes a click of its own.
        edits.judge(table, [x.id for x in self._within(plane, stroke) if not x.is_example], "wrong")

    def _select_within(self, plane: Plane, stroke: np.ndarray) -> None:
        self.view.objects.selected |= {each.id for each in self._within(plane, stroke)}

    def _classify(self, key: int) -> None:
        ids = self._meant()
        edits.classify(self.view.objects, ids, self._workspace.part(Classes).of_key(key))

    def _within(self, plane: Plane, stroke: np.ndarray) -> list[Object]:
        """Return the accepted objects in a loop, or in the box that a straight stroke spans."""
        region, box = shapely.MultiPoint(stroke).convex_hull, shapely.MultiPoint(stroke).envelope
        is_loop = np.hypot(*(stroke[-1] - stroke[0])) < shapely.LineString(stroke).length / 2
        region = shapely.make_valid(shapely.Polygon(stroke)) if is_loop and region.area else box
        objects = list(filter(self.view.objects.thresholds.accepts, self._on(plane)))
        inside = shapely.contains(region, shapely.centroid([each.geometry for each in objects]))
        return [each for each, is_in in zip(objects, inside, strict=True) if is_in]

    def _meant(self) -> frozenset[int]:
        """Return the object under the cursor, or the selected ones if it is one of them or none."""
        selected = self.view.objects.selected
        each = self._under(self._last_pointer) if self._last_pointer else None
        if each is not None and each.id not in selected:
            return frozenset([each.id])
        if not selected:
            raise ValueError("Point at an object, or select some, first.")
        return selected

    def _under(self, pointer: Pointer) -> Object | None:
        plane, accepts = replace(pointer.plane, level=0), self.view.objects.thresholds.accepts
        point = plane.from_data(pointer.data)
        zoom = pointer.distances(plane, point + np.eye(2)).mean()
        shown = [each for each in self._on(plane) if each.verdict == "wrong" or accepts(each)]
        paths = [each for each in shown if not each.closed]
        return edits.under(paths, point, CLICK_TRAVEL / zoom) or edits.under(shown, point)

    def _on(self, plane: Plane) -> list[Object]:
        place = self.view.grid.place(self.view.grid.slice_of(plane))
        return [x for x in self.view.objects.on(place["plane"]) if x.across == place["across"]]
