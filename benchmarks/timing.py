"""Time every feature through the API, the panels and the command line, on generated inputs.

    xvfb-run -a -s "-screen 0 1366x768x24" python benchmarks/timing.py

Each row is a process of its own. It needs Linux, and the `benchmarks` extra for the peers.

  Cold   the first action of that process, with the imports that it sets off
  Warm   the median of its repeats; none for a command, or if the cold one took 5 s or more
  Peak   the memory of the whole process, up to the end of the first action
  Stall  the longest pause of the window's event loop, cold / warm, drawing included
  napari the pause when napari alone adds the layers that the action added
  Made   how many things the action found or made
  Peers  other tools on the same job, warm

The size "install" is the small one with no compiled kernels, as just after installation. A panel's
action then comes at once, and again after as long as a quick user takes to get to it. Notes flag a
stall 100 ms over napari's, and time or added memory that grows 1.3 times faster than the job.
"""

import argparse
import os
import sys
import tempfile
import traceback
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from cases.running import make_inputs, measure
from measuring import Table, duration, in_new_process, other_programs

INTERFACES = ("api", "panel", "cli")
SIZES = ("install", "small", "usual", "large")
LONGEST_STALL = 0.1
GROWTH = 1.3
# Below these, a ratio is mostly noise.
LEAST_SECONDS, LEAST_MB = 0.02, 20
# Bytecode and kernels are kept between runs, in one place so that any compiling shows.
COMPILED = Path(__file__).resolve().parents[1] / "build" / "timing"
COLUMNS = {"Feature": 12, "Through": 0, "Job": 30, "Cold": 7, "Warm": 7, "Peak": 8}
COLUMNS |= {"Stall": 15, "napari": 6, "Made": 5, "Peers": 29, "Notes": 0}


class Job(NamedTuple):
    """A function of cases/inputs.py, its unit, and how many of that make each size."""

    inputs: str
    unit: str
    small: int
    usual: int | None = None
    large: int | None = None


ONE_IMAGE = Job("mosaic", "cells", 100)
CELLS = Job("mosaic", "cells", 25, 100, 1024)
FILM = Job("film", "frames", 2, 10, 100)
BANK = Job("bank", "detectors", 20, 200, 2000)
PHOTOS = Job("photos", "photos", 25, 100, 1000)
PLATE = Job("plate", "images", 2, 20, 200)
NO_CLI = ("api", "panel")
FEATURES = {
    "Starting": {
        "repaint": (ONE_IMAGE, ["panel"]),
        "open_trace": (ONE_IMAGE, ["panel"]),
        "open_detect": (ONE_IMAGE, ["panel"]),
        "open_search": (ONE_IMAGE, ["panel"]),
        "show_help": (ONE_IMAGE._replace(unit=""), ["cli"]),
    },
    "Images": {
        "read_planes": (FILM._replace(inputs="film_file"), ["api"]),
        "show_image": (FILM._replace(inputs="film_file"), ["panel"]),
    },
    "Trace": {
        "first_wire": (CELLS, NO_CLI),
        "moves": (CELLS, NO_CLI),
        "outline_rest": (CELLS, NO_CLI),
        "retrain": (CELLS, NO_CLI),
        "find": (CELLS._replace(inputs="taught"), INTERFACES),
        "reject": (CELLS, ["panel"]),
        "split": (CELLS, ["panel"]),
        "carry": (FILM, ["panel"]),
        "link": (FILM, NO_CLI),
        "fill_labels": (CELLS, NO_CLI),
        "export": (CELLS, NO_CLI),
        "open_outlines": (CELLS, NO_CLI),
        "measure": (CELLS, NO_CLI),
    },
    "Projects": {
        "open_project": (PLATE, NO_CLI),
        "run_project": (PLATE, INTERFACES),
        "next_image": (PLATE._replace(inputs="searched_plate", large=None), ["panel"]),
        "export_project": (PLATE._replace(inputs="searched_plate"), INTERFACES),
    },
    "Detect": {
        "train": (Job("fields", "× 12 boxes", 1, 2, 20), INTERFACES),
        "detect": (Job("trained", "fields", 2, 10, 100), INTERFACES),
        "discover": (Job("fields", "fields", 12, 24, 240), INTERFACES),
        "save": (BANK, NO_CLI),
        "load": (BANK, NO_CLI),
    },
    "Search": {
        "index": (PHOTOS, INTERFACES),
        "update": (PHOTOS, INTERFACES),
        "query": (PHOTOS, NO_CLI),
        "query_new": (PHOTOS, ["api", "cli"]),
        "duplicates": (PHOTOS, NO_CLI),
        "look_inside": (PHOTOS, ["api"]),
        "sort": (PHOTOS, ["api"]),
    },
}
# The seconds that it takes to find an object, outline three, box a dozen, or choose a folder.
FIRST_ACTIONS = {"first_wire": 5, "outline_rest": 15, "train": 15, "index": 5}


def inputs(job, count, scratch):
    folder = scratch / f"{job.inputs}-{count}"
    if not folder.exists():
        folder.mkdir()
        os.environ["NUMBA_CACHE_DIR"] = str(COMPILED)
        in_new_process(make_inputs, job.inputs, folder, count)
    return folder


def figures_of(interface, feature, folder, pause):
    """Measure a case, and once more if it had to compile what a user has compiled already."""

    def compiled():
        return {place: Path(place).stat().st_mtime_ns for place, *_ in os.walk(COMPILED)}

    installed = pause is not None
    for _ in range(2):
        os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=folder) if installed else str(COMPILED)
        before = compiled()
        figures = in_new_process(measure, interface, feature, folder, pause)
        if compiled() == before:
            break
    return figures


def notes(figures, smaller, ratio):
    """Yield what is out of line. `smaller` holds the figures of a job `ratio` times smaller."""
    if any(stall > LONGEST_STALL + figures.naparis_stall for stall in stalls(figures)):
        yield "stalls"
    if smaller is None:
        return
    kind = "warm" if figures.warm and smaller.warm else "cold"
    then, now = (getattr(each, kind).seconds for each in (smaller, figures))
    if now > GROWTH * ratio * max(then, LEAST_SECONDS):
        yield f"time ×{now / then:.0f} for a job ×{ratio:.0f}"
    if figures.added > GROWTH * ratio * max(smaller.added, LEAST_MB):
        yield f"memory +{smaller.added:.0f} to +{figures.added:.0f} MB for a job ×{ratio:.0f}"


def stalls(figures):
    return [run.stall for run in (figures.cold, figures.warm) if run and run.stall]


def cells(figures):
    return (
        duration(figures.cold.seconds),
        duration(figures.warm.seconds) if figures.warm else "",
        f"{figures.peak:,.0f} MB",
        " / ".join(map(duration, stalls(figures))),
        duration(figures.naparis_stall) if figures.naparis_stall else "",
        "" if figures.cold.count is None else f"{figures.cold.count:,}",
        ", ".join(f"{name} {duration(seconds)}" for name, seconds in figures.peers.items()),
    )


def rows(feature, job, interface, sizes, scratch):
    """Yield the row of each size. A case that fails gets a row too."""
    smaller, fewer = None, 1
    cases = [(getattr(job, size), None) for size in sizes if size != "install"]
    if "install" in sizes and feature in FIRST_ACTIONS:
        pauses = (0, FIRST_ACTIONS[feature]) if interface == "panel" else (0,)
        cases[:0] = [(job.small, pause) for pause in pauses]
    for count, pause in cases:
        if count is None:
            continue
        installed = pause is not None
        label = f"{count:,} {job.unit}" + f", installed, {pause} s" * installed if job.unit else ""
        try:
            figures = figures_of(interface, feature, inputs(job, count, scratch), pause)
        except Exception:
            traceback.print_exc()
            yield feature, interface, label, *7 * [""], "failed"
            continue
        noted = "; ".join(notes(figures, smaller, count / fewer))
        yield feature, interface, label, *cells(figures), noted
        smaller, fewer = None if installed else figures, count


def tabulate(title, rows):
    """Print rows as they come, under a title if there are any, and return them."""
    printed = []
    for row in rows:
        if not printed:
            print(f"\n## {title}\n")
            table = Table(COLUMNS)
        table.add(*row)
        printed.append(row)
    return printed


def main(patterns, interfaces, sizes, scratch):
    os.environ["NAPARI_SLEUTH_CACHE"] = str(scratch / "cache")
    os.environ["NAPARI_SLEUTH_DATA"] = str(scratch / "data")
    os.environ["NAPARI_CONFIG"] = str(scratch / "napari.yaml")
    # pip compiles bytecode as it installs. Without any, imports take several times as long.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(COMPILED)
    flagged = []
    for section, features in FEATURES.items():
        chosen = [
            (feature, job, interface)
            for feature, (job, offered) in features.items()
            if any(fnmatch(feature, pattern) for pattern in patterns)
            for interface in offered
            if interface in interfaces
        ]
        found = (row for case in chosen for row in rows(*case, sizes, scratch))
        flagged += [row for row in tabulate(section, found) if row[-1]]
    tabulate("Out of line", flagged)
    return any(row[-1] == "failed" for row in flagged)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names = [name for features in FEATURES.values() for name in features]
    parser.add_argument(
        "features", nargs="*", default=["*"], help=f"or patterns: {', '.join(names)}"
    )
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--busy", type=int, default=0, help="keep so many other programs running")
    arguments = parser.parse_args()
    if unknown := [p for p in arguments.features if not any(fnmatch(n, p) for n in names)]:
        parser.error(f"no feature is called {unknown[0]}")
    if "panel" in arguments.interfaces and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        parser.error("the panels need a display: use xvfb-run, or --interfaces api cli")
    with tempfile.TemporaryDirectory() as folder, other_programs(arguments.busy):
        sizes = [size for size in SIZES if size in arguments.sizes]
        sys.exit(main(arguments.features, arguments.interfaces, sizes, Path(folder)))
