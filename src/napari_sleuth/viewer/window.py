"""The little that models ask of Qt, and only if their viewer has a window."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache
from threading import current_thread, main_thread
from typing import TYPE_CHECKING, Any

import napari

from ..progress import Progress, silent

if TYPE_CHECKING:
    from .jobs import Task

FRAME_SECONDS, UNDRAWN_SECONDS = 0.005, 0.05
# Most jobs end at once, and a dialog for those would only flash.
QUIET_SECONDS = 0.7


def exists(viewer: Any) -> bool:
    """Return whether a viewer is more than a `ViewerModel`."""
    return hasattr(viewer, "window")


def current_viewer() -> Any:
    """Return the viewer whose window is in front, if any. Asking napari would load all of Qt."""
    return napari.current_viewer() if "qtpy.QtWidgets" in sys.modules else None


def stay_alive(task: "Task") -> None:
    """Wait a moment for a task, and let the windows answer."""
    from qtpy.QtWidgets import QApplication

    task.wait(FRAME_SECONDS)
    QApplication.processEvents()


def see_through(task: "Task") -> None:
    """Finish a task that a console line is waiting for. A long one shows progress and Cancel."""
    try:
        with _dialog(task.cancel) as show:
            while not task.ended:
                stay_alive(task)
                task.advance()
                if not task.worked:
                    show(*task.state)
    finally:
        task.cancel()  # if the user has interrupted the console


@contextmanager
def drawing_meanwhile(viewer: Any) -> Iterator[Progress]:
    """Yield the progress of a change that must be made whole, and on the main thread.

    If it is long, the window draws and shows how far it is. Clicks and keys wait until it is over.
    """
    if not exists(viewer):
        yield silent
        return
    from qtpy.QtCore import QEventLoop
    from qtpy.QtWidgets import QApplication

    drawn = time.monotonic()

    def progress(stage: str, done: int, total: int) -> None:
        nonlocal drawn
        if time.monotonic() - drawn > UNDRAWN_SECONDS and done < total:
            show(stage, done, total)
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
            drawn = time.monotonic()

    with _dialog(None) as show:
        yield progress


@contextmanager
def _dialog(cancel: Callable[[], None] | None) -> Iterator[Progress]:
    """Yield a progress that opens a dialog, once the block has lasted a while."""
    from qtpy.QtWidgets import QProgressDialog

    dialog, start = None, time.monotonic()

    def show(stage: str, done: int, total: int) -> None:
        nonlocal dialog
        if dialog is None and time.monotonic() - start > QUIET_SECONDS:
            dialog = QProgressDialog(autoClose=False, autoReset=False, windowTitle="Sleuth")
            dialog.canceled.connect(lambda: cancel()) if cancel else dialog.setCancelButton(None)
            dialog.show()
        if dialog is not None:
            dialog.setLabelText(f"{stage.replace('<', ' ')}…")
            dialog.setRange(0, total)
            dialog.setValue(done)

    try:
        yield show
    finally:
        if dialog is not None:
            dialog.hide()
            dialog.deleteLater()


@cache
def main_thread_caller() -> Callable[[Callable[[], object]], object]:
    """Return a function with which any thread can have the main thread call something soon."""
    from qtpy.QtCore import QObject, Qt, Signal

    class Relay(QObject):
        requested = Signal(object)

        def call(self, function: Callable[[], object]) -> None:
            function()

    relay = Relay()
    relay.requested.connect(relay.call, Qt.ConnectionType.QueuedConnection)

    def call_soon(function: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # Python is exiting, and Qt has deleted the relay
            relay.requested.emit(function)

    return call_soon


def on_main_thread(viewer: Any) -> Callable[[Callable[[], Any]], Any]:
    """Return a function with which a job's work has the main thread call something, and waits."""
    if not exists(viewer):
        return lambda function: function()
    call_soon = main_thread_caller()

    def call(function: Callable[[], Any]) -> Any:
        if current_thread() is main_thread():
            return function()
        outcome: Future = Future()

        def settle() -> None:
            try:
                outcome.set_result(function())
            except Exception as error:
                outcome.set_exception(error)

        call_soon(settle)
        return outcome.result()

    return call
