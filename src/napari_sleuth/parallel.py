"""The one code path for parallel work, on this machine or on a cluster."""

import warnings
from collections.abc import Callable, Generator, Iterable, Sized
from functools import partial
from typing import TypeVar

from joblib import Parallel, delayed

from .progress import Item, Progress, silent, track

Result = TypeVar("Result")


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
    results = pool(delayed(partial(function, item))() for item in items)
    try:
        yield from track(results, stage, progress, total)
    finally:
        # joblib warns of the tasks that it drops, which is the point of cancelling.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
            results.close()
