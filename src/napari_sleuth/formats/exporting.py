"""The objects of one image or of many, written in any of the formats an image at a time."""

import json
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import shapely

from ..files import PathLike, atomic_write, check_writable, write_csv
from ..images import Image
from ..objects import Object, measure, profiles, summarise, to_boxes, with_units, without_blanks
from ..progress import Progress, silent, track
from . import coco, voc, yolo
from .folders import MANIFEST, VERSION, Names, exported_folder
from .labels import write_labels
from .outlines import write_outlines
from .planes import plane_name, to_records
from .records import NOTE, Warn
from .table import make_row


class Format(NamedTuple):
    """What a menu calls a format, the suffix of its files, and whether they fill a folder."""

    title: str
    suffix: str
    folder: bool = False


EXPORTS = {
    "csv": Format("Table of objects (CSV)", ".csv"),
    "summary": Format("Summary of each image (CSV)", ".csv"),
    "profiles": Format("Intensity along paths (CSV)", ".csv"),
    "coco": Format("COCO", ".json"),
    "labels": Format("Label images (TIFF)", ".tif", True),
    "geojson": Format("GeoJSON, for QuPath", ".geojson", True),
    "imagej": Format("ROI sets, for ImageJ", ".zip", True),
    "yolo": Format("YOLO polygons", ".txt", True),
    "yolo-boxes": Format("YOLO boxes", ".txt", True),
    "voc": Format("PASCAL VOC boxes", ".xml", True),
}
_TABLES: dict[str, Callable[[list[Object], Image, Progress], pd.DataFrame]] = {
    "csv": measure,
    "summary": lambda objects, image, progress: summarise(measure(objects, image, progress), image),
    "profiles": profiles,
}
_UNREADABLE = "None of the images could be read."
_Page = tuple[str, Image, list[Object]]


def export(
    path: PathLike,
    objects: Mapping[str, Iterable[Object]],
    images: Mapping[str, Image],
    format: str = "csv",
    note: Mapping[str, Any] | None = None,
    progress: Progress = silent,
    warn: Warn = warnings.warn,
) -> Path:
    """Write the objects of many images. Both mappings are read one name at a time.

    Parameters
    ----------
    path
        The file, or the folder for a format that has a file for each image. Of the files in that
        folder only those of an earlier export are replaced, and none of them is left behind.
    objects, images
        By the name of the image.
    format
        One of `EXPORTS`.
    note
        The settings and examples behind the objects. They are saved with this package's version,
        in the folder's napari-sleuth.json, in COCO's `info`, or beside a table.
    warn
        Is told of images that cannot be read, and of paths where a format has only areas.
    """
    if format not in EXPORTS:
        raise ValueError(f"There is no format {format!r}. Choose one of {', '.join(EXPORTS)}.")
    path = Path(path)
    note = stamped(format, note or {})
    if not EXPORTS[format].folder:
        check_writable(path)
    pages = _pages(objects, images, progress, warn)
    if format in _TABLES:
        write_table(path, measure_all(objects, images, format, progress, warn), note)
    elif format == "coco":
        coco.write_coco(path, _coco_pages(pages, warn), note)
    else:
        pattern = ("labels/**/*" if "yolo" in format else "*") + EXPORTS[format].suffix
        with exported_folder(path, pattern, note) as folder:
            _fill(folder, pages, format, warn)
    return path


def stamped(format: str, note: Mapping[str, Any]) -> dict[str, Any]:
    """Return the note of an export, with the versions of its format and of this package."""
    return {"version": VERSION, NOTE: version(NOTE), "format": format, "about": note}


def write_table(path: Path, table: pd.DataFrame, note: Mapping[str, Any]) -> None:
    """Write a table as CSV, and a `stamped` note beside it."""
    write_csv(table, path)
    with atomic_write(path.with_suffix(f".{MANIFEST}")) as draft:
        draft.write_text(json.dumps(note, indent=1, default=str))


def measure_all(
    objects: Mapping[str, Iterable[Object]],
    images: Mapping[str, Image],
    format: str = "csv",
    progress: Progress = silent,
    warn: Warn = warnings.warn,
) -> pd.DataFrame:
    """Return the measurements of many images, with `file` first and units in the headings.

    `format` is "csv" for a row for each object, "summary" or "profiles".
    """
    tables, axes = [], dict[str, None]()
    for done, (name, image, own) in enumerate(_pages(objects, images, progress, warn)):
        try:
            # A slide takes long, so this must be able to cancel.
            table = _TABLES[format](
                own, image, lambda *_, n=done: progress("Exporting", n, len(objects))
            )
        except (OSError, ValueError) as error:
            warn(f"Left out {name}: {error}")
            continue
        table = table.rename(columns={"file": "file_imported"})
        table.insert(0, "file", name)
        tables.append(with_units(table, image))
        axes |= dict.fromkeys(image.axes)
    if not tables:
        if objects:
            raise ValueError(_UNREADABLE)
        return pd.DataFrame(columns=["file"])
    table = pd.concat([x for x in tables if len(x)] or tables, ignore_index=True)
    planes = [axis for axis in axes if axis in table]
    # Planes stay whole numbers where only some of the images have them.
    table = table.astype({axis: "Int64" for axis in planes if table[axis].hasnans})
    return without_blanks(table[[*dict.fromkeys(["file", *planes, *table])]])


def write_objects(
    path: PathLike, objects: Iterable[Object], image: Image, warn: Warn = warnings.warn
) -> None:
    """Write the objects of one image, in the format that the suffix names.

    That is .geojson (QuPath), .zip (ImageJ), .json (COCO), .tif (labels) or .csv (measurements).
    """
    path, listed = Path(path), list(objects)
    match path.suffix.lower():
        case ".geojson" | ".zip":
            write_outlines(path, to_records(listed, image), {})
        case ".json":
            coco.write_coco(path, _coco_pages([(image.name, image, listed)], warn), {})
        case ".tif" | ".tiff":
            write_labels(path, listed, image)
        case ".csv":
            write_csv(without_blanks(with_units(measure(listed, image), image)), path)
        case _:
            raise ValueError(
                f"Cannot write {path.name}: end its name in .geojson, .zip, .json, .tif or .csv."
            )


def _pages(
    objects: Mapping[str, Iterable[Object]],
    images: Mapping[str, Image],
    progress: Progress,
    warn: Warn,
) -> Iterator[_Page]:
    failed = 0
    for name in track(objects, "Exporting", progress):
        try:
            image = images[name]
        except (OSError, ValueError) as error:
            warn(f"Left out {name}: {error}")
            failed += 1
        else:
            yield name, image, list(objects[name])
    if failed and failed == len(objects):  # or an empty export would replace a good one
        raise ValueError(_UNREADABLE)


def _flat_areas(pages: Iterable[_Page], warn: Warn) -> Iterator[_Page]:
    """Yield each plane as an image of its own, for the formats that know only areas in 2-D."""
    paths = 0
    for name, image, objects in pages:
        planes = defaultdict[tuple[int, ...], list[Object]](list)
        for each in objects:
            if shapely.get_dimensions(each.geometry) == 2:
                planes[each.plane].append(each)
            else:
                paths += 1
        yield from ((plane_name(name, at), image, planes[at]) for at in image.positions())
    if paths:
        warn(f"Left out {paths} open paths, as the format has only areas.")


def _coco_pages(pages: Iterable[_Page], warn: Warn) -> Iterator[coco.Page]:
    for name, image, objects in _flat_areas(pages, warn):
        yield name, image.shape, map(coco.outline_entry, objects)


def _fill(folder: Path, pages: Iterable[_Page], format: str, warn: Warn) -> None:
    names, classes, numbers = Names(), dict[str, int](), []
    by_plane = format in ("voc", "yolo", "yolo-boxes")
    for name, image, objects in _flat_areas(pages, warn) if by_plane else pages:
        stem = names.of_image(name, nested=format != "voc")
        file = folder / ("labels" if "yolo" in format else "") / (stem + EXPORTS[format].suffix)
        file.parent.mkdir(parents=True, exist_ok=True)
        if "yolo" in format:
            file.write_text(yolo.yolo_text(objects, image.shape, classes, format == "yolo-boxes"))
        elif format == "voc":
            boxes = zip(objects, to_boxes([each.geometry for each in objects]), strict=True)
            rows = [make_row(name, box, each.score, each.label) for each, box in boxes]
            file.write_bytes(voc.document(name, rows, (*image.shape, len(image.channels))))
        else:
            write_objects(file, objects, image)
        if format == "labels":
            numbers += [(name, *x) for x in {x.number: x.label for x in objects if x.label}.items()]
    if "yolo" in format:
        yolo.write_class_names(folder, classes)
    if numbers:
        write_csv(pd.DataFrame(numbers, columns=["file", "label", "class"]), folder / "classes.csv")
