"""Score two kinds of search on data sets as in retrieval.py: with marks, and by a part of an image.

Marks: a simulated user marks the first five results right or wrong. mAP is given for the whole
list, and for the list without those five, where moving them gains nothing.

Parts: the query is the middle fifth of an image each way, turned at random and rescaled by 0.7 to
1.5. It is either cut from the turned image, or cut first and so has black corners. The score is how
often its own group comes first.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from retrieval import flatten

from napari_sleuth import build_index

MARKS = 5


def ranking(index, query, **options):
    return index.explain(query, len(index), **options).results.index.to_numpy()


def average_precision(is_match):
    ranks = np.flatnonzero(is_match) + 1
    return 100 * np.mean(np.arange(1, len(ranks) + 1) / ranks)


def marks(index, groups):
    whole, rest = [], []
    for query, group in enumerate(groups):
        before = ranking(index, query)
        marked, is_right = before[:MARKS], groups[before[:MARKS]] == group
        after = ranking(index, query, right=marked[is_right], wrong=marked[~is_right])
        if group in groups[before]:
            whole.append([average_precision(groups[one] == group) for one in (before, after)])
        if group in groups[before[MARKS:]]:
            unmarked = (one[~np.isin(one, marked)] for one in (before, after))
            rest.append([average_precision(groups[one] == group) for one in unmarked])
    for name, rows in (("whole list", whole), ("unmarked", rest)):
        before, after = np.mean(rows, 0) if rows else (np.nan, np.nan)
        yield f"marks, {name}: mAP {before:.1f} -> {after:.1f} ({len(rows)} queries)"


def cut_from_turned(picture, angle, scale):
    size = np.array(picture.size)
    warp = cv2.getRotationMatrix2D(size / 2, angle, scale)
    warp[:, 2] += size * scale / 10 - size / 2
    return cv2.warpAffine(np.array(picture), warp, np.round(size * scale / 5).astype(int).tolist())


def cut_first(picture, angle, scale):
    part = picture.crop([side * n // 5 for n in (2, 3) for side in picture.size])
    part = part.rotate(angle, Image.Resampling.BILINEAR, expand=True)
    return np.array(part.resize([round(side * scale) for side in part.size]))


def parts(index, files, groups):
    for cut in (cut_from_turned, cut_first):
        rng, rows = np.random.default_rng(1), []
        for file, group in zip(files, groups, strict=True):
            part = cut(Image.open(file).convert("RGB"), rng.uniform(0, 360), rng.uniform(0.7, 1.5))
            query = index.encode(part)
            first = [index.search(query, 1, inside=way)["path"][0] for way in (False, None)]
            strangers = any(groups[item] != group for item in query.found or ())
            rows.append([*(groups[index.number(path)] == group for path in first), strangers])
        plain, inside, false = np.mean(rows, 0)
        yield (
            f"parts, {cut.__name__}: {plain:.1%} without looking inside, {inside:.1%} with; "
            f"{false:.1%} of them also found in another group"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--parts", action="store_true", help="score parts, and not marks")
    arguments = parser.parse_args()
    for dataset in arguments.datasets:
        with tempfile.TemporaryDirectory() as scratch:
            files, groups = flatten(dataset, Path(scratch, "images"))
            index = build_index(files[0].parent, path=Path(scratch, "index"))
            for line in parts(index, files, groups) if arguments.parts else marks(index, groups):
                print(f"{dataset.name:10} {line}", flush=True)
