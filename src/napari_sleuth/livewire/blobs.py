"""Where objects may be, going by colour alone."""

import cv2
import numpy as np
from scipy import ndimage
from skimage import measure, segmentation

from .bands import Ellipse

# Where to cut, from the value outside the examples, 0, to the value on their boundary, 1.
CUTS = (0.55, 1, 1.8)
LARGEST = 25  # in areas of an example


def blobs(insideness: np.ndarray, outer: float, edge: float, radius: float) -> list[Ellipse]:
    """Threshold at several levels, and split what touches at its waists by a watershed."""
    smooth = cv2.GaussianBlur(insideness, (0, 0), max(radius / 12, 0.8))
    neighbourhood = np.ones((2 * max(int(radius / 2), 2) + 1,) * 2, np.uint8)
    masks = [smooth > outer + cut * (edge - outer) for cut in CUTS]
    # No one threshold suits an unevenly lit image, but one above the local background does.
    wide = np.ones((2 * int(2 * radius) + 1,) * 2, np.uint8)
    masks.append(cv2.morphologyEx(smooth, cv2.MORPH_TOPHAT, wide) > edge - outer)
    found = []
    for mask in map(ndimage.binary_fill_holes, masks):
        depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        depth = cv2.GaussianBlur(np.minimum(depth, sum(mask.shape)), (0, 0), 1)
        peaks = mask & (depth > 1) & (depth == cv2.dilate(depth, neighbourhood))
        labels = segmentation.watershed(-depth, measure.label(peaks), mask=mask)
        found += [
            Ellipse.like(cv2.convexHull(region.coords.astype(np.int32))[:, 0])
            for region in measure.regionprops(labels)
            if max(8, radius**2 / 20) < region.area < LARGEST * np.pi * radius**2
        ]
    return found
