"""Score image search on real collections: mean average precision, with indexing speed.

A data set holds one folder of JPEG files for each group of matching images. Every image queries
all the others. Tools see a flat folder of hashed names, so neither names nor order give the groups
away. The tools "dinov2" and "ours-deep" need the `deep` extra, and "plain" the `benchmarks` one.
"""

import argparse
import hashlib
import shutil
import tempfile
from pathlib import Path

import cv2
import numpy as np
from measuring import timed
from scipy import fft

from napari_sleuth import build_index


def unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def by_similarity(similarity):
    return lambda query: [i for i in np.argsort(-similarity[query], kind="stable") if i != query]


def plain(files):
    """The usual script: OpenCV RootSIFT, faiss BOW and VLAD, GIST and HSV, averaged."""
    import faiss

    fy, fx = np.meshgrid(fft.fftfreq(128), fft.fftfreq(128), indexing="ij")
    radius, angle = np.hypot(fx, fy), np.arctan2(fy, fx)
    turns = [(angle + np.pi * o / 8 + np.pi) % (2 * np.pi) - np.pi for o in range(8)]
    gabors = np.float32(
        [
            np.exp(-3.5 * (radius * 1.85**s / 0.3 - 1) ** 2 - 2 * np.pi * turn**2)
            for s in range(4)
            for turn in turns
        ]
    )
    sift, local, hsv, gist = cv2.SIFT_create(1500), [], [], []
    for file in files:
        image = cv2.imread(str(file))
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        found = sift.detectAndCompute(grey, None)[1]
        local.append(unit(np.sqrt(np.zeros((1, 128), "f4") if found is None else found)))
        colours = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
        hsv.append(
            np.sqrt(
                cv2.calcHist(
                    [colours], [0, 1, 2], None, [20, 10, 5], [0, 180, 0, 256, 0, 256]
                ).ravel()
            )
        )
        small = np.log1p(cv2.resize(grey, (128, 128), interpolation=cv2.INTER_AREA).astype("f4"))
        small -= cv2.GaussianBlur(small, (0, 0), 6)
        small /= 0.2 + np.sqrt(cv2.GaussianBlur(small * small, (0, 0), 6))
        gist.append(
            np.abs(fft.ifft2(fft.fft2(small) * gabors))
            .reshape(32, 4, 32, 4, 32)
            .mean((2, 4))
            .ravel()
        )

    sample = np.random.default_rng(0).permutation(np.concatenate(local))[:100_000]
    words, cells = (
        faiss.Kmeans(128, 8192, niter=5, min_points_per_centroid=1),
        faiss.Kmeans(128, 64, niter=10),
    )
    words.train(sample)
    cells.train(sample)
    counts = np.float32([np.bincount(words.assign(x)[1], minlength=8192) for x in local])
    bow = np.sqrt(counts) * np.log(len(files) / (1 + (counts > 0).sum(0)))
    vlad = np.zeros((len(files), 64, 128), "f4")
    for residuals, x in zip(vlad, local, strict=True):
        nearest = cells.assign(x)[1]
        np.add.at(residuals, nearest, x - cells.centroids[nearest])
    features = map(
        unit, (bow, unit(vlad).reshape(len(files), -1), gist - np.mean(gist, 0), np.array(hsv))
    )
    return by_similarity(sum(f @ f.T for f in features))


def dinov2_vectors(files):
    import torch
    from PIL import Image
    from transformers import AutoModel

    model, vectors = AutoModel.from_pretrained("facebook/dinov2-small").eval(), []
    for start in range(0, len(files), 16):
        batch = [
            Image.open(f).convert("RGB").resize((224, 224), Image.BICUBIC)
            for f in files[start : start + 16]
        ]
        pixels = np.float32((np.stack(batch) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225))
        with torch.inference_mode():
            vectors.append(
                model(torch.from_numpy(pixels).permute(0, 3, 1, 2)).pooler_output.numpy()
            )
    return unit(np.concatenate(vectors))


def dinov2(files):
    """Nearest neighbours on DINOv2-small, as embedding-based search tools rank."""
    vectors = dinov2_vectors(files)
    return by_similarity(vectors @ vectors.T)


def ours(files, **options):
    index = build_index(files[0].parent, path=files[0].parent.parent / "index", **options)
    number = {file.name: i for i, file in enumerate(files)}
    return lambda query: [
        number[Path(p).name] for p in index.search(files[query], limit=len(files))["path"]
    ]


def ours_deep(files):
    return ours(files, features=("bow", "vlad", "gist", "hsv", "dinov2"))


TOOLS = {"plain": plain, "dinov2": dinov2, "ours": ours, "ours-deep": ours_deep}


def flatten(dataset, folder):
    """Copy a data set into a folder under hashed names. Return the files and their groups."""
    folder.mkdir()
    group_of = {}
    for source in dataset.glob("*/*.jpg"):
        name = hashlib.sha1(f"{source.parent.name}/{source.name}".encode()).hexdigest()[:12]
        group_of[Path(shutil.copy(source, folder / f"{name}.jpg"))] = source.parent.name
    files = sorted(group_of)
    return files, np.array([group_of[file] for file in files])


def average_precisions(search, groups):
    """Return the average precision in percent of each query that has a match."""
    precisions = []
    for query, group in enumerate(groups):
        if matches := (groups == group).sum() - 1:
            ranking = [i for i in dict.fromkeys(search(query)) if i != query]
            ranks = np.flatnonzero(groups[ranking] == group) + 1
            precisions.append(100 * (np.arange(1, len(ranks) + 1) / ranks).sum() / matches)
    return precisions


def evaluate(dataset, tool):
    """Return (mAP in percent, images indexed per second, seconds per query)."""
    with tempfile.TemporaryDirectory() as scratch:
        files, groups = flatten(dataset, Path(scratch, "images"))
        indexing, search = timed(tool, files)
        searching, precisions = timed(average_precisions, search, groups)
    return np.mean(precisions), len(files) / indexing, searching / len(precisions)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=["plain", "ours"])
    arguments = parser.parse_args()
    for dataset in arguments.datasets:
        for name in arguments.tools:
            mean_ap, rate, per_query = evaluate(dataset, TOOLS[name])
            print(
                f"{dataset.name:10} {name:10} mAP {mean_ap:6.2f}  index {rate:5.1f} images/s  "
                f"query {per_query * 1e3:6.1f} ms",
                flush=True,
            )
