"""YOLO: a line for each object, with its class's number and fractions of the image's size."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import yaml

from ..objects import Object, to_boxes, to_vertices
from .table import DEFAULT_LABEL, Row, check_count, make_row, read_text

_START = re.compile(r"\s*(\d+(\.0*)?([ \t]+[-+\d.eE]+){4,}[ \t]*([\r\n]|$)|$)")


def is_yolo(text: str) -> bool:
    """Return whether a .txt file is YOLO's, and not a table under a header."""
    return bool(_START.match(text))


def read_yolo(text: str, path: Path, shape: tuple[int, int]) -> list[Row]:
    """Read the boxes or polygons of one image, each perhaps followed by a score."""
    lines, names, rows = text.splitlines(), _class_names(path), []
    check_count(len(lines))
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
            score = values.pop() if len(values) % 2 else None
            if len(values) < 4 or not (np.abs(np.subtract(values, 0.5)) <= 1).all():
                raise ValueError
            label = str(names.get(int(kind), int(kind)))
        except ValueError, OverflowError:
            raise ValueError(
                f"line {number} is not a class's number followed by fractions of the image"
            ) from None
        xy = np.reshape(values, (-1, 2)) * shape[::-1]
        corners = np.array([xy[0] - xy[1] / 2, xy[0] + xy[1] / 2]) if len(xy) == 2 else xy
        row = make_row("", (*corners.min(axis=0)[::-1], *corners.max(axis=0)[::-1]), score, label)
        rows.append(row._replace(outline=[xy.ravel()]) if len(xy) > 2 else row)
    return rows


def yolo_text(
    objects: Iterable[Object], shape: tuple[int, int], classes: dict[str, int], boxes: bool
) -> str:
    """Return the lines of one image. New labels are added to `classes`."""
    lines = []
    for each in objects:
        points = (
            to_boxes([each.geometry]).reshape(2, 2) if boxes else to_vertices(each.geometry) + 0.5
        )
        xy = (points / shape).clip(0, 1)[:, ::-1]
        values = np.r_[xy.mean(axis=0), xy[1] - xy[0]] if boxes else xy.ravel()
        kind = classes.setdefault(each.label or DEFAULT_LABEL, len(classes))
        lines.append(" ".join([str(kind), *(f"{value:.7f}" for value in values)]) + "\n")
    return "".join(lines)


def write_class_names(folder: Path, classes: Iterable[str]) -> None:
    """Write the data.yaml with which Ultralytics trains on the images beside the labels."""
    data = {"train": "images", "val": "images", "names": dict(enumerate(classes))}
    (folder / "data.yaml").write_text(yaml.safe_dump(data, allow_unicode=True), "utf-8")


def _class_names(path: Path) -> dict[int, str]:
    """Return the names in the nearest classes.txt or data.yaml above a file."""
    for folder in path.resolve().parents[:4]:
        if (file := folder / "classes.txt").is_file():
            return dict(enumerate(read_text(file).splitlines()))
        if (file := folder / "data.yaml").is_file():
            try:
                names = yaml.load(read_text(file), yaml.BaseLoader)["names"]
            except (yaml.YAMLError, KeyError, TypeError) as error:
                raise ValueError(f"{file} does not list the classes under “names”") from error
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(number): name for number, name in pairs}
    return {}
