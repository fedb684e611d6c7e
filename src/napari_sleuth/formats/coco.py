"""Boxes as COCO JSON, where a box is [x, y, width, height]."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ..files import atomic_write, parse_json
from .table import Row, check_count, image_shape, make_row, read_text


def read_coco(path: Path) -> list[Row]:
    """Read a COCO data set, or the bare list in which COCO results are saved."""
    text = read_text(path)
    check_count(text.count('"bbox"'))
    document = parse_json(text, object_hook=_lower_case_keys)
    if isinstance(document, list):
        document = {"annotations": document}
    rows, place = [], "it is not COCO JSON"
    try:
        images = {str(each["id"]): each["file_name"] for each in document.get("images") or ()}
        labels = {str(each["id"]): each["name"] for each in document.get("categories") or ()}
        for number, entry in enumerate(document["annotations"], 1):
            place = f"annotation {number} is not a COCO box"
            rows.append(_row(entry, images, labels))
    except KeyError as error:
        raise ValueError(f"{place}: {error} is missing") from error
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"{place} ({error})") from error
    return rows


def write_coco(table: pd.DataFrame, path: Path, shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Write a standard table as a COCO data set."""
    images = {name: number for number, name in enumerate(table.image.unique(), 1)}
    labels = {name: number for number, name in enumerate(table.label.unique(), 1)}
    annotations = []
    for number, box in enumerate(table.itertuples(), 1):
        width, height = box.right - box.left, box.bottom - box.top
        annotations.append(
            {
                "id": number,
                "image_id": images[box.image],
                "category_id": labels[box.label],
                "bbox": [round(value, 4) for value in (box.left, box.top, width, height)],
                "area": round(width * height, 4),
                "iscrowd": 0,
                **({} if math.isnan(box.score) else {"score": round(box.score, 4)}),
            }
        )
    document = {
        "info": {"description": "Boxes saved by napari-sleuth", "version": "1"},
        "images": [
            {"id": number, "file_name": name}
            | dict(zip(("height", "width"), image_shape(name, shapes) or (), strict=False))
            for name, number in images.items()
        ],
        "categories": [{"id": number, "name": name} for name, number in labels.items()],
        "annotations": annotations,
    }
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(document, allow_nan=False), "utf-8")


def _lower_case_keys(entry: dict) -> dict:
    return {key.lower(): value for key, value in entry.items()}


def _row(entry: dict, images: dict, labels: dict) -> Row:
    x, y, width, height = map(float, entry["bbox"])
    image, category = (str(entry.get(key, "")) for key in ("image_id", "category_id"))
    image, label = str(images.get(image, image)), str(labels.get(category, category) or "")
    return make_row(image, (y, x, y + height, x + width), entry.get("score"), label)
