"""The maps that the network is taught to draw, and how wrong it is."""

import cv2
import numpy as np
from scipy import ndimage

RADIUS = 9.0  # images are resized until the examples' `size` is this many pixels

# Inside an object; on its rim; depth, from 0 at the rim to 1; and the way to its centre.
INSIDE, RIM, DEPTH, DOWN, RIGHT = range(MAPS := 5)


def map_count(classes: int) -> int:
    """Return how many maps there are: several classes have one more each."""
    return MAPS + classes * (classes > 1)


def depth_of(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the mask's edge, which lies between pixels."""
    distance = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.clip(distance - 0.5, 0, max(mask.shape))


def draw_targets(labels: np.ndarray) -> np.ndarray:
    """Return the (rows, columns, MAPS) maps of a label image."""
    maps = np.zeros((*labels.shape, MAPS), np.float32)
    from_rim = depth_of(labels == 0)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box is None:
            continue
        box = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in box)
        mask = labels[box] == label
        depth, pixels = depth_of(mask)[mask], np.argwhere(mask)
        way = pixels.mean(axis=0) - pixels
        way /= np.sqrt((way**2).sum(axis=1, keepdims=True) + RADIUS**2)
        from_rim[box][mask] = depth
        maps[box][mask] = np.column_stack([depth > 0, depth, depth / depth.max(), way])
    maps[..., RIM] = np.clip(1.75 - from_rim, 0, 1)
    return maps


def loss_gradient(outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the gradient of cross-entropy, and for the way to the centre of squared error."""
    gradient = to_maps(outputs)
    gradient -= targets
    gradient *= weights
    return gradient


def to_maps(outputs: np.ndarray) -> np.ndarray:
    """Turn the network's outputs into values like the targets'."""
    maps = np.tanh(outputs * 0.5)
    maps += 1
    maps *= 0.5
    # The maps of classes start from nothing, and so must change faster than the others.
    maps[..., MAPS:] = (1 + np.tanh(4 * outputs[..., MAPS:])) / 2
    maps[..., DOWN : RIGHT + 1] = outputs[..., DOWN : RIGHT + 1]
    return maps
