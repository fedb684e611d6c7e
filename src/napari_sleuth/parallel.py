"""The one code path for parallel work, on this machine or on a cluster."""

import sys
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from concurrent import futures
from contextlib import ExitStack, closing, contextmanager
from functools import cache, lru_cache, partial
from itertools import islice
from threading import Lock, local

import joblib
from threadpoolctl import ThreadpoolController

from .progress import Progress, silent, track

# Enough tasks wait to keep each core busy behind a slow one, and no more results than that.
TASKS_A_CORE = 4

_thread = local()
_limiting = Lock()


def parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    stage: str = "",
    progress: Progress = silent,
) -> Generator[Result]:
    """Yield ``function(item)`` for each item, in order.

    The work runs in threads, or on a cluster under ``joblib.parallel_config(backend="dask")``.
    Each task keeps to one core.
    """
    total = len(items) if isinstance(items, Sized) else 0
    if _has_cluster():
        results = _on_cluster(function, items)
    elif total == 1 or getattr(_thread, "cores_are_busy", False):
        results = (function(item) for item in items)
    else:
        results = _in_threads(function, items, total)
    with one_blas_thread(), closing(results):
        yield from track(results, stage, progress, total)


def on_spare_cores[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Return ``function(item)`` for a few quick items, which are not worth starting threads for.

    This thread does whichever no other core has begun, so it never waits for a busy one to start.
    """
    if _cores() == 1 or getattr(_thread, "cores_are_busy", False) or _has_cluster():
        return [function(item) for item in items]
    with one_blas_thread():
        offers = [_helpers().submit(function, item) for item in items[1:]]
        results = [function(item) for item in items[:1]]
        own = {x: function(item) for x, item in zip(offers, items[1:], strict=True) if x.cancel()}
        return results + [own[x] if x in own else x.result() for x in offers]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS from using threads of its own.

    Those spin as they wait for each other, so one busy core would hold all of them up.
    """
    with ExitStack() as stack:
        # The setting is the process's. Only whoever comes first knows what to put back.
        if _limiting.acquire(blocking=False):
            stack.callback(_limiting.release)
            stack.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
        yield


def _in_threads[Item, Result](
    task: Callable[[Item], Result], items: Iterable[Item], total: int
) -> Generator[Result]:
    """joblib's own threads are polled, which would add up to 10 ms to every call."""
    cores, openmp = _cores(), _libraries(len(sys.modules)).select(user_api="openmp")

    def prepare_thread() -> None:
        _thread.cores_are_busy = not 0 < total < cores
        if sys.platform != "win32":  # where it would be the setting of every thread
            openmp.limit(limits=1)

    pool = futures.ThreadPoolExecutor(cores, initializer=prepare_thread)
    submitted = (pool.submit(task, item) for item in items)
    try:
        waiting = deque(islice(submitted, TASKS_A_CORE * cores))
        while waiting:
            # On Windows, Ctrl+C does not end a wait that has no timeout.
            if futures.wait([waiting[0]], 0.2).done:
                waiting.extend(islice(submitted, 1))
                yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _on_cluster[Item, Result](
    task: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result]:
    pool = joblib.Parallel(n_jobs=-1, return_as="generator")
    # joblib would scatter a large argument to one Dask worker, and lose it if that one died.
    results = pool(joblib.delayed(partial(task, item))() for item in items)
    try:
        for result in results:  # noqa: UP028, as `yield from` would close it before the filter
            yield result
    finally:
        # joblib warns of the tasks that it drops, which is the point of cancelling.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
            results.close()


def _has_cluster() -> bool:
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    return not isinstance(backend, joblib.parallel.ThreadingBackend)


@cache
def _helpers() -> futures.ThreadPoolExecutor:
    return futures.ThreadPoolExecutor(_cores() - 1, "spare core")


@cache
def _cores() -> int:
    return joblib.cpu_count()


@lru_cache(maxsize=1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
