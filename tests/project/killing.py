"""Kill a process that is editing a project, again and again, and check what it left."""

import os
import random
import signal
import sys
import time

import shapely

from napari_sleuth.objects import Object
from napari_sleuth.project import open_project

SIZE = 40


def edit_forever(folder, pipe):
    """Edit number n replaces all of the objects with others that lie at row n."""
    project = open_project(folder)
    project.store.claim()
    table = project.objects[next(iter(project.images))]
    while True:
        step = table.last_id // SIZE + 1
        new = [Object(shapely.Point(step, n).buffer(3)) for n in range(SIZE)]
        table.edit(new, [each.id for each in table])
        os.write(pipe, b".")


def saved_step(folder):
    with open_project(folder) as project:
        project.store.claim()
        assert project.store.rows("PRAGMA integrity_check") == [("ok",)]
        table = project.objects[next(iter(project.images))]
        rows = [round(each.geometry.centroid.x) for each in table]
        step = table.last_id // SIZE
        assert rows == [step] * (SIZE if step else 0)
        return step


def main(folder):
    step, mid_write = saved_step(folder), 0
    random.seed(0)
    for trial in range(100):
        reader, writer = os.pipe()
        if not (victim := os.fork()):
            edit_forever(folder, writer)
        os.close(writer)
        with os.fdopen(reader, "rb", buffering=0) as pipe:
            told = pipe.read(1) if trial % 5 else b""  # some die while they open it
            time.sleep(random.uniform(0, 0.02))
            os.kill(victim, signal.SIGKILL)
            os.waitpid(victim, 0)
            finished = len(told + pipe.readall())
        mid_write += any(name.endswith("-journal") for name in os.listdir(folder))  # noqa: PTH208
        before, step = step, saved_step(folder)
        assert step - before in (finished, finished + 1)
    assert mid_write
    print(f"{step} edits, and {mid_write} of 100 kills in the middle of a write")


if __name__ == "__main__":
    main(sys.argv[1])
