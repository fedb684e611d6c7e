"""A real napari window, and a watch on its event loop."""

import gc
import time
from contextlib import contextmanager
from functools import cache

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, Qt, QTimer

from napari_sleuth.viewer.warming import shapes_compiled, warm
from napari_sleuth.widgets.docks import open_panel
from napari_sleuth.widgets.jobs import JobRunner

TICK_MS = 5


@cache
def the_viewer():
    return napari.Viewer()


def stage(panel=None, image=None, shapes=None, kind="polygon"):
    """Return the viewer with only these layers, and a new panel that has finished starting."""
    viewer = the_viewer()
    viewer.window.remove_dock_widget("all")
    viewer.layers.clear()
    gc.collect()  # or the old panel would go on following the layers
    if image is not None:
        viewer.add_image(image, rgb=True)
        viewer.dims.current_step = (0,) * viewer.dims.ndim
    if shapes is not None:
        viewer.add_shapes(list(shapes), shape_type=kind)
    if panel:
        finish_jobs(opened(viewer, panel))
        warmed = warm(int, f"all that came before {time.time()}")
        run_while(lambda: not warmed.done())
    return viewer


def opened(viewer, name):
    """Return a panel's Qt widget."""
    panel = open_panel(viewer, name)
    return getattr(panel, "native", panel)


def finish_jobs(panel):
    run_while(lambda: not shapes_compiled().done())
    runners = panel.findChildren(JobRunner)
    run_while(lambda: any(runner.busy for runner in runners))
    for runner in runners:
        runner.wait()  # raises the job's error


def run_while(busy):
    while busy():
        run_for(1)


def run_for(milliseconds):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


@contextmanager
def stalls():
    """Yield a list, and leave in it the gaps between turns of the event loop.

    The watch goes on for a moment after the action, because drawing its result can stall too.
    """
    run_for(100)
    ticks, gaps = [time.perf_counter()], []
    timer = QTimer(interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    yield gaps
    run_for(100)
    timer.stop()
    gaps.extend(np.diff([*ticks, time.perf_counter()]).tolist())
