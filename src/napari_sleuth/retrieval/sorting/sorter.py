"""The embedding of an index, which is made when first needed and then kept beside its tables."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from threading import Lock
from typing import Any

import numpy as np

from ...progress import Progress
from ..describing.appearance import Appearances
from ..store.journal import Journal
from .embedding import Embedding
from .subjects import NAMES, subject_tables


class Sorter:
    """Has each feature's vectors, by name, and the embedding of them.

    Parameters
    ----------
    tables
        Each feature's vectors.
    parts
        The names of the equal parts of some features, such as channels, which are weighed apart.
    subjects
        The thumbnails of items that are whole images.
    journal
        Where the embedding is kept.
    """

    def __init__(
        self,
        tables: Mapping[str, Any],
        parts: Mapping[str, Sequence[str]],
        subjects: Appearances | None,
        journal: Journal,
    ) -> None:
        self._tables: dict[str, Any] = {}
        for name, table in tables.items():
            labels = [f"{name} of {part}" for part in parts.get(name, ())]
            if len(labels) > 1:
                self._tables.update(zip(labels, np.hsplit(table, len(labels)), strict=True))
            else:
                self._tables[name] = table
        self.names = [*self._tables, *(NAMES if subjects else ())]
        self._subjects, self._journal = subjects, journal
        self._embedding: Embedding | None = None
        self._lock = Lock()

    def embedding(self, progress: Progress) -> Embedding:
        """Return the embedding."""
        with self._lock:
            if self._embedding is None:
                kept = self._journal.get("embedding")
                self._embedding = Embedding(**kept) if kept else self._make(progress)
        return self._embedding

    def _make(self, progress: Progress) -> Embedding:
        tables = dict(self._tables)
        if self._subjects:
            size = next(iter(tables.values())).shape[0]
            tables |= subject_tables(self._subjects, size, progress)
        made = Embedding.of(tables, progress)
        with suppress(OSError):  # an index that cannot be written to can still be sorted
            self._journal.put("embedding", {x.name: getattr(made, x.name) for x in fields(made)})
            self._journal.keep_only(["embedding"])
        return made
