"""Detect's console lines, on a viewer without a window."""

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from drawn import CENTRES, assert_finds, noise, ring, rings
from imageio.v3 import imwrite
from napari.components import ViewerModel

import napari_sleuth as sleuth
from napari_sleuth.images import open_images
from napari_sleuth.patches.boxes import BOX, centres
from napari_sleuth.viewer.detect import commands, session
from napari_sleuth.viewer.detect.learning import label_shapes
from napari_sleuth.viewer.project.session import Session
from napari_sleuth.viewer.results import Results
from napari_sleuth.viewer.showing import show_image
from napari_sleuth.viewer.workspace import Workspace


@pytest.fixture
def viewer(ring_detector):
    viewer = ViewerModel()
    sleuth.open_detectors(viewer, ring_detector)
    return viewer


@pytest.fixture
def hits(viewer):
    sleuth.detect_in(viewer, viewer.add_image(rings()[0], name="field"))
    return viewer.layers["field hits"]


def world_centres(layer):
    return np.array([layer.data_to_world(shape.mean(0)) for shape in layer.data])


def rectangles(boxes):
    return list(np.reshape(boxes, (-1, 2, 2)) - 0.5)


def test_any_shape_on_any_transform_gives_its_box(viewer, tmp_path):
    viewer.add_image(noise(), scale=(2, 4), translate=(10, 20))
    shapes = viewer.add_shapes(name="cells")
    shapes.add_polygons([[(29, 58), (69, 100), (50, 178)]])
    shapes.add_ellipses([[(109, 178), (149, 218), (189, 178), (149, 138)]])
    sleuth.export_boxes(viewer, tmp_path / "x.csv")
    table = sleuth.read_boxes(tmp_path / "x.csv")
    assert table.loc[0, BOX].tolist() == pytest.approx([10, 10, 30, 40])
    assert table.bottom[1] - table.top[1] == pytest.approx(np.hypot(20, 20), abs=0.1)
    assert table.label.tolist() == ["cells", "cells"]
    shapes.selected_data = {1}
    label_shapes(shapes, "round")
    sleuth.export_boxes(viewer, tmp_path / "x.csv")
    assert sleuth.read_boxes(tmp_path / "x.csv").label.tolist() == ["cells", "round"]


@pytest.mark.parametrize(
    "transform",
    [
        {"scale": (0.5, 3), "translate": (-40, 9)},
        {"rotate": 30, "shear": [0.2], "affine": [[0, 2, 5], [1, 0, -8], [0, 0, 1]]},
    ],
)
def test_hits_and_heat_lie_on_their_objects(viewer, transform):
    image = viewer.add_image(rings([(70, 180)])[0], **transform)
    sleuth.detect_in(viewer)
    [middle] = world_centres(viewer.layers[-1])
    assert image.world_to_data(middle) == pytest.approx((70, 180), abs=1.5)
    heat = sleuth.show_heat_map(viewer)
    peak = heat.data_to_world(np.unravel_index(heat.data.argmax(), heat.data.shape))
    assert image.world_to_data(peak) == pytest.approx((70, 180), abs=3)


@pytest.mark.parametrize("axis", [0, 2])
def test_the_object_in_the_last_slice_is_shown_there(viewer, axis):
    slices = [noise(seed=1), noise(seed=2), rings([(70, 180)])[0]]
    viewer.add_image(np.stack(slices, axis), rgb=False, scale=(2, 2, 2))
    viewer.dims.order = (0, 1, 2) if axis == 0 else (2, 0, 1)
    sleuth.detect_in(viewer, all_slices=True)
    expected = np.insert([140, 360], axis, 4)
    assert world_centres(viewer.layers[-1])[0] == pytest.approx(expected, abs=3)
    viewer.dims.set_current_step(axis, 0)
    assert len(sleuth.detect_in(viewer)) == 1
    viewer.dims.set_current_step(axis, 2)
    heat = sleuth.show_heat_map(viewer)
    peak = heat.data_to_world(np.unravel_index(heat.data.argmax(), heat.data.shape))
    assert peak == pytest.approx(expected, abs=6)


def test_a_multiscale_layer_is_searched_at_full_resolution(viewer):
    pixels, boxes = rings()
    viewer.add_image([pixels, pixels[::2, ::2]], multiscale=True)
    assert_finds(sleuth.detect_in(viewer), boxes)


def test_the_threshold_keeps_scores_on_their_boxes_and_edits_in_place(viewer, hits):
    before = sleuth.hits_table(viewer)
    assert list(before) == ["image", *BOX, "score", "label", "mark"]
    assert list(hits.features) == ["label", "score", "mark"]
    hits.selected_data = {0}
    hits.remove_selected()
    hits.add_rectangles([[(0, 0), (9, 9)]])
    sleuth.set_threshold(viewer, 1)
    assert (len(sleuth.hits_table(viewer)), hits.nshapes) == (1, 1)
    sleuth.set_threshold(viewer, 0.5)
    after = sleuth.detect_in(viewer)  # and the deleted hit stays deleted
    pd.testing.assert_frame_equal(after[:4], before[1:].reset_index(drop=True))
    assert after.loc[4:, ["top", "label", "mark"]].to_numpy().tolist() == [[0.5, "ring", "right"]]
    assert set(hits.shape_type) == {"rectangle"}


def test_each_detector_has_its_own_threshold(viewer, ring_detector):
    both = sleuth.Detectors([*ring_detector, *ring_detector.rename({"ring": "twin"})])
    sleuth.open_detectors(viewer, both)
    sleuth.detect_in(viewer, viewer.add_image(rings()[0]))
    sleuth.set_threshold(viewer, 1, "twin")
    assert sleuth.hits_table(viewer, counts=True).iloc[0, 1:].tolist() == [5, 0]
    sleuth.set_threshold(viewer, 0.5)
    sleuth.select_detectors(viewer, "twin")
    assert list(sleuth.detect_in(viewer).label) == ["twin"] * 5
    sleuth.select_detectors(viewer)
    assert viewer.layers[-1].nshapes == 10


def test_hits_beyond_those_drawn_are_counted_and_exported(viewer, monkeypatch, tmp_path):
    monkeypatch.setattr(session, "MOST_DRAWN", 2)
    found = sleuth.detect_in(viewer, viewer.add_image(rings()[0]), output=tmp_path / "x.csv")
    saved = sleuth.read_boxes(tmp_path / "x.csv")
    assert (viewer.layers[-1].nshapes, len(found), len(saved)) == (2, 5, 5)


def test_hits_of_earlier_detectors_are_not_counted(viewer, hits):
    sleuth.rename_detector(viewer, "ring", "cell")
    assert sleuth.hits_table(viewer, counts=True)["cell"].tolist() == [5]
    image, boxes = rings(seed=3)
    sleuth.open_detectors(viewer, sleuth.train_detectors([image], [boxes], "ring"))
    with pytest.raises(ValueError, match="other detectors"):
        sleuth.hits_table(viewer, counts=True)
    commands.counting_slices(viewer, None, True).run()
    assert Results.of(viewer).updating().run().to_dict("list") == {"image": ["field"], "ring": [5]}


def test_a_folder_gets_a_row_for_each_plane_and_follows_corrections(viewer, tmp_path):
    (tmp_path / "day 2").mkdir()
    for name, places in {"a.png": CENTRES, "b.png": [], "day 2/a.png": CENTRES[:2]}.items():
        imwrite(tmp_path / name, rings(places)[0] if places else noise())
    tifffile.imwrite(tmp_path / "film.tif", np.stack([noise(), rings()[0]]))
    (tmp_path / "cut.png").write_bytes(b"")
    said, results = [], Results.of(viewer)
    Workspace.of(viewer).message.connect(said.append)
    sleuth.rename_detector(viewer, "ring", "image")
    table = sleuth.detect_in(viewer, tmp_path, counts=True)
    assert list(table.image) == ["a.png", "b.png", "day 2/a.png", "film.tif [0]", "film.tif [1]"]
    assert list(table.iloc[:, 1]) == [5, 0, 2, 0, 5]
    assert "cut.png" in said[0]

    results.updating().run()
    for row, count in ((1, 0), (2, 2), (0, 5)):
        results.visit(row).run()
        assert (len(viewer.layers), viewer.layers[-1].nshapes) == (2, count)
    sleuth.mark_hits(viewer, "wrong", [0])
    assert results.stale
    results.visit(4).run()
    assert viewer.dims.current_step[0] == 1
    assert list(results.updating().run().iloc[:, 1]) == [4, 0, 2, 0, 5]
    assert list(sleuth.detect_in(viewer, tmp_path, counts=True).iloc[:, 1]) == [4, 0, 2, 0, 5]


def test_a_folder_is_counted_on_the_channel_that_was_learned(viewer, tmp_path):
    pixels, boxes = rings()
    for name, other in (("a.tif", CENTRES[:1]), ("b.tif", CENTRES[:2])):
        channels = np.stack([rings(other)[0][::-1], pixels])
        tifffile.imwrite(tmp_path / name, channels, imagej=True, metadata={"axes": "CYX"})
    layers = show_image(viewer, open_images(tmp_path / "a.tif")[0])
    sleuth.train_from_shapes(viewer, viewer.add_shapes(rectangles(boxes[:2])), layers[1])
    sleuth.save_detectors(viewer, tmp_path / "x.detectors")
    sleuth.open_detectors(viewer, tmp_path / "x.detectors")
    assert list(sleuth.detect_in(viewer, tmp_path, counts=True).iloc[:, 1]) == [5, 5]


def test_marks_survive_detection_and_wrong_ones_do_not_count(viewer, hits):
    sleuth.mark_hits(viewer, "wrong", [0])
    sleuth.mark_hits(viewer, "right", [1])
    assert len(sleuth.detect_in(viewer)) == 4
    assert sorted(hits.features.mark) == ["", "", "", "right", "wrong"]


def test_retraining_learns_from_marks_under_a_new_name(viewer):
    pixels, boxes = rings(CENTRES[:3])
    for row, column in CENTRES[3:]:
        ring(pixels, (row, column))
        pixels[row - 6 : row + 7, column - 6 : column + 7] = 60
    viewer.add_image(pixels)
    viewer.add_shapes(rectangles(boxes[:2]), name="cell")
    sleuth.train_from_shapes(viewer)
    assert len(sleuth.hits_table(viewer)) == 5
    sleuth.rename_detector(viewer, "cell", "dotted")
    sleuth.mark_hits(viewer, "wrong", [4])
    assert sleuth.retrain(viewer).names == ["dotted"]
    assert_finds(sleuth.hits_table(viewer), boxes)
    assert set(viewer.layers[-1].features.label) == {"dotted"}
    sleuth.undo(viewer)
    assert len(sleuth.hits_table(viewer)) == 4


def test_examples_belong_to_the_image_that_they_were_drawn_on(viewer):
    (first, boxes), (second, others) = rings(), rings([(70, 180), (200, 120)], seed=1)
    shapes = viewer.add_shapes(rectangles(boxes[:2]))
    sleuth.train_from_shapes(viewer, shapes, viewer.add_image(first))
    sleuth.train_from_shapes(viewer, shapes, viewer.add_image(second))
    assert_finds(sleuth.hits_table(viewer), others)


def test_opened_detectors_need_a_right_mark_to_retrain(viewer, hits):
    with pytest.raises(ValueError, match="Mark some hits right"):
        sleuth.retrain(viewer)
    sleuth.mark_hits(viewer, "right", [0, 1])
    sleuth.retrain(viewer)
    assert len(sleuth.hits_table(viewer)) == 5


@pytest.mark.parametrize("work_between", [False, True])
def test_deleting_a_detector_keeps_corrections_and_can_be_undone(viewer, hits, work_between):
    sleuth.mark_hits(viewer, "wrong", [0, 1])
    sleuth.delete_detectors(viewer, "ring")
    assert list(hits.features.mark) == ["wrong"] * 2
    with pytest.raises(ValueError, match="no detectors yet"):
        sleuth.detect_in(viewer)
    if work_between:
        hits.add_rectangles([[(1, 1), (20, 20)]])
    sleuth.undo_detectors(viewer)
    assert len(sleuth.detect_in(viewer)) == 3 + work_between
    assert np.count_nonzero(hits.features.mark != "") == 2 + work_between


def test_layers_may_go_while_a_job_runs(viewer, hits):
    job = sleuth.detect_in.job(viewer)
    viewer.layers.remove(hits)
    assert len(job.run()) == 5
    viewer.layers.clear()
    job.run()
    assert not viewer.layers


@pytest.mark.parametrize("name", ["x.csv", "x.json", "x.xml"])
def test_exported_boxes_return_to_their_slices(viewer, tmp_path, name):
    slices = [rings([(70, 180)])[0], noise(), rings([(150, 40)])[0]]
    viewer.add_image(np.stack(slices), name="stack", translate=(0, 5, 5))
    sleuth.detect_in(viewer, all_slices=True)
    sleuth.export_boxes(viewer, tmp_path / name)
    imported = sleuth.import_boxes(viewer, tmp_path / name.removesuffix(".xml"))
    found = np.sort(world_centres(viewer.layers["stack hits"]), axis=0)
    np.testing.assert_allclose(np.sort(world_centres(imported), axis=0), found, atol=0.5)
    assert list(imported.features.label) == ["ring"] * 2


def test_two_plates_with_one_file_name_keep_their_own_boxes(viewer, tmp_path):
    for number, places in enumerate((CENTRES[:2], CENTRES[2:])):
        (tmp_path / f"plate{number}").mkdir()
        imwrite(tmp_path / f"plate{number}/A01.tif", rings(places)[0])
    sleuth.detect_in(viewer, tmp_path, output=tmp_path / "x.csv")
    for number, count in enumerate((2, 3)):
        [layer] = show_image(viewer, open_images(tmp_path / f"plate{number}/A01.tif")[0])
        assert sleuth.import_boxes(viewer, tmp_path / "x.csv", layer).nshapes == count


def test_boxes_on_a_turned_photo_mean_the_same_place_in_its_file(viewer, tmp_path):
    (pixels, boxes), exif = rings(), PIL.Image.Exif()
    exif[274] = 6
    PIL.Image.fromarray(pixels).save(tmp_path / "p.jpg", exif=exif, quality=95)
    viewer.add_image(np.asarray(PIL.Image.open(tmp_path / "p.jpg")), name="p")
    assert_finds(sleuth.detect_in(viewer), boxes)
    assert_finds(sleuth.detect_in(viewer, tmp_path), boxes)


def test_jumping_to_a_patch_opens_its_file(viewer, tmp_path):
    with pytest.raises(ValueError, match="to see this patch in place"):
        sleuth.show_patch(viewer, 0)
    pixels, boxes = rings()
    imwrite(tmp_path / "a.png", pixels)
    sleuth.open_detectors(viewer, sleuth.train_detectors([tmp_path / "a.png"], [boxes[:1]]))
    for _ in range(2):
        sleuth.show_patch(viewer, 0)
    assert [layer.name.removesuffix(".png") for layer in viewer.layers] == ["a", "patch"]
    assert viewer.scene.camera.center[-2:] == pytest.approx(centres(boxes[0]) - 0.5)


def test_in_a_project_hits_and_detectors_are_the_projects(tmp_path):
    viewer, (pixels, boxes) = ViewerModel(), rings()
    for name in ("a.png", "b.png"):
        imwrite(tmp_path / name, pixels)
    sleuth.show_project(viewer, tmp_path)
    sleuth.train_from_shapes(viewer, viewer.add_shapes(rectangles(boxes[:2]), name="ring"))
    project = Session.of(viewer).project
    assert len(project.accepted["a.png"]) == 5
    assert project.learned["detector"].model.names == ["ring"]
    sleuth.go_to_image(viewer, "b.png")
    assert_finds(sleuth.detect_in(viewer), boxes)
    assert len(project.accepted["b.png"]) == 5
    Session.of(viewer).close()


def test_outlines_are_exported_where_there_are_no_hits(tmp_path):
    viewer = ViewerModel()
    viewer.add_image(rings()[0])
    sleuth.add_contour(viewer, [(24, 50), (56, 50), (40, 66)])
    viewer.layers.selection.active = viewer.layers[0]
    sleuth.export_boxes(viewer, tmp_path / "x.csv")
    assert len(sleuth.read_boxes(tmp_path / "x.csv")) == 1
