"""Running long work in the background, with progress and Cancel."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from threading import Event, Thread
from typing import Any

from qtpy.QtCore import QEventLoop, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QProgressBar, QPushButton, QWidget

from ..progress import Cancelled, Progress

POLL_MS = 30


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


class _Job:
    """A function on its own thread. It touches no Qt object, so it may outlive its panel."""

    def __init__(self, work: Callable[[Progress], Any], on_done: Callable[[Any], object]) -> None:
        self.on_done = on_done
        self.cancelled = Event()
        self.outcome: Future = Future()
        self.state = ("Starting", 0, 0)
        Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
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
        self.status = QLabel(wordWrap=True)
        self.status.setTextFormat(Qt.TextFormat.PlainText)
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

    @property
    def busy(self) -> bool:
        """Whether a job is running."""
        return self._job is not None

    def start(self, work: Callable[[Progress], Any], on_done: Callable[[Any], object]) -> None:
        """Run ``work(progress)`` in the background, then ``on_done(result)`` on the main thread.

        A job that is still running is cancelled, and its result is never delivered.
        An error is shown on the status line.
        """
        self.cancel()
        self._last = job = _Job(work, on_done)
        self._cancellers[:] = [job.cancelled.set]
        self.say("")
        self._set_job(job)

    def cancel(self) -> None:
        """Stop the running job at its next progress report."""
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
        return self._last.outcome.result()

    def say(self, text: str) -> None:
        """Show plain text on the status line."""
        self.status.setText(text)
        self.status.setVisible(bool(text))

    def _set_job(self, job: _Job | None) -> None:
        self._job = job
        self.bar.setRange(0, 0)
        self.bar.setVisible(self.busy)
        self.cancel_button.setVisible(self.busy)
        self._timer.start() if self.busy else self._timer.stop()
        self.busy_changed.emit(self.busy)

    def _poll(self) -> None:
        if (job := self._job) is None:
            return
        if not job.outcome.done():
            stage, done, total = job.state
            self.bar.setRange(0, total)
            self.bar.setValue(done)
            self.say(f"{stage}…")
            return
        self.say("")
        self._set_job(None)
        if (error := job.outcome.exception()) is None:
            job.on_done(job.outcome.result())
            return
        self.say(str(error) or repr(error))
        if not isinstance(error, ValueError | OSError | ImportError):
            logging.getLogger(__name__).error("A background job failed", exc_info=error)
