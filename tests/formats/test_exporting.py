import json
import weakref
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from mixed import HYPERSTACK, OBJECTS, STACKED, assert_same, blank
from pycocotools.coco import COCO

from napari_sleuth.formats import EXPORTS, export, read_objects
from napari_sleuth.objects import paint, to_boxes
from napari_sleuth.progress import Cancelled

AREAS = [replace(each, channel=None) for each in OBJECTS[:5]]
NAMES = ["plate0/A01.ome.tif", "plate1/A01.ome.tif", "empty.png"]
IMAGES = {name: blank(name=name).calibrated(0.5) for name in NAMES}
FOUND = dict(zip(NAMES, (AREAS, AREAS[2:3], []), strict=True))


def contents(folder):
    return {
        x.relative_to(folder).as_posix(): x.read_bytes() for x in folder.rglob("*") if x.is_file()
    }


# pycocotools 2.0 predates NumPy's `copy` keyword.
@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_pycocotools_sees_the_same_pixels(tmp_path):
    with pytest.warns(UserWarning, match="2 open paths"):
        path = export(tmp_path / "a.json", FOUND | {NAMES[0]: OBJECTS}, IMAGES, "coco", {"by": 1})
    coco = COCO(str(path))
    assert [image["file_name"] for image in coco.imgs.values()] == NAMES
    assert coco.dataset["info"]["napari-sleuth"]["about"] == {"by": 1}
    for each, entry in zip(AREAS, coco.imgToAnns[1], strict=True):
        ours = paint([each], (200, 200)) > 0
        # It rounds vertices to a fifth of a pixel, and settles ties to the other side.
        differing = shapely.points(np.argwhere(coco.annToMask(entry) != ours))
        assert (shapely.distance(differing, each.geometry.boundary) < 0.2).all()
        assert coco.cats[entry["category_id"]]["name"] == (each.label or "object")
    for name, objects in FOUND.items():
        if objects:
            assert_same(read_objects(path, IMAGES[name]), objects)
    export(path, {NAMES[0]: AREAS}, IMAGES, "coco")
    with pytest.warns(UserWarning, match=r"are of plate0/A01.ome.tif, and were put on “empty"):
        read_objects(path, IMAGES["empty.png"])


@pytest.mark.parametrize("format", [name for name in EXPORTS if EXPORTS[name].folder])
def test_a_folder_has_a_file_for_each_image_and_a_note(tmp_path, format):
    folder = export(tmp_path / "out", FOUND, IMAGES, format, {"threshold": 0.5})
    note = json.loads((folder / "napari-sleuth.json").read_text())
    assert (note["version"], note["about"]) == (1, {"threshold": 0.5}) and note["napari-sleuth"]
    stems = ["A01", "A01-2", "empty"] if format == "voc" else ["plate0/A01", "plate1/A01", "empty"]
    for stem, (name, objects) in zip(stems, FOUND.items(), strict=True):
        file = folder / ("labels" * ("yolo" in format)) / (stem + EXPORTS[format].suffix)
        back = read_objects(file, IMAGES[name])
        if format == "labels":
            numbered = [paint(x, (200, 200), values=[y.number for y in x]) for x in (back, objects)]
            np.testing.assert_array_equal(*numbered)
            continue
        assert [each.label.split() for each in back] == [each.label.split() for each in objects]
        ours, theirs = ([each.geometry for each in x] for x in (back, objects))
        np.testing.assert_allclose(
            to_boxes(ours), to_boxes(theirs), atol=0.6 if format == "voc" else 1e-3
        )
        if format not in ("voc", "yolo-boxes"):
            assert [x.area for x in ours] == pytest.approx([x.area for x in theirs], rel=1e-4)


def test_the_planes_of_a_stack_come_back_from_coco(tmp_path):
    path = export(tmp_path / "a.json", {"image": STACKED[:5]}, {"image": HYPERSTACK}, "coco")
    back = sorted(read_objects(path, HYPERSTACK), key=lambda each: each.id)
    assert_same(back, STACKED[:5], but=["channel"])


def test_an_export_replaces_the_last_and_nothing_of_the_users(tmp_path):
    folder = export(tmp_path / "out", FOUND, IMAGES, "voc")
    (folder / "notes.txt").write_text("mine")
    export(folder, {"empty.png": []}, IMAGES, "voc")
    before = contents(folder)
    assert set(before) == {"empty.xml", "notes.txt", "napari-sleuth.json"}

    def cancel(stage, done, total):
        if done == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        export(folder, FOUND, IMAGES, "voc", progress=cancel)
    assert contents(folder) == before
    (folder / "empty.xml").write_text("<annotation/>")
    before = contents(folder)
    with pytest.raises(FileExistsError, match=r"such as empty\.xml"):
        export(folder, FOUND, IMAGES, "voc")
    assert contents(folder) == before


def test_a_file_that_windows_holds_open_loses_no_other(tmp_path, monkeypatch):
    folder, rename = export(tmp_path / "out", {NAMES[0]: AREAS}, IMAGES, "labels"), Path.replace

    def locked(file, target):
        if target == folder / "classes.csv":
            raise PermissionError
        return rename(file, target)

    with monkeypatch.context() as patch, pytest.raises(PermissionError, match=r"classes \(2\)"):
        patch.setattr(Path, "replace", locked)
        patch.setattr("napari_sleuth.files.RETRY_SECONDS", [0])
        export(folder, FOUND | {NAMES[0]: AREAS[:1]}, IMAGES, "labels")
    assert {"classes (2).csv", "empty.tif", "plate1/A01.tif"} < set(contents(folder))
    export(folder, FOUND, IMAGES, "labels")


def test_tables_have_files_planes_and_units(tmp_path):
    images, found = IMAGES | {"stack": HYPERSTACK.calibrated(2)}, FOUND | {"stack": STACKED}
    table = pd.read_csv(export(tmp_path / "a.csv", found, images))
    assert list(table)[:6] == ["file", "t", "z", "id", "class", "area (µm²)"]
    assert table["area (µm²)"][[0, 6]].tolist() == [600, 9600] and len(table) == 13
    assert (tmp_path / "a.napari-sleuth.json").exists()
    summary = pd.read_csv(export(tmp_path / "b.csv", found, images, "summary"))
    assert summary.groupby("file", sort=False)["count"].sum().tolist() == [5, 1, 0, 7]
    assert set(pd.read_csv(export(tmp_path / "c.csv", found, images, "profiles")).id) == {12, 20}


@pytest.mark.parametrize("format", ["csv", "coco", "geojson"])
def test_images_are_held_one_at_a_time_and_a_missing_one_is_named(tmp_path, format):
    alive, said = weakref.WeakSet(), []

    class Lazy(Mapping):
        __iter__, __len__ = [*"abcdef"].__iter__, lambda self: 6

        def __getitem__(self, name):
            if name == "c":
                raise FileNotFoundError("it has gone")
            alive.add(image := blank(name=name))
            assert len(alive) <= 2
            return image

    export(tmp_path / "out", dict.fromkeys("abcdef", AREAS), Lazy(), format, warn=said.append)
    assert said == ["Left out c: it has gone"]
    with pytest.raises(ValueError, match="None of the images"):
        export(tmp_path / "out", {"c": AREAS}, Lazy(), format, warn=said.append)
