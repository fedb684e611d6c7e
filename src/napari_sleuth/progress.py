"""How long work reports progress and is cancelled, in panels, console and terminal alike.

A long function takes a `progress` callback and calls it often with ``(stage, done, total)``.
A total of 0 means that the length is unknown. The callback cancels by raising `Cancelled`.
"""

from collections.abc import Callable, Iterable, Iterator, Sized
from threading import RLock
from typing import Self

from tqdm import tqdm

Progress = Callable[[str, int, int], None]


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing."""


def track[Item](
    items: Iterable[Item], stage: str, progress: Progress, total: int | None = None
) -> Iterator[Item]:
    """Yield the items, and report after each has been dealt with."""
    if total is None:
        total = len(items) if isinstance(items, Sized) else 0
    progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, total)


class _Bar(tqdm):
    """tqdm's own lock is shared between processes, and is reported as leaked after Ctrl+C."""


_Bar.set_lock(RLock())


class ProgressBar:
    """A progress callback that draws one bar a stage in the terminal.

    Examples
    --------
    >>> with ProgressBar() as progress:
    ...     index = build_index("photos", progress=progress)
    """

    def __init__(self) -> None:
        self._bar: tqdm | None = None
        self._stage = ""

    def __call__(self, stage: str, done: int, total: int) -> None:
        if self._bar is None or self._stage != stage:
            self.__exit__()
            self._bar, self._stage = _Bar(desc=stage, disable=None, leave=False), stage
        self._bar.total = total or None
        self._bar.update(done - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
