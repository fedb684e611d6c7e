"""Learning, Run on all, tables and exports, against planted objects."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from project_helpers import everything, matches, outline_three, snapshot, square
from skimage.measure import regionprops_table

from napari_sleuth import Cancelled, open_project
from napari_sleuth.objects import Object, Thresholds, paint
from napari_sleuth.project import learning
from napari_sleuth.viewer.project.guide import next_step


def test_three_outlines_give_the_whole_folder_in_square_microns(plate, truth, monkeypatch):
    before = {file.name: file.read_bytes() for file in plate.iterdir()}
    with open_project(plate) as project:
        assert list(project.images) == list(truth)
        first = outline_three(project, truth)
        assert project.run() == list(truth)
        table = project.measure()
        areas = [x.area * 0.65**2 for nuclei in truth.values() for x in nuclei]
        found = sum(matches(project.accepted[name], nuclei) for name, nuclei in truth.items())
        assert 2 * found / (len(areas) + len(table)) > 0.9
        assert table["area (µm²)"].median() == pytest.approx(np.median(areas), rel=0.1)

        labels = paint(project.accepted[first], (192, 256))
        theirs = regionprops_table(labels, tifffile.imread(plate / first)[1], ["intensity_mean"])
        assert np.allclose(table.query("file == @first")["mean_GFP"], theirs["intensity_mean"])
        weights = project.learned["finder"].model.weights

    # Tomorrow, a correction goes on from today's finder.
    starts, train = [], learning.train_finder
    spy = lambda *args, **options: starts.append(options["start"]) or train(*args, **options)  # noqa: E731
    monkeypatch.setattr(learning, "train_finder", spy)
    with open_project(plate) as project:
        pd.testing.assert_frame_equal(project.measure(), table)
        assert project.run() == starts == []
        project.objects[first].update([project.accepted[first][-1].id], verdict="right")
        assert project.run() == list(truth)[1:]
        assert all(np.array_equal(weights[key], starts[0].weights[key]) for key in weights)
    assert before == {name: (plate / name).read_bytes() for name in before}


def test_boxes_teach_detectors(plate, truth):
    with open_project(plate) as project:
        name, *_, last = truth
        project.channels = "DAPI"
        boxes = [Object(x.envelope, kind="rectangle") for x in truth[name][:5]]
        project.objects[name].edit(boxes)
        project.run()
        assert list(project.learned) == ["detector"]
        assert {(x.kind, x.label) for x in project.accepted[last]} == {("rectangle", "object")}
        assert matches(project.accepted[last], truth[last]) >= 0.7 * len(truth[last])


@pytest.mark.usefixtures("quick_finder")
class TestRun:
    def test_it_keeps_the_users_work_and_does_not_find_it_again(self, plate, truth):
        project = open_project(plate)
        first, second, third, _ = truth
        outline_three(project, truth)
        project.run()
        table = project.objects[second]
        wrong, deleted, right = (each.id for each in table.accepted()[:3])
        table.update([wrong], verdict="wrong")
        table.delete([deleted])
        table.update([right], verdict="right")
        project.mark_reviewed(third)
        before = snapshot(project)
        assert set(project.run()) == set(truth) - {second, third}
        assert [snapshot(project)[x] for x in (second, third)] == [before[second], before[third]]

        project.run([(first, ()), (second, ())])
        assert len(table.accepted()) == len(truth[second]) - 2
        assert [table[id].verdict for id in (wrong, deleted, right)] == [
            "wrong",
            "deleted",
            "right",
        ]
        assert len(project.accepted[first]) == len(truth[first])

    def test_a_reviewed_image_is_searched_for_a_new_class_only(self, plate, truth):
        project = open_project(plate)
        first, second, *_ = truth
        outline_three(project, truth, label="a")
        project.run()
        project.mark_reviewed(second)
        table = project.objects[second]
        table.edit(remove=[each.id for each in table][::2])
        kept = everything(table)
        project.objects[first].edit([square(1, 1, label="b")])
        project.run()
        assert everything(table)[: len(kept)] == kept
        assert {each.label for each in list(table)[len(kept) :]} == {"b"}

    def test_it_is_one_step_and_goes_on_after_a_cancel(self, plate, truth):
        def cancel(stage, done, total):
            if (stage, done) == ("Finding objects", 2):
                raise Cancelled

        project = open_project(plate)
        outline_three(project, truth)
        before = snapshot(project)
        with pytest.raises(Cancelled):
            project.run(progress=cancel)
        half = snapshot(project)
        assert [project.tally(x).state for x in truth] == ["found"] * 2 + ["untouched"] * 2
        assert project.history.undo() == "Run on all"
        assert (snapshot(project), project.learned) == (before, {})
        project.history.redo()
        assert snapshot(project) == half
        assert project.run() == list(truth)[2:]

    def test_undoing_it_keeps_what_the_user_did_meanwhile(self, plate, truth):
        def correct(stage, done, total):
            if (stage, done) == ("Finding objects", 3):
                table.update([table.accepted()[0].id], verdict="right")

        project = open_project(plate)
        outline_three(project, truth)
        table = project.objects[list(truth)[1]]
        project.run(progress=correct)
        project.history.undo()
        assert [each.verdict for each in table] == ["right"]

    def test_it_says_which_images_need_a_look(self, plate, truth):
        tifffile.imwrite(plate / "empty.tif", np.zeros((2, 99, 99), "u2"), imagej=True)
        project = open_project(plate)
        outline_three(project, truth)
        project.run()
        assert project.doubts().iloc[0][["image", "reason"]].tolist() == ["empty.tif", "none found"]
        project.mark_reviewed("empty.tif")
        assert sorted(project.doubts()["image"]) == list(truth)

    def test_thresholds_and_class_names_reach_every_image(self, plate, truth):
        project = open_project(plate)
        outline_three(project, truth, label="a")
        project.run()
        last, before = list(truth)[-1], snapshot(project)
        for score in (0.9, 1.1):
            project.thresholds = Thresholds(by_label={"a": score})
        project.rename_class("a", "nucleus")
        assert (project.classes, project.accepted[last]) == (["nucleus"], [])
        assert {each.label for each in project.objects[last]} == {"nucleus"}
        assert (project.run(), project.learned["finder"].model.classes) == ([], ["nucleus"])
        assert [project.history.undo() for _ in "12"] == ["Rename class", "Thresholds"]
        assert (project.thresholds, snapshot(project)) == (Thresholds(), before)

    def test_the_summary_tells_none_from_not_searched(self, plate, truth):
        tifffile.imwrite(plate / "empty.tif", np.zeros((2, 99, 99), "u2"), imagej=True)
        project = open_project(plate)
        first = outline_three(project, truth)
        project.run([(first, ()), ("empty.tif", ())])
        said = []
        summary = project.summary(warn=said.append).set_index("file")
        assert summary["count"].dropna().to_dict() == {first: len(truth[first]), "empty.tif": 0}
        assert (summary["state"] == "untouched").sum() == 3
        assert "Not yet searched" in said[0]

    def test_a_typed_pixel_size_spares_images_that_know_their_own(self, plate, truth):
        tifffile.imwrite(plate / "plain.tif", np.zeros((99, 99), "u2"))
        project = open_project(plate)
        project.set_pixel_size(2, like="plain.tif")
        sizes = {name: image.pixel_size[0] for name, image in open_project(plate).images.items()}
        assert sizes == dict.fromkeys(truth, 0.65) | {"plain.tif": 2}

    def test_stacks_and_films_are_linked(self, tmp_path):
        (folder := tmp_path / "films").mkdir()
        discs = [
            [shapely.Point(20 + 2 * t, 25 + 35 * n).buffer(11) for n in (0, 1)] for t in range(4)
        ]
        frames = np.array([1000 * (paint(own, (64, 96)) > 0) for own in discs], "u2")
        tifffile.imwrite(folder / "film.tif", frames, imagej=True, metadata={"axes": "TYX"})
        project = open_project(folder)
        project.objects["film.tif"].edit([Object(discs[0][0], (0,))])
        project.run([("film.tif", (0,))])
        assert project.summary()["count"].isna().tolist() == [False, True, True, True]
        project.run()
        assert project.measure().groupby("whole")["t"].nunique().tolist() == [4, 4]
        assert len(project.wholes()) == 2
        project.export(tmp_path / "ctc", "ctc")
        assert len((tmp_path / "ctc/film_RES/res_track.txt").read_text().splitlines()) == 2

    def test_exports_have_a_note_and_never_become_images(self, plate, truth):
        project = open_project(plate)
        first = outline_three(project, truth)
        project.run()
        project.export(plate / "masks", "labels")
        project.export(plate / "counts.csv", "summary")
        note = json.loads((plate / "counts.napari-sleuth.json").read_text())["about"]
        assert note["finder"]["examples"] == {first: [1, 2, 3]}
        assert list(open_project(plate).images) == list(truth)
        for taken in (plate, plate / first, project.path):
            with pytest.raises(ValueError, match="part of the project"):
                project.export(taken)


@pytest.mark.parametrize("pattern", ["{}.ome_cp_masks.tif", "../masks/{}.tif", "{}_masks.tif"])
def test_label_images_are_imported_once(plate, truth, pattern):
    (plate.parent / "masks").mkdir()
    for name, nuclei in truth.items():
        file = plate / pattern.format(name.removesuffix(".ome.tif"))
        tifffile.imwrite(file, paint(nuclei, (192, 256)).astype("u2"))
    project = open_project(plate)
    assert list(project.images) == list(truth)
    for _ in range(2):
        assert project.import_objects(file.parent) == list(truth)
        assert (
            {name: len(x) for name, x in project.accepted.items()}
            == {name: matches(project.accepted[name], nuclei) for name, nuclei in truth.items()}
            == {name: len(nuclei) for name, nuclei in truth.items()}
        )
    assert "imported" in next_step(project, project.objects[next(iter(truth))]).advice


def test_nothing_to_learn_from(plate, truth):
    project = open_project(plate)
    path = replace(square(1, 1), geometry=shapely.LineString([(1, 1), (9, 9)]), kind="path")
    project.objects[next(iter(truth))].edit([path])
    with pytest.raises(ValueError, match="nothing to learn from"):
        project.run()


@pytest.mark.usefixtures("quick_finder")
def test_the_manuals_example(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/projects.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python")[1].split("```")[0], names := {})
    assert (
        len(names["table"]) == len(json.loads(Path("plate.json").read_text())["annotations"]) > 99
    )
