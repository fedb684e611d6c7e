"""Undo and redo, for every kind of action."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, MutableSequence
from contextlib import contextmanager
from dataclasses import dataclass

from psygnal import Signal

from ..progress import Progress, silent, track

MOST_STEPS = 200

Action = Callable[[], object]


@dataclass(eq=False)
class _Step:
    name: str
    changes: list[tuple[Action, Action]]


class History:
    """The user's actions in order. Whatever changes a model records how to undo and redo it."""

    changed = Signal()

    def __init__(self) -> None:
        self._done: deque[_Step] = deque(maxlen=MOST_STEPS)
        self._undone: list[_Step] = []
        self._open: _Step | None = None
        self._deaf = False
        self.replaying = False
        """Whether a step is being undone or redone."""

    @property
    def undo_name(self) -> str:
        """The name of the step that `undo` would take back, or "" if there is none."""
        return self._done[-1].name if self._done else ""

    @property
    def redo_name(self) -> str:
        """The name of the step that `redo` would take again, or "" if there is none."""
        return self._undone[-1].name if self._undone else ""

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Make one step of all that is recorded in the block. The outermost block names it."""
        if self._open is not None:
            yield
            return
        self._open = step = _Step(name, [])
        try:
            yield
        finally:
            self._open = None
            if step.changes:
                self._done.append(step)
                self._undone.clear()
                self.changed.emit()

    def record(self, name: str, undo: Action, redo: Action) -> None:
        """Note a change that has just been made. What `undo` and `redo` change is not noted."""
        if not self._deaf:
            with self.step(name):
                assert self._open is not None
                self._open.changes.append((undo, redo))

    def clear(self) -> None:
        """Forget every step, as when what they changed is closed."""
        self._done.clear()
        self._undone.clear()
        self.changed.emit()

    def undo(self, progress: Progress = silent) -> str:
        """Take the last step back, and return its name."""
        if not self._done:
            raise ValueError("There is nothing to undo.")
        step = self._done[-1]
        self._replay(track([undo for undo, _ in reversed(step.changes)], "Undoing", progress))
        _move(step, self._done, self._undone)
        self.changed.emit()
        return self.redo_name

    def redo(self, progress: Progress = silent) -> str:
        """Take the step that was last undone again, and return its name."""
        if not self._undone:
            raise ValueError("There is nothing to redo.")
        step = self._undone[-1]
        self._replay(track([redo for _, redo in step.changes], "Redoing", progress))
        _move(step, self._undone, self._done)
        self.changed.emit()
        return self.undo_name

    @contextmanager
    def unrecorded(self) -> Iterator[None]:
        """Leave out of the history what a block changes."""
        deaf, self._deaf = self._deaf, True
        try:
            yield
        finally:
            self._deaf = deaf

    def _replay(self, actions: Iterable[Action]) -> None:
        for action in actions:  # between two, a job that ends may record a step of its own
            self.replaying = True
            try:
                with self.unrecorded():
                    action()
            finally:
                self.replaying = False


def _move(step: _Step, source: MutableSequence[_Step], target: MutableSequence[_Step]) -> None:
    if step in source:
        source.remove(step)
    target.append(step)
