"""Boxes, with their scores and labels, in the files that annotation tools exchange."""

import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ..files import PathLike, check_size
from .coco import box_entry, read_coco, write_coco
from .records import Warn
from .spreadsheet import read_spreadsheet, write_spreadsheet
from .table import BOX, Row, as_table, by_plane, check_count, image_shape, read_text, standard_table
from .voc import read_voc, told_apart, write_voc
from .yolo import is_yolo, read_yolo

_MOST_BYTES = 2**30


def read_boxes(path: PathLike, warn: Warn = warnings.warn) -> pd.DataFrame:
    """Read a CSV, PASCAL VOC XML or COCO JSON file, or a folder of VOC files.

    COCO's crowds and VOC's difficult objects are left out, and `warn` is told so.

    Returns
    -------
    DataFrame
        One row for each box: image, top, left, bottom, right, score, label. An image that the file
        does not name is "", a missing score is NaN and a missing label is "object". A CSV's
        columns t, z and slice, which count planes from 0, are kept.
    """
    return as_table(read_rows(Path(path), warn))


def read_rows(path: Path, warn: Warn, shape: tuple[int, int] | None = None) -> list[Row]:
    """Read the boxes of a file or a folder. YOLO's need the `shape` of their image."""
    files = [path]
    if path.is_dir():
        files = [
            f for f in sorted(path.iterdir()) if f.suffix.lower() == ".xml" and f.name[0] != "."
        ]
        if not files:
            raise ValueError(f"{path} holds no PASCAL VOC files (.xml).")
    rows, left_out = [], Counter[str]()
    for file in files:
        try:
            check_size(file.stat().st_size, _MOST_BYTES)
            rows += _read_file(file, left_out, shape)
            check_count(len(rows))
        except ValueError as error:
            raise ValueError(f"Cannot read boxes from {file.name}: {error}.") from error
    for what, count in left_out.items():
        warn(f"{path.name}: left out {count} {what}.")
    return told_apart(rows) if files[0].suffix.lower() == ".xml" else rows


def write_boxes(
    boxes: pd.DataFrame, path: PathLike, shapes: Mapping[str, tuple[int, ...]] | None = None
) -> None:
    """Write boxes in the format that the suffix names.

    Parameters
    ----------
    boxes : DataFrame
        What `read_boxes`, `Detectors.detect` or `Detectors.detect_many` returns.
    path : path
        ".csv", ".json" (COCO) or ".xml" (PASCAL VOC). VOC has a file for each image, so the boxes
        of several images go into a folder of that name, without the suffix. That replaces an
        earlier export, and raises FileExistsError if the folder has XML files of the user's own.
    shapes : mapping, optional
        The shape of each image, for the formats that record it. That of an image file is read.
    """
    path, table = Path(path), standard_table(boxes)
    match path.suffix.lower():
        case ".csv":
            write_spreadsheet(table, path)
        case ".json":
            pages = (
                (
                    name,
                    image_shape(name, shapes or {}),
                    zip(own.label, map(box_entry, own[BOX].to_numpy(), own.score), strict=True),
                )
                for name, own in by_plane(table).groupby("image", sort=False)
            )
            write_coco(path, pages, {})
        case ".xml":
            write_voc(by_plane(table), path, shapes or {})
        case _:
            raise ValueError(f"Cannot write {path.name}: end its name in .csv, .json or .xml.")


def _read_file(file: Path, left_out: Counter[str], shape: tuple[int, int] | None) -> list[Row]:
    match file.suffix.lower():
        case ".xml":
            return read_voc(file, left_out)
        case ".json":
            return read_coco(file, left_out)
        case ".csv" | ".tsv" | ".txt" as suffix:
            text = read_text(file)
            if suffix != ".txt" or not is_yolo(text):
                return read_spreadsheet(text)
            if shape is None:
                raise ValueError("it has no header, and YOLO's labels need their image's size")
            return read_yolo(text, file, shape)
    raise ValueError("the formats read are .csv, .tsv, .txt, .xml, .json")
