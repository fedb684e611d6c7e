"""Time searches among many generated vectors, and updates of an index of real images.

Each index is searched in a new process, whose memory is that of a user who opens it.
The peer is an exact NumPy scan of the same four features, held in memory as float32.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measuring import in_new_process, median_ms, resident_mb, timed
from retrieval import flatten, unit

from napari_sleuth import build_index, open_index
from napari_sleuth.retrieval import index_vectors

FEATURES = "abcd"
GROUP = 10
QUERIES = 200


def exact_scan(tables, query, limit=20):
    scores = sum(table @ query[name] for name, table in tables.items())
    best = np.argpartition(-scores, limit)[:limit]
    return best[np.argsort(-scores[best])]


def generated(size, dimensions):
    """Return each feature's vectors: item i is a noisy view of group i modulo size / GROUP."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((len(FEATURES), size + QUERIES, dimensions), np.float32)
    centres = rng.standard_normal((len(FEATURES), size // GROUP, dimensions), np.float32)
    noise += centres[:, np.arange(size + QUERIES) % (size // GROUP)]
    return dict(zip(FEATURES, unit(noise), strict=True))


def search_saved(path, outside):
    """Return the times from inside and outside, the share of matches found, and the memory."""
    index = open_index(path)
    inside = median_ms(index.search, range(0, len(index), len(index) // QUERIES))
    found = [index.search(query, GROUP)["path"].astype(int) for query in outside]
    recall = np.mean([hits % (len(index) // GROUP) == n for n, hits in enumerate(found)])
    return inside, median_ms(index.search, outside), recall, resident_mb()


def searches(size, dimensions, scratch):
    vectors = generated(size, dimensions)
    tables = {name: table[:size] for name, table in vectors.items()}
    outside = [{name: vectors[name][size + n] for name in FEATURES} for n in range(QUERIES)]
    build, index = timed(index_vectors, tables, path=scratch / str(size))
    built = resident_mb()
    inside_ms, outside_ms, recall, memory = in_new_process(search_saved, index.path, outside)
    scan_ms = median_ms(partial(exact_scan, tables), outside)
    print(
        f"{size:7,} items: top 20 in {inside_ms:.2f} ms (indexed), {outside_ms:.2f} ms (new), "
        f"{scan_ms:.2f} ms (exact scan); {recall:.1%} of the matches found; "
        f"{memory:.0f} MB searching, {built:.0f} MB after a build of {build:.0f} s",
        flush=True,
    )


def update(dataset, scratch):
    files, _ = flatten(dataset, scratch / "images")
    late = files[:: len(files) // round(len(files) / 101)][: round(len(files) / 101)]
    for file in late:
        file.rename(file.with_suffix(".later"))
    build_index(np.random.default_rng(0).random((40, 64, 64)), path=scratch / "warm")
    build, _ = timed(build_index, files[0].parent, path=scratch / "index")
    for file in late:
        file.with_suffix(".later").rename(file)
    again, _ = timed(build_index, files[0].parent, path=scratch / "index")
    print(
        f"{dataset.name}: {len(files) - len(late)} images in {build:.2f} s, "
        f"{len(late)} more in {again:.3f} s ({again / build:.1%})",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="*", help="folders as in retrieval.py")
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--dimensions", type=int, default=128)
    arguments = parser.parse_args()
    for dataset in arguments.datasets:
        with tempfile.TemporaryDirectory() as folder:
            update(dataset, Path(folder))
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            searches(size, arguments.dimensions, Path(folder))
