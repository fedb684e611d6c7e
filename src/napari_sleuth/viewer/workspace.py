"""What the tools of one viewer share. It outlasts the panels, and console lines need no other."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, ref

from napari.components import ViewerModel
from psygnal import Signal

from ..objects import History
from .layers import unwrap

Part = TypeVar("Part")

_WORKSPACES: "WeakKeyDictionary[ViewerModel, Workspace]" = WeakKeyDictionary()


class Workspace:
    """A viewer's one history, its messages for the user, and the model of each tool."""

    message = Signal(str)

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = ref(viewer)
        self.history = History()
        self._parts: dict[Any, Any] = {}

    @staticmethod
    def of(viewer: ViewerModel) -> "Workspace":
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

    def part(self, kind: Callable[["Workspace"], Part]) -> Part:
        """Return this workspace's one model of a kind, which is made as ``kind(workspace)``."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        return self._parts[kind]


def undo(viewer: ViewerModel) -> None:
    """Take back the last action of any Sleuth tool, or the last edit of its objects."""
    workspace = Workspace.of(viewer)
    workspace.message(f"Undone: {workspace.history.undo()}.")


def redo(viewer: ViewerModel) -> None:
    """Take the action that was last undone again."""
    workspace = Workspace.of(viewer)
    workspace.message(f"Redone: {workspace.history.redo()}.")
