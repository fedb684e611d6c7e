"""A line that offers back the work which was kept of a lone image."""

from contextlib import suppress
from datetime import datetime

import napari
from magicgui.widgets import Label
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QSizePolicy

from ..images import Image
from ..project.kept import Work
from ..viewer.jobs import counted
from ..viewer.project.recovery import offer, restore_work, shown_image
from ..viewer.workspace import Workspace
from .controls import button, column, row
from .docks import connect_while_open
from .jobs import JobRunner

SETTLE_MS = 200


class KeptWork:
    """A panel embeds `widget`, which is hidden unless there is something to offer."""

    def __init__(self, viewer: napari.Viewer, jobs: JobRunner) -> None:
        self._viewer, self._jobs = viewer, jobs
        self.work: Work | None = None
        self._image: Image | None = None
        self._declined = Workspace.of(viewer).part(_Declined)
        self.text = Label()
        # magicgui fixes a label's size, which would cut a second line off.
        self.text.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.text.native.setWordWrap(True)
        self.text.native.setTextFormat(Qt.TextFormat.PlainText)
        self.restore = button("Bring back", "Show them again.", self._restore, jobs, main=True)
        self.ignore = button("Not now", "They stay kept.", self._decline, jobs)
        self.widget = column(self.text, row(self.restore, self.ignore))
        self.widget.native.hide()
        self.looking = JobRunner(self.widget.native)
        self.looking.hide()
        self._settle = QTimer(self.widget.native, singleShot=True, interval=SETTLE_MS)
        self._settle.timeout.connect(self._look)
        events = viewer.layers.selection.events
        connect_while_open(self.widget.native, [(events.active, self._soon)])
        self._soon()

    def _soon(self, *_: object) -> None:
        with suppress(ValueError):  # a tool says why, if it is used on this view
            if (image := shown_image(self._viewer)) is not self._image:
                self._image = image
                self.looking.cancel()
                self._show(None)  # what was on offer is another image's
        self._settle.start()

    def _look(self) -> None:
        image = self._image
        self.looking.start(lambda _: offer(image), self._show)

    def _show(self, work: Work | None) -> None:
        self.work = work = None if work is None or work.key in self._declined else work
        if work is not None:
            when = f"{datetime.fromtimestamp(work.time):%d %b, %H:%M}"
            self.text.value = f"Kept from {when}: {counted(work.size, 'object')} of {work.name}."
        self.widget.native.setVisible(work is not None)

    def _restore(self) -> None:
        self._jobs.start(*restore_work.job(self._viewer, self.work))
        self._decline()

    def _decline(self) -> None:
        assert self.work is not None
        self._declined.add(self.work.key)
        self._show(None)


class _Declined(set[str]):
    """The images that a viewer's panels have asked about."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
