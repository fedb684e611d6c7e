"""SAM 2's proposals for the part of the image that is on screen."""

import numpy as np

from ...images.blocks import cached
from ...livewire.proposals import Proposer
from ...progress import Progress
from ..planes import Plane
from .draft import Finished
from .pointer import Pointer
from .preview import Sketch
from .settings import TraceSettings

Window = tuple[slice, slice]

ZOOM_FOR_A_NEW_LOOK = 2


class Proposals:
    """Keeps one encoded window for as long as it serves. It lives on the background thread.

    A prompt is one pointer, or two at the corners of a box.
    """

    def __init__(self) -> None:
        self._seen: tuple[Plane, Proposer] | None = None

    def sketch(self, prompt: list[Pointer], visible: Window, progress: Progress) -> Sketch:
        """Return the outline that a click would give, before it is refined."""
        progress("Proposing", 0, 0)
        proposer, points = self._prompted(prompt, visible)
        progress("Proposing", 0, 0)
        return Sketch(prompt[0].plane, live=proposer.line(points))

    def outline(
        self, prompt: list[Pointer], visible: Window, settings: TraceSettings, progress: Progress
    ) -> Finished:
        """Return the refined outline."""
        plane, (proposer, points) = prompt[0].plane, self._prompted(prompt, visible)
        wire = settings.wire(cached(plane.pixels))
        contour = proposer.outline(wire, points, settings.simplify, progress)
        return Finished(plane, contour, resumed=0, interrupted=False)

    def _prompted(self, prompt: list[Pointer], visible: Window) -> tuple[Proposer, np.ndarray]:
        plane = prompt[0].plane
        last = np.subtract(plane.pixels.shape[:2], 1)
        points = np.array([plane.from_data(pointer.data) for pointer in prompt]).clip(0, last)
        low = np.minimum([x.start for x in visible], points.min(axis=0)).astype(int)
        high = np.maximum([x.stop for x in visible], np.ceil(points.max(axis=0)) + 1).astype(int)
        if self._seen is not None and self._seen[0] == plane:
            proposer = self._seen[1]
            sharp = proposer.size.max() < ZOOM_FOR_A_NEW_LOOK * (high - low).max()
            if sharp and proposer.covers([low, high - 1]):
                return proposer, points
        # The margin lets the user pan a little, and keeps objects at the screen's edge whole.
        margin = (high - low) // 8
        rows, columns = map(slice, np.maximum(low - margin, 0).tolist(), (high + margin).tolist())
        self._seen = plane, Proposer(plane.pixels, (rows, columns))
        return self._seen[1], points
