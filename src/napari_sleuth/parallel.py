"""The one code path for parallel work, on this machine or on a cluster."""

import atexit
import warnings
from collections.abc import Callable, Generator, Iterable, Sized
from functools import partial
from threading import Event
from typing import TypeVar

from joblib import Parallel, delayed

from .progress import Cancelled, Item, Progress, silent, track

Result = TypeVar("Result")

_exiting = Event()
_unfinished: set[Event] = set()


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    stage: str = "",
    progress: Progress = silent,
) -> Generator[Result, None, None]:
    """Yield ``function(item)`` for each item, in order.

    The work runs in threads, or on a cluster under ``joblib.parallel_config(backend="dask")``.
    """
    total = len(items) if isinstance(items, Sized) else 0
    pool = Parallel(n_jobs=-1, prefer="threads", return_as="generator")
    # joblib would scatter a large argument to one Dask worker, and lose it if that one died.
    results = pool(delayed(partial(_run_task, function, item))() for item in items)
    try:
        yield from track(results, stage, progress, total)
    finally:
        # joblib warns of the tasks that it drops, which is the point of cancelling.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
            results.close()


def _run_task(function: Callable[[Item], Result], item: Item) -> Result:
    _unfinished.add(finished := Event())
    try:
        if _exiting.is_set():
            raise Cancelled
        return function(item)
    finally:
        _unfinished.remove(finished)
        finished.set()


@atexit.register
def _finish_tasks() -> None:
    """Wait for the tasks that joblib abandoned: Python aborts if it exits while one is in C++."""
    _exiting.set()
    for finished in _unfinished.copy():
        finished.wait()
