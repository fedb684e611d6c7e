"""The items of an index, by number, name and path."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

from ..collection import Item, name_in
from ..ranking.matches import OUTSIDE


@dataclass(frozen=True)
class Catalogue:
    """Stored items, with the `Collection.origin` that their names are relative to."""

    items: Sequence[Item]
    origin: Mapping[str, Any]

    def find(self, path: Any) -> int:
        """Return the number of the item with a path or a name, or `OUTSIDE`."""
        return self._numbers.get(name_in(self.origin, path), OUTSIDE)

    def number(self, item: Any) -> int:
        """Return the number of an item that is given by its path, name or number."""
        number = int(item) if isinstance(item, Integral) else self.find(item)
        if not 0 <= number < len(self.items):
            raise ValueError(f"{item} is not among the {len(self.items):,} items of the index.")
        return number

    def path(self, name: str) -> str:
        """Return the full path for a name, or the name if the items are not files."""
        folder = self.origin.get("folder")
        return os.path.normpath(os.path.join(folder, name)) if folder else name  # noqa: PTH118

    def file(self, number: int) -> tuple[Path, str]:
        """Return the file of an item in a folder, and which of its series or wells it is."""
        item = self.items[number]
        place = item.place or {"file": item.name, "part": ""}
        return Path(self.path(place["file"])), place["part"]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {item.name: number for number, item in enumerate(self.items)}
