"""ImageJ's ROI sets: their names, planes and notes."""

import json
import re
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from roifile import ROI_SUBTYPE, ImagejRoi

from ..files import parse_json
from ..objects import Object
from .folders import Names
from .records import NOTE, Record, Warn, note_of, plain, restored
from .roi_shapes import from_roi, to_roi

_NOTE_LINE = re.compile(rf"^{NOTE}: (\{{.*\}})\s*$", re.MULTILINE | re.DOTALL)
# A quote that opens or closes a string of JSON, as against one inside it.
_QUOTES = re.compile(r'((?<=[{\[])"|(?<=[,:] )"|"(?=: |, "|[}\]]))|"')


def write(path: Path, records: Iterable[Record], layer: dict[str, Any]) -> None:
    """Write a zip of ROIs, as the ROI Manager saves it."""
    names = Names()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for each, position in records:
            roi = to_roi(each.geometry)
            roi.name = _name(each)
            if len(position) == 1 and "c" not in position:
                (roi.position,) = (at + 1 for at in position.values())
            elif position:
                roi.c_position = position.get("c", -1) + 1
                roi.z_position, roi.t_position = (position.get(axis, 0) + 1 for axis in "zt")
            note = note_of(each) | {"layer": layer, "axes": [*position]}
            # Java drops backslashes when it saves the ROI again, so the note must need none.
            text = json.dumps(note, allow_nan=False).replace("%", "%25").replace("\\", "%5C")
            roi.props = f"{NOTE}: {text}\n"
            # The ROI Manager lists the names of the files.
            archive.writestr(f"{names.flat(roi.name)}.roi", roi.tobytes())


def read(files: Iterable[tuple[str, bytes]], warn: Warn) -> tuple[list[Record], dict[str, Any]]:
    """Return the objects of some named ROI files, and the note on the whole set."""
    records, layer, overlays, spoilt = [], dict[str, Any](), 0, 0
    for stem, contents in files:
        roi = ImagejRoi.frombytes(contents)
        if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
            overlays += 1
            continue
        note, shape, name = _note(roi.props), from_roi(roi), roi.name or stem
        spoilt += note is None and f"{NOTE}: " in roi.props
        each = restored(shape.geometry, note, kind=shape.kind, vertices=shape.vertices)
        unnamed = note and note["version"] == 1 and "name" not in each.properties and name.isdigit()
        if not unnamed and (note is None or name != _name(each)):
            each = replace(each, properties={**each.properties, "name": name})
        layer = note["layer"] if note else layer
        records.append(Record(each, _position(roi, name, note)))
    if overlays:
        warn(f"left out {overlays} overlays of text or pictures, which are not outlines")
    if spoilt:
        warn(f"ImageJ has spoilt the features of {spoilt} ROIs, which keep their outline and name")
    return records, layer


def _name(each: Object) -> str:
    name = str(plain(each.properties.get("name")) or f"{each.label} {each.id:04}".strip())
    return re.sub("[^\0-\ud7ff\ue000-\uffff]", "?", name)  # roifile miscounts other characters


def _position(roi: ImagejRoi, name: str, note: dict[str, Any] | None) -> dict[str, int]:
    planes = {"t": roi.t_position, "z": roi.z_position, "c": roi.c_position}
    if any(planes.values()):
        return {axis: at - 1 for axis, at in planes.items() if at > 0}
    if roi.position > 0:
        axes = note.get("axes", ["z"]) if note else []
        return {axes[0] if len(axes) == 1 else "stack": roi.position - 1}
    # The ROI Manager then goes by the name that it gave: slice, row and column.
    named = re.match(r"(\d{4,})-\d{4,}-\d{4,}", name)
    return {} if note else {"stack": int(named[1]) - 1 if named else -1}


def _note(properties: str) -> dict[str, Any] | None:
    if not (line := _NOTE_LINE.search(properties)):
        return None
    text = line[1] if line[1].startswith('{"version": 1,') else unquote(line[1])
    # Version 1 did use backslashes, and ImageJ may have dropped them.
    mended = _QUOTES.sub(lambda found: found[1] or '\\"', text.replace("\\", "\\\\"))
    for attempt in (text, mended):
        try:
            return parse_json(attempt, strict=False)
        except ValueError:
            continue
    return None
