"""Detect in, and index the tiles of, generated pyramidal TIFF slides.

Each job is a process of its own, whose kernels are compiled already. The targets are a peak under
2 GB, and a time that is linear in the area. A planted cell is found by a hit with an IoU of 0.5.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from measuring import Table, duration, in_new_process, peak_mb, timed
from planted import boxes_of, draw, scatter
from scipy.spatial import KDTree

import napari_sleuth as sleuth
from napari_sleuth.images import tiles

CHUNK = 512
PITCH = 250
SHRINK = 4
EXAMPLES = 10
WARM_UP_SIDE = 1500


def write_slide(file, side):
    """Write JPEG tiles one at a time, at full size and smaller. Return the planted boxes."""
    outlines = scatter(side // PITCH, side // PITCH, PITCH, seed=side)
    with tifffile.TiffWriter(file, bigtiff=True) as slide:
        for shrink, level in ((1, {"subifds": 1}), (SHRINK, {"subfiletype": 1})):
            shape, shrunk = (side // shrink,) * 2, outlines / shrink
            chunks = (
                draw(shrunk, (CHUNK, CHUNK), (rows.start, columns.start))
                for rows, columns in tiles(shape, CHUNK)
            )
            form = {"shape": (*shape, 3), "dtype": np.uint8, "tile": (CHUNK, CHUNK)}
            codec = {"compression": "jpeg", "compressionargs": {"level": 70}}
            slide.write(chunks, buffersize=2**24, **form, **codec, **level)
    return boxes_of(outlines)


def detect(file, planted):
    from napari_sleuth.patches.boxes import BOX, centres, iou

    bank = sleuth.load_detectors(file.with_name("cells.detectors"))
    seconds, hits = timed(bank.detect, file)
    hits = hits[list(BOX)].to_numpy()
    nearest = KDTree(centres(planted)).query(centres(hits))[1]
    found = {n for n, hit in zip(nearest, hits, strict=True) if iou(hit, planted[[n]]).max() >= 0.5}
    recall = f"{len(found) / len(planted):.1%} of {len(planted):,} cells"
    return seconds, peak_mb(), f"{recall}, {len(hits) - len(found):,} false hits"


def index(file, planted):
    from napari_sleuth.retrieval import build_index
    from napari_sleuth.retrieval.collection import from_tiles

    path = file.with_suffix(".index")
    seconds, built = timed(lambda: build_index(from_tiles("slide", file, CHUNK), path=path))
    return seconds, peak_mb(), f"{len(built):,} tiles"


JOBS = {"detect": detect, "index": index}


def prepare(folder, jobs):
    """Train on a small slide of other cells, and run the jobs on it to compile their kernels."""
    planted = write_slide(file := folder / "warm-up.tif", WARM_UP_SIDE)
    sleuth.train_detectors([file], [planted[:EXAMPLES]]).save(folder / "cells.detectors")
    for job in jobs:
        JOBS[job](file, planted)


def main(sides, jobs, folder):
    in_new_process(prepare, folder, jobs)
    table = Table(
        {"Job": 6, "Slide": 7, "File": 6, "Time": 7, "A megapixel": 0, "Peak": 8, "Made": 40}
    )
    for side in sides:
        planted = write_slide(file := folder / f"{side}.tif", side)
        for job in jobs:
            seconds, peak, made = in_new_process(JOBS[job], file, planted)
            slide = f"{side:,}²", f"{file.stat().st_size / 2**20:.0f} MB"
            times = duration(seconds), duration(1e6 * seconds / side**2)
            table.add(job, *slide, *times, f"{peak:,.0f} MB", made)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[9_500, 30_000])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.sides, arguments.jobs, Path(scratch))
