"""The panel's actions on a viewer without a window."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drawn import CENTRES, assert_finds, noise, ring, rings
from imageio.v3 import imwrite
from napari.components import ViewerModel
from napari_sleuth.viewer.detect.boxes import label_shapes, layer_boxes

from napari_sleuth import read_boxes
from napari_sleuth.patches.boxes import centres
from napari_sleuth.progress import silent
from napari_sleuth.viewer.detect import actions, counts, exchange
from napari_sleuth.viewer.detect import hits as hits_module
from napari_sleuth.viewer.detect.session import DetectSession
from napari_sleuth.viewer.planes import Plane, camera


@pytest.fixture
def viewer():
    return ViewerModel()


@pytest.fixture
def session(viewer, ring_detector):
    session = DetectSession(viewer)
    exchange.open_bank(session, ring_detector).run()
    return session


@pytest.fixture
def hits(viewer, session):
    layer = viewer.add_image(rings()[0], name="field")
    actions.detect(session, layer).run()
    return session.hits(layer)


def world_centres(layer):
    return np.array([layer.data_to_world(shape.mean(0)) for shape in layer.data])


def test_any_shape_on_any_transform_gives_its_box(viewer):
    image = viewer.add_image(noise(), scale=(2, 4), translate=(10, 20))
    shapes = viewer.add_shapes(name="cells")
    shapes.add_polygons([[(29, 58), (69, 100), (50, 178)]])
    shapes.add_ellipses([[(109, 178), (149, 218), (189, 178), (149, 138)]])
    table = layer_boxes(viewer, shapes, Plane.displayed(viewer, image))
    assert table.iloc[0, :4].tolist() == pytest.approx([10, 10, 30, 40])
    assert table.bottom[1] - table.top[1] == pytest.approx(np.hypot(20, 20))
    assert table.label.tolist() == ["cells", "cells"]
    shapes.selected_data = {1}
    label_shapes(shapes, "round")
    assert layer_boxes(viewer, shapes, Plane.displayed(viewer, image)).label.tolist() == [
        "cells",
        "round",
    ]


@pytest.mark.parametrize(
    "transform",
    [
        {"scale": (0.5, 3), "translate": (-40, 9)},
        {"rotate": 30, "shear": [0.2], "affine": [[0, 2, 5], [1, 0, -8], [0, 0, 1]]},
    ],
)
def test_hits_and_heat_lie_on_their_objects(viewer, session, transform):
    image = viewer.add_image(rings([(70, 180)])[0], **transform)
    actions.detect(session, image).run()
    [middle] = world_centres(session.hits(image).layer)
    assert image.world_to_data(middle) == pytest.approx((70, 180), abs=1.5)
    heat = actions.heat_map(session, image).run()
    peak = heat.data_to_world(np.unravel_index(heat.data.argmax(), heat.data.shape))
    assert image.world_to_data(peak) == pytest.approx((70, 180), abs=3)


@pytest.mark.parametrize("axis", [0, 2])
def test_the_object_in_the_last_slice_is_shown_there(viewer, session, axis):
    slices = [noise(seed=1), noise(seed=2), rings([(70, 180)])[0]]
    image = viewer.add_image(np.stack(slices, axis), rgb=False, scale=(2, 2, 2))
    viewer.dims.order = (0, 1, 2) if axis == 0 else (2, 0, 1)
    actions.detect(session, image, all_slices=True).run()
    expected = np.insert([140, 360], axis, 4)
    assert world_centres(session.hits(image).layer)[0] == pytest.approx(expected, abs=3)
    viewer.dims.set_current_step(axis, 0)
    actions.detect(session, image).run()
    assert session.hits(image).count() == 1
    viewer.dims.set_current_step(axis, 2)
    heat = actions.heat_map(session, image).run()
    peak = heat.data_to_world(np.unravel_index(heat.data.argmax(), heat.data.shape))
    assert peak == pytest.approx(expected, abs=6)


def test_a_multiscale_layer_is_searched_at_full_resolution(viewer, session):
    pixels, boxes = rings()
    image = viewer.add_image([pixels, pixels[::2, ::2]], multiscale=True)
    actions.detect(session, image).run()
    assert_finds(session.hits(image).table(), boxes)


def test_the_threshold_keeps_scores_on_their_boxes_and_edits_in_place(session, hits):
    before = hits.table()
    hits.layer.selected_data = {0}
    hits.layer.remove_selected()
    hits.layer.add_rectangles([[(0, 0), (9, 9)]])
    session.set_threshold(1)
    assert (hits.count(), hits.layer.nshapes) == (1, 1)
    session.set_threshold(0.5)
    after = hits.table()
    assert after[:4].equals(before[1:].reset_index(drop=True))
    assert after.iloc[4][["top", "label", "mark"]].tolist() == [0.5, "ring", "right"]
    assert set(hits.layer.shape_type) == {"rectangle"}


def test_hits_beyond_those_drawn_are_counted_and_exported(session, hits, monkeypatch, tmp_path):
    monkeypatch.setattr(hits_module, "MOST_DRAWN", 2)
    session.set_threshold(0.5)
    exchange.export_boxes(session, tmp_path / "x.csv", hits.plane.layer).run()
    assert (hits.layer.nshapes, hits.count(), len(read_boxes(tmp_path / "x.csv"))) == (2, 5, 5)


def test_hits_drawn_in_steps_keep_their_scores_whatever_happens_between(session, hits, monkeypatch):
    before = hits.table()
    monkeypatch.setattr(hits_module, "SHAPES_A_STEP", 2)
    job = actions.detect(session, hits.plane.layer)
    for _ in job.finish(job.work(silent)):
        pd.testing.assert_frame_equal(hits.table(), before)
        if hits.layer.nshapes == 4:
            session.threshold = 1
            session.draw_some()
            assert hits.layer.nshapes == 0
            session.set_threshold(0.5)
    shown = layer_boxes(session.viewer, hits.layer, hits.plane)
    pd.testing.assert_frame_equal(shown, before[shown.columns], check_dtype=False)


def test_hits_of_earlier_detectors_are_not_counted(session, hits, ring_detector):
    session.rename("ring", "cell")
    assert counts.count_layer(session, hits).table["cell"].tolist() == [5]
    assert actions.detect_elsewhere(session, hits.plane.layer, True) is None
    exchange.open_bank(session, ring_detector).run()
    with pytest.raises(ValueError, match="other detectors"):
        counts.count_layer(session, hits)
    actions.detect_elsewhere(session, hits.plane.layer, True).run()
    assert counts.count_layer(session, hits).table.to_numpy().tolist() == [["field", 5]]


def test_a_folder_gets_a_count_for_each_readable_file(viewer, session, tmp_path):
    (tmp_path / "day 2").mkdir()
    for name, places in {"a.png": CENTRES, "b.png": [], "day 2/a.png": CENTRES[:2]}.items():
        imwrite(tmp_path / name, rings(places)[0] if places else noise())
    (tmp_path / "cut.png").write_bytes(b"")
    said = []
    session.message.connect(said.append)
    session.rename("ring", "image")
    found = counts.count_folder(session, tmp_path).run()
    assert found.table.to_numpy().tolist() == [
        ["a.png", 5],
        ["b.png", 0],
        [str(Path("day 2/a.png")), 2],
    ]
    assert "cut.png" in said[0]
    for row, count in enumerate((5, 0, 2)):
        found.visit(row).run()
        assert (len(viewer.layers), viewer.layers[-1].nshapes) == (2, count)


def test_marks_survive_detection_and_wrong_ones_do_not_count(session, hits):
    hits.mark("wrong", [0])
    hits.mark("right", [1])
    actions.detect(session, hits.plane.layer).run()
    assert sorted(hits.layer.features.mark) == ["", "", "", "right", "wrong"]
    assert hits.count() == len(hits.table()) == 4


def test_retraining_learns_from_marks_under_a_new_name(viewer):
    pixels, boxes = rings(CENTRES[:3])
    for row, column in CENTRES[3:]:
        ring(pixels, (row, column))
        pixels[row - 6 : row + 7, column - 6 : column + 7] = 60
    image, session = viewer.add_image(pixels), DetectSession(viewer)
    shapes = viewer.add_shapes(list(boxes[:2].reshape(2, 2, 2) - 0.5), name="cell")
    actions.train(session, image, shapes).run()
    hits = session.hits(image)
    assert hits.count() == 5
    session.rename("cell", "dotted")
    hits.mark("wrong", [4])
    actions.retrain(session, image).run()
    assert_finds(hits.table(), boxes)
    assert set(hits.layer.features.label) == {"dotted"}


def test_opened_detectors_need_a_right_mark_to_retrain(session, hits):
    with pytest.raises(ValueError, match="Mark some hits right"):
        actions.retrain(session, hits.plane.layer)
    hits.mark("right", [0, 1])
    actions.retrain(session, hits.plane.layer).run()
    assert hits.count() == 5


def test_deleting_removes_hits_and_can_be_undone(session, hits):
    session.delete(["ring"])
    assert hits.layer.nshapes == 0
    with pytest.raises(ValueError, match="no detectors yet"):
        actions.detect(session, hits.plane.layer)
    session.undo()
    assert session.bank().names == ["ring"]


def test_layers_may_go_while_a_job_runs(viewer, session, hits):
    job = actions.detect(session, hits.plane.layer)
    viewer.layers.remove(hits.layer)
    job.run()
    assert session.hits(hits.plane.layer).count() == 5
    viewer.layers.clear()
    job.run()
    assert not viewer.layers


@pytest.mark.parametrize("name", ["x.csv", "x.json", "x.xml"])
def test_exported_boxes_return_to_their_slices(viewer, session, tmp_path, name):
    slices = [rings([(70, 180)])[0], noise(), rings([(150, 40)])[0]]
    image = viewer.add_image(np.stack(slices), name="stack", translate=(0, 5, 5))
    actions.detect(session, image, all_slices=True).run()
    exchange.export_boxes(session, tmp_path / name, image).run()
    imported = exchange.import_boxes(session, tmp_path / name.removesuffix(".xml"), image).run()
    found = np.sort(world_centres(session.hits(image).layer), axis=0)
    np.testing.assert_allclose(np.sort(world_centres(imported), axis=0), found, atol=0.5)
    with pytest.raises(ValueError, match="none of “other"):
        other = viewer.add_image(noise(), name="other")
        exchange.import_boxes(session, tmp_path / name.removesuffix(".xml"), other).run()


def test_jumping_to_a_patch_opens_its_file(viewer, session, tmp_path):
    patch = session.bank()[0].patches[0]
    with pytest.raises(ValueError, match="Open its image"):
        actions.show_patch(session, patch)
    imwrite(tmp_path / "a.png", rings()[0])
    for _ in range(2):
        actions.show_patch(session, patch._replace(source=str(tmp_path / "a.png"))).run()
    assert [layer.name for layer in viewer.layers] == ["a.png", "patch"]
    assert camera(viewer).center[-2:] == pytest.approx(centres(np.array(patch.box)) - 0.5)
