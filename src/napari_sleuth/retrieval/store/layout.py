"""Which arrays an index stores, and the objects that they stand for."""

import json
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse

from ...images import ChannelChoice
from ..collection import Item
from ..describing.appearance import Appearances
from ..describing.encoder import column
from ..describing.vocabulary import WORDS
from ..ranking.inverted_file import InvertedFile
from ..ranking.neighbours import NeighbourGraph
from ..ranking.ranker import Ranker
from ..ranking.reliability import FeatureStatistics
from ..ranking.spaces import VectorSpace
from .tables import StoredIndex, Writer


def write_items(writer: Writer, items: list[Item]) -> None:
    """Store the items' names, stamps and places."""
    text = json.dumps([[item.name, item.stamp, item.place] for item in items])
    writer.append("items", np.frombuffer(text.encode(), np.uint8))


def read_items(stored: StoredIndex) -> list[Item]:
    """Return the stored items, which cannot be loaded."""
    entries = json.loads(stored.arrays["items"].tobytes())
    return [Item(name, stamp, None, place) for name, stamp, place in entries]


def read_channels(manifest: dict[str, Any]) -> ChannelChoice | None:
    """Return the channels that an index sees. Version 1 saw all, in each file's own order."""
    return ChannelChoice.from_json(manifest["channels"]) if manifest.get("channels") else None


def read_appearances(stored: StoredIndex) -> Appearances | None:
    """Return the items' thumbnails and keypoints, unless they have only vectors."""
    columns = stored.group("columns")
    has_pixels = "thumbnail" in columns
    return Appearances(columns, stored.group("starts"), stored.row) if has_pixels else None


def read_table(stored: StoredIndex, feature: str, size: int) -> Any:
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


def read_inverted_file(stored: StoredIndex, feature: str) -> InvertedFile | None:
    """Return a feature's inverted file, which only a large index has."""
    arrays = stored.group(f"sketches/{feature}")
    return InvertedFile(**arrays) if arrays else None


def write_ranker(writer: Writer, features: list[str], ranker: Ranker) -> None:
    """Store all of a ranker but its tables."""
    parts: dict[str, Any] = {"statistics": ranker.statistics, "graph": ranker.graph}
    for feature, space in zip(features, ranker.spaces, strict=True):
        if isinstance(space, VectorSpace) and space.inverted_file:
            parts[f"sketches/{feature}"] = space.inverted_file
    for prefix, part in parts.items():
        writer.append_group(prefix, {one.name: getattr(part, one.name) for one in fields(part)})


def read_ranker(stored: StoredIndex) -> Ranker:
    """Return the stored ranker."""
    graph = NeighbourGraph(**stored.group("graph"))
    spaces = [
        VectorSpace(
            read_table(stored, name, len(graph.neighbours)), read_inverted_file(stored, name)
        )
        for name in stored.manifest["features"]
    ]
    limits = [(graph.neighbours, len(graph.neighbours))]
    appearances = read_appearances(stored)
    if appearances is not None and appearances.has_keypoints:  # compiled code trusts these too
        signatures, starts = appearances.signatures
        if signatures.shape[1:] != (16,) or starts[0] or np.any(np.diff(starts) < 0):
            raise ValueError("its keypoints are out of order")
        limits.append((starts, len(signatures) + 1))
    limits += [
        (s.inverted_file.cells, len(s.inverted_file.centres)) for s in spaces if s.inverted_file
    ]
    if any(numbers.min() < -1 or numbers.max() >= limit for numbers, limit in limits):
        raise ValueError("it refers to items that it does not have")
    return Ranker(spaces, FeatureStatistics(**stored.group("statistics")), graph, appearances)
