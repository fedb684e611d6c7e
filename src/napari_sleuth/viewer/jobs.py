"""Long actions: work on a thread that returns plain data, and a finish that changes the models."""

import sys
from collections.abc import Callable, Generator, Iterator
from concurrent import futures
from contextlib import contextmanager
from functools import wraps
from inspect import signature
from threading import Event, Lock, Thread
from typing import Any, NamedTuple, Protocol, cast

from ..progress import Cancelled, Progress, silent
from . import window

SWITCH_SECONDS = 0.0002
# Adding this many shapes to a layer is not felt as a pause.
SHAPES_A_STEP = 200

Steps = Generator[None, None, Any]


class Job(NamedTuple):
    """Work that builds and changes no layer, and what the main thread does with its result.

    A `finish` that has much to do is a generator, and yields wherever the window may be redrawn.
    """

    work: Callable[[Progress], Any]
    finish: Callable[[Any], Any]

    def run(self, progress: Progress = silent) -> Any:
        """Do it all on this thread, and return what `finish` returns."""
        steps = self.steps(self.work(progress))
        try:
            while True:
                next(steps)
        except StopIteration as end:
            return end.value

    def then(self, function: Callable[[Any], object]) -> Job:
        """Return the job with a last step, which is given its outcome."""

        def finish(result: Any) -> Steps:
            function(outcome := (yield from self.steps(result)))
            return outcome

        return Job(self.work, finish)

    def steps(self, result: Any) -> Steps:
        """Finish with the result of the work, a step at a time."""
        outcome = self.finish(result)
        return (yield from outcome) if isinstance(outcome, Generator) else outcome


class Task:
    """A job under way. Its work runs on a thread, and `advance` finishes it on the caller's.

    Attributes
    ----------
    state
        The last (stage, done, total) that the work reported.
    outcome, error
        What the finish returned, or what either half raised.
    """

    def __init__(self, job: Job) -> None:
        self.state = ("Starting", 0, 0)
        self.outcome: Any = None
        self.error: Exception | None = None
        self._job, self._cancelled, self._finished = job, Event(), False
        self._result: futures.Future = futures.Future()
        self._steps: Steps | None = None
        Thread(target=self._work, daemon=True).start()

    @property
    def worked(self) -> bool:
        """Whether the work is over."""
        return self._result.done()

    @property
    def finishing(self) -> bool:
        """Whether the finish has begun, and has more steps."""
        return self._steps is not None and not self._finished

    @property
    def ended(self) -> bool:
        """Whether it has finished, failed or been cancelled."""
        return self._finished or self._cancelled.is_set()

    def cancel(self) -> None:
        """Stop the work at its next report of progress. A finish that has begun goes on."""
        if self._steps is None and not self._finished:
            self._cancelled.set()

    def wait(self, seconds: float) -> None:
        """Sleep until the work is over, but no longer than this."""
        futures.wait([self._result], seconds)

    def advance(self) -> None:
        """Take one step of the finish, if the work is over."""
        if self.ended or not self.worked:
            return
        try:
            self._steps = self._steps or self._job.steps(self._result.result())
            next(self._steps)
        except StopIteration as end:
            self.outcome, self._finished = end.value, True
        except Exception as error:
            self.error, self._finished = error, True

    def result(self) -> Any:
        """Return what the work of an ended task returned, or raise why it did not finish."""
        if self._cancelled.is_set():
            raise Cancelled
        if self.error is not None:
            raise self.error
        return self._result.result()

    def _work(self) -> None:
        try:
            with yielding():
                self._result.set_result(self._job.work(self._report))
        except Exception as error:
            self._result.set_exception(error)

    def _report(self, stage: str, done: int, total: int) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        self.state = (stage, done, total)


class ConsoleLine[**Arguments](Protocol):
    """A function that does a job and returns its outcome. A panel starts ``.job(...)`` instead."""

    def job(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Job: ...
    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Any: ...


def console_line[**Arguments](job: Callable[Arguments, Job]) -> ConsoleLine[Arguments]:
    """Decorate a function that takes a viewer and returns a job, so that calling it does it."""

    @wraps(job)
    def line(*args: Any, **kwargs: Any) -> Any:
        return run(args[0] if args else kwargs["viewer"], job(*args, **kwargs))

    vars(line).update(job=job, __signature__=signature(job).replace(return_annotation=Any))
    return cast(ConsoleLine[Arguments], line)


def run(viewer: Any, job: Job) -> Any:
    """Do a job, and return its outcome. A viewer's window stays alive, and offers Cancel."""
    if not window.exists(viewer):
        return job.run()
    window.see_through(task := Task(job))
    task.result()
    return task.outcome


def counted(count: int, one: str, many: str = "") -> str:
    """Return a number with its noun, for the message that ends a job."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


_intervals: list[float] = []
_intervals_lock = Lock()


@contextmanager
def yielding() -> Iterator[None]:
    """Have busy threads hand the GIL over sooner, for as long as any job runs.

    Drawing a frame gives it up many times, and by default may wait 5 ms for it each time.
    """
    with _intervals_lock:
        _intervals.append(sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_SECONDS)
    try:
        yield
    finally:
        with _intervals_lock:
            sys.setswitchinterval(_intervals.pop())
