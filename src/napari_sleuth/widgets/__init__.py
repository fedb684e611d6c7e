"""The panels, and the parts that they share."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from qtpy.QtCore import QEventLoop, Qt, QTimer
from qtpy.QtWidgets import QApplication

from ..viewer.warming import load_units

_PACKAGES = {
    "ProjectPanel": ".project",
    "TracePanel": ".trace",
    "DetectPanel": ".detect",
    "SearchPanel": ".search",
}


def __getattr__(name: str) -> Any:
    """Return a panel's class. Its libraries take seconds to load, so the window goes on drawing."""
    if name not in _PACKAGES:
        raise AttributeError(name)
    with ThreadPoolExecutor(1) as thread:
        loading = thread.submit(_load, name)
        if QApplication.instance() is not None:
            loop, timer = QEventLoop(), QTimer(interval=10)
            timer.timeout.connect(lambda: loading.done() and loop.quit())
            timer.start()
            QApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
            QApplication.restoreOverrideCursor()
            timer.stop()
    globals()[name] = panel = loading.result()
    return panel


def _load(name: str) -> Any:
    load_units()
    return getattr(import_module(_PACKAGES[name], __name__), name)
