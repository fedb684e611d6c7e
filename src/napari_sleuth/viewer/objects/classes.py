"""The classes of a viewer's objects, with a number key and a colour for each."""

from collections.abc import Iterable
from functools import partial

from psygnal import Signal

from ...objects import Object
from ..workspace import Workspace

# Bright, so that they show on dark and on stained images, and apart from the colour of wrong ones.
PALETTE = ("#00d5ff", "#ff5cd6", "#a6f03c", "#ff9a1f", "#b48cff", "#5c9dff", "#ffb3a7", "#00e0a0")
UNCLASSED, WRONG = "#ffd21e", "#ff3030"


class Classes:
    """The names of the classes, in the order of their keys."""

    changed = Signal()
    renamed = Signal(str, str)
    """Whoever holds objects gives them the new name."""

    def __init__(self, workspace: Workspace) -> None:
        self._history = workspace.history
        self._names: list[str] = []

    @property
    def names(self) -> list[str]:
        """The class of key 1, of key 2, and so on."""
        return list(self._names)

    @names.setter
    def names(self, names: Iterable[str]) -> None:
        if (names := list(dict.fromkeys(filter(None, names)))) != self._names:
            self._names = names
            self.changed.emit()

    def rename(self, old: str, new: str) -> None:
        """Rename a class and its objects, as one step of the history."""
        before, after = self.names, [new if name == old else name for name in self._names]
        give = partial(setattr, self, "names")
        with self._history.step("Rename a class"):
            give(after)
            self._history.record("", lambda: None, partial(give, after))
            self.renamed.emit(old, new)
            self._history.record("", partial(give, before), lambda: None)

    def of_key(self, key: int) -> str:
        """Return the class of a number key, which is made if need be. 0 is no class."""
        self.names = [*self._names, *(f"class {n + 1}" for n in range(len(self._names), key))]
        return self._names[key - 1] if key else ""

    def colour(self, label: str) -> str:
        """Return the colour of a class, which joins the list if it is new."""
        if not label:
            return UNCLASSED
        if label not in self._names:
            self.names = [*self._names, label]
        return PALETTE[self._names.index(label) % len(PALETTE)]

    def style(self, each: Object) -> tuple[str, str]:
        """Return the edge and face colour of an object. Only the user's own are filled."""
        colour = WRONG if each.rejected else self.colour(each.label)
        return colour, colour + ("00" if each.is_guess else "40")
