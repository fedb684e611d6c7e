import shutil
import threading

import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QTextDocument
from qtpy.QtWidgets import QFileDialog
from retrieval_helpers import names, subjects
from skimage import data

from napari_sleuth import Cancelled, PublishedMethod, build_index, find_similar, index_images
from napari_sleuth.retrieval import index_vectors
from napari_sleuth.widgets.docks import open_panel
from napari_sleuth.widgets.gallery import Card, Gallery

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def viewer(make_napari_viewer, installed_plugin):
    return make_napari_viewer(show=True)


@pytest.fixture
def panel(viewer):
    return open_panel(viewer, "Search")


def titles(gallery):
    return [card.title for card in gallery.cards]


def centre(gallery, row):
    return gallery.visualRect(gallery.model().index(row)).center()


def choose(panel, text):
    panel.sources.menu.aboutToShow.emit()
    next(action for action in panel.sources.menu.actions() if action.text() == text).trigger()


def answer(monkeypatch, dialog, value):
    monkeypatch.setattr(QFileDialog, dialog, lambda *_: value)


def test_from_a_folder_to_a_table_with_mouse_and_keys(viewer, panel, photos, qtbot, monkeypatch):
    (photos / "cut.jpg").write_bytes(b"")
    answer(monkeypatch, "getExistingDirectory", str(photos))
    choose(panel, "Folder…")
    panel.sources.jobs.wait()
    tabs, buttons = panel.tabs, panel.buttons
    assert titles(tabs.everything)[:2] == ["astronaut 1.jpg", "astronaut 2.jpg"]
    assert "cut.jpg: it is not an image" in tabs.skipped.toPlainText()
    buttons["More like this"].click()
    assert panel.searches.status.text() == "Click a thumbnail first."

    qtbot.waitUntil(lambda: not centre(tabs.everything, 0).isNull())
    qtbot.mouseClick(tabs.everything.viewport(), LEFT, pos=centre(tabs.everything, 0))
    qtbot.keyClick(tabs.everything, Qt.Key.Key_Right)
    qtbot.mouseClick(buttons["More like this"], LEFT)
    panel.searches.wait()
    assert tabs.currentWidget() is tabs.results
    assert sorted(titles(tabs.results)[:2]) == ["astronaut 1.jpg", "astronaut 3.jpg"]
    assert panel.strip.name == "astronaut 2.jpg"
    assert list(panel.strip.weights) == ["details", "texture", "layout", "colour"]

    qtbot.waitUntil(lambda: not centre(tabs.results, 0).isNull())
    qtbot.mouseClick(tabs.results.viewport(), LEFT, pos=centre(tabs.results, 0))
    qtbot.mouseDClick(tabs.results.viewport(), LEFT, pos=centre(tabs.results, 0))
    panel.searches.wait()
    assert [layer.name for layer in viewer.layers] == titles(tabs.results)[:1]

    answer(monkeypatch, "getSaveFileName", (str(photos / "out.csv"), ""))
    qtbot.mouseClick(buttons["Export…"], LEFT)
    panel.searches.wait()
    saved = pd.read_csv(photos / "out.csv")
    assert list(saved.columns) == ["rank", "path", "score", "plain_rank", "moved", "likeness"]
    assert names(saved) == titles(tabs.results)


def test_console_lines_fill_the_gallery(make_napari_viewer_proxy, installed_plugin, sample_index):
    viewer = make_napari_viewer_proxy()
    with pytest.raises(ValueError, match="Index a collection first"):
        find_similar(viewer, data.coins())
    assert index_images(viewer, sample_index) is sample_index
    viewer.add_image(np.hstack([data.camera(), data.brick()]))
    drawn = viewer.add_shapes([[(100, 600), (400, 900)]])
    results = find_similar(viewer, drawn, limit=4)
    tabs = open_panel(viewer, "Search").tabs
    assert subjects(results) == ["brick"] * 4
    assert titles(tabs.results) == titles(tabs.diffused) == names(results)
    viewer.add_image(data.coffee())
    assert subjects(find_similar(viewer)) == ["coffee"] * 4


def test_comparing_marking_and_duplicates(viewer, panel, sample_index):
    index_images(viewer, sample_index)
    before, tabs = find_similar(viewer, "cell 1.jpg", 20), panel.tabs
    assert titles(tabs.plain) == names(sample_index.search("cell 1.jpg", rerank=False))
    risen = int(before["moved"].argmax())
    assert tabs.diffused.cards[risen].badge == f"{risen + 1} ▲{before['moved'].max()}"

    def mark(row, button):
        tabs.results.choose(row)
        panel.buttons[button].click()
        panel.searches.wait()

    mark(15, "Right")
    assert titles(tabs.results)[0] == names(before)[15]
    wrong = titles(tabs.results)[1]
    mark(1, "Wrong")
    assert titles(tabs.results).index(wrong) == 20
    mark(20, "Wrong")
    mark(0, "Right")
    assert titles(tabs.results) == names(before)

    tabs.setCurrentWidget(tabs.duplicates)
    panel.searches.wait()
    assert titles(tabs.duplicates) == names(sample_index.near_duplicates())


def test_names_stay_text(viewer, panel, photos, monkeypatch):
    for name in ("<b>x.jpg", "=1+1.jpg"):
        shutil.copy(photos / "coffee 1.jpg", photos / name)
    index_images(viewer, photos, features=["hsv"])
    model, shown = panel.tabs.everything.model(), QTextDocument()
    assert model.index(0).data() == "<b>x.jpg"
    shown.setHtml(model.index(0).data(Qt.ItemDataRole.ToolTipRole))
    assert shown.toPlainText() == str(photos / "<b>x.jpg")
    vectors = {"a": np.eye(2)}
    index_images(viewer, index_vectors(vectors, ["query", "=1+1.jpg"]))
    find_similar(viewer, "query")
    answer(monkeypatch, "getSaveFileName", (str(photos / "out.csv"), ""))
    panel.buttons["Export…"].click()
    panel.searches.wait()
    assert list(pd.read_csv(photos / "out.csv")["path"]) == ["'=1+1.jpg"]


def test_a_build_is_cancelled_and_resumed(panel, photos, qtbot):
    started, go_on = threading.Event(), threading.Event()

    def held(image):
        started.set()
        go_on.wait(20)
        return image.mean((0, 1))

    panel.sources.index(photos, features=["hsv"], describers={"held": held})
    qtbot.waitUntil(lambda: started.is_set() and panel.sources.jobs.bar.maximum() == 12)
    qtbot.mouseClick(panel.sources.jobs.cancel_button, LEFT)
    go_on.set()
    with pytest.raises(Cancelled):
        panel.sources.jobs.wait()
    assert panel.model.index is None
    qtbot.mouseClick(panel.sources.update_button, LEFT)
    panel.sources.jobs.wait()
    assert panel.model.index.features == ("hsv", "held")
    assert len(panel.model.index) == 12


def test_closing_the_viewer_while_a_console_line_indexes_raises_nothing(viewer, photos):
    closed = threading.Event()

    def held(image):
        closed.wait(20)
        return image.mean((0, 1))

    QTimer.singleShot(0, lambda: (viewer.close(), closed.set()))
    assert len(index_images(viewer, photos, features=["hsv"], describers={"held": held})) == 12


def test_the_published_method_is_offered_and_no_button_moves(viewer, panel, sample_index, qtbot):
    def places():
        qtbot.wait(20)
        return [button.mapTo(panel, button.rect().center()) for button in panel.buttons.values()]

    before = places()
    index_images(viewer, sample_index)
    find_similar(viewer, "cell 1.jpg", 9)
    assert panel.tabs.results.cards[0].caption.endswith("% alike")
    panel.sources.options.rankings[PublishedMethod(8)].trigger()
    panel.searches.wait()
    expected = sample_index.search("cell 1.jpg", 9, PublishedMethod(8))
    assert titles(panel.tabs.results) == names(expected)
    panel.buttons["Right"].click()
    assert "automatic ranking" in panel.searches.status.text()
    assert places() == before


def test_a_saved_index_whose_folder_moved(panel, photos, tmp_path, monkeypatch):
    saved = build_index(photos, ["hsv"], tmp_path / "saved")
    moved = photos.rename(tmp_path / "moved")
    answer(monkeypatch, "getExistingDirectory", str(saved.path))
    choose(panel, "Saved index…")
    panel.sources.jobs.wait()
    assert "have moved" in panel.sources.jobs.status.text()
    answer(monkeypatch, "getExistingDirectory", str(moved))
    panel.sources.update_button.click()
    assert panel.sources.jobs.wait().folder == moved
    (moved / "coffee 1.jpg").unlink()
    panel.sources.update_button.click()
    panel.sources.jobs.wait()
    updated = panel.model.index
    assert (len(updated), updated.path, updated.features) == (11, saved.path, ("hsv",))


def test_clicking_a_slice_shows_it_and_mistakes_are_explained(viewer, panel, photos, rng, qtbot):
    viewer.add_image(rng.random((6, 40, 40)), name="cells")
    choose(panel, "Slices of “cells”")
    panel.sources.jobs.wait()
    panel.tabs.everything.choose(4)
    assert viewer.dims.current_step[0] == 4
    qtbot.keyClick(panel.tabs.everything, Qt.Key.Key_Left)
    assert viewer.dims.current_step[0] == 3
    panel.buttons["Layer"].click()
    panel.searches.wait()
    assert sorted(titles(panel.tabs.results)) == [f"slice {n}" for n in (0, 1, 2, 4, 5)]
    panel.buttons["Shape"].click()
    assert "There is no shape" in panel.searches.status.text()
    assert panel.searches.status.isVisible()


def test_the_gallery_loads_only_what_is_in_view_and_only_once(qtbot):
    loads = []

    def load(key):
        loads.append((key, threading.current_thread() is threading.main_thread()))
        return np.full((8, 8, 3), (255, 0, 0), np.uint8)

    gallery = Gallery()
    qtbot.addWidget(gallery)
    gallery.resize(330, 300)
    gallery.set_cards([Card(n, str(n)) for n in range(100_000)], load)
    gallery.show()

    def is_red():
        return gallery.viewport().grab().toImage().pixelColor(40, 40).name() == "#ff0000"

    qtbot.waitUntil(is_red)
    narrow = gallery.iconSize().width()
    gallery.set_thumbnail_size(192)
    assert gallery.iconSize().width() > narrow
    assert is_red()
    assert len(loads) == len(set(loads)) < 30
    assert not any(on_main_thread for _, on_main_thread in loads)
