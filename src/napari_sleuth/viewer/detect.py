"""What the Detect panel does, without Qt.

A long action returns a `Job`: work that may run on any thread, and what to do with its result.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, ref

import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes
from psygnal import Signal

from ..files import PathLike
from ..images import read_image
from ..patches.annotations import read_boxes, write_boxes
from ..patches.boxes import BOX
from ..patches.detector import Patch
from ..patches.detectors import DEFAULT_THRESHOLD, Detectors, load_detectors
from ..progress import Progress
from . import boxes, detect_overlays
from .detect_learning import Lesson, discover, train
from .hits import Hits
from .planes import Plane

# Hits down to this score are kept, so that the threshold can move without detecting again.
LOWEST_THRESHOLD = 0.05
_UNDO_STEPS = 10
_SESSIONS: "WeakKeyDictionary[ViewerModel, DetectSession]" = WeakKeyDictionary()


class Job(NamedTuple):
    work: Callable[[Progress], Any]
    finish: Callable[[Any], object]

    def run(self, progress: Progress) -> object:
        """Do it all on this thread."""
        return self.finish(self.work(progress))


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
    def can_undo(self) -> bool:
        """Whether there is an earlier bank to go back to."""
        return len(self._states) > 1 and self._states[-2].detectors is not None

    @property
    def colours(self) -> dict[str, str]:
        """The colour of each detector's hits."""
        return dict(zip(self.detectors.names if self.detectors else (), cycle(boxes.PALETTE)))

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

    def hits(self, image: ImageLayer | None) -> Hits | None:
        """Return the hits on an image, if it was searched."""
        return next((hits for hits in self.all_hits if hits.plane.layer is image), None)

    def train(self, image: ImageLayer, shapes: Shapes, **options: Any) -> Job:
        """Train from the shapes on a layer, then detect on the displayed slice."""
        plane = Plane.displayed(self.viewer, image)
        lesson = Lesson(plane, shapes, boxes.layer_boxes(self.viewer, shapes, plane), options)
        return self._learn(lesson, [plane], None)

    def retrain(self, image: ImageLayer) -> Job:
        """Train again from the examples and the marked hits, and search the same slices again."""
        bank, plane = self.bank(), Plane.displayed(self.viewer, image)
        lesson = self._states[-1].lesson.reread(self.viewer)
        hits = self.hits(image)
        searched = {plane.index, *(hits.searched if hits else ())}
        return self._learn(lesson, [replace(plane, index=i) for i in sorted(searched)], bank)

    def discover(
        self,
        images: ImageLayer | PathLike,
        background: ImageLayer | PathLike | None,
        **options: Any,
    ) -> Job:
        """Discover detectors in a stack or a folder."""
        notes: list[str] = []
        work = discover(self.viewer, images, background, warn=notes.append, **options)

        def finish(bank: Detectors) -> None:
            self._push(_State(bank))
            self.message(" ".join([f"Discovered {_some(len(bank), 'detector')}.", *notes]))

        return Job(work, finish)

    def detect(self, image: ImageLayer, all_slices: bool = False) -> Job:
        """Run the selected detectors, or all, on the displayed slice or on every slice."""
        bank, plane = self._chosen(), Plane.displayed(self.viewer, image)
        planes, labels = boxes.all_planes(plane) if all_slices else [plane], self.selected or None
        return Job(
            lambda progress: _search(bank, planes, progress),
            lambda found: self._show(planes, found, labels),
        )

    def detect_folder(self, folder: PathLike, output: PathLike | None) -> Job:
        """Detect in each image of a folder at the present threshold, and save the boxes."""
        bank, threshold = self._chosen(), self.threshold
        notes: list[str] = []

        def work(progress: Progress) -> pd.DataFrame:
            found = bank.detect_many(folder, threshold, warn=notes.append, progress=progress)
            if output is not None:
                write_boxes(found, output)
            return found

        def finish(found: pd.DataFrame) -> None:
            summary = f"{_some(len(found), 'hit')} in {_some(found.image.nunique(), 'image')}"
            saved = f", saved to {Path(output).name}." if output else "."
            self.message(" ".join([summary + saved, *notes]))

        return Job(work, finish)

    def heat_map(self, image: ImageLayer) -> Job:
        """Lay the scores of the selected detectors, or of all, over the displayed slice."""
        bank, plane = self._chosen(), Plane.displayed(self.viewer, image)
        pixels = plane.pixels
        return Job(
            lambda progress: bank.heat_map(pixels, progress=progress),
            lambda result: detect_overlays.add_heat_map(self.viewer, plane, *result),
        )

    def set_threshold(self, threshold: float) -> None:
        """Show the hits that score at least this."""
        if not LOWEST_THRESHOLD <= threshold <= 1:
            raise ValueError(f"The threshold runs from {LOWEST_THRESHOLD} to 1, not {threshold}.")
        self.threshold = threshold
        self._redraw()

    def select(self, names: Sequence[str]) -> None:
        """Use and show only these detectors; with none, all."""
        self.selected = self.bank()[list(names)].names if names else []
        self._redraw()

    def rename(self, old: str, new: str) -> None:
        """Rename a detector and its hits."""
        names = {old: new.strip()}
        self._push(_State(self.bank().rename(names), self._states[-1].lesson.renamed(names)))
        self._relabel(names)

    def delete(self, names: Sequence[str]) -> None:
        """Delete detectors and their hits."""
        self._push(replace(self._states[-1], detectors=self.bank().drop(*names)))
        self._relabel(dict.fromkeys(names))

    def undo(self) -> None:
        """Go back to the bank from before the last change."""
        if not self.can_undo:
            raise ValueError("There are no earlier detectors to go back to.")
        del self._states[-1]
        self._push(self._states.pop())
        self.message("The earlier detectors are back. Press Detect to renew the hits.")

    def open(self, source: Detectors | PathLike) -> Job:
        """Take up a bank, or load a detector file."""

        def finish(bank: Detectors) -> None:
            self._push(_State(bank))
            self.message(f"Opened {_some(len(bank), 'detector')}. Press Detect to use them.")

        return Job(
            lambda _: source if isinstance(source, Detectors) else load_detectors(source), finish
        )

    def save(self, path: PathLike) -> Job:
        """Save all the detectors."""
        bank = self.bank()
        done = f"Saved {_some(len(bank), 'detector')} to {Path(path).name}."
        return Job(lambda _: bank.save(path), lambda _: self.message(done))

    def import_boxes(self, path: PathLike, image: ImageLayer) -> Job:
        """Add a layer with the boxes that a file has for an image."""
        plane = Plane.displayed(self.viewer, image)
        return Job(
            lambda _: boxes.boxes_of_plane(plane, read_boxes(path)),
            lambda table: boxes.add_box_layer(self.viewer, plane, table, Path(path).stem),
        )

    def export_boxes(self, path: PathLike, image: ImageLayer, shapes: Shapes | None = None) -> Job:
        """Save an image's accepted hits, or the boxes around the shapes of a layer."""
        if shapes is not None and all(shapes is not hits.layer for hits in self.all_hits):
            plane = Plane.displayed(self.viewer, image)
            table = boxes.layer_boxes(self.viewer, shapes, plane)
        elif hits := next((h for h in self.all_hits if h.layer is shapes), self.hits(image)):
            plane, table = hits.plane, hits.table()
        else:
            raise ValueError("There are no hits to export. Detect first, or select a Shapes layer.")
        named, shape = boxes.with_image_names(plane, table), plane.pixels.shape
        done = f"Saved {_some(len(named), 'box', 'boxes')} to {Path(path).name}."
        return Job(
            lambda _: write_boxes(named, path, dict.fromkeys(named.image, shape)),
            lambda _: self.message(done),
        )

    def show_patch(self, patch: Patch) -> Job:
        """Go to a patch in its image, which is opened if it is a file."""
        is_file = Path(patch.source).is_absolute() and Path(patch.source).is_file()
        plane = None if is_file else detect_overlays.find_plane(self.viewer, patch.source)
        if not (is_file or plane):
            raise ValueError(f"Open {patch.source or 'its image'} to see this patch in place.")

        def finish(pixels: Any) -> None:
            name = Path(patch.source).name
            shown = plane or detect_overlays.add_patch_image(self.viewer, pixels, name)
            detect_overlays.frame_patch(self.viewer, shown, patch.box)

        return Job(lambda _: read_image(patch.source) if is_file else None, finish)

    def _learn(self, lesson: Lesson, planes: list[Plane], old: Detectors | None) -> Job:
        marks = [(hits.plane, hits.marked()) for hits in self.all_hits]
        notes: list[str] = []
        learn = train(lesson, marks, old, notes.append)

        def work(progress: Progress) -> tuple[Detectors, pd.DataFrame]:
            bank = learn(progress)
            return bank, _search(bank, planes, progress)

        def finish(result: tuple[Detectors, pd.DataFrame]) -> None:
            self._push(_State(result[0], lesson))
            self._show(planes, result[1], None)
            self.message(" ".join(notes))

        return Job(work, finish)

    def _show(
        self, planes: list[Plane], found: pd.DataFrame, labels: Collection[str] | None
    ) -> None:
        if planes[0].layer not in self.viewer.layers:
            return
        hits = self.hits(planes[0].layer)
        if hits is None or hits.plane.axes != planes[0].axes:
            hits = Hits(self.viewer, planes[0])
            hits.layer.events.data.connect(lambda _: self.hits_changed())
            self._hits.insert(0, hits)
        self._style(hits)
        hits.update(found, [plane.index for plane in planes], labels)
        self.viewer.layers.selection.active = hits.layer
        hits.layer.mode = "select"
        self.hits_changed()

    def _chosen(self) -> Detectors:
        return self.bank()[self.selected] if self.selected else self.bank()

    def _push(self, state: _State) -> None:
        self._states = [*self._states[-_UNDO_STEPS:], state]
        self.selected = []
        self.detectors_changed()

    def _style(self, hits: Hits) -> None:
        hits.threshold, hits.only, hits.colours = (
            self.threshold,
            self.selected or None,
            self.colours,
        )

    def _redraw(self) -> None:
        self._relabel({})

    def _relabel(self, labels: Mapping[str, str | None]) -> None:
        for hits in self.all_hits:
            self._style(hits)
            hits.relabel(labels)
        self.hits_changed()


def _search(bank: Detectors, planes: list[Plane], progress: Progress) -> pd.DataFrame:
    if len(planes) == 1:
        found = bank.detect(planes[0].pixels, LOWEST_THRESHOLD, progress=progress).assign(image=0)
    else:
        found = bank.detect_many([p.pixels for p in planes], LOWEST_THRESHOLD, progress=progress)
    slices = pd.Series([planes[index].index for index in found.image], dtype=object)
    return found[[*BOX, "score"]].assign(label=found.detector, slice=slices)


def _some(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
