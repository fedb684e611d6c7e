"""Score "outline one, get them all" beside Otsu's threshold with a watershed.

Each image with at least ten objects gives three of its true outlines, drawn at random. The score is
the mean F1, at a mask IoU of 0.5, on the others. Data sets are laid out as for tracing.py.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import draw, feature, filters, measure, segmentation
from tracing import labelled_images

from napari_sleuth import outline_objects


def otsu_watershed(image, examples):
    """The usual recipe. It gets the objects' size and polarity from the examples."""
    grey = filters.gaussian(np.atleast_3d(image).mean(axis=2), 1)
    mask = grey > filters.threshold_otsu(grey)
    inverted = mask[examples > 0].mean() < 0.5 < mask.mean()
    mask = ndimage.binary_fill_holes(mask ^ inverted)
    depth = ndimage.distance_transform_edt(mask)
    radius = int(np.sqrt(np.count_nonzero(examples) / 3 / np.pi))
    peaks = feature.peak_local_max(
        filters.gaussian(depth, 1), max(radius, 2), labels=mask, exclude_border=False
    )
    markers = np.zeros(mask.shape, int)
    markers[tuple(peaks.T)] = np.arange(len(peaks)) + 1
    return segmentation.watershed(-depth, markers, mask=mask)


def ours(image, examples):
    masks = [np.pad(examples == label, 1) for label in np.unique(examples)[1:]]
    outlines = [max(measure.find_contours(mask), key=len) - 1 for mask in masks]
    return paint(outline_objects(image, outlines)["outline"], examples.shape)


def paint(outlines, shape):
    labels = np.zeros(shape, int)
    for label, outline in enumerate(outlines, 1):
        labels[draw.polygon(*outline.T, shape)] = label
    return labels


def f1(found, truth, given):
    common = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(common, (found.ravel(), truth.ravel()), 1)
    found_areas, true_areas = common.sum(axis=1), common.sum(axis=0)
    iou = common / np.maximum(found_areas[:, None] + true_areas - common, 1)
    counted = (found_areas > 0) & (common[:, given].sum(axis=1) <= found_areas / 2)
    wanted = true_areas > 0
    counted[0] = wanted[0] = wanted[given] = False
    return 2 * (iou[counted][:, wanted] > 0.5).sum() / (counted.sum() + wanted.sum())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for tool in (otsu_watershed, ours):
        rng, scores, start = np.random.default_rng(arguments.seed), [], time.perf_counter()
        for image, truth in labelled_images(arguments.dataset):
            if len(objects := np.unique(truth)[1:]) >= 10:
                given = rng.choice(objects, 3, replace=False)
                scores.append(f1(tool(image, truth * np.isin(truth, given)), truth, given))
        seconds = (time.perf_counter() - start) / len(scores)
        print(f"{tool.__name__:15} F1 {np.mean(scores):.3f}  {seconds:.2f} s an image", flush=True)
