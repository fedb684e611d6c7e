"""Turning a file, an array, an item or bare vectors into a query."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from ..files import PathLike
from ..images import Image, LazyPlane, as_plane
from .collection import content_stamp, file_stamp, name_in, open_part
from .describing.appearance import Appearance
from .describing.cutouts import Cutout
from .describing.encoder import Encoder, column, unit_vectors
from .describing.pictures import with_channels
from .ranking.matches import OUTSIDE
from .ranking.ranker import Query
from .store.catalogue import Catalogue


@dataclass(frozen=True)
class QueryReader:
    """Describes a query as the index's own items were. `widths` has each feature's dimensions."""

    catalogue: Catalogue
    encoder: Encoder
    widths: Mapping[str, int]

    def read(self, query: Any, item: int | None) -> Query:
        """See `Index.encode`. An item that has not changed keeps its stored vectors."""
        if isinstance(query, Query):
            return query
        if isinstance(query, Integral):
            return Query(self.catalogue.number(query))
        if isinstance(query, str | os.PathLike):
            return self._from_path(query)
        if len(self.widths) == 1 and not isinstance(query, Mapping) and np.ndim(query) == 1:
            query = dict.fromkeys(self.widths, query)
        if isinstance(query, Mapping):
            self.check_features(query)
            row = {column(name): unit_vectors(name, one, 1) for name, one in query.items()}
            return Query(OUTSIDE, self._vectors(row))
        if isinstance(query, Cutout):
            return self._from_image(OUTSIDE if item is None else item, query)
        source = query if isinstance(query, Image) else as_plane(query)
        if item is None:
            return self._from_image(OUTSIDE, source)
        number = self.catalogue.number(item)
        seen = with_channels(as_plane(source), self.encoder.channels)
        unchanged = content_stamp(seen) == self.catalogue.items[number].own_stamp
        return Query(number) if unchanged else self._from_image(number, source)

    def check_features(self, names: Iterable[str]) -> None:
        """Refuse a feature that the index does not have."""
        for name in names:
            if name not in self.widths:
                raise ValueError(
                    f"The index has no feature {name!r}, only {', '.join(self.widths)}."
                )

    def _from_path(self, path: PathLike) -> Query:
        origin, number = self.catalogue.origin, self.catalogue.find(path)
        if number == OUTSIDE:
            file = Path(self.catalogue.path(name_in(origin, path))).expanduser()
            if not file.exists():
                raise FileNotFoundError(f"{path} is neither a file nor an item of the index.")
            return self._from_image(number, open_part(file))
        if "folder" in origin:
            file, part = self.catalogue.file(number)
            if file_stamp(file) not in ("", self.catalogue.items[number].own_stamp):
                return self._from_image(number, open_part(file, part))
        return Query(number)

    def _from_image(self, number: int, source: Image | LazyPlane | Cutout) -> Query:
        origin = self.catalogue.origin
        is_alike = not isinstance(source, Cutout) and source.dtype.name == origin.get("dtype")
        limits = origin["limits"] if is_alike else None
        row = self.encoder.encode(self.encoder.describe(source, limits))
        return Query(number, self._vectors(row), Appearance(row))

    def _vectors(self, row: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """Return a (1, dimensions) vector for each feature, with zeros for those not in `row`."""
        if not any(column(name) in row for name in self.widths):
            raise ValueError(
                f"This query needs a vector of {' or '.join(self.widths)}. Give vectors by "
                "name, or open the index with its `describers`."
            )
        vectors = []
        for name, width in self.widths.items():
            vector = np.zeros((1, width), np.float32)
            if (values := row.get(column(name))) is not None:
                if "words" in row and name == "bow":
                    vector[0, row["words"]] = values
                elif len(values) == width:
                    vector[0] = values
                else:
                    raise ValueError(f"“{name}” has {width} dimensions, not {len(values)}.")
            vectors.append(vector)
        return vectors
