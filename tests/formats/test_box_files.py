import json
import re
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_sleuth import read_boxes, write_boxes
from napari_sleuth.formats import read_objects
from napari_sleuth.images import Image

COLUMNS = ["image", "top", "left", "bottom", "right", "score", "label"]
BOXES = pd.DataFrame(
    [
        ("a.png", 10.0, 20.0, 50.0, 1060.0, 0.75, "célula"),
        ("a.png", 0.0, 0.0, 5.0, 7.0, np.nan, '=1+1, "<b>"'),
        ("b.png", 1.0, 2.0, 3.0, 4.0, 0.5, "NA"),
    ],
    columns=COLUMNS,
)
ONE_BOX = ["a.png", 10.5, 20, 50, 1060, 0.75, "célula"]


def read(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_boxes(folder / name)


@pytest.mark.parametrize(
    ("name", "back"), [("x.csv", "x.csv"), ("x.JSON", "x.JSON"), ("x.xml", "x")]
)
def test_boxes_come_back_unchanged(tmp_path, name, back):
    write_boxes(BOXES, tmp_path / name)
    pd.testing.assert_frame_equal(read_boxes(tmp_path / back), BOXES)
    write_boxes(BOXES[:0], tmp_path / name)
    assert read_boxes(tmp_path / name).empty


def test_the_formats_use_their_own_conventions(tmp_path):
    hit = BOXES[:1].rename(columns={"label": "detector"})
    for name in ("x.json", "x.xml"):
        write_boxes(hit, tmp_path / name, {"a.png": (100, 2000, 3)})
    coco = json.loads((tmp_path / "x.json").read_bytes())
    assert coco["annotations"][0]["bbox"] == [20, 10, 1040, 40]
    assert coco["images"] == [{"id": 1, "file_name": "a.png", "height": 100, "width": 2000}]
    voc = (tmp_path / "x.xml").read_text("utf-8")
    assert all(tag in voc for tag in ("<xmin>21<", "<ymax>50<", "<width>2000<", "<name>célula<"))


def test_sizes_are_read_from_image_files_and_a_broken_one_loses_no_box(tmp_path):
    files = [tmp_path / name for name in ("a.tif", "slide.tif", "broken.png")]
    tifffile.imwrite(files[0], np.zeros((30, 40), np.uint8))
    tifffile.imwrite(files[1], np.zeros((50, 60), np.uint8), tile=(16, 16))
    files[2].touch()
    write_boxes(BOXES.assign(image=[*map(str, files)]), tmp_path / "x.json")
    images = json.loads((tmp_path / "x.json").read_bytes())["images"]
    assert [image.get("width") for image in images] == [40, 60, None]


def test_a_formula_stays_text_in_a_spreadsheet(tmp_path):
    write_boxes(BOXES, tmp_path / "x.csv")
    assert "\"'=1+1" in (tmp_path / "x.csv").read_text("utf-8")


def test_images_of_one_name_get_a_voc_file_each(tmp_path):
    write_boxes(BOXES.assign(image=["1/a.png", "2/a.png", "../A.tif"]), tmp_path / "x.xml")
    assert len(list((tmp_path / "x").glob("*.xml"))) == 3
    assert sorted(read_boxes(tmp_path / "x").image) == ["1/a.png", "2/a.png", "A.tif"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "IMAGE;Top;Left;Bottom;Right;Score;Label\r\n;;;;;;\r\na.png;10,5;20;50;1.060;0,75;célula\r\n",
        "My boxes\n\nfilename,width,height,class,xmin,ymin,xmax,ymax,conf\n"
        'a.png,2000,99, célula ,20,10.5,"1,060",50,75%\nb.png,,,,,,,,\n',
        "sep=\t\nfile\tx (px)\ty (px)\twidth\theight\tscore\tlabel\r"
        "a.png\t20\t10.5\t1040\t39.5\t.75\tcélula",
        "image,x1,y1,x2,y2,score,label\na.png,1060,50,20,10.5,0.75,célula\nTotal,9,9,9,9\n",
        "image,x_center,y_center,width,height,score,label\na.png,540,30.25,1040,39.5,0.75,célula\n",
    ],
)
def test_spreadsheets_as_they_are_saved(tmp_path, text, encoding):
    assert read(tmp_path, "x.CSV", text.encode(encoding)).to_numpy().tolist() == [ONE_BOX]


def test_voc_and_coco_as_other_tools_save_them(tmp_path):
    voc = """\n<Annotation><Filename>a.png</Filename><Object><Name> célula </Name>
        <part><bndbox><xmin>1</xmin></bndbox></part><Confidence>0.75</Confidence>
        <BndBox><xmin>21</xmin><ymin>11,5</ymin><xmax>1060.0</xmax><ymax>50</ymax></BndBox>
        </Object></Annotation>"""
    assert read(tmp_path, "x.xml", voc).to_numpy().tolist() == [ONE_BOX]
    results = '[{"image_id": 7, "category_id": 2, "bbox": [20, "10.5", 1040, 39.5], "score": 0.75}]'
    assert read(tmp_path, "x.json", results).to_numpy().tolist() == [["7", *ONE_BOX[1:6], "2"]]


def test_utf_8_in_two_scripts_is_not_taken_for_another_encoding(tmp_path):
    coco = {"info": "河钞从蛔河钞", "categories": [{"id": 1, "name": "célula"}]}
    coco["annotations"] = [{"category_id": 1, "bbox": [1, 2, 3, 4]}]
    text = json.dumps(coco, ensure_ascii=False)
    assert read(tmp_path, "x.json", text).label.tolist() == ["célula"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.csv", "1,2,3,4\n", "no row names the columns"),
        ("x.csv", "top,left,bottom,right\n1,2,3,4\n1,two,3,4\n", "line 3, left is 'two'"),
        ("x.csv", "top,left,bottom,right\n1,5,2,5,30,40\n", "line 2 has more cells"),
        ("x.csv", "top;left;bottom;right\n1;2;3;1,234\n", "1,234 on line 2 may"),
        ("x.csv", "top,left,bottom,right\n0.1,0.2,0.3,0.4\n", "fractions"),
        ("x.csv", "top,left,bottom,right\n1,2,inf,4\n", "line 2, bottom is 'inf'"),
        ("x.csv", 'x,y,w,h,label\n1,2,3,4,"a\n5,6,7,8,b\n', "quote before 'a.* not closed"),
        ("x.csv", b"x,y,w,h\n\x81\x8d", "Save it as UTF-8"),
        ("x.xml", "<annotation><object>", "not valid XML"),
        ("x.xml", "<svg/>", "not PASCAL VOC"),
        ("x.xml", "<annotation><object/></annotation>", "object 1, bndbox/ymin"),
        ("x.json", "[" * 10**6, "nested too deeply"),
        ("x.json", '{"images": []}', "'annotations' is missing"),
        ("x.json", '[{"bbox": [1, 2, 3, 4]}, {"bbox": [1]}]', "annotation 2 is not"),
        ("x.xlsx", "", "formats read are"),
    ],
    ids=range(15),
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read(tmp_path, name, content)


SUFFIXES = st.sampled_from([".csv", ".json", ".xml"])
NAMES = st.text(st.characters(categories=["Lu", "Ll", "Nd", "P", "Sm", "Sc"]), min_size=1)
ODD_VALUES = [
    *("", "null", "true", "[]", "{}", '""', "NaN", "-Infinity", "1e999", "1e308", "9" * 5000),
    *('"', "'", ",", ";", "\n", "\r", "\0", "%", "<", "<a/>", "&x;", "&#0;", "\\ud800", "big5"),
]


@settings(max_examples=100)
@given(SUFFIXES, NAMES, NAMES, st.lists(st.tuples(*[st.integers(2, 10**5)] * 4), min_size=1))
def test_any_boxes_and_names_come_back(tmp_path_factory, suffix, image, label, boxes):
    image, label = f"{image}.png".replace("/", "").replace("\\", ""), normalize("NFC", label)
    rows = [(f"im{image}", y, x, y + h, x + w, 0.5, label) for y, x, h, w in boxes]
    path = tmp_path_factory.getbasetemp() / f"any{suffix}"
    write_boxes(pd.DataFrame(rows, columns=COLUMNS), path)
    assert list(read_boxes(path).itertuples(index=False, name=None)) == rows


@settings(max_examples=300)
@given(SUFFIXES, st.data())
def test_a_damaged_file_gives_sound_boxes_or_a_clear_error(tmp_path_factory, suffix, data):
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    if not (whole := path.with_stem("whole")).exists():
        write_boxes(BOXES[:2], whole)
    parts = re.findall(rb'"[^"]*"|[\w.-]+|.', whole.read_bytes(), re.DOTALL)
    places = st.integers(0, len(parts) - 1)
    damage = st.sampled_from(ODD_VALUES).map(str.encode) | st.sampled_from(parts) | st.binary()
    for place, part in data.draw(st.dictionaries(places, damage, max_size=3)).items():
        parts[place] = part
    path.write_bytes(b"".join(parts[: data.draw(st.none() | places)]))
    try:
        boxes = read_boxes(path)
    except ValueError as error:
        assert re.fullmatch(rf"Cannot read boxes from {path.name}: .+[^.]\.", str(error), re.DOTALL)
    else:
        assert np.isfinite(boxes[COLUMNS[1:5]]).all(axis=None)
        assert ((boxes.top <= boxes.bottom) & (boxes.left <= boxes.right)).all()
        write_boxes(boxes, path)
        assert len(read_boxes(path)) == len(boxes)


def test_a_voc_export_leaves_nothing_stale(tmp_path):
    three = BOXES.assign(image=["a.png", "b.png", "c.png"])
    for boxes, left in [(three, "x"), (three[:2], "x"), (three[:1], "x.xml"), (three, "x")]:
        write_boxes(boxes, tmp_path / "x.xml")
        assert [path.name for path in tmp_path.iterdir()] == [left]
        assert len(read_boxes(tmp_path / left)) == len(boxes)


def test_the_users_voc_files_are_never_replaced(tmp_path):
    (own := tmp_path / "annotations" / "a.xml").parent.mkdir()
    own.write_text("<annotation/>")
    with pytest.raises(FileExistsError, match=r"your own, such as a\.xml"):
        write_boxes(BOXES, tmp_path / "annotations.xml")
    write_boxes(BOXES[:1], tmp_path / "annotations.xml")
    assert [path.read_text() for path in own.parent.iterdir()] == ["<annotation/>"]


def test_crowds_and_difficult_objects_are_left_out_and_named(tmp_path):
    coco = [{"bbox": [1, 2, 3, 4], "iscrowd": crowd} for crowd in (0, 1, 1)]
    with pytest.warns(UserWarning, match="left out 2 crowds"):
        assert len(read(tmp_path, "x.json", json.dumps(coco))) == 1
    write_boxes(BOXES[:2], tmp_path / "x.xml")
    voc = (tmp_path / "x.xml").read_bytes().replace(b"<difficult>0", b"<difficult>1", 1)
    with pytest.warns(UserWarning, match="left out 1 objects marked difficult"):
        assert read(tmp_path, "x.xml", voc).bottom.tolist() == [5]


def test_the_tables_of_imagej_and_regionprops(tmp_path):
    results = " ,Label,Area,X,Y,BX,BY,Width,Height,Slice\n1,a.tif:0001-0002,9,6.5,9,5,7,3,4,2\n"
    (row,) = read(tmp_path, "x.csv", results).drop(columns="score").to_numpy().tolist()
    assert row == ["a.tif", 1, 7, 5, 11, 8, "object"]
    regions = ",label,bbox-0,bbox-1,bbox-2,bbox-3\n0,17,7,5,11,8\n"
    assert read(tmp_path, "x.csv", regions).label.tolist() == ["object"]
    for text, cause in [
        (" ,Area,BX,BY,Width,Height\n1,2.25,1.625,0.65,3.25,1.3\n", "such as µm"),
        (" ,Area,X,Y,Width,Height\n1,9,6.5,9,3,4\n", "centroids"),
        ("x (µm),y (µm),width (µm),height (µm)\n5,7,3,4\n", r"'x \(µm\)' is not in pixels"),
        ("bbox-0,bbox-1,bbox-2,bbox-3,bbox-4,bbox-5\n0,7,5,2,11,8\n", "3-D"),
    ]:
        with pytest.raises(ValueError, match=cause):
            read(tmp_path, "x.csv", text)


@pytest.mark.parametrize("name", ["x.csv", "x.json", "x.xml"])
def test_boxes_keep_their_planes(tmp_path, name):
    boxes = BOXES.assign(image="a.tif", t=[0, 2, 2], z=[1, 0, 1])
    write_boxes(boxes, tmp_path / name, {"a.tif": (99, 2000)})
    film = Image.from_array(np.zeros((3, 2, 9, 9)), "tzyx", name="a.tif")
    found = read_objects(tmp_path / name.removesuffix(".xml"), film)
    assert [each.plane for each in found] == [(0, 1), (2, 0), (2, 1)]
    if name == "x.csv":
        assert read_boxes(tmp_path / name).t.tolist() == [0, 2, 2]
