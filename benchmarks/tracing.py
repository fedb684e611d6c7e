"""Count the clicks that a simulated user needs to outline real objects.

The cursor follows the true boundary. The user clicks at the farthest point where the wire and the
boundary still stay within TOLERANCE of each other, and looks PATIENCE pixels past a bad wire.
A data set is a folder with `images/`, and `labels/` of label images as PNG under the same names.
Of a folder of data sets, the first three images of each are used. The tool "taught" is told of the
objects of the same image that have been outlined before.
"""

import argparse
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image
from scipy.spatial.distance import cdist

from napari_sleuth import LiveWire

TOLERANCE = 2.0
STEP = 3
PATIENCE = 45
OBJECTS_PER_IMAGE = 5
SHORTEST_OUTLINE = 60


class Polygon:
    """napari's polygon tool: straight lines."""

    def __init__(self, image):
        pass

    def anchor(self, point):
        self.seed = np.array(point)

    def path_to(self, point):
        return np.linspace(self.seed, point, np.abs(self.seed - point).max() + 1)


class OpenCV:
    """IntelligentScissorsMB, with its own defaults or with the settings that CVAT ships."""

    def __init__(self, image, cvat=False):
        if image.dtype != np.uint8:  # it takes 8-bit grey or colour only
            low, high = np.percentile(image, (0.1, 99.9), axis=(0, 1))
            image = (255 * ((image - low) / (high - low)).clip(0, 1)).astype("u1")
            image = image[..., [0, 0, -1]] if image.ndim == 3 else image
        self.scissors = cv2.segmentation.IntelligentScissorsMB()
        if cvat:
            self.scissors.setEdgeFeatureCannyParameters(32, 100)
            self.scissors.setGradientMagnitudeMaxLimit(200)
        self.scissors.applyImage(image[..., ::-1].copy() if image.ndim == 3 else image)

    def anchor(self, point):
        self.scissors.buildMap(point[::-1])

    def path_to(self, point):
        return self.scissors.getContour(point[::-1]).reshape(-1, 2)[:, ::-1]


TOOLS = {
    "polygon": Polygon,
    "opencv": OpenCV,
    "cvat": partial(OpenCV, cvat=True),
    "published": partial(LiveWire, costs="published"),
    "untrained": partial(LiveWire, training=False),
    "ours": LiveWire,
}


def labelled_images(dataset, most=None):
    for file in sorted((dataset / "images").iterdir())[:most]:
        image = tifffile.imread(file) if file.suffix == ".tif" else np.array(Image.open(file))
        yield image, np.array(Image.open(dataset / "labels" / f"{file.stem}.png"))


def boundary(mask):
    """Return the (row, column) pixels round a mask's largest part."""
    found, _ = cv2.findContours(mask.astype("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return max(found, key=len, default=np.empty((0, 2))).reshape(-1, 2)[:, ::-1]


def outlines(dataset, images=None):
    """Yield (image, closed outline) for the largest objects of each image."""
    for image, labels in labelled_images(dataset, images):
        areas = np.bincount(labels.ravel())[1:]
        for label in np.argsort(-areas, kind="stable")[:OBJECTS_PER_IMAGE] + 1:
            if len(outline := boundary(labels == label)) >= SHORTEST_OUTLINE:
                yield image, np.vstack([outline, outline[:1]])


def follows(wire, arc):
    near = cdist(wire, arc) <= TOLERANCE
    return near.any(axis=0).all() and near.any(axis=1).all()


def count_clicks(tool, outline):
    points = [tuple(point) for point in outline.tolist()]
    last, start, clicks = len(points) - 1, 0, 0
    while start < last:
        tool.anchor(points[start])
        clicks += 1
        best = min(start + STEP, last)
        for end in [*range(best + STEP, last, STEP), last]:
            if end - best > PATIENCE:
                break
            if follows(tool.path_to(points[end]), outline[start : end + 1]):
                best = end
        start = best
    return clicks


def mean_clicks(dataset, name, images):
    clicks, finished, last = [], [], None
    for image, outline in outlines(dataset, images):
        finished, last = finished if image is last else [], image
        tool = LiveWire(image, examples=finished) if name == "taught" else TOOLS[name](image)
        clicks.append(count_clicks(tool, outline))
        finished.append(outline)
    return np.mean(clicks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    names = [*TOOLS, "taught"]
    parser.add_argument("tools", nargs="*", default=names, help=", ".join(names))
    arguments = parser.parse_args()
    single = (arguments.folder / "images").is_dir()
    for dataset in [arguments.folder] if single else sorted(arguments.folder.iterdir()):
        for name in arguments.tools:
            clicks = mean_clicks(dataset, name, None if single else 3)
            print(f"{dataset.name:16} {name:10} {clicks:6.2f} clicks per object", flush=True)
