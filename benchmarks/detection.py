"""Score box detectors on real images: average precision at IoU 0.5, and the time they take.

Usage: detection.py DATASET [TOOL ...]      TOOL: template, dlib, ours, ours-deep

DATASET holds images/ and boxes.csv (split, image, label, top, left, bottom, right). "5 boxes"
trains on the first five boxes of a label, and leaves the other objects in those images unboxed, as
a user would. The peers need the `benchmarks` extra. ours-deep runs only if it is named.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import timed
from PIL import Image

from napari_sleuth import train_detectors
from napari_sleuth.patches.boxes import BOX, around, centres, iou, sizes


def template(images, boxes):
    """Multi-Template-Matching, with up to ten of the boxes as templates."""
    from MTM import matchTemplates

    crops = [
        image[top:bottom, left:right]
        for image, own in zip(images, boxes, strict=True)
        for top, left, bottom, right in own
    ][:10]

    def detect(image):
        fitting = [("", crop) for crop in crops if np.less_equal(crop.shape, image.shape).all()]
        hits = (
            matchTemplates(fitting, image, score_threshold=0.2, maxOverlap=0.25) if fitting else []
        )
        return np.reshape([(y, x, y + h, x + w, score) for _, (x, y, w, h), score in hits], (-1, 5))

    return detect


def dlib(images, boxes):
    """dlib's HOG detector, given one aspect ratio and a window that the objects fill."""
    import dlib

    size = sizes(np.concatenate(boxes))
    aspect = np.median(size[:, 0] / size[:, 1])
    window = min(80 * 80, int(np.percentile(size.prod(1), 10)))
    rectangles = []
    for own in boxes:
        area = np.maximum(sizes(own).prod(1), window)
        corners = around(centres(own), np.sqrt(np.c_[area * aspect, area / aspect]))
        flipped = corners.round().astype(int)[:, [1, 0, 3, 2]]
        rectangles.append([dlib.rectangle(*box) for box in flipped.tolist()])
    options = dlib.simple_object_detector_training_options()
    options.C, options.num_threads, options.add_left_right_image_flips = 5, 2, True
    options.detection_window_size, options.upsample_limit = window, 0
    detector = dlib.train_simple_object_detector(images, rectangles, options)

    def detect(image):
        found, scores, _ = dlib.simple_object_detector.run_multiple([detector], image, 0, -1.0)
        corners = [(box.top(), box.left(), box.bottom(), box.right()) for box in found]
        return np.c_[np.reshape(corners, (-1, 4)), scores]

    return detect


def ours(images, boxes, features="hog"):
    detectors = train_detectors(images, boxes, features=features, warn=lambda _: None)
    return lambda image: detectors.detect(image, -np.inf, 100)[[*BOX, "score"]].to_numpy(float)


TOOLS = {
    "template": template,
    "dlib": dlib,
    "ours": ours,
    "ours-deep": partial(ours, features="dinov2"),
}


def average_precision(found, truth):
    """PASCAL VOC (2010 and later) AP; both arguments hold one array of boxes for each image."""
    outcomes = []
    for hits, boxes in zip(found, truth, strict=True):
        taken = set()
        for hit in hits[np.argsort(-hits[:, 4], kind="stable")]:
            overlap = iou(hit[:4], boxes)
            correct = overlap.max(initial=0) >= 0.5 and overlap.argmax() not in taken
            if correct:
                taken.add(overlap.argmax())
            outcomes.append((-hit[4], correct))
    correct = np.array([right for _, right in sorted(outcomes)], bool)
    precision = np.cumsum(correct) / np.arange(1, len(correct) + 1)
    return np.maximum.accumulate(precision[::-1])[::-1][correct].sum() / sum(map(len, truth))


def evaluate(dataset, tool, label, examples):
    """Return the AP, the seconds to train and the seconds for each test image."""
    table = pd.read_csv(dataset / "boxes.csv")

    def load(names, rows):
        images = [np.array(Image.open(dataset / "images" / name).convert("RGB")) for name in names]
        return images, [rows[rows.image == name][BOX].to_numpy() for name in names]

    train = table[(table.split == "train") & (table.label == label)][:examples]
    test = table[table.split == "test"]
    examples = load(train.image.unique(), train)
    images, truth = load(test.image.unique(), test[test.label == label])
    training, detect = timed(tool, *examples)
    detection, found = timed(list, map(detect, images))
    return average_precision(found, truth), training, detection / len(found)


def main(dataset, tools):
    for label in sorted(pd.read_csv(dataset / "boxes.csv").label.unique()):
        for examples in (5, None):
            for name in tools:
                try:
                    ap, training, each = evaluate(dataset, TOOLS[name], label, examples)
                    result = f"AP {ap:.3f}  train {training:6.1f} s  detect {each * 1e3:5.1f} ms"
                except (ImportError, RuntimeError) as error:
                    result = f"failed: {' '.join(str(error).split())[:70]}"
                print(f"{label:10} {examples or 'all':>3} boxes  {name:9} {result}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(TOOLS)[:3])
