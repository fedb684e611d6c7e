import gzip
import json
import uuid
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import shapely
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from mixed import HYPERSTACK, OBJECTS, RING, STACKED, assert_same, blank
from pycocotools import mask as masks
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi, roiwrite

from napari_sleuth.formats import labels, read_objects, write_objects
from napari_sleuth.formats.outlines import read_outlines
from napari_sleuth.objects import Object, paint

KEPT = Path(__file__).parent
SQUARE = [[0, 0], [10, 0], [10, 10], [0, 10], [0, 0]]


def feature(properties, *rings, **members):
    geometry = {"type": "Polygon", "coordinates": rings or [SQUARE]}
    return {"type": "Feature", "geometry": geometry, "properties": properties, **members}


@pytest.mark.parametrize("suffix", [".geojson", ".zip"])
def test_every_field_comes_back_and_version_2_still_opens(tmp_path, suffix):
    write_objects(tmp_path / f"a{suffix.upper()}", STACKED, HYPERSTACK)
    assert_same(read_objects(tmp_path / f"a{suffix.upper()}", HYPERSTACK), STACKED)
    assert_same(read_objects(KEPT / f"outlines-v2{suffix}", HYPERSTACK), STACKED)
    write_objects(tmp_path / f"none{suffix}", [], HYPERSTACK)
    assert read_objects(tmp_path / f"none{suffix}", HYPERSTACK) == []


@pytest.mark.parametrize("suffix", [".geojson", ".zip"])
def test_version_1_opens_whole(suffix):
    found = read_objects(KEPT / f"outlines-v1{suffix}", blank((3, 99, 99), "tyx"))
    assert [(x.kind, x.plane, x.anchors, x.properties, x.maker) for x in found] == [
        ("polygon", (1,), (0, 8, 16, 24), {"name": "=<b>é"}, "user"),
        ("path", (1,), (0, 8, 16), {"name": "a\nb"}, "user"),
        ("ellipse", (2,), (), {"name": "c"}, "user"),
    ]
    # It called the axes t, c and z in that order, whatever they were.
    found = read_objects(KEPT / f"linked-v1{suffix}", HYPERSTACK)
    assert [(x.plane, x.channel, x.number, x.label, x.unfinished) for x in found] == [
        ((3, 1), 0, 7, "cell", False),
        ((3, 2), 1, 7, "cell", False),
        ((0, 0), 0, 4, "", True),
    ]
    assert (found[0].score, found[0].properties) == (0.25, {"area": 1})
    assert found[0].geometry.area == 84 and found[0].geometry.is_valid


def test_geojson_is_as_qupath_reads_it(tmp_path):
    """By QuPathTypeAdapters, ROITypeAdapters and GsonTools, from 0.4 on."""
    write_objects(tmp_path / "a.geojson", STACKED, HYPERSTACK)
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    for each, written in zip(STACKED, features, strict=True):
        geometry, properties = shapely.geometry.shape(written["geometry"]), written["properties"]
        assert geometry.is_valid and geometry.area == pytest.approx(each.geometry.area)
        channel = -1 if each.channel is None else each.channel
        assert written["geometry"]["plane"] == dict(zip("tzc", (*each.plane, channel), strict=True))
        assert properties["objectType"] == "annotation"
        assert all(isinstance(x, int | float) for x in properties["measurements"].values())
        if each.label:
            assert len(properties["classification"]["color"]) == 3
            assert "\n" not in properties["classification"]["name"]
    assert shapely.geometry.shape(features[2]["geometry"]).bounds == (10, 10, 90, 110)
    assert len(features[2]["geometry"]["coordinates"]) == 2


def test_changes_that_another_program_made_win_over_the_note(tmp_path):
    write_objects(path := tmp_path / "a.geojson", OBJECTS[1:3], blank())
    document = json.loads(path.read_text())
    document["features"][0]["geometry"]["coordinates"] = [SQUARE]
    document["features"][1]["properties"] |= {"name": "new", "classification": "Stroma"}
    path.write_text(json.dumps(document))
    first, second = read_objects(path, blank())
    assert (first.kind, first.geometry.area, first.id) == ("polygon", 100, 5)
    assert (second.label, second.properties) == ("Stroma", {"name": "new", "Age": 3})


@pytest.mark.parametrize("name", ["q.geojson", "q.json", "q.geojson.gz", "q.zip"])
def test_what_qupath_writes(tmp_path, name):
    id, hole = str(uuid.UUID(int=7)), [[2, 2], [6, 2], [6, 6], [2, 6], [2, 2]]
    cell = {"classification": {"names": ["Tumor", "Positive"]}, "metadata": {"by": "me"}}
    old = {"classification": {"name": "1+", "parentClass": {"name": "Tumor"}, "colorRGB": 1}}
    features = [
        feature(cell, id=id, nucleusGeometry={"type": "Polygon", "coordinates": [hole]}),
        feature(old | {"measurements": [{"name": "a", "value": 7}]}, SQUARE, hole, id="PathTile"),
        feature({"classification": "Stroma", "measurements": {"a": "2.5"}}),
        {"type": "Feature", "geometry": {"type": "MultiPoint", "coordinates": [[1, 1], [2, 2]]}},
    ]
    features[2]["geometry"]["isEllipse"] = True
    contents = json.dumps({"type": "FeatureCollection", "features": features}).encode()
    (tmp_path / name).write_bytes(gzip.compress(contents) if "gz" in name else contents)
    if "zip" in name:
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("q.geojson", contents)
    with pytest.warns(UserWarning, match="left out 2 points"):
        found = read_objects(tmp_path / name, blank())
    assert [(x.label, round(x.geometry.area), x.properties) for x in found] == [
        ("Tumor: Positive", 100, {"by": "me", "qupath_id": id}),
        ("Tumor: Positive: nucleus", 16, {"cell": id}),
        ("Tumor: 1+", 84, {"a": 7}),
        ("Stroma", 79, {"a": 2.5}),
    ]
    write_objects(tmp_path / "back.geojson", found[:1] * 2, blank())
    features = json.loads((tmp_path / "back.geojson").read_text())["features"]
    assert [each.get("id") for each in features] == [id, None]


@pytest.mark.parametrize(
    ("shape", "dims", "roi", "plane", "channel"),
    [
        ((3, 9, 9), "cyx", {"c_position": 3, "z_position": 1, "t_position": 1}, (), 2),
        ((3, 9, 9), "cyx", {"position": 2}, (), 1),
        ((5, 2, 9, 9), "zcyx", {"c_position": 1, "z_position": 2, "t_position": 1}, (1,), 0),
        ((5, 4, 9, 9), "ztyx", {"z_position": 5, "t_position": 2}, (4, 1), None),
        ((5, 9, 9), "tyx", {"z_position": 4}, (3,), None),
        ((5, 9, 9, 3), "zyxs", {"position": 4}, (3,), None),
        ((5, 9, 9), "zyx", {"name": "0003-0001-0002"}, (2,), None),
        ((5, 2, 9, 9), ("", "", "y", "x"), {"c_position": 2, "z_position": 4}, (3, 1), None),
        (
            (4, 3, 2, 9, 9),
            ("",) * 3 + ("y", "x"),
            {"t_position": 4, "c_position": 2},
            (3, 0, 1),
            None,
        ),
    ],
)
def test_a_roi_lands_on_its_own_plane(tmp_path, shape, dims, roi, plane, channel):
    ImagejRoi(roitype=ROI_TYPE.RECT, right=5, bottom=5, **roi).tofile(tmp_path / "a.roi")
    (each,) = read_objects(tmp_path / "a.roi", image := blank(shape, dims))
    assert (each.plane, each.channel) == (plane, channel)
    write_objects(tmp_path / "a.zip", [each], image)
    assert_same(read_objects(tmp_path / "a.zip", image), [each])


def test_what_does_not_fit_is_said(tmp_path):
    box = {"roitype": ROI_TYPE.RECT, "right": 5, "bottom": 5}
    text = ImagejRoi(subtype=ROI_SUBTYPE.TEXT, name="t", **box)
    roiwrite(tmp_path / "a.zip", [ImagejRoi(name="r", **box), text])
    said = []
    assert len(read_objects(tmp_path / "a.zip", blank((2, 9, 9), "zyx"), said.append)) == 1
    assert "1 overlays" in said[0] and "no plane" in said[1]
    newer = (KEPT / "outlines-v2.geojson").read_text().replace('"version": 2', '"version": 3')
    (tmp_path / "newer.geojson").write_text(newer)
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("a.png", "")
    tifffile.imwrite(tmp_path / "small.tif", np.ones((5, 5), np.uint8))
    tifffile.imwrite(tmp_path / "photo.tif", np.full((200, 200), 0.5))
    for path, cause in [
        (KEPT / "outlines-v2.zip", "planes do not fit"),
        (tmp_path / "newer.geojson", "newer"),
        (tmp_path / "photos.zip", "neither"),
        (tmp_path / "small.tif", "5 × 5 pixels"),
        (tmp_path / "photo.tif", "not whole numbers"),
    ]:
        with pytest.raises(ValueError, match=f"{path.name}: .*{cause}"):
            read_objects(path, blank())


@pytest.mark.parametrize("tiled", [False, True])
def test_a_label_image_comes_back_exactly(tmp_path, monkeypatch, tiled):
    monkeypatch.setattr(labels, "TILE", 16)
    monkeypatch.setattr("napari_sleuth.images.model.SLIDE_PIXELS", 1 if tiled else 10**6)
    rng = np.random.default_rng(0)
    given = rng.choice([0, 3, 4, 70_000], (2, 14, 15)).repeat(5, axis=1).repeat(5, axis=2)
    tifffile.imwrite(tmp_path / "a.tif", given.astype(np.float32), imagej=True)
    image = blank(given.shape, "zyx").calibrated(0.5)
    objects = labels.label_objects(type(image).from_array(given, "zyx"))
    assert len({each.id for each in objects}) == 6
    write_objects(tmp_path / "b.tif", objects, image)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), given)
    assert_same(read_objects(tmp_path / "b.tif", image), objects)


def test_a_palette_is_not_a_label_and_a_mask_has_many_objects(tmp_path):
    mask = np.zeros((200, 200), np.uint8)
    mask[:5, :5], mask[9:12, 9:12] = 1, 2
    picture = PIL.Image.fromarray(mask)
    picture.putpalette([0, 0, 0, 200, 0, 0, 0, 99, 0])
    picture.save(tmp_path / "palette.png")
    PIL.Image.fromarray(mask.clip(0, 1) * 255).save(tmp_path / "mask.png")
    for name in ("palette.png", "mask.png"):
        found = read_objects(tmp_path / name, blank())
        assert sorted(each.geometry.area for each in found) == [9, 25]


def test_coco_masks_and_polygons_of_other_programs(tmp_path):
    truth = paint([RING, shapely.Point(150, 150).buffer(30)], (200, 200)) > 0
    packed = masks.encode(np.asfortranarray(truth, np.uint8))
    annotations = [
        {"image_id": 1, "segmentation": packed | {"counts": packed["counts"].decode()}},
        {"image_id": 1, "bbox": [0, 0, 9, 9], "segmentation": [[0, 0, 9, 0, 0, 9]]},
        {"image_id": 1, "bbox": [0, 0, 9, 9], "segmentation": []},
        {"image_id": 2, "bbox": [0, 0, 1, 1]},
    ]
    images = [{"id": n, "file_name": f"plate{n}/A01.tif"} for n in (1, 2)]
    (tmp_path / "a.json").write_text(json.dumps({"images": images, "annotations": annotations}))
    mask, triangle, box = read_objects(tmp_path / "a.json", blank(name="plate1/A01.tif"))
    np.testing.assert_array_equal(paint([mask], (200, 200)), truth)
    assert (triangle.geometry.area, box.geometry.area, box.kind) == (40.5, 81, "rectangle")
    with pytest.raises(ValueError, match=r"none of “B02\.tif”"):
        read_objects(tmp_path / "a.json", blank(name="B02.tif"))


def test_yolo_boxes_polygons_scores_and_names(tmp_path):
    (tmp_path / "a.txt").write_text("1 0.5 0.25 0.1 0.2 0.9\r\n\r\n0 0 0 0.5 0 0 1\r\n")
    (tmp_path / "data.yaml").write_text("names: [no, célula]", "utf-8")
    box, triangle = read_objects(tmp_path / "a.txt", blank((100, 200)))
    assert box.geometry.bounds == pytest.approx((14.5, 89.5, 34.5, 109.5))
    assert (box.label, box.score, triangle.label, triangle.geometry.area) == (
        "célula",
        0.9,
        "no",
        5000,
    )
    (tmp_path / "a.txt").write_text("1 50 25 10 20")
    with pytest.raises(ValueError, match=r"line 1 is not .* fractions"):
        read_objects(tmp_path / "a.txt", blank())


def test_an_outline_that_encloses_nothing_is_kept(tmp_path):
    flat = [
        Object(shapely.LineString([(0, 0), (1, 1), (3, 3)]), id=1),
        Object(shapely.Point(2, 2), id=2),
    ]
    for name in ("a.geojson", "a.zip"):
        write_objects(tmp_path / name, flat, blank())
        assert_same(read_objects(tmp_path / name, blank()), flat)
    with pytest.raises(ValueError, match="plane of y and x"):
        write_objects(tmp_path / "a.zip", [replace(STACKED[0], across=(0, 3))], HYPERSTACK)


@settings(max_examples=300)
@given(st.sampled_from([".geojson", ".zip", ".roi"]), st.integers(0, 10**6))
@pytest.mark.filterwarnings("ignore")
def test_damaged_files_give_outlines_or_a_clear_error(tmp_path_factory, suffix, seed):
    rng = np.random.default_rng(seed)
    stem = KEPT / f"outlines-v{rng.integers(1, 3)}"
    if suffix == ".roi":
        with zipfile.ZipFile(stem.with_suffix(".zip")) as archive:
            contents = bytearray(archive.read(rng.choice(archive.namelist())))
    else:
        contents = bytearray(stem.with_suffix(suffix).read_bytes())
    for place in rng.integers(rng.choice([70, len(contents)]), size=3):
        contents[place] = rng.integers(256) if seed % 2 else rng.choice(list(b'[]{}",-9'))
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    path.write_bytes(contents[: rng.integers(len(contents))] if seed % 5 == 0 else contents)
    try:
        records, _ = read_outlines(path)
    except ValueError as error:
        assert path.name in str(error)
    else:
        assert all(each.geometry.is_valid for each, _ in records)
