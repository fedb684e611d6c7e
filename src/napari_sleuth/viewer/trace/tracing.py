"""The tracing tool: click to anchor, and the wire follows the cursor."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Shapes
from psygnal import Signal

from ...livewire import LiveWire
from ...progress import Progress
from ..objects.targets import for_drawing
from ..planes import Plane
from ..workspace import undo
from .contours import objects_on, to_contour, to_object
from .cost_view import visible_window
from .draft import Draft, Finished
from .pointer import Pointer, is_drag
from .preview import Sketch
from .proposing import Proposals
from .settings import TraceSettings
from .tool import MouseTool

MOST_EXAMPLES = 8
WIDEST_LOOK = 8192  # pixels of an image that SAM 2 is shown at once


class TraceTool(MouseTool):
    """Turns gestures into calls on a `Draft` in the background, and its results into shapes."""

    anchors_changed = Signal()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._draft = Draft(Plane.displayed(self.viewer, self.image), self._settings)
        self._last_pointer: Pointer | None = None
        self._proposals = Proposals()

    def configure(self, settings: TraceSettings) -> None:
        """Go on with other settings, from the last anchor."""
        super().configure(settings)
        self._act(lambda _: self._draft.configure(settings))

    @contextmanager
    def carried_over(self) -> Iterator[None]:
        with super().carried_over():
            yield
        self._proposals = Proposals()
        if self._plane is not None:
            self._draft = Draft(self._plane, self._settings)

    def finish(self, may_close: bool = True, straight: bool = False) -> None:
        """Finish the contour at its last anchor, as Enter does."""
        self._act(partial(self._draft.finish, may_close, straight))

    def undo(self) -> None:
        """Take the last anchor back, as Backspace does."""
        self._act(lambda _: self._draft.undo())

    def cancel(self) -> None:
        """Drop the contour in progress, as Escape does."""
        self._act(lambda _: self._draft.cancel())

    def with_costs(self, then: Callable[[tuple[Plane, LiveWire]], object]) -> None:
        """Call `then` with a plane and a spare wire on it that has the next segment's costs."""
        if self._plane is not None:
            plane = replace(self._plane, level=self.image.data_level)
            self._worker.submit(lambda _: self._draft.cost_source(plane), then)

    def _keys(self) -> dict[str, Callable[[], None]]:
        return {
            "Enter": self.finish,
            "Shift-Enter": partial(self.finish, may_close=False),
            "Backspace": self.undo,
            "Delete": self.undo,
            "Escape": self.cancel,
        }

    def _travel(self, through_history: Callable[[Any], None]) -> None:
        if not self._draft.started:
            super()._travel(through_history)
        elif through_history is undo:  # in the middle of an outline, the last action is an anchor
            self.undo()

    def _on_move(self, pointer: Pointer) -> None:
        self._worker.outdate()
        if pointer.freehand:
            self._worker.submit(lambda _: self._draft.stroke(pointer), lambda _: None)
        self._last_pointer = pointer
        self._refresh()

    def _on_press(self, layer: Shapes, event: Any) -> Iterator[None]:
        start, pointer, button = np.array(event.pos), self._pointer(event), event.button
        boxing = bool(pointer and button == 1 and pointer.freehand and self._proposes(pointer))
        dragged, layer.mouse_pan = False, layer.mouse_pan and not boxing
        yield
        while event.type == "mouse_move":
            dragged |= is_drag(start, event)
            if boxing and pointer and (corner := self._pointer(event)):
                self._preview.show(_box(pointer, corner))
            yield
        layer.mouse_pan |= boxing
        dragged |= is_drag(start, event)
        if not (pointer and self.active and button == 1 and (boxing or not dragged)):
            return
        if self._proposes(pointer):
            prompt = [pointer, self._pointer(event) or pointer][: 1 + dragged]
            visible, self._last_pointer = visible_window(pointer.plane, WIDEST_LOOK), None
            self._act(partial(self._proposals.outline, prompt, visible, self._settings))
        else:
            view, plane = self.view, pointer.plane
            paused = {
                x.id: to_contour(view, plane, x) for x in objects_on(view, plane) if x.unfinished
            }
            self._last_pointer = pointer
            self._act(partial(self._draft.click, pointer, paused, self._examples(pointer)))

    def _proposes(self, pointer: Pointer) -> bool:
        """Return whether a click goes to SAM 2. With Shift it starts a wire as usual."""
        return self._settings.propose and not (self._draft.started or pointer.straight)

    def _examples(self, pointer: Pointer) -> list[np.ndarray]:
        """Return the newest outlines of the slice that the user has drawn or confirmed."""
        view, plane = self.view, pointer.plane
        known = [x for x in objects_on(view, plane) if x.is_example and x.kind == "polygon"]
        contours = (to_contour(view, plane, x) for x in known[-MOST_EXAMPLES:])
        return [x.vertices for x in contours if len(x.vertices) > 2]

    def _on_double_click(self, layer: Shapes, event: Any) -> None:
        if event.button == 1:
            self.finish(straight="Shift" in event.modifiers)

    def _interrupt(self) -> None:
        self._last_pointer = None
        self._submit(lambda _: self._draft.interrupt())

    def _act(self, action: Callable[[Progress], Finished | None]) -> None:
        self.message.emit("")
        self._submit(action)
        self._refresh()

    def _submit(self, action: Callable[[Progress], Finished | None]) -> None:
        self._worker.outdate()
        self._worker.submit(lambda progress: (action(progress), self._draft.sketch()), self._acted)

    def _refresh(self) -> None:
        if (pointer := self._last_pointer) is not None and self._proposes(pointer):
            visible = visible_window(pointer.plane, WIDEST_LOOK)
            work = partial(self._proposals.sketch, [pointer], visible)
            self._worker.submit(work, self._show, preview=True)
        elif pointer is not None:
            self._worker.submit(partial(self._draft.hover, pointer), self._show, preview=True)
            self._worker.submit(self._draft.closing, self._show, preview=True)
        self._worker.wait(self._patience)
        self._worker.while_idle(self._draft.look_ahead)

    def _acted(self, result: tuple[Finished | None, Sketch]) -> None:
        finished, sketch = result
        self._show(sketch)
        if finished is not None:
            self._commit(finished)
        self.anchors_changed.emit()

    def _commit(self, finished: Finished) -> None:
        plane, contour, resumed, interrupted = finished
        if self.target not in self.viewer.layers and self.image in self.viewer.layers:
            self.view = for_drawing(self.viewer, self.image, None)[1]
        table = self.view.objects
        like = table.get(resumed)
        traced = to_object(self.view, plane, contour, like, unfinished=interrupted)
        table.edit([traced], name="Trace")
        if interrupted:
            self.message.emit("The unfinished outline was kept. Click its end to go on with it.")


def _box(first: Pointer, second: Pointer) -> Sketch:
    (top, left), (bottom, right) = (first.plane.from_data(x.data) for x in (first, second))
    corners = [(bottom, right), (bottom, left), (top, left), (top, right), (bottom, right)]
    return Sketch(first.plane, live=np.array(corners))
