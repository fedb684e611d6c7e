"""Reading and encoding a collection's images, in parallel and resumably."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ...images import IntensityRange
from ...parallel import parallel_map
from ...progress import Progress
from ..collection import Item
from ..describing.encoder import Arrays, Encoder
from ..vectors import spread_sample
from .journal import Journal
from .tables import StoredIndex

SAMPLE = 500


class Extraction:
    """One build's reading of images.

    Two journals save work. Encoded rows are pending until the build commits. The descriptions
    of a small collection stay, so that it can learn its vocabulary anew as it grows without
    reading a file twice.

    Attributes
    ----------
    skipped
        Why each unreadable item is left out.
    """

    def __init__(
        self,
        path: Path,
        recipe: str,
        encoder: Encoder,
        items: Sequence[Item],
        limits: IntensityRange | None,
        progress: Progress,
    ) -> None:
        self.encoder = encoder
        self.skipped: dict[str, str] = {}
        self._items, self._limits, self._progress = items, limits, progress
        self._descriptions = Journal(path / "sleuth-descriptions", recipe)
        self._pending = Journal(path / "sleuth-pending", recipe)
        self._described: dict[str, Arrays] = {}

    def rows(self, old: StoredIndex | None, previous: np.ndarray) -> Generator[Arrays | None]:
        """Yield each item's row in order, or None if it is unreadable.

        Items that have a number in `previous` are copied from `old`. Without an old index, the
        encoder is fitted first.
        """
        if old is None:
            self._learn()
        model, columns = self.encoder.model_stamp(), list(old.group("starts")) if old else []
        new = [item for item, number in zip(self._items, previous, strict=True) if number < 0]
        done = {item.name for item in new if model + item.key in self._pending} | {*self.skipped}
        work = partial(_encode, self.encoder, self._limits)
        tasks = ((item, self._description(item)) for item in new if item.name not in done)
        with closing(parallel_map(work, tasks)) as results:
            for item, number in zip(self._items, previous, strict=True):
                if old and number >= 0:
                    yield {name: old.row(name, number) for name in columns}
                elif item.name in self.skipped:
                    yield None
                elif item.name in done and (row := self._pending.get(model + item.key)):
                    yield row
                else:
                    outcome = work((item, None)) if item.name in done else next(results)
                    yield self._record(item, model, outcome)

    def retry(self, previous: np.ndarray) -> dict[str, str]:
        """Read the items that the old index left out, and return `skipped`."""
        self._describe([self._items[n] for n in np.flatnonzero(previous < 0).tolist()])
        return self.skipped

    def finish(self) -> None:
        """Drop what the committed index makes needless."""
        self._pending.clear()
        small = len(self._items) <= SAMPLE
        self._descriptions.keep_only([item.key for item in self._items] if small else [])

    def _learn(self) -> None:
        """Fit the encoder to a sample of the items, or take it from a build that was stopped."""
        size = len(self._items)
        if (model := self._pending.get("model")) and size < 2 * model.pop("items")[0]:
            self.encoder = replace(self.encoder, model=model)
            return
        self._describe([self._items[n] for n in spread_sample(size, SAMPLE)])
        if not self._described:
            self._describe([item for item in self._items if item.name not in self.skipped])
        if self._described:
            self.encoder = self.encoder.learn(list(self._described.values()), self._progress)
            self._pending.put("model", self.encoder.model | {"items": np.array([size])})

    def _describe(self, items: Sequence[Item]) -> None:
        found = {item.name: self._descriptions.get(item.key) for item in items}
        missing = [item for item in items if found[item.name] is None]
        work = partial(_describe, self.encoder, self._limits)
        outcomes = parallel_map(work, missing, "Sampling the collection", self._progress)
        for outcome, item in zip(outcomes, missing, strict=True):
            if isinstance(outcome, str):
                self.skipped[item.name] = outcome
            else:
                self._descriptions.put(item.key, outcome)
                found[item.name] = outcome
        self._described = {name: one for name, one in found.items() if one is not None}

    def _description(self, item: Item) -> Arrays | None:
        return self._described.get(item.name) or self._descriptions.get(item.key)

    def _record(
        self, item: Item, model: str, outcome: tuple[Arrays | None, Arrays] | str
    ) -> Arrays | None:
        if isinstance(outcome, str):
            self.skipped[item.name] = outcome
            return None
        fresh, row = outcome
        if fresh and len(self._items) <= SAMPLE:
            self._descriptions.put(item.key, fresh)
        elif fresh:
            self._pending.put(model + item.key, row)
        return row


def _describe(encoder: Encoder, limits: IntensityRange | None, item: Item) -> Arrays | str:
    """Return an item's description, or why it has none."""
    assert item.load is not None
    try:
        return encoder.describe(item.load(), limits)
    except (OSError, ValueError) as error:
        return str(error)


def _encode(
    encoder: Encoder, limits: IntensityRange | None, task: tuple[Item, Arrays | None]
) -> tuple[Arrays | None, Arrays] | str:
    """Return an item's description if it is new and its row, or why it has none."""
    item, known = task
    description = known or _describe(encoder, limits, item)
    if isinstance(description, str):
        return description
    return None if known else description, encoder.encode(description)
