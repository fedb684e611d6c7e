"""Running long work in the background, with progress and Cancel."""

import logging
import sys
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from textwrap import fill
from threading import Event, Lock, Thread
from typing import Any

from qtpy.QtCore import QEventLoop, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QProgressBar, QPushButton, QSizePolicy, QWidget

from ..progress import Cancelled, Progress
from ..viewer.jobs import Steps
from .gallery import BAD, SELECTED, plain_tooltip

POLL_MS = 30
# Most jobs end at once, and a progress bar for those would only make the panel jump.
QUIET_POLLS = 5
MOST_CHARACTERS = 240
MARK = "QLabel { border-left: 3px solid %s; border-radius: 0; padding-left: 2px; }"
SWITCH_SECONDS = 0.0002
# What users can put right themselves, and so need no traceback for.
EXPECTED = (ValueError, OSError, ImportError)


class _Relay(QObject):
    requested = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.requested.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def _call(self, function: Callable[[], None]) -> None:
        function()


_relay = cache(_Relay)


def main_thread_caller() -> Callable[[Callable[[], None]], object]:
    """Return a function with which any thread can have the main thread call something soon."""
    return _relay().requested.emit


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


_intervals: list[float] = []
_intervals_lock = Lock()


@contextmanager
def _yielding() -> Iterator[None]:
    """Have busy threads hand the GIL over sooner, for as long as any job runs.

    Drawing a frame gives it up many times, and by default may wait 5 ms for it each time.
    """
    with _intervals_lock:
        _intervals.append(sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_SECONDS)
    try:
        yield
    finally:
        with _intervals_lock:
            sys.setswitchinterval(_intervals.pop())


class _Job:
    """A function on its own thread. It touches no Qt object, so it may outlive its panel."""

    def __init__(self, work: Callable[[Progress], Any], on_done: Callable[[Any], object]) -> None:
        self.on_done = on_done
        self.cancelled = Event()
        self.outcome: Future = Future()
        self.state = ("Starting", 0, 0)
        self.polls = 0
        self.steps: Steps | None = None
        self.finished: Any = None
        self.error: Exception | None = None
        Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            with _yielding():
                self.outcome.set_result(work(self._report))
        except Exception as error:
            self.outcome.set_exception(error)

    def _report(self, stage: str, done: int, total: int) -> None:
        if self.cancelled.is_set():
            raise Cancelled
        self.state = (stage, done, total)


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

        self._job: _Job | None = None
        self._last: _Job | None = None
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
        return None if self._last is None else self._last.finished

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
        self._last = job = _Job(work, on_done)
        self._cancellers[:] = [job.cancelled.set]
        self.say("")
        self._set_job(job)

    def cancel(self) -> None:
        """Stop the running job at its next progress report, unless it is changing layers by now."""
        while self._job is not None and self._job.steps is not None:
            self._poll()
        if self._job is not None:
            self._job.cancelled.set()
            self.say("Cancelled.")
            self._set_job(None)

    def wait(self) -> Any:
        """Keep the window alive until the last job ends. Return its result, or raise its error."""
        loop = QEventLoop()
        self.busy_changed.connect(loop.quit)
        self.destroyed.connect(loop.quit)
        while self._job is not None and not self._job.cancelled.is_set():
            loop.exec()
        if self._last is None:
            return None
        if self._last.cancelled.is_set():
            raise Cancelled
        if self._last.error is not None:
            raise self._last.error
        return self._last.outcome.result()

    def say(self, text: str, colour: str = SELECTED) -> None:
        """Show plain text beside a coloured mark. All of a long text is in its tooltip."""
        if (style := MARK % colour) != self.status.styleSheet():
            self.status.setStyleSheet(style)
        long = len(text) > MOST_CHARACTERS
        self.status.setText(text[:MOST_CHARACTERS] + "…" * long)
        self.status.setToolTip(plain_tooltip(fill(text, 100)) if long else "")
        self.status.setVisible(bool(text))

    def _set_job(self, job: _Job | None) -> None:
        self._job = job
        self.bar.hide()
        self.cancel_button.hide()
        self._timer.start() if self.busy else self._timer.stop()
        self.busy_changed.emit(self.busy)

    def _poll(self) -> None:
        if (job := self._job) is None:
            return
        try:
            if job.steps is not None:
                next(job.steps)
            elif job.outcome.done():
                self._deliver(job)
            else:
                self._show_progress(job)
        except StopIteration as end:
            job.finished = end.value
            self._set_job(None)
        except Exception as error:
            job.error = error
            self._set_job(None)
            self.say(str(error) or repr(error), BAD)
            if not isinstance(error, EXPECTED):
                logging.getLogger(__name__).error("A background job failed", exc_info=error)

    def _deliver(self, job: _Job) -> None:
        self.say("")
        self._set_job(None)
        job.finished = job.on_done(job.outcome.result())
        if isinstance(job.finished, Generator):
            job.steps = job.finished
            self._set_job(job)

    def _show_progress(self, job: _Job) -> None:
        job.polls += 1
        if job.polls > QUIET_POLLS:
            stage, done, total = job.state
            self.bar.setRange(0, total)
            self.bar.setValue(done)
            self.bar.show()
            self.cancel_button.show()
            self.say(f"{stage}…")
