import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import roifile
import shapely
import tifffile
from mixed import HYPERSTACK, STACKED, assert_same
from napari.components import ViewerModel

from napari_sleuth import add_contour, fill_labels, measure_outlines, open_outlines, save_outlines
from napari_sleuth.formats import read_objects, write_objects
from napari_sleuth.objects import Thresholds
from napari_sleuth.viewer.objects.views import known_view
from napari_sleuth.viewer.showing import show_image
from napari_sleuth.viewer.trace.exchange import get_reader

COMPASS = [(30, 70), (60, 100), (90, 70), (60, 40)]
KEPT = Path(__file__).parent
SQUARE = [[0, 0], [10, 0], [10, 10], [0, 10], [0, 0]]


def traced():
    viewer = ViewerModel()
    disc = np.hypot(*np.mgrid[-60:60, -70:70]) < 30
    viewer.add_image(np.stack([disc * 1.0] * 3), scale=(2, 0.5, 0.5), rotate=20, units="um")
    shapes = add_contour(viewer, COMPASS)
    add_contour(viewer, COMPASS[:3], closed=False)
    shapes.add_ellipses(np.array([(2, 0, 0), (2, 0, 8), (2, 5, 8), (2, 5, 0)]))
    shapes.features = shapes.features.assign(name=["=<b>é", "a\nb", "c"])
    return shapes


@pytest.mark.parametrize("name", ["a.geojson", "a.ZIP"])
@pytest.mark.parametrize("through_napari", [False, True])
def test_outlines_come_back_unchanged(tmp_path, name, through_napari, installed_plugin):
    shapes, viewer = traced(), ViewerModel()
    if through_napari:
        path = str(tmp_path / name.lower())
        shapes.save(path, plugin="napari-sleuth")
        (back,) = viewer.open(path, plugin="napari-sleuth")
    else:
        save_outlines(tmp_path / name, shapes)
        back = open_outlines(viewer, tmp_path / name)
    assert back.shape_type == shapes.shape_type
    for ours, theirs in zip(shapes.data, back.data, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    pd.testing.assert_frame_equal(back.features, shapes.features)
    assert back.data_to_world((1, 2, 3)) == pytest.approx(shapes.data_to_world((1, 2, 3)))
    assert back.units == shapes.units


@pytest.mark.parametrize("name", ["outlines-v1.geojson", "outlines-v1.zip"])
def test_version_1_files_open(name):
    layer = open_outlines(ViewerModel(), KEPT / name)
    assert layer.shape_type == ["polygon", "path", "ellipse"]
    assert layer.features["name"].tolist() == ["=<b>é", "a\nb", "c"]
    assert layer.features["area"][2] == pytest.approx(np.pi * 2.5, rel=0.01)


def test_other_programs_see_the_same_pixels(tmp_path):
    viewer = ViewerModel()
    image = viewer.add_image(np.zeros((3, 20, 20)), scale=(1, 2, 2))
    corners = np.array([(2, -1, 3), (2, -1, 9), (2, 3, 9), (2, 3, 3)])  # rows 0-1, columns 2-4
    shapes = viewer.add_shapes([corners], shape_type="polygon")
    for name in ("a.geojson", "a.zip"):
        save_outlines(tmp_path / name, shapes, image)
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert shapely.geometry.shape(feature["geometry"]).equals(shapely.box(2, 0, 5, 2))
    assert feature["geometry"]["plane"] == {"c": -1, "z": 2, "t": 0}
    (roi,) = roifile.roiread(tmp_path / "a.zip")
    assert shapely.Polygon(roi.coordinates()).equals(shapely.box(2, 0, 5, 2))
    assert (roi.roitype, roi.position) == (roifile.ROI_TYPE.POLYGON, 3)


def test_qupath_annotations_keep_their_holes_classes_and_measurements(tmp_path):
    hole = [[2, 2], [6, 2], [6, 6], [2, 6], [2, 2]]
    properties = {"classification": {"name": "Tumour"}, "measurements": {"area": 7, "x": "NaN"}}
    geometries = [
        {"type": "MultiPolygon", "coordinates": [[SQUARE, hole], [np.add(SQUARE, 20).tolist()]]},
        {"type": "Point", "coordinates": [1, 1]},
    ]
    features = [{"type": "Feature", "geometry": g, "properties": properties} for g in geometries]
    (tmp_path / "q.geojson").write_text(json.dumps(features), "utf-8-sig")
    viewer = ViewerModel()
    image = viewer.add_image(np.zeros((40, 40)))
    with pytest.warns(UserWarning, match="left out 1 points"):
        layer = open_outlines(viewer, tmp_path / "q.geojson", image)
    assert layer.features[["class", "area", "area_traced"]].values.tolist() == [
        ["Tumour", 7, pytest.approx(84 + 100)]
    ]
    assert not fill_labels(viewer, layer).data[3:5, 4:6].any()


def test_imagej_rectangles_ovals_and_lines(tmp_path):
    box = {"left": 4, "top": 2, "right": 14, "bottom": 8}
    kinds = roifile.ROI_TYPE
    rois = [
        roifile.ImagejRoi(roitype=kinds.RECT, name="r", **box),
        roifile.ImagejRoi(roitype=kinds.OVAL, name="o", **box),
        roifile.ImagejRoi(roitype=kinds.LINE, name="l", x1=0, y1=0, x2=3, y2=4),
    ]
    roifile.roiwrite(tmp_path / "RoiSet.zip", rois)
    with zipfile.ZipFile(tmp_path / "RoiSet.zip", "a") as archive:
        archive.writestr("__MACOSX/._r.roi", "junk")
    layer = open_outlines(ViewerModel(), tmp_path / "RoiSet.zip")
    assert layer.features["name"].tolist() == ["r", "o", "l"]
    assert layer.features["area"][:2].tolist() == pytest.approx([60, 15 * np.pi], rel=0.03)
    np.testing.assert_allclose(
        shapely.Polygon(layer.data[1]).centroid.coords[0], (4.5, 8.5), atol=0.05
    )
    assert layer.data[2].tolist() == [[0, 0], [4, 3]]


def test_measurements_are_saved_as_a_safe_csv(tmp_path):
    shapes = traced()
    save_outlines(tmp_path / "a.csv", shapes)
    table = pd.read_csv(tmp_path / "a.csv")
    assert table["name"][0] == "'=<b>é"
    np.testing.assert_allclose(table["area"], shapes.features["area"])


def test_a_zip_of_something_else_is_left_to_other_readers(tmp_path):
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("a.png", "")
    assert get_reader(str(tmp_path / "photos.zip")) is None


@pytest.mark.parametrize("name", ["a.geojson", "a.zip"])
def test_the_objects_of_a_hyperstack_go_through_a_layer(tmp_path, name):
    write_objects(tmp_path / name, STACKED, HYPERSTACK)
    image = show_image(viewer := ViewerModel(), HYPERSTACK)[0]
    view = known_view(open_outlines(viewer, tmp_path / name, image))
    assert_same(list(view.objects), STACKED)
    save_outlines(tmp_path / name, view.layer)
    accepted = [each for each in STACKED if not each.rejected]
    assert_same(read_objects(tmp_path / name, HYPERSTACK), accepted)
    alone = open_outlines(ViewerModel(), tmp_path / name)
    assert [tuple(shape[0, :2]) for shape in alone.data] == [each.plane for each in accepted]


def test_a_weak_guess_that_was_accepted_is_still_there(tmp_path):
    shapes = traced()
    objects = known_view(shapes).objects
    objects.thresholds = Thresholds(0.2)
    objects.update([1], maker="finder", score=0.3)
    objects.update([2], maker="finder", score=0.1)
    save_outlines(tmp_path / "a.geojson", shapes)
    back = open_outlines(ViewerModel(), tmp_path / "a.geojson")
    assert sorted(back.features["label_id"]) == [1, 3]


@pytest.mark.parametrize("window", [False, True])
def test_rois_dropped_on_a_calibrated_image_lie_on_it(tmp_path, window, request):
    viewer = request.getfixturevalue("make_napari_viewer")() if window else ViewerModel()
    request.getfixturevalue("installed_plugin")
    pixels = np.zeros((40, 40))
    pixels[10:20, 20:30] = 7
    image = viewer.add_image(pixels, scale=(0.5, 0.5), units="um")
    box = {"top": 10, "bottom": 20, "left": 20, "right": 30}
    roifile.ImagejRoi(roitype=roifile.ROI_TYPE.RECT, **box).tofile(tmp_path / "a.roi")
    (shapes,) = viewer.open(tmp_path / "a.roi", plugin="napari-sleuth")
    assert not window or tuple(shapes.scale) == (0.5, 0.5)
    row = measure_outlines(shapes, image).iloc[0]
    assert (row["area"], row["unit"], row["mean"]) == (25, "micrometer", 7)


def test_flat_shapes_are_saved_on_the_grid_of_a_scaled_stack(tmp_path):
    viewer = ViewerModel()
    image = viewer.add_image(np.zeros((5, 20, 20)), scale=(3, 2, 2))
    viewer.dims.set_point(0, 9)
    shapes = viewer.add_shapes([[(-1, 3), (-1, 9), (3, 9), (3, 3)]], shape_type="polygon")
    fill_labels(viewer, shapes)
    for name in ("a.geojson", "a.tif"):
        save_outlines(tmp_path / name, shapes, image)
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert shapely.geometry.shape(feature["geometry"]).equals(shapely.box(2, 0, 5, 2))
    assert feature["geometry"]["plane"]["z"] == 3
    assert tifffile.imread(tmp_path / "a.tif")[3, :2, 2:5].all()
    assert open_outlines(viewer, tmp_path / "a.tif", image).features["area"].tolist() == [24]


def test_version_1_keeps_its_transform_and_its_own_order_of_axes():
    layer = open_outlines(ViewerModel(), KEPT / "outlines-v1.zip")
    assert layer.data_to_world((1, 0, 2)) == pytest.approx((2, -0.34202, 0.93969), abs=1e-5)
    assert str(layer.units[-1]) == "micrometer"
    layer = open_outlines(ViewerModel(), KEPT / "linked-v1.geojson")
    assert [shape[0, :3].tolist() for shape in layer.data] == [[3, 1, 0], [3, 2, 1], [0, 0, 0]]
    assert layer.features[["label_id", "area"]].values.tolist() == [[7, 1], [7, 2], [4, 3]]
