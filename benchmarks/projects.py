"""Time a large project beside a small one, and reviewing an image of 1,000 objects.

    xvfb-run -a -s "-screen 0 1366x768x24" python benchmarks/projects.py [IMAGES]

The large project has 2,000 images unless IMAGES says otherwise, and needs 1 GB of disk. Images are
two-channel OME-TIFFs of 1024² pixels. The first two have 1,000 objects, and the others 500.
In the second, all are the user's own.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import Table, duration, in_new_process, peak_mb, timed

SIDE, PITCH, REPEATS = 1024, 32, 7


def write_project(folder, count):
    import numpy as np
    import shapely
    import tifffile

    from napari_sleuth import open_project
    from napari_sleuth.objects import Object, paint

    rng, centres = np.random.default_rng(0), np.mgrid[16:SIDE:PITCH, 16:SIDE:PITCH].reshape(2, -1).T
    discs = shapely.buffer(shapely.points(centres[:1000]), rng.uniform(9, 13, 1000), quad_segs=8)
    pixels = rng.poisson(100 + 900 * (paint(discs, (SIDE, SIDE)) > 0), (2, SIDE, SIDE))
    folder.mkdir()
    tifffile.imwrite(
        first := folder / "0000.ome.tif", pixels.astype("u2"), metadata={"axes": "CYX"}
    )
    for number in range(1, count):
        (folder / f"{number:04}.ome.tif").hardlink_to(first)
    objects = [Object(disc) for disc in discs[:3]]
    objects += [Object(disc, maker="finder", score=rng.uniform(0.5, 1)) for disc in discs[3:]]
    with open_project(folder) as project:
        for number, table in enumerate(project.objects.values()):
            own = map(Object, discs) if number == 1 else objects[: 500 if number else 1000]
            table.apply(table.plan(own))


def in_a_script(folder):
    from napari_sleuth import open_project

    def first_table():
        with open_project(folder) as project:
            return len(project.objects[next(iter(project.images))])

    return {
        "`open_project`": median(timed(open_project, folder)[0] for _ in range(REPEATS)),
        "The same, with the list and the first image's objects": median(
            timed(first_table)[0] for _ in range(REPEATS)
        ),
        "Count and rank every image": timed(open_project(folder).doubts)[0],
        "Measure and export every object": timed(open_project(folder).export, f"{folder}.csv")[0],
    }, peak_mb()


def in_the_window(folder):
    from cases.window import run_for, stage
    from qtpy.QtWidgets import QApplication

    import napari_sleuth as sleuth
    from napari_sleuth.viewer.project.session import Session

    viewer, times = stage("Project"), {}
    session = Session.of(viewer)

    def time(name, function, *arguments):
        run_for(200)
        seconds = timed(function, viewer, *arguments)[0]
        times.setdefault(name, []).append(seconds)
        drawn = seconds + timed(QApplication.processEvents)[0]
        times.setdefault(f"{name}, and draw", []).append(drawn)

    for _ in range(REPEATS):
        session.close()
        time("Open in the panel", sleuth.show_project, folder)
    sleuth.review(viewer)
    for repeat in range(REPEATS):
        time("Next image, of the user's own objects", sleuth.go_to_image, 1)
        time("Next image, of found objects", sleuth.go_to_image, -1)
        id = 100 + 10 * repeat
        row, column = session.table[id].geometry.centroid.coords[0]
        time("Split", sleuth.split_objects, [(row - 15, column), (row + 15, column)])
        time("Merge", sleuth.merge_objects, [id, session.table.last_id])
        time("Reject", sleuth.mark_objects, "wrong", [id + 1])
        time("Give a class", sleuth.classify_objects, "a", [id + 2])
        time("Undo", sleuth.undo)
    return {name: median(seconds) for name, seconds in times.items()}, peak_mb()


def main(count, scratch):
    os.environ["NAPARI_SLEUTH_DATA"] = str(scratch / "data")
    folders = {size: scratch / str(size) for size in (20, count)}
    for size, folder in folders.items():
        in_new_process(write_project, folder, size)
    table = Table({"Job": 54, "20 images": 0, f"{count:,} images": 0, "Ratio": 0})
    for where in (in_a_script, in_the_window):
        (small, least), (large, most) = (in_new_process(where, x) for x in folders.values())
        for name, seconds in small.items():
            table.add(
                name, duration(seconds), duration(large[name]), f"{large[name] / seconds:.1f}"
            )
        table.add("Peak memory", f"{least:,.0f} MB", f"{most:,.0f} MB", f"{most / least:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(int(sys.argv[1]) if sys.argv[1:] else 2000, Path(name))
