"""The panel in a real window."""

import numpy as np
import pandas as pd
import pytest
from drawn import assert_finds, noise, rings
from imageio.v3 import imwrite
from napari.layers import Layer
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog, QInputDialog

import napari_sleuth as sleuth
from napari_sleuth import load_detectors, read_boxes, trace
from napari_sleuth.images import dinov2
from napari_sleuth.samples.objects import glyphs, smear
from napari_sleuth.viewer.layers import unwrap
from napari_sleuth.widgets.docks import open_panel
from napari_sleuth.widgets.results import open_results

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def viewer(make_napari_viewer_proxy, installed_plugin):
    return make_napari_viewer_proxy(show=True)


@pytest.fixture
def panel(viewer):
    return open_panel(viewer, "Detect")


def press(panel, button):
    assert button.enabled
    QTest.mouseClick(button.native, LEFT)
    if panel.jobs.busy:
        panel.jobs.wait()


def click_card(gallery, row):
    place = gallery.visualRect(gallery.model().index(row)).topLeft() + QPoint(20, 20)
    QTest.mouseClick(gallery.viewport(), LEFT, pos=place)


def load(viewer, sample):
    for layer in sample():
        viewer.add_layer(Layer.create(*layer))


def test_from_boxes_to_a_file_with_the_buttons(viewer, panel, qtbot, monkeypatch, tmp_path):
    press(panel, panel.training.run)
    assert panel.jobs.status.text() == "There is no image. Open one first."
    pixels, boxes = rings()
    viewer.add_image(pixels, name="field")
    press(panel, panel.training.run)
    assert "Press Draw boxes" in panel.jobs.status.text()

    panel.training.label.value = "ring"
    press(panel, panel.training.draw)
    examples = viewer.layers.selection.active
    assert examples.mode == "add_rectangle"
    examples.add_rectangles([*(boxes[:2].reshape(2, 2, 2) - 0.5), [(3, 3), (5, 5)]])
    press(panel, panel.training.run)
    assert "Left out 1 of 3 boxes" in panel.jobs.status.text()
    assert panel.hits.count.value == "5 hits"
    assert_finds(sleuth.hits_table(viewer), boxes)

    layer = viewer.layers["field hits"]
    panel.hits.threshold.value = 1
    assert panel.hits.count.value == "0 hits"
    qtbot.waitUntil(lambda: layer.nshapes == 0)
    sleuth.set_threshold(viewer, 0.5)
    layer.selected_data = {4}
    press(panel, panel.hits.buttons["Right"])
    press(panel, panel.hits.buttons["Retrain"])
    assert list(layer.features.mark).count("right") == 1

    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("<b>cell", True))
    press(panel, panel.bank.buttons["Rename"])
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "x"), ""))
    press(panel, panel.hits.buttons["Export…"])
    press(panel, panel.bank.buttons["Save…"])
    assert list(read_boxes(tmp_path / "x.csv").label) == ["<b>cell"] * 5
    assert load_detectors(tmp_path / "x.detectors").names == ["<b>cell"]
    press(panel, panel.bank.buttons["Save…"])
    assert "x.detectors exists" in panel.jobs.status.text()
    press(panel, panel.hits.buttons["Heat map"])
    assert viewer.layers[1].name == "field scores"


def test_the_smear_sample_from_the_console(viewer, panel, qtbot, tmp_path):
    load(viewer, smear)
    assert sleuth.train_from_shapes(viewer).names == ["red cell", "white cell"]
    hits = sleuth.detect_in(viewer, all_slices=True, output=tmp_path / "x.json")
    assert (hits.label == "white cell").sum() == 12
    assert len(np.unique(viewer.layers["smear hits"].edge_color, axis=0)) == 2
    assert sleuth.import_boxes(viewer, tmp_path / "x.json").nshapes == len(hits)

    qtbot.wait(50)
    click_card(panel.bank.detectors, 1)
    assert panel.hits.count.value == "12 hits"
    press(panel, panel.bank.buttons["Delete"])
    assert set(sleuth.hits_table(viewer).label) == {"red cell"}
    sleuth.undo_detectors(viewer)
    assert len(panel.bank.detectors.cards) == 2


def test_discovery_can_be_cancelled_and_its_patches_visited(viewer, panel, qtbot):
    load(viewer, glyphs)
    panel.mode.value = "Discover"
    QTest.mouseClick(panel.discovery.run.native, LEFT)
    qtbot.waitUntil(lambda: "…" in panel.jobs.status.text())
    QTest.mouseClick(panel.jobs.cancel_button, LEFT)
    assert (panel.jobs.status.text(), panel.detection.bank) == ("Cancelled.", None)

    layers = viewer.layers
    bank = sleuth.discover_in(viewer, layers["glyphs"], layers["clutter"], n_detectors=4)
    assert [card.badge for card in panel.bank.detectors.cards] == ["1", "2", "3", "4"]
    qtbot.wait(50)
    click_card(panel.bank.patches, 1)
    panel.jobs.wait()
    patch = bank[0].patches[1]
    assert viewer.dims.current_step[0] == patch.image
    assert patch.box[0] < viewer.scene.camera.center[-2] < patch.box[2]


def test_a_dropped_file_fills_the_panel_and_outlasts_it(viewer, ring_detector, qtbot, tmp_path):
    ring_detector.save(tmp_path / "rings.detectors")
    viewer.open(tmp_path / "rings.detectors", plugin="napari-sleuth")
    assert not viewer.layers
    viewer.window.remove_dock_widget("all")
    qtbot.wait(50)
    pixels, boxes = rings()
    imwrite(tmp_path / "a.png", pixels)
    assert_finds(sleuth.detect_in(viewer, tmp_path, output=tmp_path / "x.csv"), boxes)
    assert_finds(read_boxes(tmp_path / "x.csv"), boxes)
    assert_finds(sleuth.detect_in(viewer, viewer.add_image(pixels)), boxes)
    (tmp_path / "bad.detectors").write_text("?")
    with pytest.raises(ValueError, match="damaged"):
        sleuth.open_detectors(viewer, tmp_path / "bad.detectors")
    assert len(open_panel(viewer, "Detect").detection.bank) == 1


def test_counting_a_stack_keeps_corrections_and_saves_the_table(
    viewer, panel, ring_detector, monkeypatch, tmp_path
):
    viewer.add_image(np.stack([noise(), rings()[0], rings([(70, 180)])[0]]), name="film")
    sleuth.open_detectors(viewer, ring_detector)
    sleuth.detect_in(viewer)
    viewer.layers["film hits"].remove([0])
    panel.hits.scope.value = "All slices"
    press(panel, panel.hits.buttons["Count"])
    result = open_results(viewer)
    expected = {"image": ["film [0]", "film [1]", "film [2]"], "ring": [0, 4, 1]}
    assert result.wait().to_dict("list") == expected
    result.view.pick(2)
    result.visits.wait()
    assert viewer.dims.current_step[0] == 2
    for text, name in (("Save table…", "counts.csv"), ("Save boxes…", "boxes.json")):
        monkeypatch.setattr(
            QFileDialog, "getSaveFileName", lambda *_, n=name: (str(tmp_path / n), "")
        )
        press(result, result.buttons[text])
    assert pd.read_csv(tmp_path / "counts.csv").to_dict("list") == expected
    assert len(read_boxes(tmp_path / "boxes.json")) == 5
    assert sleuth.hits_table(viewer, counts=True).to_dict("list") == expected


def test_panels_opened_by_napari_share_tabs_and_serve_the_console(viewer, qtbot):
    window, names = unwrap(viewer).window, ("Trace", "Detect", "Search")
    docks, panels = zip(
        *(window.add_plugin_dock_widget("napari-sleuth", n) for n in names), strict=True
    )
    frame = docks[0].window()
    qtbot.waitUntil(lambda: len(frame.tabifiedDockWidgets(docks[0])) == 2)
    assert frame.height() < 700
    assert all(open_panel(viewer, n) is each for n, each in zip(names, panels, strict=True))
    viewer.add_image(noise()).name = "renamed"
    assert panels[0].form.image.current_choice == panels[1].image.current_choice == "renamed"
    panels[0].jobs.wait()


def test_the_live_wire_stays_on_while_its_panel_joins_the_tabs(viewer, panel, qtbot):
    viewer.add_image(noise())
    tool = trace(viewer)
    open_panel(viewer, "Trace").jobs.wait()
    qtbot.wait(20)
    assert tool.active
    assert panel.native.window().tabifiedDockWidgets(panel.native.parent())
    tool.stop()


def test_without_the_extra_the_features_say_how_to_get_it(viewer, monkeypatch):
    monkeypatch.setattr("napari_sleuth.images.deep.find_spec", lambda name: None)
    panel = open_panel(viewer, "Detect")
    load(viewer, smear)
    for form in (panel.training, panel.discovery):
        entry = form.options["features"].native.model().item(1)
        assert (entry.text(), entry.isEnabled()) == (dinov2.INSTALL_HINT, False)
    with pytest.raises(ImportError, match="pip install"):
        sleuth.train_from_shapes(viewer, features="dinov2")
    with pytest.raises(ImportError, match="pip install"):
        sleuth.discover_in(viewer, features="dinov2")


@pytest.mark.skipif(not dinov2.is_installed(), reason="needs the deep extra")
def test_dinov2_is_loaded_when_picked_and_kept_when_retraining(viewer, panel, monkeypatch):
    pixels, boxes = rings()
    viewer.add_image(pixels)
    viewer.add_shapes(list(boxes[:2].reshape(2, 2, 2) - 0.5))
    with monkeypatch.context() as patch:
        patch.delattr(dinov2, "load_model")
        assert sleuth.train_from_shapes(viewer)[0].features.tokens is None
    panel.training.options["features"].native.setCurrentText("Edges + DINOv2")
    press(panel, panel.training.run)
    assert_finds(sleuth.hits_table(viewer), boxes)
    panel.training.options["features"].value = "hog"
    bank = sleuth.retrain(viewer)
    assert bank[0].features.tokens is not None
    sleuth.open_detectors(viewer, bank)
    sleuth.mark_hits(viewer, "right", [0, 1])
    assert sleuth.retrain(viewer)[0].features.tokens is not None
