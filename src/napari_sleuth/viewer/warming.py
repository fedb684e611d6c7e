"""Getting done early, and out of the user's way, what makes the first use of a tool slow."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from queue import SimpleQueue
from threading import Thread

import numpy as np
from napari.layers import Image, Shapes

from ..kernels import start_compiling
from .jobs import yielding

_started: dict[str, Future] = {}


@cache
def load_units() -> None:
    """Make a first layer, which reads the table of units. Two threads must not do so at once."""
    Image(np.zeros((2, 2)))


def shapes_compiled() -> Future:
    """Make a first Shapes layer in the background, since napari then compiles for seconds."""
    load_units()
    return warm(Shapes, "shapes")


def prepare_kernels(*modules: str) -> None:
    """Have the kernels of some modules compiled or loaded in the background, in that order."""
    if (name := " ".join(modules)) not in _started:
        warm(start_compiling(modules), name)


def warm(work: Callable[[], object], name: str) -> Future:
    """Do some work once in this process, in the background, after what was asked for before."""
    if name not in _started:
        _started[name] = Future()
        _queue().put((work, _started[name]))
    return _started[name]


@cache
def _queue() -> SimpleQueue:
    queue: SimpleQueue = SimpleQueue()

    def serve() -> None:
        while True:
            work, outcome = queue.get()
            try:
                with yielding():
                    outcome.set_result(work())
            except Exception as error:  # its first real use will say what is wrong
                outcome.set_exception(error)

    # Not a pool, whose queue would be worked off before Python could exit.
    Thread(target=serve, name="warming", daemon=True).start()
    return queue
