"""Measuring one case, in a process that has done nothing else."""

import faulthandler
import resource
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name

from measuring import peak_mb, resident_mb, timed

MOST_REPEATS = 9
REPEAT_SECONDS = 0.5
LONG_SECONDS = 5
HUNG_SECONDS = 180


@dataclass
class Run:
    seconds: float
    stall: float | None
    count: int | None


@dataclass
class Figures:
    """`added` is the peak less the memory before the first action. Both are in MB."""

    cold: Run
    warm: Run | None
    peak: float
    added: float
    naparis_stall: float = 0
    peers: dict[str, float] = field(default_factory=dict)


def make_inputs(name, folder, size):
    resolve_name(f"cases.inputs:{name}")(folder, size)


def measure(interface, feature, folder, pause=None):
    """Return the figures of a case. It is not repeated if it is long, or has a `window.pause`."""
    repeat = pause is None
    if interface == "panel":
        resolve_name("cases.window").pause = pause
    faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)  # shows where, and fails the row
    case = partial(resolve_name(f"cases.{interface}:{feature}"), folder)
    watch = (
        resolve_name("cases.window:stalls") if interface == "panel" else partial(nullcontext, [])
    )
    action = case()
    before = resident_mb()
    cold = _run(action, watch)
    if interface == "cli":
        before, peak = 0, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    else:
        peak = peak_mb()
    figures = Figures(cold, None, peak, peak - before)
    if repeat and cold.seconds < LONG_SECONDS and interface != "cli":
        figures.warm = _typical(case, watch)
    if repeat and interface == "api":
        for name, peer in resolve_name("cases.peers:PEERS").get(feature, {}).items():
            with suppress(RuntimeError):  # dlib refuses boxes of varied shape
                figures.peers[name] = _typical(partial(peer, folder), watch).seconds
    if interface == "panel":
        figures.naparis_stall = resolve_name("cases.window:naparis_stall")()
        resolve_name("cases.window:the_viewer")().close()
    return figures


def _run(action, watch):
    with watch() as gaps:
        seconds, count = timed(action)
    return Run(seconds, max(gaps, default=None), count if isinstance(count, int) else None)


def _typical(case, watch):
    """Return the run of median length, among as many as there is time for."""
    runs, end = [], time.perf_counter() + REPEAT_SECONDS
    while not runs or (len(runs) < MOST_REPEATS and time.perf_counter() < end):
        runs.append(_run(case(), watch))
    return sorted(runs, key=lambda run: run.seconds)[(len(runs) - 1) // 2]
