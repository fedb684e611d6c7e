import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from qtpy.QtCore import QMimeData, QPointF, Qt
from qtpy.QtGui import QDropEvent
from retrieval_helpers import planted_cells

from napari_sleuth import (
    apply_classes,
    classify_items,
    index_images,
    open_project,
    undo,
)
from napari_sleuth.objects import Object, to_vertices
from napari_sleuth.viewer.objects.classes import Classes
from napari_sleuth.viewer.search.sorting import Sorting
from napari_sleuth.viewer.workspace import Workspace
from napari_sleuth.widgets.docks import open_panel


def add_cells(viewer, rng):
    pixels, outlines, traits = planted_cells(rng, 6)
    viewer.add_image(pixels, channel_axis=0)
    shapes = viewer.add_shapes([*map(to_vertices, outlines)], shape_type="polygon")
    return shapes, np.where(traits["ringed"], "ring", "disc")


def some_of_each(classes, count=4):
    return {int(n): str(c) for c in set(classes) for n in np.flatnonzero(classes == c)[:count]}


def test_classes_go_back_to_a_layer_and_only_the_users_teach(rng):
    shapes, classes = add_cells(viewer := ViewerModel(), rng)
    index_images(viewer, shapes)
    examples = some_of_each(classes)
    classify_items(viewer, examples)
    assert apply_classes(viewer) == len(classes) - 8
    assert list(shapes.features["class"]) == list(classes)
    index_images(viewer, shapes)
    assert Workspace.of(viewer).part(Sorting).examples == examples
    undo(viewer)
    assert np.sum(shapes.features["class"] != "") == 8


def test_a_whole_project_is_sorted_and_keeps_its_classes(tmp_path, rng):
    fields = {name: planted_cells(rng, 5) for name in ("a.tif", "b.tif")}
    for name, (pixels, _, _) in fields.items():
        tifffile.imwrite(tmp_path / name, pixels, imagej=True, metadata={"axes": "CYX"})
    project, viewer = open_project(tmp_path), ViewerModel()
    for name, (_, outlines, _) in fields.items():
        project.objects[name].edit(Object(x, maker="finder", score=0.9) for x in outlines)
    classes = np.where([t for field in fields.values() for t in field[2]["spotted"]], "on", "off")
    index_images(viewer, project)
    classify_items(viewer, some_of_each(classes))
    apply_classes(viewer)
    project.close()
    with pytest.raises(ValueError, match="was closed"):
        classify_items(viewer, {0: "on"})
    table = (project := open_project(tmp_path)).measure()
    project.close()
    assert list(table["class"]) == list(classes)
    assert table["class confidence"].count() == len(classes) - 8


def test_the_examples_of_a_folder_outlast_the_session_and_a_change_of_features(photos):
    index_images(viewer := ViewerModel(), photos, features=["hsv"])
    with pytest.raises(ValueError, match="two classes"):
        classify_items(viewer, {"coffee 1.jpg": "cup"})
    classify_items(viewer, {"rocket 1.jpg": "class 2", "rocket 2.jpg": "cup"})
    undo(viewer)
    classify_items(viewer, {"rocket 1.jpg": "class 2"})
    Workspace.of(viewer).part(Classes).rename("class 2", "ship")
    index_images(viewer, photos, features=["hsv", "gist"])
    (photos / "astronaut 1.jpg").unlink()
    index_images(later := ViewerModel(), photos, features=["hsv", "gist"])
    assert list(classify_items(later)["class"][-6:]) == ["cup"] * 3 + ["ship"] * 3
    with pytest.raises(ValueError, match="not objects"):
        apply_classes(later)


def test_keys_and_dragging_sort_the_gallery(make_napari_viewer, installed_plugin, rng, qtbot):
    shapes, classes = add_cells(viewer := make_napari_viewer(show=True), rng)
    index_images(viewer, shapes)
    panel = open_panel(viewer, "Search")
    panel.tabs.setCurrentWidget(tab := panel.tabs.sort)

    def choose(item):
        tab.gallery.choose([card.key for card in tab.gallery.cards].index(item))

    for item, name in some_of_each(classes).items():
        choose(item)
        if name == "ring" or not tab.model.examples:
            qtbot.keyClick(tab.gallery, "1" if name == "ring" else "2")
        else:
            place = QPointF(tab.class_list.visualItemRect(tab.class_list.item(1)).center())
            buttons = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
            data = QMimeData()
            tab.class_list.dropEvent(QDropEvent(place, Qt.DropAction.CopyAction, data, *buttons))
        panel.searches.wait()
    cards = list(tab.gallery.cards)
    expected = np.where(classes == "ring", "class 1", "class 2")
    assert [card.badge for card in cards] == [expected[card.key] for card in cards]
    assert tab.table["confidence"][[card.key for card in cards]].is_monotonic_increasing
    assert tab.class_list.item(0).text() == f"1  class 1: {np.sum(classes == 'ring')} (4 by hand)"
    tab.apply.click()
    panel.searches.wait()
    assert list(shapes.features["class"]) == list(expected)
    assert len(np.unique(shapes.edge_color, axis=0)) == 2
    tab.order.setCurrentText("Proposed groups")
    tab.refresh()
    panel.searches.wait()
    assert any(card.badge == "group 1" for card in tab.gallery.cards)
