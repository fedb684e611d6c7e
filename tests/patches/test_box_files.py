import json

import numpy as np
import pandas as pd
import pytest

from napari_sleuth import read_boxes, write_boxes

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


def test_a_formula_stays_text_in_a_spreadsheet(tmp_path):
    write_boxes(BOXES, tmp_path / "x.csv")
    assert "\"'=1+1" in (tmp_path / "x.csv").read_text("utf-8")


def test_images_of_one_name_get_a_voc_file_each(tmp_path):
    write_boxes(BOXES.assign(image=["1/a.png", "2/a.png", "../A.tif"]), tmp_path / "x.xml")
    assert len(list((tmp_path / "x").iterdir())) == 3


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


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.csv", "1,2,3,4\n", "no row names the columns"),
        ("x.csv", "top,left,bottom,right\n1,2,3,4\n1,two,3,4\n", "line 3, left is 'two'"),
        ("x.csv", "top,left,bottom,right\n1,5,2,5,30,40\n", "line 2 has more cells"),
        ("x.csv", "top;left;bottom;right\n1;2;3;1,234\n", "1,234 on line 2 may"),
        ("x.csv", "top,left,bottom,right\n0.1,0.2,0.3,0.4\n", "fractions"),
        ("x.csv", "top,left,bottom,right\n1,2,inf,4\n", "not a number"),
        ("x.xml", "<annotation><object>", "not valid XML"),
        ("x.xml", "<svg/>", "not PASCAL VOC"),
        ("x.xml", "<annotation><object/></annotation>", "object 1, bndbox/ymin"),
        ("x.json", "[" * 10**5, "not valid JSON"),
        ("x.json", '{"images": []}', "'annotations' is missing"),
        ("x.json", '[{"bbox": [1, 2]}]', "not COCO"),
        ("x.xlsx", "", "formats read are"),
    ],
    ids=range(13),
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read(tmp_path, name, content)
