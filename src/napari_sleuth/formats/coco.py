"""COCO JSON, where a box is [x, y, width, height] from the corner of the first pixel."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..files import atomic_write, parse_json
from ..objects import Object, from_labels, to_boxes, to_vertices
from ..objects.geometry import checked, even_odd
from .records import NOTE, note_of
from .table import DEFAULT_LABEL, Row, check_count, make_row, read_text

# An image's name, its shape if that is known, and the label and fields of each annotation.
Page = tuple[str, tuple[int, ...] | None, Iterable[tuple[str, dict[str, Any]]]]
MOST_MASK_PIXELS = 2**28


def read_coco(path: Path, left_out: Counter[str]) -> list[Row]:
    """Read a COCO data set, or the bare list in which COCO results are saved."""
    text = read_text(path)
    check_count(text.count('"bbox"'))
    parsed = parse_json(text)
    rows, crowds = list[Row](), 0
    with _placed(lambda: "it is not COCO JSON"):
        document = {"annotations": parsed} if isinstance(parsed, list) else _lower_case_keys(parsed)
        images, labels = (
            {str(each["id"]): each[name] for each in map(_lower_case_keys, document.get(key) or ())}
            for key, name in (("images", "file_name"), ("categories", "name"))
        )
        entries = list(document["annotations"])
    with _placed(lambda: f"annotation {len(rows) + crowds + 1} is not a COCO box"):
        for entry in map(_lower_case_keys, entries):
            if entry.get("iscrowd") in (1, "1", "true"):
                crowds += 1
            else:
                rows.append(_row(entry, images, labels))
    if crowds:
        left_out["crowds (iscrowd), which are regions and not single objects"] += crowds
    return rows


def segmented(segmentation: Any) -> shapely.Geometry:
    """Return the area of a list of polygons, or of a run-length encoded mask."""
    if not isinstance(segmentation, dict):
        loops = (np.array(part, float).reshape(-1, 2)[:, ::-1] - 0.5 for part in segmentation)
        areas = [even_odd([checked(loop)]) for loop in loops if len(loop)]
        return areas[0] if len(areas) == 1 else shapely.union_all(areas)
    (height, width), counts = segmentation["size"], segmentation["counts"]
    runs = np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64)
    if runs.sum() != height * width or runs.sum() > MOST_MASK_PIXELS:
        raise ValueError(f"a mask is not of its size, or is over {MOST_MASK_PIXELS:,} pixels")
    mask = np.repeat(np.arange(len(runs)) % 2 > 0, runs).reshape(width, height).T
    return from_labels(mask).get(1, shapely.Polygon())


def write_coco(path: Path, pages: Iterable[Page], note: Mapping[str, Any]) -> None:
    """Write a data set, one image at a time."""
    images, labels, number = list[dict[str, Any]](), dict[str, int](), 0
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"annotations": [')
        for name, shape, entries in pages:
            size = dict(zip(("height", "width"), shape or (), strict=False))
            images.append({"id": len(images) + 1, "file_name": name, **size})
            for label, fields in entries:
                number, category = number + 1, labels.setdefault(label, len(labels) + 1)
                entry = {"id": number, "image_id": len(images), "category_id": category, **fields}
                file.write(",\n"[number == 1 :] + json.dumps(entry, allow_nan=False))
        rest = {
            "images": images,
            "categories": [{"id": number, "name": name} for name, number in labels.items()],
            "info": {"description": "Saved by napari-sleuth", "version": "1", NOTE: note},
        }
        file.write("\n], " + json.dumps(rest, default=str).removeprefix("{"))


def box_entry(box: Iterable[float], score: float) -> dict[str, Any]:
    """Return the fields of the annotation of (top, left, bottom, right)."""
    top, left, bottom, right = map(float, box)
    return {
        "bbox": [round(value, 4) for value in (left, top, right - left, bottom - top)],
        "area": round((right - left) * (bottom - top), 4),
        "iscrowd": 0,
        **({} if math.isnan(score) else {"score": round(float(score), 4)}),
    }


def outline_entry(each: Object) -> tuple[str, dict[str, Any]]:
    """Return the label and fields of an area. COCO has no holes, so they are joined to the edge."""
    loops = map(to_vertices, shapely.get_parts(each.geometry))
    return each.label or DEFAULT_LABEL, {
        **box_entry(to_boxes([each.geometry])[0], each.score),
        "area": round(each.geometry.area, 4),
        "segmentation": [(loop[:, ::-1] + 0.5).round(4).ravel().tolist() for loop in loops],
        NOTE: note_of(each),
    }


@contextmanager
def _placed(place: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{place()}: {error} is missing") from error
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"{place()} ({error})") from error


def _lower_case_keys(entry: dict) -> dict:
    return {key.lower(): value for key, value in entry.items()}


def _row(entry: dict, images: dict, labels: dict) -> Row:
    if "bbox" in entry or "segmentation" not in entry:
        x, y, width, height = map(float, entry["bbox"])
        box = y, x, y + height, x + width
    else:
        box = tuple(to_boxes([segmented(entry["segmentation"])])[0])
    image, category = (str(entry.get(key, "")) for key in ("image_id", "category_id"))
    image, label = str(images.get(image, image)), str(labels.get(category, category) or "")
    row = make_row(image, box, entry.get("score"), label)
    return row._replace(outline=entry.get("segmentation"), note=entry.get(NOTE))


def _unpacked(text: str) -> list[int]:
    """Return the lengths of runs, which are stored as differences, five bits to a letter."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(letter) - ord("0") for letter in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            value -= (code & 16) << (shift - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
