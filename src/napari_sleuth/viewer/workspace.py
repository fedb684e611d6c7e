"""What the tools of one viewer share. It outlasts the panels, and console lines need no other."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary, ref

from app_model.types import KeyCode, KeyMod
from napari.components import ViewerModel
from psygnal import Signal

from ..objects import History
from .layers import unwrap
from .window import drawing_meanwhile

# Ctrl, or ⌘ on a Mac.
UNDO_KEY = KeyMod.CtrlCmd | KeyCode.KeyZ
REDO_KEY = KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ


_WORKSPACES: WeakKeyDictionary[ViewerModel, Workspace] = WeakKeyDictionary()


class Workspace:
    """A viewer's one history, its messages for the user, and the model of each tool."""

    message = Signal(str)

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = ref(viewer)
        self.history = History()
        self._parts: dict[Any, Any] = {}
        # A Labels layer's own undo comes before the viewer's keys, and the user's bindings stay.
        for key, travel in ((UNDO_KEY, undo), (REDO_KEY, redo)):
            with suppress(ValueError):
                viewer.bind_key(key, lambda viewer, act=travel: _on_key(act, viewer))

    @staticmethod
    def of(viewer: ViewerModel) -> Workspace:
        """Return the workspace of a viewer."""
        if (viewer := unwrap(viewer)) not in _WORKSPACES:
            _WORKSPACES[viewer] = Workspace(viewer)
        return _WORKSPACES[viewer]

    @staticmethod
    def viewers() -> list[ViewerModel]:
        """Return the viewers that have a workspace."""
        return list(_WORKSPACES)

    @property
    def viewer(self) -> ViewerModel:
        """The viewer, which the workspace and its parts must not keep alive."""
        return self._viewer()

    def part[Part](self, kind: Callable[[Workspace], Part]) -> Part:
        """Return this workspace's one model of a kind, which is made as ``kind(workspace)``."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        return self._parts[kind]


def undo(viewer: ViewerModel) -> None:
    """Take back the last action of any Sleuth tool, or the last edit of its objects."""
    workspace = Workspace.of(viewer)
    with drawing_meanwhile(viewer) as progress:
        workspace.message(f"Undone: {workspace.history.undo(progress)}.")


def redo(viewer: ViewerModel) -> None:
    """Take the action that was last undone again."""
    workspace = Workspace.of(viewer)
    with drawing_meanwhile(viewer) as progress:
        workspace.message(f"Redone: {workspace.history.redo(progress)}.")


def _on_key(travel: Callable[[ViewerModel], None], viewer: ViewerModel) -> None:
    try:
        travel(viewer)
    except (ValueError, OSError) as error:
        Workspace.of(viewer).message(str(error))
