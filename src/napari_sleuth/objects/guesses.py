"""What a finder returns, as objects."""

from typing import Any

import pandas as pd

from .geometry import from_vertices
from .table import Object

# Guesses are kept down to this score, so that a slider or a click can bring them in.
LOWEST_SCORE = 0.2


def outlined(table: pd.DataFrame, **fields: Any) -> list[Object]:
    """Return an object for each `outline` of a table, with its `class` and `score`."""
    return [
        Object(from_vertices(outline), label=label, score=score, maker="finder", **fields)
        for outline, label, score in table[["outline", "class", "score"]].itertuples(index=False)
    ]
