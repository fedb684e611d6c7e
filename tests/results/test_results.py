import numpy as np
import pandas as pd
import pytest
import shapely
from napari.components import ViewerModel
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QFileDialog

from napari_sleuth import set_pixel_size
from napari_sleuth.images import Image
from napari_sleuth.objects import Object, Objects, Thresholds, from_shape
from napari_sleuth.viewer import results as model
from napari_sleuth.viewer.objects.views import view_of
from napari_sleuth.viewer.planes import Plane
from napari_sleuth.viewer.results import Results
from napari_sleuth.widgets.results import open_results

IMAGE = Image.from_array(np.arange(10_000).reshape(100, 100), channels=["DAPI"]).calibrated(0.5)
LEFT, SHIFT = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier


def squares():
    """Ids 1 to 4, with areas of 4, 1, 25 and 16 µm²."""
    sides = enumerate([4, 2, 10, 8])
    found = {"maker": "finder", "score": 0.7}
    return Objects(
        Object(shapely.box(20 * n, 0, 20 * n + side, side), **found) for n, side in sides
    )


def test_the_table_follows_edits_and_measures_only_what_they_change(monkeypatch):
    results, objects, asked, measure = Results(), squares(), [], model.measure
    monkeypatch.setattr(
        model, "measure", lambda new, *rest: asked.append(len(new)) or measure(new, *rest)
    )
    results.follow(objects, IMAGE)
    assert results.stale and not asked
    assert results.updating().run()["area (µm²)"].tolist() == [4, 1, 25, 16]
    objects.delete([2])
    objects.update([1], label="cell", verdict="right")
    assert results.stale
    assert results.updating().run()[["id", "class"]].values.tolist() == [
        [1, "cell"],
        [3, ""],
        [4, ""],
    ]
    objects.thresholds = Thresholds(0.9)
    assert results.updating().run().id.tolist() == [1] and asked == [4, 1] and not results.stale


def test_saving_never_saves_a_deleted_row(tmp_path):
    results, objects = Results(), squares()
    results.follow(objects, IMAGE)
    results.updating().run()
    objects.delete([3])
    results.saving(tmp_path / "a.csv").run()
    results.saving(tmp_path / "b.csv", "summary").run()
    assert pd.read_csv(tmp_path / "a.csv").id.tolist() == [1, 2, 4]
    assert pd.read_csv(tmp_path / "b.csv")["total_area (µm²)"].tolist() == [21]


def test_a_late_result_of_another_image_is_dropped():
    results, first = Results(), squares()
    results.follow(first, IMAGE)
    late = results.updating()
    results.follow(Objects(), IMAGE)
    late.run()
    assert results.table.empty and results.stale
    results.updating().run()
    first.delete([1])
    assert not results.stale


def test_a_layers_table_follows_napari_edits_and_the_pixel_size():
    viewer, square = ViewerModel(), np.array([(0, 0), (0, 10), (10, 10), (10, 0)])
    image = viewer.add_image(np.zeros((3, 50, 50)))
    shapes = viewer.add_shapes([np.c_[[z] * 4, square + 10 * z] for z in range(3)])
    (results := Results.of(viewer)).follow_view(view_of(shapes, Plane.of(image), viewer))
    shapes.selected_data = {0}
    shapes.remove_selected()
    assert results.updating().run()["area (px²)"].tolist() == [100, 100]
    results.select([1])
    results.visit(1)
    assert viewer.dims.point[0] == 2 and viewer.scene.camera.center[-2:] == (25, 25)
    assert set(shapes.selected_data) == {1}
    set_pixel_size(viewer, 0.5, "µm")
    assert results.stale and results.updating().run()["area (µm²)"].tolist() == [25, 25]


def test_rows_plots_and_objects_select_each_other(make_napari_viewer, qtbot, tmp_path, monkeypatch):
    viewer, objects, visited = make_napari_viewer(show=True), squares(), []
    Results.of(viewer).follow(objects, IMAGE, visit=lambda each: visited.append(each.id))
    panel = open_results(viewer)
    view, plot = panel.view, panel.plot
    qtbot.waitUntil(lambda: view.cells.rowCount() == 4)
    assert open_results(viewer) is panel

    view.sortByColumn(2, Qt.SortOrder.DescendingOrder)
    qtbot.mouseClick(view.viewport(), LEFT, pos=QPoint(5, 5))
    qtbot.keyClick(view, Qt.Key.Key_Down)
    assert objects.selected == {4} and visited == [3, 4]
    objects.selected = {1, 2}
    assert view.cells.selected[view.cells.rows].tolist() == [False, False, True, True]

    def at(x, y):
        return plot.point(x, y).toPoint()

    assert panel.across.currentText() == "area (µm²)"
    qtbot.mousePress(plot, LEFT, pos=at(0.5, 0.5))
    qtbot.mouseRelease(plot, LEFT, pos=at(1, 0.6))
    assert objects.selected == {3, 4} and "2 selected" in panel.summary.text()
    panel.up.setCurrentText("mean_DAPI")
    qtbot.mouseClick(plot, LEFT, SHIFT, at(plot.plot.x.at[1], plot.plot.y.at[1]))
    assert objects.selected == {2, 3, 4}

    objects.delete([3])
    (path,) = objects.edit([from_shape([(5, 10), (5, 30)], "path")])
    qtbot.waitUntil(lambda: "Profiles…" in panel.buttons)
    assert panel.results.table.id[view.cells.rows].tolist() == [4, 1, 2, 5]
    objects.selected = {path.id}
    qtbot.waitUntil(lambda: plot.profile is not None)
    assert plot.profile.DAPI.tolist() == pytest.approx(range(510, 531)) and not plot.grab().isNull()

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "a"), ""))
    panel.buttons["Save table…"].native.click()
    panel.jobs.wait()
    assert pd.read_csv(tmp_path / "a.csv").id.tolist() == [1, 2, 4, 5]


def test_a_large_table_is_asked_only_for_the_cells_in_sight(make_napari_viewer, qtbot, monkeypatch):
    viewer, count, visited = make_napari_viewer(show=True), 200_000, []
    table = pd.DataFrame({"file": ["b", "a"] * (count // 2), "area": np.arange(count) % 1000.0})
    table.loc[7, "area"] = np.nan
    panel = open_results(viewer)
    asked, data = [], type(panel.view.cells).data
    monkeypatch.setattr(type(panel.view.cells), "data", lambda *x: asked.append(1) or data(*x))
    Results.of(viewer).show(table, visit=visited.append, actions={"More": lambda: visited.clear()})
    panel.view.sortByColumn(0, Qt.SortOrder.AscendingOrder)
    qtbot.keyClick(panel.view, Qt.Key.Key_End)
    qtbot.keyClick(panel.view, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    panel.grab()
    assert visited == [{"file": "b", "area": 998}] and panel.results.selected.all()
    assert 0 < len(asked) < 10_000
    panel.buttons["More"].native.click()
    assert not visited
