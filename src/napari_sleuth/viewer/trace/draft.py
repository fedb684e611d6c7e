"""The contour being traced: what each click, move and key does to it."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...images.blocks import cached
from ...livewire import LiveWire
from ...livewire.contours import Contour
from ...livewire.cooling import PathCooling
from ...livewire.grid import STEPS
from ...objects.raster import digital_line
from ...progress import Progress
from ..planes import Plane
from .pointer import CLICK_TRAVEL, GRAB_RADIUS, Pointer
from .preview import Sketch
from .settings import TraceSettings

LOOK_AHEAD = 16  # pixels


class Finished(NamedTuple):
    """A contour to put on the layer. It takes the place of the object `resumed`, unless 0."""

    plane: Plane
    contour: Contour
    resumed: int
    interrupted: bool


class Draft:
    """The state of tracing. It touches no layer's display, and lives on the background thread."""

    _plane: Plane
    _wire: LiveWire
    _backwards: LiveWire | None  # the same contour, from its other end
    _stroke: list[np.ndarray]  # freehand points since the last anchor
    _examples: list[np.ndarray]  # finished outlines that teach this one
    _resumed: int
    _cooling: PathCooling
    _sketch: Sketch

    def __init__(self, plane: Plane, settings: TraceSettings) -> None:
        self._settings = settings
        self._open(plane)

    @property
    def started(self) -> bool:
        """Whether there is an anchor."""
        return len(self._wire.anchors) > 0

    def configure(self, settings: TraceSettings) -> None:
        """Go on with other settings. The accepted part stays as it is."""
        self._settings, self._wire = (
            settings,
            self._retraced(settings.wire(self._pixels, self._examples)),
        )
        self._anchors_changed()

    def hover(self, pointer: Pointer, progress: Progress) -> Sketch:
        """Move the cursor. Cooling, or letting go of a freehand stroke, may add an anchor."""
        progress("Searching", 0, 0)
        live = self._live(pointer, progress)
        by_hand = pointer.straight or pointer.freehand
        cools = self._settings.cooling and self.started and not by_hand
        if cools and len(live) > 1:
            cheapest = self._wire.cheapest_to(live[-1], progress)
            if (cold := self._cooling.update(cheapest, time.monotonic())) is not None:
                self._accept(live[: np.hypot(*(live - cold).T).argmin() + 1])
                live = self._live(pointer, progress)
        self._sketch = replace(self._sketch, live=live)
        return self._sketch

    def stroke(self, pointer: Pointer) -> None:
        """Extend the freehand stroke. Unlike `hover`, this must see every move."""
        if pointer.freehand and self.started:
            self._stroke.append(pointer.pixel(self._plane, self._wire, snap=0))

    def closing(self, progress: Progress) -> Sketch:
        """Return the last sketch, with the segment from its cursor back to the first anchor."""
        progress("Searching", 0, 0)
        if self._wire.segments and self._settings.closed and len(self._sketch.live):
            closing = self._way_home(self._sketch.live[-1], progress)
            self._sketch = replace(self._sketch, closing=closing)
        return self._sketch

    def look_ahead(self, progress: Progress) -> None:
        """Search a little past the cursor, so that its next moves find their wires ready."""
        for cursor in self._sketch.live[-1:] if self.started else ():
            for point in self._wire.clamp(cursor + LOOK_AHEAD * STEPS[1::2]):
                for wire in filter(None, (self._wire, self._backwards)):
                    progress("Searching", 0, 0)
                    wire.cheapest_to(point, progress)

    def click(
        self,
        pointer: Pointer,
        paused: dict[int, Contour],
        examples: list[np.ndarray],
        progress: Progress,
    ) -> Finished | None:
        """Add an anchor, close on the first one, or resume an interrupted path at its end."""
        if self.started:
            if not self._stroke and self._distance(pointer, -1) < CLICK_TRAVEL:
                return None
            closes = self._is_home(pointer)
            self._accept(self._live(pointer, progress), pointer.straight or pointer.freehand)
            return self._finish(closed=True) if closes else None
        live = self._live(pointer, progress)
        self._wire, self._examples = self._settings.wire(self._pixels, examples), examples
        for id, contour in paused.items():
            if pointer.distances(self._plane, contour.vertices[-1])[0] <= GRAB_RADIUS:
                self._resumed = id
                for segment in contour.segments:
                    self._accept(self._wire.clamp(segment), by_hand=len(segment) == 2)
                return None
        self._accept(live)
        return None

    def finish(self, may_close: bool, straight: bool, progress: Progress) -> Finished | None:
        """End the contour at the last anchor. A lone anchor stays, waiting for a second."""
        self._accept_stroke()
        if not self._wire.segments:
            return None
        closed = may_close and self._settings.closed
        if closed:
            first, last = self._wire.anchors[[0, -1]]
            self._accept(first[None] if straight else self._way_home(last, progress), straight)
        return self._finish(closed)

    def interrupt(self) -> Finished | None:
        """Give up the accepted part as an open path, which can be resumed."""
        self._accept_stroke()
        finished = self._finish(closed=False, interrupted=True) if self._wire.segments else None
        self.cancel()
        return finished

    def undo(self) -> None:
        """Take the last anchor back."""
        self._wire.undo()
        self._anchors_changed()
        if not self.started:
            self.cancel()

    def cancel(self) -> None:
        """Forget the contour."""
        self._wire, self._examples = self._settings.wire(self._pixels), []
        self._resumed = 0
        self._anchors_changed()

    def sketch(self) -> Sketch:
        """Return the accepted part alone."""
        anchors = np.cumsum([0, *(len(segment) - 1 for segment in self._wire.segments)])
        return Sketch(self._plane, self._wire.path, anchors[: len(self._wire.anchors)])

    def cost_source(self, plane: Plane) -> tuple[Plane, LiveWire]:
        """Return a wire with the costs that the next segment will have, for another thread."""
        plane = self._plane if self.started else plane
        return plane, self._retraced(self._settings.wire(plane.pixels, self._examples))

    def _retraced(self, wire: LiveWire) -> LiveWire:
        wire.take_over(self._wire)
        return wire

    def _open(self, plane: Plane) -> None:
        self._plane = plane
        self._pixels = cached(plane.pixels)
        self.cancel()

    def _live(self, pointer: Pointer, progress: Progress) -> np.ndarray:
        """Return the pixels that a click would accept."""
        if not self.started and pointer.plane != self._plane:
            self._open(pointer.plane)
        if not pointer.freehand:
            self._accept_stroke()
        if self._is_home(pointer):
            target = self._wire.anchors[0]
        else:
            target = pointer.pixel(self._plane, self._wire, self._settings.snap)
        if not self.started:
            return target[None]
        if pointer.straight or pointer.freehand:
            return digital_line([self._wire.anchors[-1], *self._stroke, target])
        return self._wire.path_to(target, progress)

    def _is_home(self, pointer: Pointer) -> bool:
        """Return whether the pointer is on the first anchor, after the contour has left it."""
        if not self.started or self._distance(pointer, 0) > GRAB_RADIUS:
            return False
        drawn = np.vstack([self._wire.path, *self._stroke])
        return bool(pointer.distances(self._plane, drawn).max() > GRAB_RADIUS)

    def _distance(self, pointer: Pointer, anchor: int) -> float:
        return float(pointer.distances(self._plane, self._wire.anchors[anchor])[0])

    def _way_home(self, point: np.ndarray, progress: Progress) -> np.ndarray:
        # Searching backwards from the first anchor serves every position of the cursor at once.
        if self._backwards is None:
            self._backwards = self._settings.wire(self._pixels, self._examples)
            for segment in reversed(self._wire.segments):
                self._backwards.follow(segment[::-1])
        return self._backwards.path_to(point, progress)[::-1]

    def _accept(self, points: np.ndarray, by_hand: bool = False) -> None:
        self._wire.follow(points, wired=not by_hand)
        self._anchors_changed()

    def _accept_stroke(self) -> None:
        # A move or two is the modifier being pressed for something else.
        if len(self._stroke) > 2:
            self._accept(np.array(self._stroke), by_hand=True)
        self._stroke = []

    def _anchors_changed(self) -> None:
        self._stroke = []
        self._backwards = None
        self._cooling = PathCooling()
        self._sketch = self.sketch()

    def _finish(self, closed: bool, interrupted: bool = False) -> Finished:
        contour = self._wire.contour(closed, self._settings.simplify)
        finished = Finished(self._plane, contour, self._resumed, interrupted)
        self.cancel()
        return finished
