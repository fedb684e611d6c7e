"""The project's file loses nothing, whatever happens to it or to the images."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import shapely
import tifffile
from project_helpers import everything, outline_three, snapshot, square

from napari_sleuth import open_project
from napari_sleuth.objects import Object, Thresholds, from_shape
from napari_sleuth.project import project as opening

HERE = Path(__file__).parent


def every_kind():
    ring = shapely.box(5, 5, 30, 30) - shapely.box(10, 10, 20, 20.25)
    corners = [(1, 1), (1, 9), (7, 9), (7, 1)]
    return [
        Object(ring, label="β cell", anchors=(0, 2), properties={"note": "=1", "n": [1, 2.5]}),
        from_shape(corners, "ellipse", channel=1, whole=1, joins=(1,), cuts=(3,)),
        from_shape(corners, "path", unfinished=True),
        square(40, 9, kind="rectangle", score=0.25, maker="detector", verdict="wrong"),
        square(50, 9, score=0.75, maker="finder"),
    ]


def test_all_comes_back_and_no_id_is_given_twice(plate, truth):
    name = next(iter(truth))
    with open_project(plate) as project:
        *kept, last = project.objects[name].edit([*every_kind(), square(1, 1)])
        project.objects[name].delete([last.id])
        project.thresholds = Thresholds(0.4, {"β cell": 0.9}, (3, np.inf))
        project.channels = ["GFP"]
    assert {file.name for file in plate.iterdir()} == {*truth, "project.sleuth"}
    with open_project(plate / "project.sleuth") as project:
        assert everything(project.objects[name]) == everything(kept)
        assert project.thresholds == Thresholds(0.4, {"β cell": 0.9}, (3, np.inf))
        assert (project.classes, project.channels) == (["β cell"], ["GFP"])
        assert project.objects[name].edit([square(1, 1)])[0].id > last.id


def test_version_1_opens(tmp_path):
    folder = shutil.copytree(HERE / "version-1", tmp_path / "old")
    with open_project(folder) as project:
        assert project.images.notes == []
        stored = [row[:2] + row[3:] for row in everything(project.objects["a.png"])]
        assert stored == [row[:2] + row[3:] for row in everything(every_kind())]
        assert project.tally("b.png")[:2] == ("reviewed", {"nucleus": 6})
        assert project.thresholds.by_label == {"nucleus": 0.45}
        assert project.images["b.png"].pixel_size == (0.65, 0.65)
        assert len(project.learned["detector"].model.detect(folder / "b.png")) == 6


def test_files_are_followed_when_added_moved_swapped_and_lost(plate, truth):
    a, b, c, d = truth
    with open_project(plate) as project:
        for count, name in enumerate(truth, 1):
            project.objects[name].edit([square(n, n) for n in range(count)])
    (plate / "day 2").mkdir()
    shutil.copy(plate / a, plate / "copy.tif")
    (plate / a).rename(plate / "day 2/renamed.tif")
    (plate / "copy.tif").unlink()
    for old, new in ((b, "x"), (c, b), ("x", c), (d, "../away.tif")):
        (plate / old).rename(plate / new)
    tifffile.imwrite(plate / "new.tif", np.ones((9, 9), "u1"))
    (plate / "broken.tif").write_bytes(b"II*")
    with open_project(plate) as project:
        counts = {name: len(table) for name, table in project.objects.items()}
        assert counts == {b: 3, c: 2, "day 2/renamed.tif": 1, "new.tif": 0}
        assert project.tally(d).state == "missing"
        assert ["broken.tif" in x for x in project.images.notes] == [True, False]
        with pytest.raises(FileNotFoundError, match="objects are kept"):
            project.images[d]
        said = []
        assert len(project.measure(warn=said.append)) == 6
        assert d in said[0]
        (plate.parent / "away.tif").rename(plate / "back.tif")
        project.images.refresh()
        assert len(project.objects["back.tif"]) == 4
    moved = plate.rename(plate.with_name("elsewhere"))
    with open_project(moved) as project:
        assert len(project.objects["back.tif"]) == 4


def test_a_changed_image_keeps_its_objects_and_is_named(plate, truth):
    with open_project(plate) as project:
        name = outline_three(project, truth)
    tifffile.imwrite(plate / name, np.ones((200, 300), "u1"))
    with open_project(plate) as project:
        assert len(project.objects[name]) == 3
        assert project.images.notes == [f"{name} has changed since it was worked on. Look at it."]


def test_each_series_is_an_image(tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as file:
        for side in (20, 30):
            file.write(np.zeros((side, side), "u1"))
    with open_project(tmp_path) as project:
        assert [image.shape for image in project.images.values()] == [(20, 20), (30, 30)]
        assert [image.name for image in project.images.values()] == list(project.images)


def test_a_folder_without_images_is_left_alone(tmp_path):
    with pytest.raises(ValueError, match="holds no images"):
        open_project(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_read_only_folder(plate, truth, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied")

    with open_project(plate) as project:
        name = outline_three(project, truth)
    before = {file: file.read_bytes() for file in plate.iterdir()}
    monkeypatch.setattr(opening.Path, "touch", refuse)  # no permission stops the superuser
    for count in (4, 5):
        with open_project(plate) as project:
            assert project.objects[name].edit([square(1, 1)])[0].id == count
    assert before == {file: file.read_bytes() for file in plate.iterdir()}


def test_a_second_window_can_read_but_not_write(plate, truth):
    first, second = open_project(plate), open_project(plate)
    first.store.claim()
    name = outline_three(first, truth)
    with pytest.raises(ValueError, match="open in another window"):
        second.objects[name].edit([square(1, 1)])
    assert len(second.objects[name]) == 3
    first.close()
    with pytest.raises(ValueError, match="changed by another window"):
        second.objects[name].delete([1])
    with pytest.raises(ValueError, match="has been closed"):
        first.objects[name].delete([1])
    second.close()
    with open_project(plate) as project:
        assert len(project.objects[name]) == 3


def test_a_full_disk_refuses_the_edit_and_keeps_the_rest(plate, truth):
    with open_project(plate) as project:
        table = project.objects[outline_three(project, truth)]
        before, many = snapshot(project), [square(n, n) for n in range(300)]
        project.store.rows("PRAGMA max_page_count = 1")
        with pytest.raises(OSError, match="the disk is full"):
            table.edit(many, remove=[1])
        assert (len(table), snapshot(project)) == (3, before)
        project.store.rows("PRAGMA max_page_count = 1000")
        table.edit(many)
    with open_project(plate) as project:
        assert sum(map(len, project.objects.values())) == 303


def test_a_newer_file_is_refused(plate):
    open_project(plate).close()
    with closing(sqlite3.connect(plate / "project.sleuth")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(ValueError, match="Upgrade napari-sleuth"):
        open_project(plate)


def test_damage_is_named_and_never_gives_other_objects(plate, truth, rng):
    with open_project(plate) as project:
        for name, nuclei in truth.items():
            project.objects[name].edit(map(Object, nuclei))
        project.thresholds = Thresholds(0.25)
        right = snapshot(project), project.thresholds
    whole, refused = np.fromfile(project.path, "u1"), 0
    used = np.flatnonzero(whole)
    for trial in range(240):
        data = whole[: 1 if not trial else rng.integers(len(whole))] if trial < 40 else whole.copy()
        if trial >= 40:
            data[rng.choice(used)] ^= rng.integers(1, 256, dtype="u1")
        data.tofile(project.path)
        try:
            with open_project(plate) as damaged:
                assert (snapshot(damaged), damaged.thresholds) == right
        except (ValueError, OSError) as error:
            assert str(project.path) in str(error)
            assert project.path.read_bytes() == data.tobytes()
            refused += 1
    assert refused > 200


@pytest.mark.skipif(not hasattr(os, "fork"), reason="each victim is a fork, to be quick")
def test_killed_at_100_random_moments(plate):
    subprocess.run([sys.executable, HERE / "killing.py", plate], check=True)
