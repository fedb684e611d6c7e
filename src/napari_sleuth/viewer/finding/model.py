"""What a viewer has learned."""

from functools import partial
from typing import TYPE_CHECKING

from psygnal import Signal

from ..objects.shapes import ShapesView
from ..workspace import Workspace

if TYPE_CHECKING:
    from ...finder import Finder


class Finding:
    """A viewer's finder, and the views whose objects it learns from."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._history = workspace.history
        self.finder: Finder | None = None
        self.teachers: list[ShapesView] = []

    def adopt(self, finder: "Finder", teachers: list[ShapesView]) -> None:
        """Go on with another finder, as a step that can be undone."""
        undo = partial(self._set, self.finder, self.teachers)
        self._set(finder, teachers)
        self._history.record("Change the finder", undo, partial(self._set, finder, teachers))

    def _set(self, finder: "Finder | None", teachers: list[ShapesView]) -> None:
        self.finder, self.teachers = finder, teachers
        self.changed.emit()
