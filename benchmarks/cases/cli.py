"""The command line. Each run is a new process, so none is warm."""

import subprocess
import sys
from pathlib import Path

from . import fresh, outdated_index, plate_copy


def show_help(folder):
    return _command("--help")


def find(folder):
    return _command(
        "find", folder / "cells.finder", folder / "images", "-o", fresh(folder, "found")
    )


def train(folder):
    bank = fresh(folder, "bank.detectors")
    return _command("train", folder / "boxes.csv", folder / "images", "-o", bank)


def detect(folder):
    return _command("detect", folder / "bank.detectors", folder / "images")


def discover(folder):
    return _command("discover", folder / "images", "-o", fresh(folder, "bank.detectors"))


def run_project(folder):
    return _command("run", plate_copy(folder))


def export_project(folder):
    return _command("export", folder / "plate", "-o", fresh(folder, "a.csv"))


def index(folder):
    return _command("index", folder / "images", "-o", fresh(folder, "index"))


def update(folder):
    return _command("index", folder / "images", "-o", outdated_index(folder))


def query_new(folder):
    return _command("search", folder / "index", folder / "query.jpg")


def _command(*arguments):
    def act():
        program = Path(sys.executable).with_name("napari-sleuth")
        done = subprocess.run([program, *arguments], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)

    return act
