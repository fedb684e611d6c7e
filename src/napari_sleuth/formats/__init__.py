"""Boxes, with their scores and labels, in the files that annotation tools exchange."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ..files import PathLike, check_size
from .coco import read_coco, write_coco
from .spreadsheet import read_spreadsheet, write_spreadsheet
from .table import as_table, check_count, standard_table
from .voc import read_voc, write_voc

__all__ = ["read_boxes", "write_boxes"]

_READERS = {
    ".csv": read_spreadsheet,
    ".tsv": read_spreadsheet,
    ".txt": read_spreadsheet,
    ".xml": read_voc,
    ".json": read_coco,
}
_MOST_BYTES = 2**30


def read_boxes(path: PathLike) -> pd.DataFrame:
    """Read a CSV, PASCAL VOC XML or COCO JSON file, or a folder of VOC files.

    Returns
    -------
    DataFrame
        One row for each box: image, top, left, bottom, right, score, label. An image that the file
        does not name is "", a missing score is NaN and a missing label is "object".
    """
    path = Path(path)
    files = [path]
    if path.is_dir():
        files = [
            f for f in sorted(path.iterdir()) if f.suffix.lower() == ".xml" and f.name[0] != "."
        ]
        if not files:
            raise ValueError(f"{path} holds no PASCAL VOC files (.xml).")
    rows = []
    for file in files:
        try:
            if file.suffix.lower() not in _READERS:
                raise ValueError(f"the formats read are {', '.join(_READERS)}")
            check_size(file.stat().st_size, _MOST_BYTES)
            rows += _READERS[file.suffix.lower()](file)
            check_count(len(rows))
        except ValueError as error:
            raise ValueError(f"Cannot read boxes from {file.name}: {error}.") from error
    return as_table(rows)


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
        of several images go into a folder of that name, without the suffix.
    shapes : mapping, optional
        The shape of each image, for the formats that record it. That of an image file is read.
    """
    path, table = Path(path), standard_table(boxes)
    match path.suffix.lower():
        case ".csv":
            write_spreadsheet(table, path)
        case ".json":
            write_coco(table, path, shapes or {})
        case ".xml":
            write_voc(table, path, shapes or {})
        case _:
            raise ValueError(f"Cannot write {path.name}: end its name in .csv, .json or .xml.")
