"""A panel's status line, which shows a running job with its progress and Cancel."""

import logging
from collections.abc import Callable
from textwrap import fill
from typing import Any

from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QProgressBar, QPushButton, QSizePolicy, QWidget

from ..progress import Progress
from ..viewer.jobs import Job, Task
from ..viewer.window import stay_alive
from .gallery import BAD, SELECTED, plain_tooltip

POLL_MS = 30
# Most jobs end at once, and a progress bar for those would only make the panel jump.
QUIET_POLLS = 5
MOST_CHARACTERS = 240
MARK = "QLabel { border-left: 3px solid %s; border-radius: 0; padding-left: 2px; }"
# What users can put right themselves, and so need no traceback for.
EXPECTED = (ValueError, OSError, ImportError)


_pending_slots: set[Callable[..., None]] = set()


def call_when_destroyed(widget: QWidget, functions: list[Callable[[], None]]) -> None:
    """Call whatever the list then holds. The functions must not refer to the widget."""

    def slot(*_: object) -> None:
        _pending_slots.discard(slot)
        for function in functions:
            function()

    # Held only by the widget, the slot would be half collected by the time that it is called.
    _pending_slots.add(slot)
    widget.destroyed.connect(slot)


class JobRunner(QWidget):
    """A status line, with a progress bar and a Cancel button while a job runs."""

    busy_changed = Signal(bool)

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.status = QLabel()
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        # A long path in a message must not widen the dock.
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.status.setWordWrap(True)
        self.bar = QProgressBar()
        self.cancel_button = QPushButton("Cancel")
        self.cancel_button.clicked.connect(self.cancel)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.bar, 0, 0)
        layout.addWidget(self.cancel_button, 0, 1)
        layout.addWidget(self.status, 1, 0, 1, 2)

        self._job: Task | None = None
        self._last: Task | None = None
        self._polls = 0
        self._cancellers: list[Callable[[], None]] = []
        call_when_destroyed(self, self._cancellers)
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._set_job(None)
        self.say("")

    @property
    def busy(self) -> bool:
        """Whether a job is running."""
        return self._job is not None

    @property
    def outcome(self) -> Any:
        """What the last job's `on_done` returned."""
        return None if self._last is None else self._last.outcome

    def attempt(self, action: Callable[[], object]) -> None:
        """Do what the user asked for, or say on the status line why it cannot be done."""
        self.say("")
        try:
            action()
        except EXPECTED as error:
            self.say(str(error), BAD)

    def start(self, work: Callable[[Progress], Any], on_done: Callable[[Any], object]) -> None:
        """Run ``work(progress)`` in the background, then ``on_done(result)`` on the main thread.

        The two are the parts of a `Job`. A job that is still running is cancelled, and its result
        is never delivered. An error is shown on the status line.
        """
        self.cancel()
        self._last = job = Task(Job(work, on_done))
        self._cancellers[:], self._polls = [job.cancel], 0
        self.say("")
        self._set_job(job)

    def cancel(self) -> None:
        """Stop the running job at its next progress report, unless it is changing layers by now."""
        while self._job is not None and self._job.finishing:
            self._poll()
        if self._job is not None:
            self._job.cancel()
            self.say("Cancelled.")
            self._set_job(None)

    def wait(self) -> Any:
        """Keep the window alive until the last job ends. Return its result, or raise its error."""
        while self._job is not None and not self._job.ended:
            stay_alive(self._job)
        return None if self._last is None else self._last.result()

    def say(self, text: str, colour: str = SELECTED) -> None:
        """Show plain text beside a coloured mark. All of a long text is in its tooltip."""
        if (style := MARK % colour) != self.status.styleSheet():
            self.status.setStyleSheet(style)
        long = len(text) > MOST_CHARACTERS
        self.status.setText(text[:MOST_CHARACTERS] + "…" * long)
        self.status.setToolTip(plain_tooltip(fill(text, 100)) if long else "")
        self.status.setVisible(bool(text))

    def _set_job(self, job: Task | None) -> None:
        self._job = job
        self.bar.hide()
        self.cancel_button.hide()
        self._timer.start() if self.busy else self._timer.stop()
        self.busy_changed.emit(self.busy)

    def _poll(self) -> None:
        if (job := self._job) is None:
            return
        if not job.worked:
            self._show_progress(job)
            return
        if not job.finishing:
            self.say("")
        self._job = None  # its finish may start the next job
        job.advance()
        if self._job is None:
            self._set_job(None if job.ended else job)
        if (error := job.error) is not None:
            self.say(str(error) or repr(error), BAD)
            if not isinstance(error, EXPECTED):
                logging.getLogger(__name__).error("A background job failed", exc_info=error)

    def _show_progress(self, job: Task) -> None:
        self._polls += 1
        if self._polls > QUIET_POLLS:
            stage, done, total = job.state
            self.bar.setRange(0, total)
            self.bar.setValue(done)
            self.bar.show()
            self.cancel_button.show()
            self.say(f"{stage}…")
