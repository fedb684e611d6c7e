"""Whole jobs in a real window, with the mouse and keys alone."""

import json

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import shapely
from project_helpers import matches, snapshot, square
from project_window import CTRL, RIGHT, SHIFT, Window
from qtpy.QtWidgets import QInputDialog

from napari_sleuth.samples.nuclei import write_nuclei
from napari_sleuth.samples.objects import smear_field
from napari_sleuth.viewer.objects.targets import for_drawing


@pytest.fixture
def window(make_napari_viewer):
    window = Window(make_napari_viewer(show=True))
    window.canvas.setUpdatesEnabled(False)  # painting in software would be most of the time
    yield window
    window.session.close()


def centre(shape, down=0, right=0):
    return np.add(shape.centroid.coords[0], (down, right))


def at(objects, point):
    return [each for each in objects if each.geometry.contains(shapely.Point(point))]


def test_twenty_ome_tiffs_to_one_csv(window, tmp_path):
    truth = write_nuclei(tmp_path / "plate", 20, (192, 256))
    with window.answer(tmp_path / "plate"):
        window.press("open")
    first = window.session.name
    a, b, c, rejected, halved, missed, *_ = truth[first]
    assert window.next_step == "trace"
    for shape in (a, b, c):
        window.trace(shape)
    assert window.next_step == "rest"
    window.press("rest")
    table = window.session.table
    table.edit(remove=[each.id for each in at(table, centre(missed))])  # as if it had been missed

    window.click(centre(rejected), RIGHT)
    window.click(centre(missed))
    window.drag(centre(halved, -17), centre(halved, 17), modifier=CTRL)
    assert len([x for x in table.accepted() if halved.contains(x.geometry.centroid)]) == 2
    window.click(centre(halved, 0, -6))
    window.click(centre(halved, 0, 6), modifier=SHIFT)
    window.key("M")
    window.click(centre(rejected), RIGHT)
    assert matches(table.accepted(), [rejected, halved, missed]) == 3
    assert window.next_step == "run"
    window.press("run")
    assert window.next_step == "export"
    with window.answer(tmp_path / "nuclei.csv"):
        window.press("export")
    assert window.said == "Saved nuclei.csv."
    assert window.actions <= 35

    rows = pd.read_csv(tmp_path / "nuclei.csv")
    areas = [x.area * 0.65**2 for nuclei in truth.values() for x in nuclei]
    assert list(rows["file"].unique()) == list(truth)
    assert len(rows) == pytest.approx(len(areas), rel=0.1)
    assert rows["area (µm²)"].median() == pytest.approx(np.median(areas), rel=0.1)
    assert {"mean_DAPI", "mean_GFP"} <= set(rows)
    assert window.overflow() == (0, 0, 0)

    window.canvas.setUpdatesEnabled(True)
    window.key("N")
    window.key("Y")
    before, name = snapshot(window.project), window.session.name
    window.choose("folder", "Close")
    window.press("last")
    assert (snapshot(window.project), window.session.name) == (before, name)


def test_platelets_in_thirty_smears_with_corrections_in_three(window, tmp_path, rng):
    (folder := tmp_path / "smears").mkdir()
    truth = {}
    for number in range(30):
        pixels, cells = smear_field(rng, (200, 260))
        truth[name := f"{number:02}.png"] = [(x, r) for kind, x, r in cells if kind == "platelet"]
        PIL.Image.fromarray(pixels).save(folder / name)
    with window.answer(folder):
        window.press("open")
    window.press("box")
    for middle, radius in truth["00.png"][:4]:
        window.drag(middle - radius - 2, middle + radius + 2)
    window.press("run")
    counts = {name: len(objects) for name, objects in window.project.accepted.items()}
    assert sum(counts.values()) == pytest.approx(sum(map(len, truth.values())), rel=0.25)

    for name in ("01.png", "02.png", "03.png"):
        window.key("N")
        hits = window.session.table.accepted()
        for each in hits[:2]:
            window.click(centre(each.geometry), RIGHT)
        window.click(next(x for x in rng.uniform(20, 180, (99, 2)) if not at(hits, x)))
        counts[name] -= 1
    with window.answer(tmp_path / "counts.csv"):
        window.choose("formats", "Summary")
    rows = pd.read_csv(tmp_path / "counts.csv").set_index("file")
    assert rows["count"].to_dict() == counts
    assert list(rows.index[rows["state"] == "reviewed"]) == ["01.png", "02.png", "03.png"]


def test_ten_photos_classified_to_one_coco_file(window, tmp_path, rng, monkeypatch):
    from pycocotools.coco import COCO

    (folder := tmp_path / "photos").mkdir()
    places = np.array([(row, column) for row in (40, 110) for column in (40, 100, 160)])
    rows, columns = np.indices((150, 200))
    truth = {}
    for number in range(10):
        pixels = rng.normal((90, 120, 80), 6, (150, 200, 3))
        truth[name := f"{number}.jpg"] = places + rng.integers(-8, 9, places.shape)
        for n, (row, column) in enumerate(truth[name]):
            pixels[np.hypot(rows - row, columns - column) < 16] = (220, 40 + 180 * (n % 2), 40)
        PIL.Image.fromarray(pixels.astype("u1")).save(folder / name, quality=95)
    with window.answer(folder):
        window.press("open")
    for middle in truth["0.jpg"][:4]:
        window.trace(shapely.Point(middle).buffer(16))
    window.key("N")  # the live-wire stays on, and takes up the next image
    window.trace(other := shapely.Point(truth["1.jpg"][0]).buffer(16))
    assert [x.geometry.hausdorff_distance(other) < 2.5 for x in window.session.table] == [True]
    window.key("N", SHIFT)
    window.key("Z", CTRL)
    assert (window.session.name, len(window.session.table)) == ("1.jpg", 0)
    window.key("PageUp")
    window.press("review")
    for n, middle in enumerate(truth["0.jpg"][:4]):
        window.click(middle)
        window.key(str(1 + n % 2))
    window.press("run")
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("lemon", True))
    window.press(window.panel.review.classes[-1].native)
    with window.answer(tmp_path / "fruit.json"):
        window.choose("formats", "COCO")

    coco = COCO(tmp_path / "fruit.json")
    right = 0
    for image in coco.imgs.values():
        for found in coco.imgToAnns[image["id"]]:
            inside = coco.annToMask(found)[*truth[image["file_name"]].T]
            kind = coco.cats[found["category_id"]]["name"]
            right += inside.sum() == 1 and kind == ("class 1", "lemon")[inside.argmax() % 2]
    assert len(coco.imgs) == 10
    assert 57 <= right <= len(coco.anns) <= 63
    assert json.loads((tmp_path / "fruit.json").read_text())["info"]["napari-sleuth"]["about"][
        "finder"
    ]["examples"]


def test_the_work_on_a_lone_image_is_offered_back(window, rng, qtbot):
    viewer, pixels = window.viewer, rng.random((50, 60))
    viewer.add_image(pixels)
    for_drawing(viewer, None, None)[1].objects.edit([square(5, 5), square(20, 5)])
    viewer.layers.clear()
    viewer.add_image(pixels.copy(), name="again")
    qtbot.waitUntil(window.panel.kept.restore.native.isVisible, timeout=30_000)
    assert "2 objects" in window.panel.kept.text.value
    window.press(window.panel.kept.restore.native)
    assert viewer.layers["again objects"].nshapes == 2
