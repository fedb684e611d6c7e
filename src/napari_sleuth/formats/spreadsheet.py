"""Boxes as CSV, under the column names that common tools use."""

import csv
import io
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from ..files import FORMULA_STARTS, write_csv
from .table import AXIS, Row, check_count, make_row

_IMAGEJ = ("by", "bx", "height", "width")
_REGIONPROPS = ("bbox0", "bbox1", "bbox2", "bbox3")
# Each set of columns, rows before columns, and what they hold. The first that a file has is used.
_LAYOUTS: dict[tuple[str, ...], str] = {
    ("top", "left", "bottom", "right"): "corners",
    ("ymin", "xmin", "ymax", "xmax"): "corners",
    ("miny", "minx", "maxy", "maxx"): "corners",
    ("y1", "x1", "y2", "x2"): "corners",
    ("y0", "x0", "y1", "x1"): "corners",
    ("ytl", "xtl", "ybr", "xbr"): "corners",
    _REGIONPROPS: "corners",
    ("top", "left", "height", "width"): "corner and size",
    _IMAGEJ: "corner and size",
    ("bboxy", "bboxx", "bboxheight", "bboxwidth"): "corner and size",
    ("ycenter", "xcenter", "height", "width"): "centre and size",
    ("centery", "centerx", "height", "width"): "centre and size",
    ("cy", "cx", "h", "w"): "centre and size",
    ("y", "x", "h", "w"): "corner and size",
    ("y", "x", "height", "width"): "corner and size",
}
_IMAGE = ("image", "imagename", "imagepath", "filename", "file", "path", "imageid")
_LABEL = ("label", "labelname", "class", "classname", "category", "detector", "name")
_SCORE = ("score", "confidence", "conf", "probability")
_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_IMAGEJ_MEASURES = {"Area", "Mean", "XM", "Perim.", "IntDen", "Major", "Feret"}
_LENGTH_UNIT = re.compile(r"[(\[]\s*([µμunmc]m|micro\w+)\s*[)\]]", re.IGNORECASE)
_TITLE_ROWS = 50
_DECORATION = re.compile(r"\([^()]*\)|\[[^[\]]*\]|[\W_]")  # units, spaces and punctuation
# The mark in 1,234 or 1.234 may be a decimal point or may group thousands.
_UNCLEAR = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# For each decimal mark, what groups thousands.
_GROUPING = {
    point: re.compile(rf"[{other}'’\s](?<=\d.)(?=\d{{3}}(?!\d))") for point, other in (".,", ",.")
}


def write_spreadsheet(table: pd.DataFrame, path: Path) -> None:
    """Write a standard table."""
    write_csv(table.round(4), path)


def read_spreadsheet(text: str) -> list[Row]:
    """Read the boxes under the first row that names their columns."""
    check_count(max(text.count("\n"), text.count("\r")) - _TITLE_ROWS)
    try:
        separator, layout, lines = _records(text)
    except csv.Error as error:
        raise ValueError(f"it is not valid CSV ({error})") from error
    numeric = [*layout, *_SCORE]
    cells = ((line, record[name]) for line, record in lines for name in numeric if name in record)
    point = _decimal_mark(cells, separator)
    names = lines[0][1] if lines else {}
    axes, first = {name: name.replace("axis", "axis ") for name in names if AXIS.fullmatch(name)}, 0
    if layout == _IMAGEJ:
        axes, first = {"frame": "t", "slice": "slice"}, 1
    rows = []
    for line, record in lines:
        y, x, second_y, second_x = (_number(record.get(n, ""), point, n, line) for n in layout)
        if _LAYOUTS[layout] == "centre and size":
            y, x = y - second_y / 2, x - second_x / 2
        if _LAYOUTS[layout] != "corners":
            second_y, second_x = y + second_y, x + second_x
        written = _field(record, _SCORE)
        score = None if written.lower() in _MISSING else _number(written, point, "score", line)
        corners = y, x, second_y, second_x
        image, label = _field(record, _IMAGE), _field(record, _LABEL)
        if layout == _IMAGEJ:
            image, label = _imagej_image(record, corners), _field(record, _LABEL[1:])
        elif layout == _REGIONPROPS:  # its label is a number in a label image
            label = _field(record, _LABEL[1:])
        rows.append(
            make_row(image, corners, score, label)._replace(position=_position(record, axes, first))
        )
    if any(r.bottom > r.top for r in rows) and max(max(r.bottom, r.right) for r in rows) < 1.5:
        raise ValueError("its coordinates are fractions of the image. Export them in pixels")
    return rows


def _records(text: str) -> tuple[str, tuple[str, ...], list[tuple[int, dict[str, str]]]]:
    """Return the separator, the columns of a box, and each line that holds a box."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, ""), delimiter=separator, skipinitialspace=True)
        for header in islice(reader, _TITLE_ROWS):
            names = [_DECORATION.sub("", cell.lower()) for cell in header]
            if layout := next((each for each in _LAYOUTS if set(each) <= set(names)), None):
                break
        else:
            continue
        _check_header(header, names, layout)
        lines, odd_quotes = [], text.count('"') % 2
        for cells in reader:
            # A quote that is never closed would swallow the rest of the file.
            if odd_quotes and (open_cells := [c for c in cells if len(c.splitlines()) > 1]):
                raise ValueError(f"the quote before {open_cells[0][:20]!r} is not closed")
            record = {name: cell.strip() for name, cell in zip(names, cells, strict=False)}
            if cells == header or all(record.get(n, "").lower() in _MISSING for n in layout):
                continue
            if any(cell.strip() for cell in cells[len(names) :]):
                raise ValueError(f"line {reader.line_num} has more cells than the header")
            lines.append((reader.line_num, record))
        if lines and _is_total(lines[-1][1]):
            del lines[-1]
        return separator, layout, lines
    raise ValueError(
        "no row names the columns of a box. Add a header with top, left, bottom, right; "
        "or xmin, ymin, xmax, ymax; or x, y, width, height"
    )


def _check_header(header: list[str], names: list[str], layout: tuple[str, ...]) -> None:
    """Refuse columns that look like a box in pixels, and are something else."""
    if repeated := [name for name in layout if names.count(name) > 1]:
        raise ValueError(f"it has two columns named {repeated[0]}. Remove one")
    if layout == _REGIONPROPS and "bbox5" in names:
        raise ValueError("its boxes are 3-D. Open the label image instead, or measure each plane")
    if layout[0] == "y" and {"X", "Y"} <= {*header} and _IMAGEJ_MEASURES & {*header}:
        raise ValueError(
            "X and Y in ImageJ's results are centroids, and not corners. "
            "Tick Bounding rectangle in Set Measurements, and keep BX and BY"
        )
    for cell, name in zip(header, names, strict=True):
        if name in layout and _LENGTH_UNIT.search(cell):
            raise ValueError(f"its column {cell.strip()!r} is not in pixels. Export it in pixels")


def _imagej_image(record: dict[str, str], corners: tuple[float, ...]) -> str:
    """Return the image of a row of ImageJ's results, whose Label is "image:ROI:slice"."""
    if any(value % 1 for value in corners):
        raise ValueError(
            "ImageJ has measured BX and BY in the image's unit, such as µm, and not in pixels. "
            "Save the ROIs instead, or remove the scale (Analyze ▸ Set Scale) and measure again"
        )
    return _field(record, _IMAGE) or record.get("label", "").partition(":")[0]


def _position(record: dict[str, str], axes: dict[str, str], first: int) -> dict[str, int] | None:
    """Return a row's place along some axes. Other numbers, such as times, are not planes."""
    cells = ((axis, record.get(name, "").removesuffix(".0")) for name, axis in axes.items())
    return {axis: int(x) - first for axis, x in cells if x.isdecimal() and len(x) < 10} or None


def _is_total(record: dict[str, str]) -> bool:
    return next(iter(record.values())).lower().rstrip(":") in ("total", "totals", "sum")


def _decimal_mark(cells: Iterable[tuple[int, str]], separator: str) -> str:
    """Tell from all the numbers of a file whether it writes 1.5 or 1,5."""
    doubt = None
    for line, cell in cells:
        if (mark := max(".,", key=cell.rfind)) not in cell:
            continue
        if cell.count(mark) == 1 and not _UNCLEAR.fullmatch(cell):
            return mark
        if (separator, mark) != (",", "."):
            doubt = doubt or f"{cell} on line {line}"
    if doubt:
        raise ValueError(
            f"{doubt} may have decimals or may be in the thousands. "
            "Save the numbers without a thousands separator, and not with three decimals"
        )
    return "."


def _number(cell: str, point: str, column: str, line: int) -> float:
    plain = _GROUPING[point].sub("", cell).replace(",", ".").replace("−", "-").lstrip("'")
    with suppress(ValueError):
        value = float(plain[:-1]) / 100 if plain.endswith("%") else float(plain.removesuffix("px"))
        if math.isfinite(value):
            return value
    raise ValueError(f"on line {line}, {column} is {cell!r}, which is not a number")


def _field(record: dict[str, str], names: tuple[str, ...]) -> str:
    text = next((record[name] for name in names if name in record), "")
    # `write_csv` puts an apostrophe before what a spreadsheet would run as a formula.
    return text[1:] if text[:1] == "'" and text[1:].startswith(FORMULA_STARTS) else text
