"""Count the clicks that a simulated user needs to outline real objects.

The cursor follows the true boundary. The user clicks at the farthest point where the wire and the
boundary still stay within TOLERANCE of each other, and looks PATIENCE pixels past a bad wire.
A data set is a folder with `images/`, and `labels/` of label images as PNG under the same names.
"""

import argparse
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.spatial import KDTree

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


def labelled_images(dataset):
    for file in sorted((dataset / "images").iterdir()):
        labels = Image.open(dataset / "labels" / f"{file.stem}.png")
        yield np.array(Image.open(file)), np.array(labels)


def boundary(mask):
    """Return the (row, column) pixels round a mask's largest part."""
    found, _ = cv2.findContours(mask.astype("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return max(found, key=len, default=np.empty((0, 2))).reshape(-1, 2)[:, ::-1]


def outlines(dataset):
    """Yield (image, closed outline) for the largest objects of each image."""
    for image, labels in labelled_images(dataset):
        areas = np.bincount(labels.ravel())[1:]
        for label in np.argsort(-areas, kind="stable")[:OBJECTS_PER_IMAGE] + 1:
            if len(outline := boundary(labels == label)) >= SHORTEST_OUTLINE:
                yield image, np.vstack([outline, outline[:1]])


def follows(wire, arc):
    return max(KDTree(arc).query(wire)[0].max(), KDTree(wire).query(arc)[0].max()) <= TOLERANCE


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("tools", nargs="*", default=TOOLS, help=", ".join(TOOLS))
    arguments = parser.parse_args()
    for name in arguments.tools:
        clicks = [count_clicks(TOOLS[name](im), line) for im, line in outlines(arguments.dataset)]
        print(f"{name:10} {np.mean(clicks):6.2f} clicks per object", flush=True)
