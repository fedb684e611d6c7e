"""Score what a user gets with no slider touched: the hits at a detector's default threshold.

Usage: counting.py DATASET...      as for detection.py, or as for objects.py

Five boxes of a label are drawn at random from the training split, five times over, as users do not
pick typical ones. The figures are means over the draws: F1 at IoU 0.5 on the test split, and the
best F1 that any threshold would have given. In a set of label images, three objects of each of four
images are boxed, and the score is on the others.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from objects import IMAGES, examples, shuffled
from PIL import Image
from skimage.measure import regionprops

from napari_sleuth import train_detectors
from napari_sleuth.patches.boxes import BOX, centres, iou

DRAWS = 5


def first_matches(hits, boxes):
    """Say whether each hit, best first, is the first to match a true box."""
    overlap = np.c_[np.full(len(hits), 0.5 - 1e-9), iou(hits[:, None], boxes)]
    matched = overlap.argmax(1)
    return (matched > 0) & ~pd.Series(matched).duplicated().to_numpy()


def evaluate(dataset, table, label, draw):
    """Return the F1 at the default threshold, and the best F1."""

    def load(names, rows):
        images = [np.array(Image.open(dataset / "images" / name).convert("RGB")) for name in names]
        return images, [rows[rows.image == name][BOX].to_numpy() for name in names]

    test, own = table[table.split == "test"], table[table.label == label]
    given = own[own.split == "train"].sample(5, random_state=draw)
    detectors = train_detectors(*load(given.image.unique(), given))
    images, truth = load(test.image.unique(), own[own.split == "test"])
    found = [detectors.detect(image, -np.inf, 100) for image in images]
    return f1_scores(found, truth)


def f1_scores(found, truth):
    right = [first_matches(h[BOX].to_numpy(), t) for h, t in zip(found, truth, strict=True)]
    scores = pd.concat(found).score.to_numpy()
    matches = np.cumsum(np.concatenate(right)[np.argsort(-scores, kind="stable")])
    f1 = np.r_[0, 2 * matches / (np.arange(1, len(scores) + 1) + sum(map(len, truth)))]
    return f1[np.count_nonzero(scores >= 0.5)], f1.max()


def within_images(dataset):
    """Yield the same two scores for each image of a set of label images."""
    rng = np.random.default_rng(1)
    for image, labels, roi in shuffled(dataset)[:IMAGES]:
        given = examples(labels, rng)
        boxes, truth = (np.array([x.bbox for x in regionprops(y)]) for y in (given, labels - given))
        hits = train_detectors([image], [boxes]).detect(image, -np.inf, 3 * len(truth) + 100)
        corners = hits[BOX].to_numpy()
        is_new = iou(corners[:, None], boxes).max(1) < 0.5
        yield f1_scores([hits[is_new & roi[*centres(corners).astype(int).T]]], [truth])


def main(dataset):
    if (dataset / "labels").is_dir():
        runs = {dataset.name: within_images(dataset)}
    else:
        table = pd.read_csv(dataset / "boxes.csv")
        runs = {x: map(partial(evaluate, dataset, table, x), range(DRAWS)) for x in {*table.label}}
    for name in sorted(runs):
        default, best = np.mean([*runs[name]], axis=0)
        print(f"{name:12} F1 {default:.3f}  best F1 {best:.3f}", flush=True)


if __name__ == "__main__":
    for each in sys.argv[1:]:
        main(Path(each))
