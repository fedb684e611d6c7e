"""The examples of classes that the user has given, which are kept beside an index's tables."""

import json
from collections.abc import Mapping
from pathlib import Path

from ...files import atomic_write, parse_json

VERSION = 1
FILE = "sleuth-examples.json"


def read_examples(path: Path) -> dict[str, str]:
    """Return the class of each example of the index in a folder, by the item's name."""
    if not (file := path / FILE).exists():
        return {}
    match parse_json(file.read_bytes()):
        case {"version": 1, "examples": {**examples}}:
            return {str(item): str(name) for item, name in examples.items()}
    raise ValueError(f"{file} is damaged, or from a newer release.")


def write_examples(path: Path, examples: Mapping[str, str]) -> None:
    """Replace the examples."""
    with atomic_write(path / FILE) as draft:
        draft.write_text(json.dumps({"version": VERSION, "examples": examples}, indent=1))
