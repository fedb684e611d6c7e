"""Score linking beside matching by overlap, on real and on generated films and volumes.

The true outlines of every plane are given without their identities. The link error is 1 less the F1
of the links between neighbouring planes, on all planes and with two planes in three left out.
FOLDER has `timelapse/` and `volume/`, each with `images/` and `labels/` of TIFF stacks.
"""

import argparse
import time
from itertools import pairwise
from pathlib import Path

import generated_stacks as generated
import numpy as np
import tifffile
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from napari_sleuth import link_labels

SEEDS = range(1000, 1020)  # none of which anything was tuned on


def common(first, second):
    return sparse.coo_array((np.ones(first.size), (first.ravel(), second.ravel()))).toarray()


def overlap(planes, image, axis):
    """Match each plane to the last by IoU, as Cellpose's stitching and TrackMate can."""
    linked, most = [planes[0]], planes[0].max()
    for plane in planes[1:]:
        table = common(linked[-1], plane)
        iou = (table / np.maximum(table.sum(0) + table.sum(1)[:, None] - table, 1))[1:, 1:]
        names = np.append(0, most + 1 + np.arange(plane.max()))
        for before, after in zip(*linear_sum_assignment(-iou), strict=True):
            if iou[before, after] > 0.25:
                names[after + 1] = before + 1
        linked.append(names[plane])
        most = max(most, linked[-1].max())
    return np.array(linked)


def links(planes, linked):
    """Return the (plane, object, object of the next plane) that share an identity."""
    owners = [
        dict(zip(b[a > 0].tolist(), a[a > 0].tolist(), strict=True))
        for a, b in zip(planes, linked, strict=True)
    ]
    return {(at, a[n], b[n]) for at, (a, b) in enumerate(pairwise(owners)) for n in a.keys() & b}


def link_error(tool, image, truth, axis, step):
    planes, truth = generated.as_found(truth[::step], np.random.default_rng(0))
    found, true = links(planes, tool(planes, image[::step], axis)), links(planes, truth)
    return 1 - 2 * len(found & true) / (len(found) + len(true))


def whole_f1(tool, image, truth, axis):
    """Return the F1 of whole objects at an IoU of 0.5, from ragged outlines with a tenth missed."""
    planes, truth = generated.as_found(truth, np.random.default_rng(0), missed=0.1, ragged=0.7)
    table = common(tool(planes, image, axis), truth)[1:, 1:]
    found, true = table.sum(axis=1), table.sum(axis=0)
    matches = (table > 0.5 * (found[:, None] + true - table)).sum()
    return 2 * matches / (np.count_nonzero(found) + np.count_nonzero(true))


def cases(folder, seeds):
    for file in sorted(folder.glob("*/images/*.tif")) if folder else ():
        truth = tifffile.imread(file.parent.with_name("labels") / file.name).astype(int)
        yield (
            file.stem,
            "z" if file.parts[-3] == "volume" else "t",
            [(tifffile.imread(file), truth)],
        )
    yield "generated films", "t", [generated.film(seed)[:2] for seed in seeds]
    yield "generated volumes", "z", [generated.volume(seed)[:2] for seed in seeds]


def accuracy(folder):
    print(f"{'':30}link error  one in three  whole F1")
    for name, axis, stacks in cases(folder, SEEDS):
        for tool in (overlap, link_labels):
            errors = [
                np.mean([link_error(tool, *x, axis, step) for x in stacks]) for step in (1, 3)
            ]
            whole = np.mean([whole_f1(tool, *x, axis) for x in stacks])
            print(f"{name:18}{tool.__name__:12}{errors[0]:10.4f}{errors[1]:14.4f}{whole:10.3f}")


def growth():
    for axis, (image, truth, _) in (("t", generated.film(0)), ("z", generated.volume(1, 12, 256))):
        there_and_back = np.resize([*range(12), *range(10, 0, -1)], 120)
        apart = truth.max() * np.arange(10).repeat(256) * np.tile(truth > 0, 10)
        jobs = {
            "once": (truth, image),
            "10× the planes": (truth[there_and_back], image[there_and_back]),
            "10× the objects": (np.tile(truth, 10) + apart, np.tile(image, 10)),
        }
        for name, job in jobs.items():
            print(f"{axis} {name:16}", end="")
            for tool in (overlap, link_labels, link_labels):
                start = time.perf_counter()
                tool(*job, axis)
                taken = time.perf_counter() - start
                print(f"  {tool.__name__} {taken:6.3f} s", end="")
            print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--speed", action="store_true", help="time larger and larger stacks")
    arguments = parser.parse_args()
    growth() if arguments.speed else accuracy(arguments.folder)
