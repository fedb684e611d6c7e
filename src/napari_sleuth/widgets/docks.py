"""Giving a panel its place in the window, and reaching it from the console."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import napari
from qtpy.QtCore import QEvent, QSize, Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QFrame, QScrollArea, QVBoxLayout, QWidget

from .. import widgets
from ..viewer.layers import unwrap
from ..viewer.warming import shapes_compiled
from ..viewer.workspace import Workspace
from .controls import SPACING
from .jobs import JobRunner, call_when_destroyed

# As in the titles that napari's Plugins menu gives, by which it knows that a panel is open.
TITLE_END = " (Sleuth)"
WIDTH = 300

Links = Iterable[tuple[Any, Any]]


def open_panel(viewer: napari.Viewer, name: str) -> Any:
    """Return the plugin's panel of that name, opened and in front."""
    window = unwrap(viewer).window
    kind = getattr(widgets, f"{name}Panel")
    panel = next((x for x in window.dock_widgets.values() if isinstance(x, kind)), None)
    if panel is None:
        window.add_dock_widget(panel := kind(viewer), name=name + TITLE_END)
    dock = getattr(panel, "native", panel).parent()
    dock.findChild(_Body).join_tabs()
    dock.show()
    dock.raise_()
    return panel


def furnish(panel: QWidget, body: QWidget, *jobs: JobRunner) -> None:
    """Lay out a panel as all are: its controls, and under them its progress and messages."""
    layout = panel.layout() or QVBoxLayout(panel)
    layout.setContentsMargins(6, SPACING, 6, SPACING)
    layout.setSpacing(SPACING)
    layout.addWidget(_Body(body), 1)
    for runner in jobs:
        layout.addWidget(runner)
    shapes_compiled()


def connect_while_open(panel: QWidget, links: Links = ()) -> Callable[[Links], None]:
    """Connect slots to signals that outlive a panel, and disconnect them when it goes.

    The function that is returned puts other links in their place.
    """
    releases: list[Callable[[], None]] = []

    def reconnect(links: Links) -> None:
        while releases:
            releases.pop()()
        for signal, slot in links:
            signal.connect(slot)
            releases.append(partial(signal.disconnect, slot))

    reconnect(links)
    call_when_destroyed(panel, releases)
    return reconnect


def show_messages(panel: QWidget, viewer: napari.Viewer, jobs: JobRunner) -> None:
    """Put what the viewer's models have to say on a panel's status line, while it is in front."""

    def say(text: str) -> None:
        if not panel.visibleRegion().isEmpty() or not panel.window().isVisible():
            jobs.say(text)

    connect_while_open(panel, [(Workspace.of(viewer).message, say)])


def follow_layers(panel: QWidget, viewer: napari.Viewer, slot: Callable[..., None]) -> None:
    """Call a slot whenever a layer is added, removed, moved or renamed, while a panel is open."""
    events = viewer.layers.events

    def on_event(event: Any) -> None:
        if event.type in ("inserted", "removed", "reordered", "name"):
            slot()

    # The list passes on the events of its layers, too.
    connect_while_open(panel, [(events, on_event)])


class _Body(QScrollArea):
    """Keeps the window on a small screen: it scrolls, and shares tabs with the other panels."""

    def __init__(self, body: QWidget) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWidget(body)
        self._placed = False

    def minimumSizeHint(self) -> QSize:
        bar = self.verticalScrollBar().sizeHint().width()
        return QSize(self.widget().minimumSizeHint().width() + bar, 100)

    def sizeHint(self) -> QSize:
        return QSize(max(self.minimumSizeHint().width(), WIDTH), 400)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self.updateGeometry()
        elif event.type() == QEvent.Type.Show:
            QTimer.singleShot(0, self.join_tabs)
        return super().event(event)

    def join_tabs(self) -> None:
        """Make the dock a tab beside the other panels, once: then it is the user's to move."""
        # The manifest's `tabify` would cover other plugins' docks too.
        window, dock = self.window(), self.parent().parent()
        if self._placed or not isinstance(dock, QDockWidget) or dock.isFloating():
            return
        self._placed = True
        for other in window.findChildren(QDockWidget):
            docked = other is not dock and not other.isHidden() and not other.isFloating()
            beside = window.dockWidgetArea(other) == window.dockWidgetArea(dock)
            if docked and beside and other.findChild(_Body):
                window.tabifyDockWidget(other, dock)
                dock.raise_()
                return
