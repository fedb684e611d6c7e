"""Timers, memory probes and tables. Memory is read from /proc, so it needs Linux.

This imports no numerical library, so that a new process is still cold after importing it.
"""

import multiprocessing
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median


def timed(function, *arguments, **options):
    """Return the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def median_ms(function, items):
    """Return the median milliseconds of a call with each item."""
    return 1e3 * median(timed(function, item)[0] for item in items)


def resident_mb():
    return _status("VmRSS")


def peak_mb():
    """Return this process's peak. That of `resource.getrusage` starts from its parent's."""
    return _status("VmHWM")


def _status(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def in_new_process(function, *arguments):
    """Return the result of a call in a new interpreter, which imports the main script again."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def other_programs(count):
    """Keep so many processes busy."""
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for other in others:
            other.kill()
            other.wait()


def duration(seconds):
    if seconds >= 0.9995:
        return f"{seconds:,.1f} s"
    return f"{1e3 * seconds:.{3 if seconds >= 0.0995 else 2}g} ms"


class Table:
    """A Markdown table that is printed a row at a time. `columns` maps each title to a width."""

    def __init__(self, columns):
        self.widths = [max(len(title), width) for title, width in columns.items()]
        self.add(*columns)
        self.add(*("-" * width for width in self.widths))

    def add(self, *cells):
        padded = (f"{cell:{width}}" for cell, width in zip(cells, self.widths, strict=True))
        print(f"| {' | '.join(padded)} |", flush=True)
