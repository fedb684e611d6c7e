"""Images with objects planted at known boxes."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from napari_sleuth.patches.boxes import BOX, clip, iou

CENTRES = [(40, 50), (45, 160), (120, 100), (150, 200), (190, 45)]


def noise(shape=(240, 260), seed=0):
    return np.random.default_rng(seed).normal(60, 6, shape).clip(0, 255).astype(np.uint8)


def ring(image, centre, radius=16):
    """Draw a ring with a dot in it, and return its box."""
    row, column = map(int, centre)
    cv2.circle(image, (column, row), radius - 2, (220,) * 3, 3, cv2.LINE_AA)
    cv2.circle(image, (column, row), radius // 4, (220,) * 3, cv2.FILLED, cv2.LINE_AA)
    return np.array([row - radius, column - radius, row + radius + 1, column + radius + 1])


def polygon(image, corners, centre, degrees=0):
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
    points = (np.array(corners) @ turn.T + centre[::-1]).round().astype(np.int32)
    cv2.fillPoly(image, [points], (220,) * 3, cv2.LINE_AA)
    return np.r_[points.min(0)[::-1], points.max(0)[::-1] + 1]


def ell(image, centre, degrees=0):
    corners = [(-16, -24), (-6, -24), (-6, 14), (16, 14), (16, 24), (-16, 24)]
    return polygon(image, corners, centre, degrees)


def bar(image, centre, height, width):
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (width / 2, height / 2)
    return polygon(image, corners, centre)


def rings(centres=CENTRES, shape=(240, 260), seed=0, radius=16):
    image = noise(shape, seed)
    return image, np.array([ring(image, centre, radius) for centre in centres])


def assert_finds(hits, truth, overlap=0.6):
    """The hits and the true boxes pair up one to one."""
    found = hits[BOX].to_numpy(float)
    assert len(found) == len(truth), hits
    assert (iou(found[:, None], np.array(truth, float)).max(0) > overlap).all(), hits


class Watched:
    """A lazy image that records the size of each read."""

    def __init__(self, pixels):
        self._pixels, self.shape, self.dtype, self.reads = pixels, pixels.shape, pixels.dtype, []

    def __getitem__(self, key):
        self.reads.append(self._pixels[key].size)
        return self._pixels[key]


def discs(centres, shape=(260, 300), seed=0, mottle=0):
    """Return a fluorescence field of discs 24 across, and the part of their boxes that is in it."""
    rng, (rows, columns) = np.random.default_rng(seed), np.indices(shape)
    centres = np.reshape(centres, (-1, 2))
    distance = np.hypot(rows[..., None] - centres[:, 0], columns[..., None] - centres[:, 1])
    cells = gaussian_filter((12.5 - distance.min(2, initial=np.inf)).clip(0, 1), 1)
    clouds = gaussian_filter(rng.normal(size=shape), 5)
    image = 200 + 1500 * cells + mottle * clouds / clouds.std() + rng.normal(0, 10, shape)
    return image, clip(np.hstack([centres - 12, centres + 12]) + 0.5, shape)
