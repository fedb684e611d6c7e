"""Which arrays an index stores, and the objects that they stand for."""

import json
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse

from .collection import Item
from .features import column
from .graph import Graph
from .ranking import Ranker
from .spaces import Sketch, VectorSpace
from .statistics import Statistics
from .storage import Stored, Writer
from .vocabulary import WORDS


def write_items(writer: Writer, items: list[Item]) -> None:
    """Store the items' names, stamps and places."""
    text = json.dumps([[item.name, item.stamp, item.place] for item in items])
    writer.append("items", np.frombuffer(text.encode(), np.uint8))


def read_items(stored: Stored) -> list[Item]:
    """Return the stored items, which cannot be loaded."""
    entries = json.loads(stored.arrays["items"].tobytes())
    return [Item(name, stamp, None, place) for name, stamp, place in entries]


def read_table(stored: Stored, feature: str, size: int) -> Any:
    """Return a feature's (items, dimensions) vectors. Those of BOW are sparse."""
    values = stored.arrays[f"columns/{column(feature)}"]
    if feature != "bow":
        return values.reshape(size, -1)
    starts = stored.arrays["starts/words"]
    # With starts of their own type, SciPy uses the mapped words without a copy.
    starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    table = sparse.csr_array((values, stored.arrays["columns/words"], starts), (size, WORDS))
    table.check_format()  # compiled code trusts these positions
    return table


def read_sketch(stored: Stored, feature: str) -> Sketch | None:
    """Return a feature's sketch, which only a large index has."""
    arrays = stored.group(f"sketches/{feature}")
    return Sketch(**arrays) if arrays else None


def write_ranker(writer: Writer, features: list[str], ranker: Ranker) -> None:
    """Store all of a ranker but its tables."""
    parts: dict[str, Any] = {"statistics": ranker.statistics, "graph": ranker.graph}
    for feature, space in zip(features, ranker.spaces, strict=True):
        if isinstance(space, VectorSpace) and space.sketch:
            parts[f"sketches/{feature}"] = space.sketch
    for prefix, part in parts.items():
        writer.append_group(prefix, {one.name: getattr(part, one.name) for one in fields(part)})


def read_ranker(stored: Stored) -> Ranker:
    """Return the stored ranker."""
    graph = Graph(**stored.group("graph"))
    spaces = [
        VectorSpace(read_table(stored, name, len(graph.neighbours)), read_sketch(stored, name))
        for name in stored.manifest["features"]
    ]
    limits = [(graph.neighbours, len(graph.neighbours))]
    limits += [(s.sketch.cells, len(s.sketch.centres)) for s in spaces if s.sketch]
    if any(numbers.min() < -1 or numbers.max() >= limit for numbers, limit in limits):
        raise ValueError("it refers to items that it does not have")
    return Ranker(spaces, Statistics(**stored.group("statistics")), graph)
