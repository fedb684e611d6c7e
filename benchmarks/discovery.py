"""Score patch discovery by how well its detectors describe scenes.

Usage: discovery.py DATASET [lda | svm] [hog | dinov2]

DATASET holds train/SCENE/*.jpg and test/SCENE/*.jpg. Discovery sees the shuffled training images
and no labels. Its 1,000 best detectors describe every image, and a linear SVM on those descriptions
names the scene of each test image.
"""

import sys
from pathlib import Path

import numpy as np
from measuring import peak_mb, timed
from PIL import Image
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from napari_sleuth import discover_patches
from napari_sleuth.parallel import parallel_map


def load(folder):
    files = np.random.default_rng(0).permutation(sorted(folder.glob("*/*.jpg")))
    return [np.array(Image.open(file).convert("L")) for file in files], [
        f.parent.name for f in files
    ]


def main(dataset, method="lda", features="hog"):
    train, train_scenes = load(Path(dataset, "train"))
    test, test_scenes = load(Path(dataset, "test"))
    seconds, detectors = timed(
        discover_patches, train, n_detectors=1000, method=method, features=features
    )
    print(f"{len(detectors)} detectors in {seconds:.0f} s, {peak_mb():.0f} MB", flush=True)
    with threadpool_limits(1):
        described = np.array(list(parallel_map(detectors.describe, train + test)))
    classifier = make_pipeline(StandardScaler(), Normalizer(), LinearSVC(C=3))
    classifier.fit(described[: len(train)], train_scenes)
    print(f"accuracy {classifier.score(described[len(train) :], test_scenes):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
