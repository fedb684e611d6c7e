"""Show what each feature and each step of re-ranking adds.

A folder is a data set as in retrieval.py, scored by mAP. A .mat file has distances in `Diff` and
groups in `labels`, and is scored by the bullseye at 15.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from retrieval import average_precisions, by_similarity, flatten
from scipy import io, sparse

from napari_sleuth import build_index, rerank
from napari_sleuth.retrieval import PublishedMethod

NEIGHBOURS = (2, 4, 8)


def bullseye(scores, labels, top=15):
    """Percent of each item's group, itself included, among its `top` best scores."""
    nearest = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    return 100 * (labels[nearest] == labels[:, None]).sum() / (labels == labels[:, None]).sum()


def mean_ap(scores, groups):
    return np.mean(average_precisions(by_similarity(scores), groups))


def reranked(distances, score):
    """Yield the scores of the published method, the default, and the default with noise added."""
    for k in NEIGHBOURS:
        yield f"published, K = {k}", score(rerank(distances, method=PublishedMethod(k)))
    yield "default", score(rerank(distances))
    noise = np.random.default_rng(0).normal(size=(len(distances[0]), 32))
    noise /= np.linalg.norm(noise, axis=1, keepdims=True)
    yield "default, with a random feature", score(rerank([*distances, 1 - noise @ noise.T]))


def images(dataset):
    with tempfile.TemporaryDirectory() as scratch:
        files, groups = flatten(dataset, Path(scratch, "images"))
        index = build_index(files[0].parent, path=Path(scratch, "index"))
        score, distances = partial(mean_ap, groups=groups), []
        for name in index.features:
            cosines = index.vectors(name) @ index.vectors(name).T
            distances.append(1 - (cosines.toarray() if sparse.issparse(cosines) else cosines))
            yield name, score(-distances[-1])
        yield "mean of the cosines", score(-sum(distances))
        number = {path: n for n, path in enumerate(index.paths)}
        plain = [
            index.search(n, len(files), rerank=False)["path"].map(number) for n in number.values()
        ]
        yield "equal weights (rerank=False)", np.mean(average_precisions(plain.__getitem__, groups))
    yield from reranked(distances, score)


def matrix(file):
    content = io.loadmat(file)
    distances, score = (
        content["Diff"].astype(float),
        partial(bullseye, labels=content["labels"].ravel()),
    )
    yield "as given", score(-distances)
    yield from reranked([distances], score)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+")
    for source in parser.parse_args().sources:
        for step, figure in images(source) if source.is_dir() else matrix(source):
            print(f"{source.stem:10} {step:32} {figure:6.2f}", flush=True)
