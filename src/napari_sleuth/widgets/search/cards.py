"""What the Search panel's galleries say about each item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from ...retrieval import Explanation, Index
from ...viewer.objects.classes import Classes
from ..gallery import BAD, GOOD, NEUTRAL, Card

GROUP_COLOURS = ("#2f6fb3", "#8a4fb0")


class AllCards(Sequence[Card]):
    """A card for every item, made only when it is looked at."""

    def __init__(self, index: Index) -> None:
        self._index = index

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, item: Any) -> Any:
        return _card(item, self._index.path_of(item))


@dataclass(frozen=True)
class SortedCards(Sequence[Card]):
    """Items in an order, with their class or group from a table. Examples have a frame."""

    source: Index
    order: np.ndarray
    table: pd.DataFrame | None
    examples: Mapping[int, str]
    classes: Classes

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, row: Any) -> Any:
        item, table = int(self.order[row]), self.table
        card = _card(item, self.source.path_of(item), caption=" ")
        if name := self.examples.get(item):
            return replace(
                card, badge=name, caption="by hand", **_marked(self.classes.colour(name))
            )
        if table is None:
            return card
        if "group" in table:
            group = table["group"].iat[item]
            return replace(card, badge=f"group {group}", badge_colour=GROUP_COLOURS[group % 2])
        name, sure = table["class"].iat[item], f"{table['confidence'].iat[item]:.0%} sure"
        return replace(card, badge=name, badge_colour=self.classes.colour(name), caption=sure)


def result_cards(found: Explanation, marks: Mapping[int, bool], index: Index) -> list[Card]:
    """Return ranked cards, then those marked wrong, so that a mark can be taken back."""
    ranked = []
    for item, rank, path, likeness in found.results[["rank", "path", "likeness"]].itertuples():
        card = _card(item, path, caption=f"{likeness:.0%} alike", badge=str(rank))
        if place := found.found.get(item):
            card = replace(card, caption="contains it", frame=place.in_thumbnail.tolist())
        if marks.get(item):
            card = replace(card, badge=f"{rank} ✓", badge_colour=GOOD, outline=GOOD)
        ranked.append(card)
    return ranked + [
        _card(item, index.path_of(item), caption="marked wrong", badge="✗", **_marked(BAD))
        for item, right in marks.items()
        if not right
    ]


def moved_cards(results: pd.DataFrame) -> list[Card]:
    """Return ranked cards that say how far each result moved."""
    cards = []
    for item, rank, path, moved in results[["rank", "path", "moved"]].itertuples():
        if pd.isna(moved):
            note, colour = " new", GOOD
        elif moved:
            note, colour = (f" ▲{moved}", GOOD) if moved > 0 else (f" ▼{-moved}", BAD)
        else:
            note, colour = "", NEUTRAL
        cards.append(_card(item, path, badge=f"{rank}{note}", badge_colour=colour))
    return cards


def plain_cards(plain: pd.DataFrame) -> list[Card]:
    """Return cards with their rank alone."""
    ranks = plain[["rank", "path"]].itertuples()
    return [_card(item, path, badge=str(rank)) for item, rank, path in ranks]


def group_cards(groups: pd.DataFrame) -> list[Card]:
    """Return cards in which neighbouring groups differ in colour.

    Copies often have the same name, so each names its folder if there are several.
    """
    apart = len({PurePath(path).parent for path in groups.path}) > 1
    return [
        _card(
            item,
            path,
            caption=f"{PurePath(path).parent.name}/" if apart else "",
            badge=f"group {group}",
            **_marked(GROUP_COLOURS[group % 2]),
        )
        for item, group, path in groups.itertuples()
    ]


def _card(item: int, path: str, **looks: Any) -> Card:
    return Card(item, PurePath(path).name, tooltip=path, **looks)


def _marked(colour: str) -> dict[str, Any]:
    return {"badge_colour": colour, "outline": colour}
