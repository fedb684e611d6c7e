"""An index that is open for searching."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..files import PathLike
from ..progress import Progress, silent, track
from .describing.encoder import BUILT_IN, Describer, Encoder
from .describing.pictures import decode_thumbnail
from .duplicates import THRESHOLD, duplicate_groups
from .queries import QueryReader
from .ranking.matches import LONGEST_SHORTLIST, OUTSIDE
from .ranking.published import PublishedMethod
from .ranking.ranker import Query, Ranking
from .store import layout, tables
from .store.cache import cached_indexes
from .store.catalogue import Catalogue


@dataclass(frozen=True)
class Explanation:
    """What re-ranking did for one query.

    Attributes
    ----------
    results
        rank, path, score, plain_rank and moved (places gained), indexed by item number.
        The last two are missing for a result that was not among the plain 1,000 best.
    plain
        rank, path and score without re-ranking, indexed by item number.
    weights
        Each feature's share of the weight.
    """

    results: pd.DataFrame
    plain: pd.DataFrame
    weights: dict[str, float]


class Index:
    """A searchable collection, from `build_index`, `index_vectors` or `open_index`.

    It stays as it was when it was opened, whatever later builds do.

    Attributes
    ----------
    path
        The folder that holds the index.
    folder
        The folder of images, or None for another kind of collection.
    features
        The features' names.
    skipped
        The cause for each file that could not be indexed.
    """

    def __init__(self, path: Path, describers: Mapping[str, Describer] | None = None) -> None:
        self.path = path.resolve()
        self._stored = stored = tables.read(self.path)
        try:
            self.origin: dict[str, Any] = stored.manifest["origin"]
            self.folder = Path(self.origin["folder"]) if "folder" in self.origin else None
            self.features: tuple[str, ...] = tuple(stored.manifest["features"])
            self.items = layout.read_items(stored)
            self._catalogue = catalogue = Catalogue(self.items, self.origin)
            self.skipped = {catalogue.path(n): why for n, why in stored.manifest["skipped"].items()}
            self._ranker = layout.read_ranker(stored)
        except (LookupError, TypeError, ValueError) as error:
            raise tables.damaged(self.path, f"its tables do not fit together ({error})") from error
        built_in = tuple(name for name in self.features if name in BUILT_IN)
        encoder = Encoder(built_in, describers or {}, stored.group("model"))
        spaces = zip(self.features, self._ranker.spaces, strict=True)
        widths = {name: space.table.shape[1] for name, space in spaces}
        self._queries = QueryReader(catalogue, encoder, widths)
        self._queries.check_features(describers or {})

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        source = self.folder or self.origin["name"]
        return f"<Index of {len(self):,} items in {source}, by {', '.join(self.features)}>"

    def __contains__(self, path: PathLike) -> bool:
        return self._catalogue.find(path) != OUTSIDE

    @property
    def paths(self) -> list[str]:
        """Each item's full path, or its name if it is not a file."""
        return [self._catalogue.path(item.name) for item in self.items]

    def path_of(self, item: int) -> str:
        """Return one entry of `paths`."""
        return self._catalogue.path(self.items[item].name)

    def search(
        self,
        query: Any,
        limit: int = 20,
        rerank: bool | PublishedMethod = True,
        *,
        right: Iterable[Any] = (),
        wrong: Iterable[Any] = (),
    ) -> pd.DataFrame:
        """Return the items most like a query.

        Parameters
        ----------
        query
            An image as a path or an array, an item's name or number, or a vector for each of
            some features, by name.
        limit
            The most results to return.
        rerank
            False ranks by the features' mean similarity alone. A `PublishedMethod` re-ranks as
            the paper does.
        right, wrong
            Paths or numbers of results that are known to match, or not to. The right ones
            come first and bring their like with them, and the wrong ones are left out.

        Returns
        -------
        pandas.DataFrame
            path and score, best first. An indexed query is left out of its own results.
        """
        ranking = self._rank(self.encode(query), limit, rerank, right, wrong)
        return pd.DataFrame({"path": self._paths(ranking.items), "score": ranking.scores})

    def search_many(
        self,
        queries: Iterable[Any],
        limit: int = 20,
        rerank: bool | PublishedMethod = True,
        *,
        progress: Progress = silent,
    ) -> list[pd.DataFrame]:
        """Return the result of `search` for each query."""
        return [self.search(one, limit, rerank) for one in track(queries, "Searching", progress)]

    def explain(
        self, query: Any, limit: int = 20, *, right: Iterable[Any] = (), wrong: Iterable[Any] = ()
    ) -> Explanation:
        """Search as `search` does, and say how re-ranking changed the order."""
        query = self.encode(query)
        ranking = self._rank(query, limit, True, right, wrong)
        plain = self._ranked(self._ranker.plain(query, max(limit, LONGEST_SHORTLIST)))
        results = self._ranked(ranking)
        results["plain_rank"] = plain["rank"].astype("Int64").reindex(results.index)
        results["moved"] = results["plain_rank"] - results["rank"]
        weights = dict(zip(self.features, ranking.weights.tolist(), strict=True))
        return Explanation(results, plain.head(limit), weights)

    def near_duplicates(
        self, threshold: float = THRESHOLD, *, progress: Progress = silent
    ) -> pd.DataFrame:
        """Return group and path of the items that have a near copy, indexed by item number.

        `threshold` is the least correlation of two thumbnails, or cosine of two items that have
        only vectors. The default finds copies that were resized, recompressed or brightened.
        """
        groups = duplicate_groups(self._ranker, self.thumbnail, threshold, progress)
        items = np.concatenate([np.zeros(0, int), *groups])
        numbers = np.repeat(np.arange(1, len(groups) + 1), [len(group) for group in groups])
        return pd.DataFrame({"group": numbers, "path": self._paths(items)}, items)

    def thumbnail(self, item: Any) -> np.ndarray | None:
        """Return a small RGB picture of an item or an encoded query, if it has one."""
        if isinstance(item, Query):
            if item.vectors is not None:
                return None if item.thumbnail is None else decode_thumbnail(item.thumbnail)
            item = item.item
        if "columns/thumbnail" not in self._stored.arrays:
            return None
        return decode_thumbnail(self._stored.row("thumbnail", self.number(item)))

    def vectors(self, feature: str) -> Any:
        """Return a feature's (items, dimensions) unit vectors. Those of "bow" are sparse."""
        self._queries.check_features([feature])
        return self._ranker.spaces[self.features.index(feature)].table

    def number(self, item: Any) -> int:
        """Return the position of an item that is given by its path, name or number."""
        return self._catalogue.number(item)

    def encode(self, query: Any, *, item: int | None = None) -> Query:
        """Return a query in a form that can be searched many times without reading it again.

        `item` is the number of the item that an array shows, which is then left out of the results.
        """
        return self._queries.read(query, item)

    def _rank(
        self,
        query: Query,
        limit: int,
        rerank: bool | PublishedMethod,
        right: Iterable[Any],
        wrong: Iterable[Any],
    ) -> Ranking:
        if not isinstance(limit, Integral) or limit < 1:
            raise ValueError(f"The limit must be a whole number from 1 up, not {limit!r}.")
        liked, disliked = (set(map(self.number, marks)) - {query.item} for marks in (right, wrong))
        if both := liked & disliked:
            raise ValueError(f"{self.path_of(min(both))} is marked both right and wrong.")
        if rerank and not isinstance(rerank, PublishedMethod):
            return self._ranker.diffused(query, limit, sorted(liked), sorted(disliked))
        if liked or disliked:
            raise ValueError("Marks of right and wrong work only with rerank=True.")
        if isinstance(rerank, PublishedMethod):
            return self._ranker.published(query, limit, rerank)
        return self._ranker.plain(query, limit)

    def _ranked(self, ranking: Ranking) -> pd.DataFrame:
        ranks, paths = np.arange(1, len(ranking.items) + 1), self._paths(ranking.items)
        return pd.DataFrame({"rank": ranks, "path": paths, "score": ranking.scores}, ranking.items)

    def _paths(self, items: np.ndarray) -> list[str]:
        return [self.path_of(item) for item in items.tolist()]


def open_index(
    path: PathLike,
    *,
    folder: PathLike | None = None,
    describers: Mapping[str, Describer] | None = None,
) -> Index:
    """Open an index that was built before.

    Parameters
    ----------
    path
        The folder that holds the index, or the folder of images whose index is in the cache.
    folder
        Where the images are now, if they have moved. The index remembers it.
    describers
        The functions that it was built with. Without them, an image from outside the collection
        is compared by the other features.

    Raises
    ------
    ValueError
        If the index is damaged or was written by a newer release.
    """
    path = Path(path).expanduser().resolve()
    path = path.parent if path.name == tables.MANIFEST else path
    if not (path / tables.MANIFEST).exists():
        path = [path, *cached_indexes({"folder": str(path)})][-1]
    index = Index(path, describers)
    if folder is None:
        return index
    root = Path(folder).expanduser().resolve()
    if index.folder is None or not any((root / item.name).exists() for item in index.items):
        raise ValueError(f"{root} holds none of the indexed files, such as {index.items[0].name}.")
    with tables.locked(path):
        tables.write_manifest(path, tables.read_manifest(path) | {"origin": {"folder": str(root)}})
    return Index(path, describers)
