import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import roifile
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from napari.components import ViewerModel
from planted import COMPASS, disc

from napari_sleuth import add_contour, fill_labels, open_outlines, save_outlines
from napari_sleuth.outlines import read_outlines
from napari_sleuth.viewer.trace.exchange import get_reader

KEPT = Path(__file__).parent / "formats"
SQUARE = [[0, 0], [10, 0], [10, 10], [0, 10], [0, 0]]


def traced():
    viewer = ViewerModel()
    viewer.add_image(np.stack([disc()] * 3), scale=(2, 0.5, 0.5), rotate=20, units="um")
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
        ["Tumour", 7, pytest.approx(84)],
        ["Tumour", 7, pytest.approx(100)],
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


def test_refusals_name_their_cause(tmp_path):
    text = (KEPT / "outlines-v1.geojson").read_text()
    for contents, message in [
        (text.replace('"version": 1', '"version": 2'), "newer"),
        ('{"images": []}', "something else"),
    ]:
        (tmp_path / "a.geojson").write_text(contents)
        with pytest.raises(ValueError, match=message):
            read_outlines(tmp_path / "a.geojson")
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("a.png", "")
    assert get_reader(str(tmp_path / "photos.zip")) is None


@settings(max_examples=300)
@given(st.sampled_from([".geojson", ".zip", ".roi"]), st.integers(0, 10**6))
@pytest.mark.filterwarnings("ignore")
def test_damaged_files_give_outlines_or_a_clear_error(tmp_path_factory, suffix, seed):
    rng = np.random.default_rng(seed)
    if suffix == ".roi":
        contents = bytearray(zipfile.Path(KEPT / "outlines-v1.zip", "0001.roi").read_bytes())
    else:
        contents = bytearray((KEPT / f"outlines-v1{suffix}").read_bytes())
    for place in rng.integers(rng.choice([70, len(contents)]), size=3):
        contents[place] = rng.integers(256) if seed % 2 else rng.choice(list(b'[]{}",-9'))
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    path.write_bytes(contents[: rng.integers(len(contents))] if seed % 5 == 0 else contents)
    try:
        outlines, _ = read_outlines(path)
    except ValueError as error:
        assert path.name in str(error)
    else:
        assert all(np.isfinite(outline.vertices).all() for outline in outlines)
