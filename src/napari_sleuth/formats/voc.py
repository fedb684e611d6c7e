"""Boxes as PASCAL VOC XML, whose pixels count from 1 and whose boxes include both ends."""

import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import pandas as pd

from ..files import atomic_write
from .folders import Names, exported_folder, remove_export
from .records import NOTE
from .table import Row, check_count, image_shape, make_row

_EDGES = ("ymin", "xmin", "ymax", "xmax")


def read_voc(path: Path, left_out: Counter[str]) -> list[Row]:
    """Read the objects of one image. The `note` of each is the folder that the file names."""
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
    folder, rows = root.findtext("folder", "").strip(), []
    for number, thing in enumerate(root.findall("object"), 1):
        if thing.findtext("difficult", "").strip().lower() in ("1", "true"):
            left_out["objects marked difficult, which VOC neither learns from nor scores"] += 1
            continue
        ymin, xmin, ymax, xmax = (_number(thing, f"bndbox/{edge}", number) for edge in _EDGES)
        scored = [tag for tag in ("score", "confidence") if thing.findtext(tag, "").strip()]
        score = _number(thing, scored[0], number) if scored else None
        corners = min(ymin, ymax) - 1, min(xmin, xmax) - 1, max(ymin, ymax), max(xmin, xmax)
        rows.append(
            make_row(image, corners, score, thing.findtext("name", ""))._replace(note=folder)
        )
    return rows


def told_apart(rows: list[Row]) -> list[Row]:
    """Put its folder before the name of each image that shares it with one in another folder."""
    folders = defaultdict(set)
    for row in rows:
        folders[row.image].add(row.note)
    return [
        row._replace(image=f"{row.note}/{row.image}" if shared else row.image, note=None)
        for row in rows
        for shared in [row.note and len(folders[row.image]) > 1]
    ]


def write_voc(table: pd.DataFrame, path: Path, shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Write a standard table as one file or, for several images, as a folder of files."""
    groups = dict(list(table.groupby("image", sort=False))) or {"": table}
    documents = (
        document(name, own.itertuples(), image_shape(name, shapes)) for name, own in groups.items()
    )
    if len(groups) == 1:
        with atomic_write(path) as draft:
            draft.write_bytes(next(documents))
        remove_export(path.with_suffix(""), "voc")
        return
    names = Names()
    with exported_folder(path.with_suffix(""), "*.[xX][mM][lL]", {"format": "voc"}) as folder:
        for image, contents in zip(groups, documents, strict=True):
            (folder / f"{names.of_image(image, nested=False)}.xml").write_bytes(contents)
    # The last export to this name may have had one image.
    if path.is_file() and _is_ours(path.read_bytes()):
        path.unlink()


def _number(thing: Element, tag: str, number: int) -> float:
    text = thing.findtext(tag, "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"in object {number}, {tag} is {text!r}, which is not a number") from None


def document(image: str, boxes: Iterable[Any], shape: tuple[int, ...] | None) -> bytes:
    """Return the file of one image's rows."""
    root, path = Element("annotation"), PureWindowsPath(image)
    _add(
        root, **({"folder": path.parent.as_posix()} if path.parent.name else {}), filename=path.name
    )
    if shape:
        _add(SubElement(root, "size"), width=shape[1], height=shape[0], depth=(*shape, 1)[2])
    for box in boxes:
        thing = SubElement(root, "object")
        _add(thing, name=box.label, pose="Unspecified", truncated=0, difficult=0)
        if not math.isnan(box.score):
            _add(thing, score=round(box.score, 4))
        # Other tools' readers take whole numbers only.
        left, top = round(box.left) + 1, round(box.top) + 1
        right, bottom = max(round(box.right), left), max(round(box.bottom), top)
        _add(SubElement(thing, "bndbox"), xmin=left, ymin=top, xmax=right, ymax=bottom)
    ElementTree.indent(root)
    return _signed(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _signed(contents: bytes) -> bytes:
    return contents + f"\n<!-- {NOTE} {zlib.crc32(contents)} -->".encode()


def _is_ours(contents: bytes) -> bool:
    """Return whether a file is just as `document` made it."""
    return contents == _signed(contents.rpartition(b"\n")[0])


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        # XML cannot hold most control characters.
        SubElement(parent, tag).text = re.sub(r"[\x00-\x08\x0b-\x1f]", " ", str(value))
