"""A project in a viewer without a window."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import tifffile
from napari.components import ViewerModel
from project_helpers import everything, outline_three, snapshot, square

import napari_sleuth as sleuth
from napari_sleuth.objects import Object, Thresholds
from napari_sleuth.viewer.detect.session import Detection
from napari_sleuth.viewer.images.settings import choose_channels, set_pixel_size
from napari_sleuth.viewer.objects.classes import Classes
from napari_sleuth.viewer.objects.targets import for_drawing
from napari_sleuth.viewer.project.session import Session
from napari_sleuth.viewer.review import edits
from napari_sleuth.viewer.workspace import Workspace

pytestmark = pytest.mark.usefixtures("quick_finder")
CORNERS = np.array([(0, 0), (0, 9), (9, 9), (9, 0)])


class Machine:
    """Does things at random, and remembers the state that each undo must lead back to."""

    def __init__(self, folder, rng):
        self.folder, self.rng, self.viewer = folder, rng, None
        self.reopen()

    def state(self):
        return snapshot(self.project), self.project.thresholds, list(self.project.learned)

    def some(self):
        ids = [each.id for each in self.session.table.accepted()]
        return self.rng.permutation(ids)[:2].tolist()

    def reopen(self):
        before = self.viewer and self.state()
        if self.viewer:
            self.viewer.layers.clear()  # as closing its window does
        self.viewer = ViewerModel()
        self.project = sleuth.show_project(self.viewer, self.folder)
        self.session, self.states, self.at = Session.of(self.viewer), [self.state()], 0
        assert before in (None, self.state())

    def go(self):
        sleuth.go_to_image(self.viewer, str(self.rng.choice(list(self.project.images))))

    def lose_a_layer(self):
        layers = self.session.stage.layers
        self.viewer.layers.remove(layers[self.rng.integers(len(layers))])
        self.go()

    def undo(self):
        if self.at:
            self.project.history.undo()
            self.at -= 1

    def redo(self):
        if self.project.history.redo_name:
            self.project.history.redo()
            self.at += 1

    def draw(self):
        layer = self.session.stage.view.layer
        layer.add_polygons(np.c_[np.zeros((4, layer.ndim - 2)), CORNERS + self.rng.uniform(0, 50)])

    def erase(self):
        if (layer := self.session.stage.view.layer).nshapes:
            layer.selected_data = {int(self.rng.integers(layer.nshapes))}
            layer.remove_selected()

    def move(self):
        if (layer := self.session.stage.view.layer).nshapes:
            data = [shape.copy() for shape in layer.data]
            data[0][:, -1] += 3
            layer.data = data

    def switch_mode(self):
        self.session.stage.view.layer.mode = str(self.rng.choice(["select", "pan_zoom"]))

    def judge(self):
        edits.judge(self.session.table, self.some(), str(self.rng.choice(["right", "wrong"])))

    def classify(self):
        label = Workspace.of(self.viewer).part(Classes).of_key(int(self.rng.integers(3)))
        edits.classify(self.session.table, self.some(), label)

    def rename(self):
        if names := self.project.classes:
            Workspace.of(self.viewer).part(Classes).rename(names[0], names[0] + "'")

    def delete(self):
        self.session.table.delete(self.some())

    def approve(self):
        self.project.mark_reviewed(self.session.name, bool(self.rng.integers(2)))

    def slide(self):
        score, other, area = self.rng.uniform((0.5, 0, 0), (1, 1, 300)).tolist()
        if self.project.history.undo_name != "Thresholds":  # or the two would be one step
            self.session.table.thresholds = Thresholds(score, {"class 1": other}, (area, 500))

    def run(self):
        if self.project.lessons():
            sleuth.run_project(self.viewer, everywhere=bool(self.rng.integers(2)))

    def step(self):
        moves = ["reopen", "lose_a_layer", "switch_mode", *["go", "undo", "undo", "redo"] * 3]
        changes = ["draw", "run", "judge"] * 3 + ["erase", "move", "classify", "rename", "delete"]
        action, recorded = self.rng.choice([*moves, *changes, "approve", "slide"]), []
        self.project.history.changed.connect(lambda: recorded.append(action))
        getattr(self, action)()
        if recorded and action not in moves:
            self.at += len(recorded)
            self.states[self.at - 1 :] = [self.states[self.at - 1], self.state()]
        assert self.state() == self.states[self.at], action

    def check(self):
        table, stage, name = self.session.table, self.session.stage, self.session.name
        assert everything(table) == snapshot(self.project)[name][0]
        drawn = sorted(each.id for each in (*stage.view.shown, *stage.overlay.shown))
        assert drawn == [x.id for x in table if table.thresholds.accepts(x) or x.verdict == "wrong"]
        for each, shape in zip(stage.view.shown, stage.view.layer.data, strict=True):
            assert np.allclose(shape[:, -2:].min(0), each.geometry.bounds[:2], atol=1e-3)
        for other, accepted in self.project.accepted.items():
            assert self.project.tally(other).counts.total() == len(accepted)
        assert everything(self.project.accepted[name]) == everything(table.accepted())
        assert Workspace.of(self.viewer).part(Classes).names == self.project.classes


@pytest.mark.parametrize("seed", [0, 2])
def test_the_table_the_layers_and_the_file_always_agree(plate, truth, seed, monkeypatch):
    monkeypatch.setattr("napari_sleuth.viewer.project.stage.MOST_SHAPES", 2)
    first, second, third, _ = truth
    planes = tifffile.imread(plate / first)
    tifffile.imwrite(plate / second, planes[:, :99], imagej=True, resolution=(2, 2))
    tifffile.imwrite(plate / third, np.stack([planes] * 2), metadata={"axes": "ZCYX"})
    machine = Machine(plate, np.random.default_rng(seed))
    for _ in range(60):
        machine.step()
        machine.check()


def test_the_next_image_and_the_next_day_keep_the_settings(plate, truth):
    viewer, second = ViewerModel(), list(truth)[1]
    project = sleuth.show_project(viewer, plate)
    gfp = viewer.layers["GFP"]
    gfp.contrast_limits, gfp.colormap, viewer.layers["DAPI"].visible = (200, 700), "red", False
    choose_channels(viewer, "DAPI", gfp)
    set_pixel_size(viewer, 2, "µm", gfp)
    sleuth.go_to_image(viewer)
    for _ in ("now", "tomorrow"):
        gfp, plane = viewer.layers["GFP"], Session.of(viewer).plane()
        assert np.array_equal(gfp.data, tifffile.imread(plate / second)[1])
        assert (gfp.contrast_limits, gfp.colormap.name) == ([200, 700], "red")
        assert not viewer.layers["DAPI"].visible
        assert (plane.channels, plane.image.pixel_size) == (("DAPI",), (2, 2))
        assert (project.channels, project.images[second].pixel_size) == (["DAPI"], (2, 2))
        with pytest.raises(ValueError, match="open in another window"):
            sleuth.show_project(ViewerModel(), plate)
        Session.of(viewer).close()
        project = sleuth.show_project(viewer := ViewerModel(), plate)


def test_hundreds_of_the_users_own_objects_all_show_and_can_be_edited(plate):
    sleuth.show_project(viewer := ViewerModel(), plate)
    session = Session.of(viewer)
    session.table.edit([square(n, n) for n in range(120)])
    layer, overlay = viewer.layers["yours"], session.stage.overlay
    assert (layer.nshapes, len(overlay.shown)) == (50, 70)
    layer.mode = "select"
    assert (layer.nshapes, len(overlay.shown), len(session.table)) == (120, 0, 120)


def test_undo_shows_the_image_that_it_changes(plate, truth):
    project = sleuth.show_project(viewer := ViewerModel(), plate)
    first = outline_three(project, truth)
    sleuth.go_to_image(viewer, 2)
    project.history.undo()
    assert (Session.of(viewer).name, len(project.objects[first])) == (first, 0)


def test_detect_works_on_the_projects_objects(plate, truth):
    project = sleuth.show_project(viewer := ViewerModel(), plate)
    first, second, *_ = truth
    boxes = [Object(x.envelope, kind="rectangle", label="nucleus") for x in truth[first][:4]]
    project.objects[first].edit(boxes)
    bank = sleuth.train_from_shapes(viewer, viewer.layers["yours"], viewer.layers["DAPI"])
    assert len(project.accepted[first]) == pytest.approx(len(truth[first]), abs=2)
    sleuth.run_project(viewer)
    assert len(project.accepted[second]) == pytest.approx(len(truth[second]), abs=2)
    Session.of(viewer).close()
    sleuth.show_project(viewer := ViewerModel(), plate)
    assert np.array_equal(Detection.of(viewer).bank[0].weights, bank[0].weights)


def test_a_lone_image_gets_its_work_back(plate, truth, tmp_path, monkeypatch, napari_reader):
    monkeypatch.setenv("NAPARI_SLEUTH_DATA", str(tmp_path / "data"))
    first, second, *_ = truth
    viewer = ViewerModel()
    viewer.open(plate / first, plugin="napari")
    table = for_drawing(viewer, None, None)[1].objects
    guess, _ = table.edit([square(1, 1, maker="finder", score=0.9), square(9, 1, maker="finder")])
    table.edit([square(20, 20, label="mine"), replace(guess, verdict="wrong")], remove=[2])
    work = everything(table)
    with pytest.raises(ValueError, match="No earlier work"):  # it is still in use
        sleuth.restore_work(ViewerModel())
    viewer.layers.clear()

    (viewer := ViewerModel()).open(plate / second, plugin="napari")
    with pytest.raises(ValueError, match="No earlier work"):
        sleuth.restore_work(viewer)
    viewer.layers.clear()
    layer = sleuth.restore_work(viewer)
    assert everything(sleuth.objects_in(viewer, layer)) == work
    assert np.array_equal(viewer.layers["DAPI"].data, tifffile.imread(plate / first)[0])


def test_work_goes_on_if_it_cannot_be_kept(tmp_path, monkeypatch, rng):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NAPARI_SLEUTH_DATA", str(tmp_path / "file"))
    (viewer := ViewerModel()).add_image(rng.random((40, 40)))
    Workspace.of(viewer).message.connect((said := []).append)
    view = for_drawing(viewer, None, None)[1]
    view.objects.edit([square(1, 1)])
    assert view.layer.nshapes == 1
    assert "save your work soon" in said[0]


def test_the_overlay_draws_just_the_objects_that_are_left(plate):
    viewer = ViewerModel()
    sleuth.show_project(viewer, plate)
    session = Session.of(viewer)
    table, layer = session.table, session.stage.overlay.layer
    boxes = [shapely.box(4 * n, 0, 4 * n + 3, 3 + n) for n in range(40)]
    table.edit(Object(box, maker="finder", score=0.9) for box in boxes)
    for gone in ([3], [7, 8], range(10, 38), [1, 2, 4, 5, 6, 9, 38, 39, 40]):
        table.delete(gone)
        drawn = layer.data[layer.data[:, 1].any(axis=1)].cumsum(axis=1)
        outlines = shapely.union_all([each.geometry.boundary for each in table.accepted()])
        assert shapely.union_all(shapely.linestrings(drawn)).equals(outlines)
        assert (layer.edge_color[:, 3] > 0).sum() == len(drawn)
