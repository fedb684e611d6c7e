"""Boxes as PASCAL VOC XML, whose pixels count from 1 and whose boxes include both ends."""

import math
import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import pandas as pd

from ..files import atomic_write
from .table import Row, check_count, image_shape, make_row

_EDGES = ("ymin", "xmin", "ymax", "xmax")


def read_voc(path: Path) -> list[Row]:
    """Read the objects of one image."""
    content = path.read_bytes().lstrip()
    check_count(content.count(b"<object"))
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not valid XML ({error})") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise ValueError(f"it is not PASCAL VOC, which starts with <annotation>, not <{root.tag}>")
    image = root.findtext("filename", "").strip() or path.stem
    rows = []
    for number, thing in enumerate(root.findall("object"), 1):
        ymin, xmin, ymax, xmax = (_number(thing, f"bndbox/{edge}", number) for edge in _EDGES)
        scored = [tag for tag in ("score", "confidence") if thing.findtext(tag, "").strip()]
        score = _number(thing, scored[0], number) if scored else None
        corners = min(ymin, ymax) - 1, min(xmin, xmax) - 1, max(ymin, ymax), max(xmin, xmax)
        rows.append(make_row(image, corners, score, thing.findtext("name", "")))
    return rows


def write_voc(table: pd.DataFrame, path: Path, shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Write a standard table as one file or, for several images, as a folder of files."""
    groups = dict(list(table.groupby("image", sort=False))) or {"": table}
    documents = {
        name: _document(name, own, image_shape(name, shapes)) for name, own in groups.items()
    }
    if len(documents) == 1:
        files = {path: documents.popitem()[1]}
    else:
        folder, files = path.with_suffix(""), {}
        taken: set[str] = set()
        folder.mkdir(exist_ok=True)
        for image, document in documents.items():
            stem = re.sub(r'[<>:"|?*]', "_", PureWindowsPath(image).stem).lstrip(".") or "image"
            while stem.lower() in taken:
                stem += f"-{len(taken)}"
            taken.add(stem.lower())
            files[folder / f"{stem}.xml"] = document
    for file, document in files.items():
        with atomic_write(file) as draft:
            draft.write_bytes(document)


def _number(thing: Element, tag: str, number: int) -> float:
    text = thing.findtext(tag, "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"in object {number}, {tag} is {text!r}, which is not a number") from None


def _document(image: str, boxes: pd.DataFrame, shape: tuple[int, ...] | None) -> bytes:
    root = Element("annotation")
    _add(root, filename=PureWindowsPath(image).name)
    if shape:
        _add(SubElement(root, "size"), width=shape[1], height=shape[0], depth=(*shape, 1)[2])
    for box in boxes.itertuples():
        thing = SubElement(root, "object")
        _add(thing, name=box.label, pose="Unspecified", truncated=0, difficult=0)
        if not math.isnan(box.score):
            _add(thing, score=round(box.score, 4))
        # Other tools' readers take whole numbers only.
        left, top = round(box.left) + 1, round(box.top) + 1
        right, bottom = max(round(box.right), left), max(round(box.bottom), top)
        _add(SubElement(thing, "bndbox"), xmin=left, ymin=top, xmax=right, ymax=bottom)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        # XML cannot hold most control characters.
        SubElement(parent, tag).text = re.sub(r"[\x00-\x08\x0b-\x1f]", " ", str(value))
