"""Long actions, split into what may run in the background and what changes layers."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple

from ..progress import Progress, silent

# Adding this many shapes to a layer is not felt as a pause.
SHAPES_A_STEP = 200

Steps = Generator[None, None, Any]


class Job(NamedTuple):
    """Work that touches none of the viewer's layers, and what the main thread does with its result.

    A `finish` that has much to do is a generator, and yields wherever the window may be redrawn.
    """

    work: Callable[[Progress], Any]
    finish: Callable[[Any], Any]

    def run(self, progress: Progress = silent) -> Any:
        """Do it all on this thread, and return what `finish` returns."""
        outcome = self.finish(self.work(progress))
        try:
            while isinstance(outcome, Generator):
                next(outcome)
        except StopIteration as end:
            return end.value
        return outcome


def some(count: int, one: str, many: str = "") -> str:
    """Return a number with its noun, for the message that ends a job."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"
