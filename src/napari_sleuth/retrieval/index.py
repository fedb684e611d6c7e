"""An index that is open for searching."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..files import PathLike
from ..images import Image
from ..parallel import one_blas_thread
from ..progress import Progress, silent, track
from .collection import file_stamp, open_part
from .describing.appearance import Appearance
from .describing.cutouts import PER_CHANNEL, CutoutEncoder
from .describing.encoder import BUILT_IN, Describer, Encoder
from .queries import QueryReader
from .ranking.matches import LONGEST_SHORTLIST, OUTSIDE
from .ranking.published import PublishedMethod
from .ranking.ranker import Query, Ranking
from .sorting.classes import class_probabilities
from .sorting.groups import propose_groups
from .sorting.sorter import Sorter
from .store import layout, tables
from .store.cache import cached_indexes
from .store.catalogue import Catalogue
from .store.journal import Journal
from .verifying.duplicates import THRESHOLD, duplicate_groups
from .verifying.inside import Location, locate


@dataclass(frozen=True)
class Explanation:
    """What re-ranking did for one query.

    Attributes
    ----------
    results
        rank, path, score, plain_rank, moved (places gained) and likeness, indexed by item number.
        A result that was not among the plain 1,000 best has no plain_rank. Likeness is 1 for a
        copy of the query, and 0 for an item that is no more like it than any other.
    plain
        rank, path and score without re-ranking, indexed by item number.
    weights
        Each feature's share of the weight.
    found
        Where the query lies in each item that contains it, by item number.
    """

    results: pd.DataFrame
    plain: pd.DataFrame
    weights: dict[str, float]
    found: Mapping[int, Location]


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
    channels
        The channels that it compares, whose `names` say which. Version 1 has None.
    skipped
        The cause for each file that was left out.
    """

    def __init__(self, path: Path, describers: Mapping[str, Describer] | None = None) -> None:
        self.path = path.resolve()
        stored = tables.read(self.path)
        try:
            self.origin: dict[str, Any] = stored.manifest["origin"]
            self.folder = Path(self.origin["folder"]) if "folder" in self.origin else None
            self.features: tuple[str, ...] = tuple(stored.manifest["features"])
            self.items = layout.read_items(stored)
            self._catalogue = catalogue = Catalogue(self.items, self.origin)
            left_out = stored.manifest["skipped"] | stored.manifest.get("passed_over", {})
            self.skipped = {catalogue.path(name): why for name, why in left_out.items()}
            choice = layout.read_channels(stored.manifest)
            self.channels = choice
            self._ranker = layout.read_ranker(stored)
            self._appearances = self._ranker.appearances
        except (LookupError, TypeError, ValueError) as error:
            raise tables.damaged(self.path, f"its tables do not fit together ({error})") from error
        built_in = tuple(name for name in self.features if name in BUILT_IN)
        encoder = Encoder(built_in, describers or {}, stored.group("model"), choice)
        how = self.origin.get("objects")
        encoder = CutoutEncoder(**vars(encoder), **how) if how else encoder
        self._sorter = Sorter(
            dict(zip(self.features, (space.table for space in self._ranker.spaces), strict=True)),
            dict.fromkeys(PER_CHANNEL, choice.names) if how and choice else {},
            None if how else self._appearances,
            Journal(self.path / "sleuth-sorting", stored.manifest["tables"]),
        )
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
        return list(self._all_paths)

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
        inside: bool | None = None,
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
        inside
            Whether to put first the images that contain the query, as `locate` finds them. By
            default that is done for a query of less than half their area, with ``rerank=True``.

        Returns
        -------
        pandas.DataFrame
            path and score, best first. An indexed query is left out of its own results.
        """
        query = self.encode(query, inside=inside if rerank is True else False)
        ranking = self._rank(query, limit, rerank, right, wrong)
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
        self,
        query: Any,
        limit: int = 20,
        rerank: bool | PublishedMethod = True,
        *,
        right: Iterable[Any] = (),
        wrong: Iterable[Any] = (),
        inside: bool | None = None,
    ) -> Explanation:
        """Search as `search` does, and say how re-ranking changed the order."""
        query = self.encode(query, inside=inside if rerank is True else False)
        ranking = self._rank(query, limit, rerank, right, wrong)
        plain = self._ranked(self._ranker.plain(query, max(limit, LONGEST_SHORTLIST)))
        results = self._ranked(ranking)
        results["plain_rank"] = plain["rank"].astype("Int64").reindex(results.index)
        results["moved"] = results["plain_rank"] - results["rank"]
        results["likeness"] = self._ranker.likeness(query, ranking)
        weights = dict(zip(self.features, ranking.weights.tolist(), strict=True))
        return Explanation(results, plain.head(limit), weights, query.found or {})

    def locate(self, query: Any, *, progress: Progress = silent) -> pd.DataFrame:
        """Return the images that contain the very thing that a query shows, at any turn and scale.

        Returns
        -------
        pandas.DataFrame
            Indexed by item number, the surest first: path, plane (the position in a stack),
            outline (the query's four corners, as rows and columns), inliers (the keypoints that
            agree) and correlation (of the pixels).
        """
        found = self.encode(query, inside=True, progress=progress).found or {}
        table = pd.DataFrame(found.values(), list(found), Location._fields)
        table.insert(0, "path", [self.path_of(item) for item in found])
        return table.drop(columns="in_thumbnail")

    def classify(self, examples: Mapping[Any, Any], *, progress: Progress = silent) -> pd.DataFrame:
        """Give every item a class, from a few examples of each.

        The first call prepares the index, and later ones take a moment.

        Parameters
        ----------
        examples
            The class of some items, by their paths, names or numbers. About five a class will do.

        Returns
        -------
        pandas.DataFrame
            path, class and confidence (from 0 to 1, and 1 for an example), in the items' order.
            Its ``attrs["weights"]`` says how much each feature counted.

        Examples
        --------
        >>> index.classify({"a.png": "monocyte", "b.png": "platelet"})["class"].value_counts()
        """
        known: dict[int, Any] = {}
        for item, name in examples.items():
            if pd.isna(name) or name == "":
                raise ValueError(f"The example {item} has no class.")
            if known.setdefault(self.number(item), name) != name:
                raise ValueError(f"{item} is given as an example of two classes.")
        classes, names = pd.factorize(pd.Series(list(known.values())))
        if len(names) < 2:
            raise ValueError("Give examples of at least two classes. One can be “other”.")
        embedding = self._sorter.embedding(progress)
        with one_blas_thread():
            chances, weights = class_probabilities(embedding, np.array(list(known)), classes)
        columns = {"class": names[chances.argmax(1)], "confidence": chances.max(1).astype(float)}
        table = pd.DataFrame({"path": self._all_paths, **columns})
        table.attrs["weights"] = dict(zip(self._sorter.names, weights.tolist(), strict=True))
        return table

    def groups(self, count: int | None = None, *, progress: Progress = silent) -> pd.DataFrame:
        """Propose groups of like items, before any has a class.

        Returns
        -------
        pandas.DataFrame
            path, group (from 1, the largest) and how typical of it the item is, up to 1.
            There are at most `count` groups. By default, from 2 to 9: those that part most clearly.
        """
        if len(self) < 2 or (count is not None and count < 1):
            raise ValueError("It takes at least two items, and one group, to make groups.")
        groups, typical = propose_groups(self._sorter.embedding(progress), count)
        return pd.DataFrame({"path": self._all_paths, "group": groups + 1, "typical": typical})

    def near_duplicates(
        self, threshold: float = THRESHOLD, *, progress: Progress = silent
    ) -> pd.DataFrame:
        """Return group and path of the items that have a copy, indexed by item number.

        `threshold` is the least correlation of two thumbnails, or cosine of two items that have
        only vectors. The default finds copies that were resized, recompressed, brightened, turned
        or slightly trimmed, and no others. A lower one also lets more details differ.
        """
        if not -1 <= threshold <= 1:
            raise ValueError(f"The threshold is a correlation, from -1 to 1, not {threshold}.")
        groups = duplicate_groups(
            self._ranker, self._appearances, self._unchanged_image, threshold, progress
        )
        items = np.concatenate([np.zeros(0, int), *groups])
        numbers = np.repeat(np.arange(1, len(groups) + 1), [len(group) for group in groups])
        return pd.DataFrame({"group": numbers, "path": self._paths(items)}, items)

    def image(self, item: Any) -> Image:
        """Open an item of a folder: a file, or one of its series or wells."""
        if self.folder is None:
            raise ValueError("The items of this index are not files, so there is none to open.")
        return open_part(*self._catalogue.file(self.number(item)))

    def thumbnail(self, item: Any) -> np.ndarray | None:
        """Return a small RGB picture of an item or an encoded query, if it has one."""
        appearance = self._appearance(item if isinstance(item, Query) else Query(self.number(item)))
        return None if appearance is None else appearance.thumbnail

    def vectors(self, feature: str) -> Any:
        """Return a feature's (items, dimensions) unit vectors. Those of "bow" are sparse."""
        self._queries.check_features([feature])
        return self._ranker.spaces[self.features.index(feature)].table

    def number(self, item: Any) -> int:
        """Return the position of an item that is given by its path, name or number."""
        return self._catalogue.number(item)

    def read(self, query: Any, item: int | None = None) -> Query:
        """Return a query as `encode` does, but without looking for it inside the images yet."""
        return self._queries.read(query, item)

    def encode(
        self,
        query: Any,
        *,
        item: int | None = None,
        inside: bool | None = None,
        progress: Progress = silent,
    ) -> Query:
        """Return a query in a form that can be searched many times without reading it again.

        `item` is the number of the item that an array shows, which is then left out of the results.
        `inside` is as in `search`.
        """
        query, items = self.read(query, item), self._appearances
        if inside is False:
            return replace(query, found=None)
        if query.found or (inside is None and (query.found is not None or not query.appearance)):
            return query
        appearance = self._appearance(query)
        if appearance is None or items is None or not items.has_keypoints:
            if inside:
                raise ValueError(
                    "Looking inside images takes an image as the query, and an index that has "
                    "“bow” or “vlad” and was built or updated by this release."
                )
            return query
        if not inside and appearance.area > items.usual_area / 2:
            return query
        found = locate(appearance, items, progress)
        return replace(query, found={n: place for n, place in found.items() if n != query.item})

    @cached_property
    def _all_paths(self) -> pd.Series:
        return pd.Series([self._catalogue.path(item.name) for item in self.items])

    def _appearance(self, query: Query) -> Appearance | None:
        if query.vectors is None and self._appearances is not None:
            return self._appearances[query.item]
        return query.appearance

    def _unchanged_image(self, item: int) -> Image | None:
        stamp = file_stamp(self._catalogue.file(item)[0]) if self.folder else None
        return self.image(item) if stamp == self.items[item].own_stamp else None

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
            found = [item for item in query.found or () if item not in disliked]
            return self._ranker.diffused(
                query, limit, [*dict.fromkeys([*sorted(liked), *found])], sorted(disliked)
            )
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
    if index.folder is None or not any(
        (root / (item.place or {}).get("file", item.name)).exists() for item in index.items
    ):
        raise ValueError(f"{root} holds none of the indexed files, such as {index.items[0].name}.")
    with tables.locked(path):
        tables.write_manifest(path, tables.read_manifest(path) | {"origin": {"folder": str(root)}})
    return Index(path, describers)
