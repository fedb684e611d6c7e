"""Score sorting into classes from five examples of each, and time sorting anew after a label.

A data set is laid out as for retrieval.py. The score is the accuracy on the other images, over ten
draws of the examples. The tools "dinov2" and "ours-deep" need the `deep` extra.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measuring import median_ms, timed
from PIL import Image
from retrieval import dinov2_vectors, flatten
from skimage import feature, filters, measure
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from napari_sleuth import build_index, index_vectors
from napari_sleuth.retrieval.describing.cutouts import FEATURES

EXAMPLES, DRAWS = 5, 10
SHAPE = ("area", "perimeter", "eccentricity", "solidity", "extent")
AXES = ("axis_major_length", "axis_minor_length")
TEXTURE = ("contrast", "homogeneity", "energy", "correlation")


def learner(vectors, model):
    return lambda known: model.fit(vectors[list(known)], list(known.values())).predict(vectors)


def measurements(files):
    """A forest on the shape, colour and texture of the largest dark object."""
    rows = []
    for file in files:
        colour, grey = (np.array(Image.open(file).convert(mode)) for mode in ("RGB", "L"))
        regions = measure.regionprops(measure.label(grey <= filters.threshold_otsu(grey)))
        region = max(regions, key=lambda region: region.area)
        levels = grey[region.slice] // 8
        matrix = feature.graycomatrix(levels, (1, 3), (0, np.pi / 2), 32, normed=True)
        texture = [feature.graycoprops(matrix, name).mean(axis=1) for name in TEXTURE]
        inside = np.percentile(colour[tuple(region.coords.T)], (10, 50, 90), axis=0)
        darkest = np.percentile(colour, (5, 25), axis=(0, 1))
        rows.append(
            np.hstack([[region[name] for name in SHAPE + AXES], *inside, *texture, *darkest])
        )
    return learner(np.array(rows), RandomForestClassifier(200, random_state=0))


def dinov2(files):
    """A linear probe on DINOv2-small."""
    return learner(dinov2_vectors(files), LogisticRegression(alpha=0.01, max_iter=1000))


def ours(files, **options):
    index = build_index(files[0].parent, path=files[0].parent.parent / "index", **options)
    return lambda known: index.classify(known)["class"].to_numpy()


TOOLS = {"measurements": measurements, "dinov2": dinov2, "ours": ours}
TOOLS["ours-deep"] = partial(ours, features=("bow", "vlad", "gist", "hsv", "dinov2"))


def draw(rng, groups):
    """Return the class of a few items of each class, by their numbers."""
    members = [np.flatnonzero(groups == name) for name in np.unique(groups)]
    return {int(n): str(groups[n]) for own in members for n in rng.choice(own, EXAMPLES, False)}


def accuracy(dataset, tool):
    with tempfile.TemporaryDirectory() as scratch:
        files, groups = flatten(dataset, Path(scratch, "images"))
        classify, rng = tool(files), np.random.default_rng(0)
        draws = [draw(rng, groups) for _ in range(DRAWS)]
        return 100 * np.mean([np.delete(classify(x) == groups, list(x)).mean() for x in draws])


def speed(size):
    """Time eight classes of generated items, with as many features as objects have."""
    rng = np.random.default_rng(0)
    groups = rng.integers(8, size=size)
    noise = rng.standard_normal((len(FEATURES), size, 32), np.float32)
    vectors = rng.standard_normal((len(FEATURES), 8, 32), np.float32)[:, groups] + 4 * noise
    with tempfile.TemporaryDirectory() as scratch:
        index = index_vectors(dict(zip(FEATURES, vectors, strict=True)), path=scratch)
        first, table = timed(index.classify, draw(rng, groups))
        again = median_ms(index.classify, [draw(rng, groups) for _ in range(9)])
    right = np.mean(table["class"] == groups.astype(str))
    print(
        f"{size:7,} items: {again:.0f} ms after a label, {first:.1f} s at first; {right:.1%} right"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="*")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=["measurements", "ours"])
    parser.add_argument("--sizes", type=int, nargs="*", default=[], help="such as 10000 100000")
    arguments = parser.parse_args()
    for dataset in arguments.datasets:
        for name in arguments.tools:
            print(f"{dataset.name:10} {name:13} {accuracy(dataset, TOOLS[name]):6.2f}%", flush=True)
    for size in arguments.sizes:
        speed(size)
