"""A viewer's detectors and their hits, which outlast the panel."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from weakref import WeakKeyDictionary, ref

import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from psygnal import Signal

from ...patches.bank import DEFAULT_THRESHOLD, Detectors
from ..jobs import Steps
from ..planes import Plane
from .boxes import PALETTE
from .hits import Hits
from .learning import Lesson

# Hits down to this score are kept, so that the threshold can move without detecting again.
LOWEST_THRESHOLD = 0.05
_UNDO_STEPS = 10
_SESSIONS: "WeakKeyDictionary[ViewerModel, DetectSession]" = WeakKeyDictionary()


@dataclass(frozen=True)
class _State:
    detectors: Detectors | None = None
    lesson: Lesson = field(default_factory=Lesson)


class DetectSession:
    """A viewer's detectors, their hits and the threshold."""

    detectors_changed = Signal()
    hits_changed = Signal()
    message = Signal(str)

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = ref(viewer)
        self.threshold = DEFAULT_THRESHOLD
        self.selected: list[str] = []
        self._states = [_State()]
        self._hits: list[Hits] = []

    @staticmethod
    def of(viewer: ViewerModel) -> "DetectSession":
        """Return the viewer's one session, so that closing the panel loses no work."""
        if viewer not in _SESSIONS:
            _SESSIONS[viewer] = DetectSession(viewer)
        return _SESSIONS[viewer]

    @property
    def viewer(self) -> ViewerModel:
        """The viewer, which the session does not keep alive."""
        return self._viewer()

    @property
    def detectors(self) -> Detectors | None:
        """The present bank."""
        return self._states[-1].detectors

    @property
    def lesson(self) -> Lesson:
        """What the present bank was trained from."""
        return self._states[-1].lesson

    @property
    def can_undo(self) -> bool:
        """Whether there is an earlier bank to go back to."""
        return len(self._states) > 1 and self._states[-2].detectors is not None

    @property
    def colours(self) -> dict[str, str]:
        """The colour of each detector's hits."""
        return dict(zip(self.detectors.names if self.detectors else (), cycle(PALETTE)))

    @property
    def all_hits(self) -> list[Hits]:
        """The hits of each image whose layer of hits is still open."""
        self._hits = [hits for hits in self._hits if hits.layer in self.viewer.layers]
        return self._hits

    def bank(self) -> Detectors:
        """Return the present bank, which must not be empty."""
        if not self.detectors:
            raise ValueError("There are no detectors yet. Train, discover or open some.")
        return self.detectors

    def chosen(self) -> Detectors:
        """Return the selected detectors, or all if none is selected."""
        return self.bank()[self.selected] if self.selected else self.bank()

    def hits(self, image: ImageLayer | None) -> Hits | None:
        """Return the hits on an image, if it was searched."""
        return next((hits for hits in self.all_hits if hits.plane.layer is image), None)

    def adopt(self, bank: Detectors, lesson: Lesson | None = None) -> None:
        """Make a bank the present one, as a step that can be undone."""
        self._outdate_hits()
        self._push(_State(bank, lesson or Lesson()))

    def show(
        self, planes: list[Plane], found: pd.DataFrame, labels: Collection[str] | None
    ) -> Steps:
        """Show the hits that were found on planes of one image, by some detectors or by all."""
        if planes[0].layer not in self.viewer.layers:
            return
        hits = self.hits(planes[0].layer)
        if hits is None or hits.plane.axes != planes[0].axes:
            hits = Hits(self.viewer, planes[0])
            hits.layer.events.data.connect(self._on_edit)
            self._hits.insert(0, hits)
            yield
        with self.hits_changed.blocked():
            hits.update(found, [plane.index for plane in planes], labels)
        for plane in planes:
            hits.searched.setdefault(plane.index, set()).update(labels or self.bank().names)
        self.viewer.layers.selection.active = hits.layer
        hits.layer.visible, hits.layer.mode = True, "select"
        yield
        while self.draw_some():
            yield

    def draw_some(self) -> bool:
        """Draw some of the hits that should be shown, and say whether more are waiting."""
        for hits in self.all_hits:
            hits.threshold, hits.only = self.threshold, self.selected or None
            hits.colours = self.colours
        with self.hits_changed.blocked():
            more = any(hits.draw_some() for hits in self.all_hits)
        self.hits_changed()
        return more

    def set_threshold(self, threshold: float) -> None:
        """Show the hits that score at least this."""
        if not LOWEST_THRESHOLD <= threshold <= 1:
            raise ValueError(f"The threshold runs from {LOWEST_THRESHOLD} to 1, not {threshold}.")
        self.threshold = threshold
        self._draw()

    def select(self, names: Sequence[str]) -> None:
        """Use and show only these detectors; with none, all."""
        self.selected = self.bank()[list(names)].names if names else []
        self._draw()

    def rename(self, old: str, new: str) -> None:
        """Rename a detector and its hits."""
        names = {old: new.strip()}
        self._push(_State(self.bank().rename(names), self.lesson.renamed(names)))
        self._relabel(names)

    def delete(self, names: Sequence[str]) -> None:
        """Delete detectors and their hits."""
        self._push(_State(self.bank().drop(*names), self.lesson))
        self._relabel(dict.fromkeys(names))

    def undo(self) -> None:
        """Go back to the bank from before the last change."""
        if not self.can_undo:
            raise ValueError("There are no earlier detectors to go back to.")
        self._outdate_hits()
        del self._states[-1]
        self._push(self._states.pop())
        self.message("The earlier detectors are back. Press Detect to renew the hits.")

    def _push(self, state: _State) -> None:
        self._states = [*self._states[-_UNDO_STEPS:], state]
        self.selected = []
        self.detectors_changed()

    def _outdate_hits(self) -> None:
        for hits in self.all_hits:
            hits.searched = {index: set() for index in hits.searched}

    def _on_edit(self, _: object) -> None:
        self.hits_changed()

    def _draw(self) -> None:
        while self.draw_some():
            pass

    def _relabel(self, labels: Mapping[str, str | None]) -> None:
        for hits in self.all_hits:
            hits.relabel(labels)
        self._draw()
