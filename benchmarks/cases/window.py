"""A real napari window, and a watch on its event loop."""

import gc
import time
from contextlib import contextmanager, nullcontext, suppress
from functools import cache

import napari
import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QEventLoop, Qt, QTimer

from napari_sleuth.progress import Cancelled
from napari_sleuth.viewer.warming import shapes_compiled, warm
from napari_sleuth.widgets.docks import open_panel
from napari_sleuth.widgets.jobs import JobRunner

TICK_MS = 5


# Just after installation: the seconds between opening a panel and acting. Else it is waited for.
pause = None
staged = []


@cache
def the_viewer():
    """napari's first layer of each kind is slow, whoever adds it, so that is done with here."""
    viewer, square = napari.Viewer(), np.array([(0, 0), (0, 2), (2, 2), (2, 0)])
    if pause is None:
        viewer.add_image(np.eye(3))
        viewer.add_labels(np.eye(3, dtype=int))
        viewer.add_shapes([square], shape_type="polygon")
        viewer.add_vectors(square.reshape(2, 2, 2))
        viewer.add_tracks([(1, 0, 0, 0), (1, 1, 1, 1)])
        run_for(200)
    return viewer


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
        widget = opened(viewer, panel)
        if pause is None:
            finish_jobs(widget)
            warmed = warm(int, f"all that came before {time.time()}")
            run_while(lambda: not warmed.done())
        else:
            run_for(1000 * pause)
    return viewer


def naparis_stall():
    """Return the pause when napari alone adds layers like those that have been added."""
    viewer = the_viewer()
    added = [each.as_layer_data_tuple() for each in viewer.layers if each not in staged]
    viewer.window.remove_dock_widget("all")
    run_for(10)  # for a tool that was on to take its layer away
    for layer in [each for each in viewer.layers if each not in staged]:
        viewer.layers.remove(layer)
    with stalls() as gaps:
        for data, options, kind in added:
            viewer.add_layer(Layer.create(data, options | {"metadata": {}}, kind))
    return max(gaps) if added else 0


def opened(viewer, name):
    """Return a panel's Qt widget."""
    panel = open_panel(viewer, name)
    return getattr(panel, "native", panel)


def finish_jobs(panel):
    run_while(lambda: not shapes_compiled().done())
    runners = panel.findChildren(JobRunner)
    run_while(lambda: any(runner.busy for runner in runners))
    for runner in runners:
        # A hidden runner only looks ahead, and drops its job when the layers change.
        with suppress(Cancelled) if runner.isHidden() else nullcontext():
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
    staged[:] = the_viewer().layers
    ticks, gaps = [time.perf_counter()], []
    timer = QTimer(interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    yield gaps
    run_for(100)
    timer.stop()
    gaps.extend(np.diff([*ticks, time.perf_counter()]).tolist())
