"""A viewer's detectors, and the tables that hold their hits."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from psygnal import Signal

from ...images import Image
from ...objects import Object, Objects, Thresholds
from ...patches import Detector, Detectors
from ..jobs import Steps
from ..layers import default_image, unwrap
from ..objects.classes import PALETTE, Classes
from ..objects.shapes import ShapesView
from ..objects.views import is_on, new_view, views_on
from ..planes import Plane
from ..workspace import Workspace

HITS = "hits"
COLUMNS = {"label": "label", "score": "score", "verdict": "mark"}
# Drawing more would stall the window. Counts and exports still take every hit.
MOST_DRAWN = 3000


@dataclass(frozen=True)
class Examples:
    """What a bank was trained from, for retraining, and what its labels have been renamed to."""

    view: ShapesView | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _State:
    bank: Detectors | None = None
    examples: Examples = field(default_factory=Examples)
    step: str = ""
    earlier: _State | None = None


class Detection:
    """A viewer's detectors, which of them are in use, and which hits count.

    Attributes
    ----------
    selected
        The names of the detectors in use. Empty for all.
    shared
        The view of a project's table, which takes the hits on its image.
    files
        The image and the hits of each file of the last count, and of any that the user corrected.
    searched
        For each table, the detectors that have run on each plane.
    """

    changed = Signal()
    adopted = Signal(Detectors)
    """Within the step of the history that brings a new bank."""
    hits_changed = Signal()
    counted = Signal(object)
    """With the `Counts` that have become the viewer's results."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self._classes = workspace, workspace.part(Classes)
        self.selected: list[str] = []
        self.files: dict[str, tuple[Image, Objects]] = {}
        self.searched = WeakKeyDictionary[Objects, dict[tuple, frozenset[bytes]]]()
        self._state, self._thresholds = _State(), Thresholds()
        self._shared: ShapesView | None = None
        self._classes.renamed.connect(self._on_renamed)

    @staticmethod
    def of(viewer: ViewerModel) -> Detection:
        """Return the model of a viewer."""
        return Workspace.of(viewer).part(Detection)

    @property
    def bank(self) -> Detectors | None:
        """The present detectors."""
        return self._state.bank

    @property
    def examples(self) -> Examples:
        """What they were trained from."""
        return self._state.examples

    @property
    def shared(self) -> ShapesView | None:
        return self._shared

    @shared.setter
    def shared(self, view: ShapesView | None) -> None:
        self._shared = view
        if view is not None:
            self._watch(view.objects)
        self.hits_changed.emit()

    @property
    def shared_table(self) -> Objects | None:
        """The project's table on show, which is another once the user has moved on."""
        return None if self.shared is None else self.shared.objects

    @property
    def views(self) -> list[ShapesView]:
        """The views that hold hits, top first."""
        views = views_on(self.workspace.viewer)
        return [view for view in views if view.role == HITS or view is self.shared]

    @property
    def thresholds(self) -> Thresholds:
        """Which hits count, on every image."""
        return self._thresholds if self.shared is None else self.shared.objects.thresholds

    @thresholds.setter
    def thresholds(self, thresholds: Thresholds) -> None:
        self._thresholds = thresholds
        for view in self.views:
            view.objects.thresholds = thresholds
        self.hits_changed.emit()

    def required(self) -> Detectors:
        """Return the present bank, which must not be empty."""
        if not self.bank:
            raise ValueError("There are no detectors yet. Train, discover or open some.")
        return self.bank

    def chosen(self) -> Detectors:
        """Return the selected detectors, or all if none is selected."""
        return self.required()[self.selected] if self.selected else self.required()

    def select(self, names: Sequence[str]) -> None:
        """Use and show only these detectors; with none, all."""
        self.selected = self.required()[list(names)].names if names else []
        for view in self.views:
            view.refresh()
        self.hits_changed.emit()

    def accepts(self, each: Object) -> bool:
        """Return whether a hit is counted and exported."""
        return self._in_use(each) and self.thresholds.accepts(each)

    def colour(self, label: str) -> str:
        """Return the colour of a detector's hits. A large bank does not flood the classes."""
        if self.bank and len(self.bank) > len(PALETTE) and label in self.bank.positions:
            return PALETTE[self.bank.positions[label] % len(PALETTE)]
        return self._classes.colour(label)

    def plane(self, image: ImageLayer | None) -> Plane:
        """Return the displayed plane of an image: by default, of the selected one or its hits."""
        viewer = self.workspace.viewer
        under = [x.grid.layer for x in self.views if x.layer is viewer.layers.selection.active]
        if image is None:
            image = next((x for x in under if x in viewer.layers and x.visible), None)
        return Plane.displayed(viewer, unwrap(default_image(viewer) if image is None else image))

    def view_on(self, image: ImageLayer | None) -> ShapesView | None:
        """Return the view of the hits on an image, if it has one."""
        return next((x for x in self.views if image is not None and is_on(x, image)), None)

    def new_view(self, plane: Plane, table: Objects | None = None) -> ShapesView:
        """Add a layer of hits. A box that the user draws on it is an object that was missed."""
        options = {"columns": COLUMNS, "shows": self._shows, "style": self._style}
        by_hand = {"verdict": "right"}
        view = new_view(
            self.workspace.viewer, plane, HITS, table, by_hand=by_hand, most=MOST_DRAWN, **options
        )
        view.objects.thresholds = self.thresholds
        view.layer.events.data.connect(self._on_data)
        self._watch(view.objects)
        return view

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Leave the changes made in a block for `drawing` to show."""
        with ExitStack() as stack:
            for view in self.views:
                stack.enter_context(view.deferred())
            yield

    def drawing(self) -> Steps:
        """Bring the layers of hits up to date, in steps."""
        for view in self.views:
            yield from view.drawing()

    def adopt(self, bank: Detectors, step: str, examples: Examples | None = None) -> None:
        """Make a bank the present one, as a step of the history."""
        self._go(_State(bank, examples or Examples(), step, self._state), step)

    def restore(self, bank: Detectors | None) -> None:
        """Take the bank of a project, unless it is the present one. The history is not told."""
        if [*map(_identity, bank or ())] != [*map(_identity, self.bank or ())]:
            self._set(_State(bank))

    def go_back(self) -> None:
        """Bring back the bank from before the last change, and leave later work as it is."""
        state, history = self._state, self.workspace.history
        if state.earlier is None or state.earlier.bank is None:
            raise ValueError("There are no earlier detectors to go back to.")
        if history.undo_name == state.step:
            history.undo()
        else:
            self._go(state.earlier, "Earlier detectors")

    def _go(self, state: _State, step: str) -> None:
        history, before = self.workspace.history, self._state
        with history.step(step):
            self._set(state)
            history.record(step, partial(self._set, before), partial(self._set, state))
            self.adopted.emit(state.bank)

    def _set(self, state: _State) -> None:
        self._state = state
        self.select([])
        self.changed.emit()

    def _watch(self, table: Objects) -> None:
        table.changed.connect(self._on_hits, unique=True)
        table.thresholds_changed.connect(self._on_hits, unique=True)

    def _in_use(self, each: Object) -> bool:
        return not self.selected or each.label in self.selected

    def _shows(self, each: Object) -> bool:
        return self.accepts(each) or (each.verdict == "wrong" and self._in_use(each))

    def _style(self, each: Object) -> tuple[str, str]:
        if each.is_guess:
            return self.colour(each.label), "#00000000"
        return self._classes.style(each)

    def _on_hits(self) -> None:
        self.hits_changed.emit()

    def _on_data(self, event: Any) -> None:
        # napari would hand the score of the last selected hit to a box that is drawn.
        if event.action == "adding" and self.bank:
            names, defaults = self.chosen().names, event.source.feature_defaults
            label = defaults["label"][0] if defaults["label"][0] in names else names[0]
            event.source.feature_defaults = defaults.assign(label=label)

    def _on_renamed(self, old: str, new: str) -> None:
        if self.bank and old in self.bank.names:
            names = {x: new if now == old else now for x, now in self.examples.names.items()}
            examples = replace(self.examples, names={old: new, **names})
            with suppress(ValueError):  # two classes were merged, and both detectors stay
                self.adopt(self.bank.rename({old: new}), "Rename a class", examples)


def _identity(detector: Detector) -> tuple[str, bytes]:
    return detector.name, detector.fingerprint
