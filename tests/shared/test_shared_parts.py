import csv
import subprocess
import sys
import time
from pathlib import Path
from threading import Event

import dask.array as da
import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qtpy.compat import isalive
from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtWidgets import QApplication, QProgressDialog
from threadpoolctl import threadpool_info, threadpool_limits

import napari_sleuth as sleuth
from napari_sleuth import Cancelled
from napari_sleuth.files import atomic_write, write_csv
from napari_sleuth.images import intensity_range, tiles, to_unit
from napari_sleuth.images.blocks import BlockCache
from napari_sleuth.kernels import start_compiling
from napari_sleuth.parallel import on_spare_cores, parallel_map
from napari_sleuth.viewer.workspace import Workspace
from napari_sleuth.widgets.docks import open_panel
from napari_sleuth.widgets.jobs import JobRunner


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "work.txt"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), atomic_write(path) as draft:
        draft.write_text("half")
        raise OSError("disk full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_table_that_is_open_in_excel_is_saved_beside_it(tmp_path, monkeypatch):
    def refuse(draft, path):
        raise PermissionError(13, "Access is denied", str(draft))

    for name in ("hits.csv", "hits (2).csv"):
        (tmp_path / name).write_text("old")
    monkeypatch.setattr(Path, "replace", refuse)
    monkeypatch.setattr("time.sleep", lambda _: None)
    with pytest.raises(PermissionError, match=r"another program.*saved as hits \(3\).csv"):
        write_csv(pd.DataFrame({"new": []}), tmp_path / "hits.csv")
    saved = {file.stem: file.read_text("utf-8-sig") for file in tmp_path.iterdir()}
    assert saved == {"hits": "old", "hits (2)": "old", "hits (3)": "new\n"}


def test_text_stays_text_in_a_csv_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", Path("@é.png"), "fine"], "score": [-1.5, 2, 3]})
    write_csv(table, tmp_path / "out.csv")
    rows = list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert rows == [["'=name", "score"], ["'=1+1", "-1.5"], ["'@é.png", "2.0"], ["fine", "3.0"]]


def test_the_range_ignores_bad_pixels_and_is_the_same_for_lazy_images(rng):
    image = rng.random((2500, 300))
    image[::500, ::100], image[0, 0] = np.nan, 1e9
    limits = intensity_range(image)
    assert limits == pytest.approx((0, 1), abs=0.01)
    assert limits == intensity_range(da.from_array(image))
    assert to_unit([[np.nan, 5, 15, 99]], (10, 20)).ravel().tolist() == [0, 0, 0.5, 1]


@given(*[st.integers(0, 1100)] * 4)
def test_cached_blocks_read_like_the_array(top, left, height, width):
    image = np.arange(1100 * 1200).reshape(1100, 1200)
    window = np.s_[top : top + height, left : left + width]
    np.testing.assert_array_equal(BlockCache(image)[window], image[window])


def test_tiles_cover_each_pixel_once():
    counts = np.zeros((70, 33), int)
    for tile in tiles(counts.shape, 16):
        counts[tile] += 1
    assert (counts == 1).all()


def test_parallel_work_keeps_its_order_and_can_be_cancelled():
    assert list(parallel_map(abs, range(0, -50, -1))) == list(range(50))

    def cancel_early(stage, done, total):
        if done == 3:
            raise Cancelled

    started = []
    with pytest.raises(Cancelled):
        list(parallel_map(started.append, range(10**7), progress=cancel_early))
    assert len(started) < 10**7


def test_each_task_keeps_to_one_core_and_the_users_setting_comes_back():
    def threads(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        before = threads()
        assert set().union(*parallel_map(threads, range(9))) <= {1}
        assert threads() == before


ABANDONED_WORK = """
import cv2, numpy as np
from napari_sleuth.parallel import parallel_map

def blur(task):
    for _ in range(100 if task else 1):
        cv2.GaussianBlur(np.ones((300, 300), np.float32), (0, 0), 5)

next(parallel_map(blur, range(1000)))
"""


def test_python_exits_cleanly_while_abandoned_work_is_inside_opencv():
    ended = subprocess.run([sys.executable, "-c", ABANDONED_WORK], capture_output=True, timeout=100)
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_python_exits_cleanly_with_a_panel_open_and_a_tool_on(tmp_path, monkeypatch):
    monkeypatch.setenv("NAPARI_CONFIG", str(tmp_path / "napari.yaml"))
    script = (
        "import napari, numpy, napari_sleuth; viewer = napari.Viewer();"
        "viewer.add_image(numpy.eye(64));"
        "from napari_sleuth.widgets.docks import open_panel; panel = open_panel(viewer, 'Trace');"
        "napari_sleuth.trace(viewer).wait()"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=200)
    assert ended.returncode == 0, ended.stderr.decode()


def test_jobs_deliver_results_show_errors_and_drop_cancelled_work(qtbot):
    jobs, results, release = JobRunner(), [], Event()
    qtbot.addWidget(jobs)
    jobs.start(lambda progress: release.wait(10), results.append)
    jobs.start(lambda progress: "new", results.append)
    release.set()
    assert [jobs.wait()] == results == ["new"]

    jobs.start(lambda progress: int("<b>x"), results.append)
    with pytest.raises(ValueError, match="<b>x"):
        jobs.wait()
    assert "<b>x" in jobs.status.text()

    jobs.start(lambda progress: "late", results.append)
    jobs.cancel_button.click()
    with pytest.raises(Cancelled):
        jobs.wait()
    assert results == ["new"]


@pytest.mark.parametrize("name", ["Trace", "Project", "Detect", "Search"])
def test_the_console_goes_on_after_a_panel_is_deleted(name, make_napari_viewer, qtbot):
    viewer = make_napari_viewer()
    image = viewer.add_image(np.eye(64))
    square = np.array([(0, 0), (0, 9), (9, 9), (9, 0)])
    shapes = viewer.add_shapes([square], shape_type="polygon")
    sleuth.mark_objects(viewer, "wrong", [1], shapes)
    panel = open_panel(viewer, name)  # held, so that its slots outlive its widgets
    widget = getattr(panel, "native", panel)
    viewer.window.remove_dock_widget(widget)
    # On PySide, `waitSignal` fails to disconnect from what has been destroyed.
    widget.deleteLater()
    qtbot.waitUntil(lambda: not isalive(widget))
    sleuth.undo(viewer)
    shapes.add_polygons([square + 20])
    image.scale = (2, 2)
    viewer.add_image(np.eye(8))
    assert shapes.nshapes == 2


@pytest.mark.parametrize("name", ["Trace", "Project", "Detect", "Search"])
def test_no_part_of_a_panel_shows_as_a_window_of_its_own(name, make_napari_viewer, qtbot):
    viewer, strays = make_napari_viewer(show=True), []

    class Watch(QObject):
        def eventFilter(self, watched, event):
            if event.type() == QEvent.Type.Show and watched.isWidgetType() and watched.isWindow():
                strays.append(type(watched).__name__)
            return False

    QApplication.instance().installEventFilter(watch := Watch())
    open_panel(viewer, name)
    viewer.add_image(np.eye(64))
    viewer.add_shapes([np.eye(2) * 9])
    for channels in (2, 3):
        viewer.layers.clear()
        viewer.add_image(np.ones((channels, 64, 64)), channel_axis=0)
    qtbot.wait(50)
    QApplication.instance().removeEventFilter(watch)
    assert strays == []


def test_spare_cores_do_each_item_once_and_keep_the_order():
    seen = []

    def nested(item):
        seen.append(item)
        return sum(on_spare_cores(abs, [item, -item]))

    assert on_spare_cores(nested, range(50)) == list(range(0, 100, 2))
    assert sorted(seen) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        on_spare_cores(lambda x: 1 / x, [1, 2, 0])


def test_kernels_are_compiled_by_another_process_and_only_once(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    start_compiling(["livewire.wire"])()
    assert [*tmp_path.rglob("search._expand*.nbc")]
    monkeypatch.setattr(subprocess, "Popen", None)
    start_compiling(["livewire.wire"])()


def test_the_compiler_ends_with_the_program(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = (
        "import psutil; from napari_sleuth.kernels import start_compiling;"
        "start_compiling(['livewire.wire']); print(psutil.Process().children()[0].pid)"
    )
    assert not psutil.pid_exists(int(subprocess.check_output([sys.executable, "-c", script])))


def test_the_window_draws_and_shows_progress_during_a_long_undo(make_napari_viewer):
    viewer, undone, shown = make_napari_viewer(), [], []
    history = Workspace.of(viewer).history
    with history.step("Run on all"):
        for number in range(20):
            history.record("", lambda n=number: (time.sleep(0.06), undone.append(n)), int)

    def look():
        dialogs = [x for x in QApplication.topLevelWidgets() if isinstance(x, QProgressDialog)]
        shown.extend(x.value() for x in dialogs if x.isVisible())

    timer = QTimer(interval=10, timeout=look)
    timer.start()
    sleuth.undo(viewer)
    timer.stop()
    assert undone == list(range(20))[::-1]
    assert len(set(shown)) > 2
    assert (history.undo_name, history.redo_name) == ("", "Run on all")
