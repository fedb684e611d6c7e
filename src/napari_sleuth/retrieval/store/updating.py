"""Bringing an index on disk up to date with its collection. A first build updates nothing."""

import json
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...progress import Progress, track
from ..collection import Collection, Item, digest
from ..describing.appearance import COLUMNS
from ..describing.encoder import Arrays, Encoder, column, unit_vectors
from ..ranking.inverted_file import EXACT_UP_TO, InvertedFile
from ..ranking.neighbours import NeighbourGraph
from ..ranking.ranker import Ranker
from ..ranking.reliability import FeatureStatistics
from ..ranking.spaces import VectorSpace
from ..vectors import blocks
from . import layout, tables
from .extraction import SAMPLE, Extraction
from .tables import DamagedIndexError, StoredIndex, Writer


def update(
    path: Path,
    collection: Collection,
    encoder: Encoder,
    vectors: Mapping[str, np.ndarray],
    pairs: list[list[str]] | None,
    progress: Progress,
) -> None:
    """Write the index of a collection, reusing what the one at `path` holds. Hold the lock.

    `vectors` has a row for each item, and `pairs` are names of similar items.
    """
    items = list(collection.items)
    if vectors:
        items = [
            item.with_vectors(*rows) for item, *rows in zip(items, *vectors.values(), strict=True)
        ]
    recipe = _recipe(collection, encoder, vectors)
    old = _reusable(path, recipe)
    previous, added = _compare(items, old)
    before: dict[str, Any] = (
        old.manifest if old else {"pairs": _pairs(path), "learned_from": 0, "added": 0, "size": 0}
    )
    features = [*encoder.names, *vectors]
    manifest: dict[str, Any] = before | {
        "origin": collection.origin,
        "features": features,
        "recipe": recipe,
        "channels": encoder.channels and encoder.channels.to_json(),
        "passed_over": collection.passed_over,
    }
    manifest["pairs"] = before["pairs"] if pairs is None else pairs
    # What was learned holds until as many items have been added as it was learned from.
    outgrown = before["added"] + added >= before["learned_from"]
    extraction = Extraction(path, recipe, encoder, items, collection.origin.get("limits"), progress)
    same = manifest == before and np.array_equal(previous[previous >= 0], range(before["size"]))
    if same and not (outgrown or added) and extraction.retry(previous) == before["skipped"]:
        return
    # A new vocabulary needs every description, which only a small index has kept.
    if old and not (outgrown and (before["size"] <= SAMPLE or previous.max() < 0)):
        extraction.encoder = replace(encoder, model=old.group("model"))
    else:
        old, previous = None, np.full(len(items), -1)

    with Writer(path) as writer:
        listed = np.arange(len(items))
        if items[0].load is not None:
            with closing(extraction.rows(old, previous)) as rows:
                listed = _write_rows(writer, track(rows, "Indexing images", progress, len(items)))
        if not len(listed):
            cause = next(iter(extraction.skipped.values()))
            raise ValueError(f"None of the {len(items)} images could be indexed. {cause}")
        for name, table in vectors.items():
            for block in track(blocks(listed), f"Storing {name}", progress):
                writer.append(f"columns/{column(name)}", unit_vectors(name, table[block], 2))
        items, previous = [items[n] for n in listed], previous[listed]
        ranker = _link(
            writer.written(), manifest, items, None if outgrown else old, previous, progress
        )
        layout.write_ranker(writer, features, ranker)
        layout.write_items(writer, items)
        writer.append_group("model", extraction.encoder.model)
        manifest["added"] += int(np.sum(previous < 0))
        if outgrown:
            manifest |= {"learned_from": len(items), "added": 0}
        writer.commit(manifest | {"size": len(items), "skipped": extraction.skipped})
    extraction.finish()


def _compare(items: list[Item], old: StoredIndex | None) -> tuple[np.ndarray, int]:
    """Return each item's number in the old index, or -1, and how many were never tried."""
    known = {item.key: n for n, item in enumerate(layout.read_items(old))} if old else {}
    skipped = old.manifest["skipped"] if old else {}
    added = sum(item.key not in known and item.name not in skipped for item in items)
    return np.array([known.get(item.key, -1) for item in items]), added


def _recipe(collection: Collection, encoder: Encoder, vectors: Mapping[str, np.ndarray]) -> str:
    """Return text that changes whenever the same pixels would give other vectors."""
    widths = {name: table.shape[1] for name, table in vectors.items()}
    return digest(
        json.dumps([tables.VERSION, encoder.recipe(), widths, collection.origin.get("limits")])
    )


def _reusable(path: Path, recipe: str) -> StoredIndex | None:
    with suppress(FileNotFoundError, DamagedIndexError):
        if tables.read_manifest(path)["recipe"] == recipe:
            return tables.read(path)
    return None


def _pairs(path: Path) -> list[list[str]]:
    """Return the similar pairs that the user gave, which outlast a change of recipe."""
    with suppress(FileNotFoundError, DamagedIndexError):
        return tables.read_manifest(path)["pairs"]
    return []


def _write_rows(writer: Writer, rows: Iterable[Arrays | None]) -> np.ndarray:
    """Append rows to their columns, and return the positions of those that are not None."""
    listed, lengths = [], dict[str, list[int]]()
    for position, row in enumerate(rows):
        if row is not None:
            listed.append(position)
            for name, values in row.items():
                writer.append(f"columns/{name}", values)
                lengths.setdefault(name, []).append(len(values))
    for name, counts in lengths.items():
        if name not in (*COLUMNS, "words", column("bow")) and min(counts) != max(counts):
            feature = name.removeprefix(column(""))
            raise ValueError(
                f"“{feature}” must give vectors of one length, not {min(counts)} to {max(counts)}."
            )
        writer.append(f"starts/{name}", np.cumsum([0, *counts], dtype=np.int64))
    return np.array(listed, int)


def _link(
    written: StoredIndex,
    manifest: dict[str, Any],
    items: list[Item],
    old: StoredIndex | None,
    previous: np.ndarray,
    progress: Progress,
) -> Ranker:
    """Return the ranker of the tables that were just written."""
    spaces = []
    for name in manifest["features"]:
        table, inverted_file = layout.read_table(written, name, len(items)), None
        if old and (inverted_file := layout.read_inverted_file(old, name)):
            inverted_file = inverted_file.updated(table, previous, progress)
        elif len(items) > EXACT_UP_TO:
            progress("Sorting vectors", 0, 0)
            inverted_file = InvertedFile.learn(table).updated(
                table, np.full(len(items), -1), progress
            )
        spaces.append(VectorSpace(table, inverted_file))
    if old and old.manifest["pairs"] == manifest["pairs"]:
        before = layout.read_ranker(old)
        statistics, old_graph = before.statistics, before.graph
    else:
        number = {item.name: n for n, item in enumerate(items)} if manifest["pairs"] else {}
        pairs = [[number[a], number[b]] for a, b in manifest["pairs"] if {a, b} <= number.keys()]
        statistics = FeatureStatistics.measure(spaces, np.array(pairs) if pairs else None, progress)
        if "objects" in manifest["origin"]:  # their features share little, and all are meant
            statistics = replace(statistics, reliability=np.full(len(spaces), 1 / len(spaces)))
        old_graph = None
    graph = NeighbourGraph.link(
        spaces,
        statistics.reliability,
        old_graph,
        previous,
        progress,
        layout.read_appearances(written),
    )
    return Ranker(spaces, statistics, graph)
