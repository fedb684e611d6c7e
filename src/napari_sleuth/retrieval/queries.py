"""Turning a file, an array, an item or bare vectors into a query."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from ..files import PathLike
from ..images import Pixels, check_image, read_image
from .collection import content_stamp, file_stamp, name_in
from .describing.encoder import Encoder, column, unit_vectors
from .describing.pictures import MOST_PIXELS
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
        image = check_image(query)
        number = OUTSIDE if item is None else self.catalogue.number(item)
        if item is not None and content_stamp(image) == self.catalogue.items[number].own_stamp:
            return Query(number)
        return self._from_image(number, image)

    def check_features(self, names: Iterable[str]) -> None:
        """Refuse a feature that the index does not have."""
        for name in names:
            if name not in self.widths:
                raise ValueError(
                    f"The index has no feature {name!r}, only {', '.join(self.widths)}."
                )

    def _from_path(self, path: PathLike) -> Query:
        origin, number = self.catalogue.origin, self.catalogue.find(path)
        file = Path(self.catalogue.path(name_in(origin, path))).expanduser()
        if number != OUTSIDE:
            stamp = file_stamp(file) if "folder" in origin else ""
            if stamp in ("", self.catalogue.items[number].own_stamp):
                return Query(number)
        elif not file.exists():
            raise FileNotFoundError(f"{path} is neither a file nor an item of the index.")
        image = read_image(file, at_least=None if self.encoder.describers else MOST_PIXELS)
        return self._from_image(number, image)

    def _from_image(self, number: int, image: Pixels) -> Query:
        origin = self.catalogue.origin
        limits = origin["limits"] if np.dtype(image.dtype).name == origin.get("dtype") else None
        row = self.encoder.encode(self.encoder.describe(image, limits))
        return Query(number, self._vectors(row), row["thumbnail"])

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
