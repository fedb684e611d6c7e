"""Detection over a mixture of images, folders and slides, with a row for each plane."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from ..images import Image

Found = tuple[Image, tuple[int, ...], pd.DataFrame]


def list_hits(found: Iterable[Found]) -> pd.DataFrame:
    """Return one row for each hit."""
    places, tables = zip(*((_place(image, at), hits) for image, at, hits in found), strict=True)
    return _after(places, [len(hits) for hits in tables], pd.concat(tables))


def count_hits(found: Iterable[Found], names: list[str]) -> pd.DataFrame:
    """Return one row for each plane and detector, also where there is no hit."""
    places, rows = [], []
    for image, position, hits in found:
        places.append(_place(image, position))
        rows += hits["detector"].value_counts().reindex(names, fill_value=0).items()
    return _after(places, len(names), pd.DataFrame(rows, columns=["detector", "count"]))


def _place(image: Image, position: tuple[int, ...]) -> dict[str, Any]:
    return {"image": image.name, **dict(zip(image.axes, position, strict=True))}


def _after(places: Iterable[dict[str, Any]], repeats: Any, table: pd.DataFrame) -> pd.DataFrame:
    """Put each row's image and position before it. An axis that an image lacks stays empty."""
    where = pd.DataFrame(places)
    where = where.astype(dict.fromkeys(where.columns[1:], "Int64")).loc[where.index.repeat(repeats)]
    return pd.concat([where.reset_index(drop=True), table.reset_index(drop=True)], axis=1)
