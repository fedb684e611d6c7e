"""What Search knows in one viewer. The console lines change it, and the panel listens."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from psygnal import Signal

from ...retrieval import Explanation, Index, PublishedMethod
from ...retrieval.ranking.ranker import Query
from ..workspace import Workspace

MOST_RESULTS = 10_000


@dataclass(frozen=True)
class Results:
    """One search. `marks` says whether each item that the user has judged is right."""

    name: str
    query: Query
    explanation: Explanation
    marks: Mapping[int, bool]


class Search:
    """The index in use, and what has been found in it.

    Attributes
    ----------
    request
        The source and options of the last `index_images`, even if it was cancelled.
    limit, rerank
        As in `Index.search`, from the last search.
    """

    index_changed = Signal()
    results_changed = Signal()
    duplicates_changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self.index: Index | None = None
        self.request: tuple[Any, dict[str, Any]] | None = None
        self.limit = 50
        self.rerank: bool | PublishedMethod = True
        self.results: Results | None = None
        self.duplicates: pd.DataFrame | None = None

    def need_index(self) -> Index:
        """Return the index, or say that there is none."""
        if self.index is None:
            raise ValueError("There is nothing to search yet. Index a collection first.")
        return self.index

    def show_index(self, index: Index) -> None:
        """Turn to an index, and forget all about the previous one."""
        self.index, self.results, self.duplicates = index, None, None
        self.index_changed.emit()

    def show_results(self, index: Index, results: Results) -> None:
        """Keep a search, unless its index has been replaced meanwhile."""
        if index is self.index:
            self.results = results
            self.results_changed.emit()

    def show_duplicates(self, index: Index, groups: pd.DataFrame) -> None:
        """Keep the groups of copies, unless their index has been replaced meanwhile."""
        if index is self.index:
            self.duplicates = groups
            self.duplicates_changed.emit()
