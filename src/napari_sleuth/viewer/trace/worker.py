"""One background thread that takes the user's gestures in order."""

from collections.abc import Callable
from concurrent import futures
from functools import partial
from queue import SimpleQueue
from threading import Event
from typing import Any

from ...progress import Cancelled, Progress

CallSoon = Callable[[Callable[[], None]], object]


class Worker:
    """Runs work in the background, and hands the results to the main thread in the same order.

    Parameters
    ----------
    on_error
        Called on the main thread with whatever the work raises.
    on_batch
        Called after each batch of results, so that only the newest need be drawn.
    call_soon
        Asks the main thread, from any thread, to call a function when it is next idle.
        Without it, results are handed over in `wait` alone.
    """

    def __init__(
        self,
        on_error: Callable[[Exception], None],
        on_batch: Callable[[], None],
        call_soon: CallSoon | None,
    ) -> None:
        self._on_error, self._on_batch, self._call_soon = on_error, on_batch, call_soon
        self._thread = futures.ThreadPoolExecutor(1, "live-wire")
        self._ready: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._last: futures.Future = self._thread.submit(int)
        self._outdated = Event()

    @property
    def busy(self) -> bool:
        """Whether any work is unfinished."""
        return not self._last.done()

    def submit(
        self,
        work: Callable[[Progress], Any],
        then: Callable[[Any], object],
        *,
        preview: bool = False,
    ) -> None:
        """Run ``then(work(progress))``. A `preview` is dropped once `outdate` is called."""
        stop = self._outdated if preview else Event()
        self._last = self._thread.submit(self._run, work, then, stop)

    def while_idle(self, work: Callable[[Progress], object]) -> None:
        """Run work that nobody waits for, until `outdate` is called. Its outcome is ignored."""
        self._thread.submit(work, _stopped_by(self._outdated))

    def outdate(self) -> None:
        """Drop the previews that have not been computed yet."""
        self._outdated.set()
        self._outdated = Event()

    def defer(self, function: Callable[[], object]) -> None:
        """Have the main thread call a function once it has finished what it is doing."""
        self._ready.put(function)
        if self._call_soon is not None:
            self._call_soon(self._hand_over)

    def wait(self, seconds: float | None = None) -> None:
        """Wait for the work so far, but no longer than `seconds`, and hand over what is ready."""
        futures.wait([self._last], seconds)
        self._hand_over()

    def _hand_over(self) -> None:
        while not self._ready.empty():
            try:
                self._ready.get()()
            except (ValueError, OSError) as error:  # such as an edit that cannot be saved
                self._on_error(error)
        self._on_batch()

    def _run(
        self, work: Callable[[Progress], Any], then: Callable[[Any], object], stop: Event
    ) -> None:
        try:
            self.defer(partial(then, work(_stopped_by(stop))))
        except Cancelled:
            pass
        except Exception as error:
            self.defer(partial(self._on_error, error))


def _stopped_by(event: Event) -> Progress:
    def progress(stage: str, done: int, total: int) -> None:
        if event.is_set():
            raise Cancelled

    return progress
