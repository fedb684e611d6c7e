"""An image's channels, on a common scale and without bad pixels."""

from copy import copy
from typing import Self

import cv2
import numpy as np
from scipy import ndimage

from ..images import IntensityRange, Pixels, intensity_range, to_unit

REACH = 256
STRETCH = 96  # points of a line whose surroundings are read at once
# Stretch a channel further, and its noise would drown the channels that show something.
LEAST_SPAN_IN_NOISE = 30
LEAST_SPAN_IN_INTEGERS = 32
# Brightness and two opponent colours. Objects differ in hue more reliably than in brightness.
OPPONENTS = np.array([(0.25, 0.5, 0.25), (1.25, -1.25, 0), (0.4375, 0.4375, -0.875)])

_RING = np.array([(1, 1, 1), (1, 0, 1), (1, 1, 1)], np.uint8)


class Channels:
    """An image as float32 planes, exposed for the pixels within `REACH` of one point.

    Judging exposure there, and not from the whole image, costs the same on any size of image and
    suits the dim corner of a slide as well as its bright centre.

    With `opponents`, three channels are taken for RGB and mixed into opponent colours.

    Attributes
    ----------
    window
        The rows and columns that exposure was judged from.
    noise
        The typical difference between neighbouring pixels, where the range is 1.
    """

    def __init__(
        self, image: Pixels, centre: tuple[int, int], reach: int = REACH, *, opponents: bool
    ) -> None:
        self._image = image
        self.shape = image.shape[:2]
        starts = np.maximum(
            np.minimum(np.subtract(centre, reach), np.add(self.shape, -2 * reach)), 0
        )
        rows, columns = (
            slice(start, min(start + 2 * reach, length))
            for start, length in zip(starts.tolist(), self.shape, strict=True)
        )
        self.window = rows, columns
        pixels = np.atleast_3d(image[self.window])
        step = 1 + min(pixels.shape[:2]) // 200
        low, high = np.array(intensity_range(pixels[::step, ::step], per_channel=True))
        varied = high > low
        spans = high - low
        lines = _to_planes(pixels[:: 4 * step], (low, high), clip=True)
        jumps = np.abs(np.diff(lines, axis=2)).reshape(len(spans), -1)
        noise = np.array([_noise(channel) for channel in jumps])
        if varied.any():
            damping = np.maximum(LEAST_SPAN_IN_NOISE * noise, 1)
            if pixels.dtype.kind in "iu":
                damping = np.maximum(damping, LEAST_SPAN_IN_INTEGERS / np.where(varied, spans, 1))
            damping /= damping[varied].min()
            noise /= damping
            spans = np.where(varied, spans * damping, spans.max())
        self._limits = low, low + spans
        self._mixing = None
        if opponents and len(spans) in (3, 4) and not varied[3:].any():
            self._mixing = np.eye(len(spans), dtype=np.float32)
            self._mixing[:3, :3] = OPPONENTS
        self.noise = float(np.linalg.norm(noise if self._mixing is None else self._mixing * noise))

    def of(self, image: Pixels) -> Self:
        """Return another image with the same channels, under this exposure."""
        other = copy(self)
        other._image, other.shape = image, image.shape[:2]
        return other

    def read(self, top: int, left: int, height: int, width: int) -> np.ndarray:
        """Return (channels, height, width) values. Border pixels repeat beyond the image."""
        top, left, height, width = int(top), int(left), int(height), int(width)
        rows = slice(max(top, 0), min(top + height, self.shape[0]))
        columns = slice(max(left, 0), min(left + width, self.shape[1]))
        planes = _to_planes(np.atleast_3d(self._image[rows, columns]), self._limits, clip=False)
        if not (planes.min() > -1 and planes.max() < 2):
            planes = np.array([_mend(plane) for plane in planes])
        if self._mixing is not None:
            planes = np.einsum("ij,jyx->iyx", self._mixing, planes)
        above, before = rows.start - top, columns.start - left
        pad = (above, top + height - rows.stop, before, left + width - columns.stop)
        if any(pad):
            return np.array([cv2.copyMakeBorder(p, *pad, cv2.BORDER_REPLICATE) for p in planes])
        return planes

    def profiles(self, points: np.ndarray, normals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Return the (n, offsets, channels) values across a line. Only what is near it is read."""
        places = (points[:, None] + offsets[:, None] * normals[:, None]).clip(
            0, np.subtract(self.shape, 1)
        )
        stretches = []
        for stretch in np.array_split(places, 1 + len(points) // STRETCH):
            top, left = corner = stretch.min(axis=(0, 1)).astype(int)
            height, width = stretch.max(axis=(0, 1)).astype(int) + 2 - corner
            where = (stretch - corner)[..., ::-1].astype(np.float32)
            planes = self.read(top, left, height, width)
            stretches.append([cv2.remap(x, where, None, cv2.INTER_LINEAR) for x in planes])
        return np.concatenate(stretches, axis=1).transpose(1, 2, 0).copy()


def blur(planes: np.ndarray, sigma: float, radius: int) -> np.ndarray:
    """Return each plane under a Gaussian that is cut off at `radius`."""
    kernel = cv2.getGaussianKernel(2 * radius + 1, sigma, cv2.CV_32F)
    blurred = np.empty_like(planes)
    for plane, out in zip(planes, blurred, strict=True):
        cv2.sepFilter2D(plane, -1, kernel, kernel, dst=out, borderType=cv2.BORDER_REPLICATE)
    return blurred


def _to_planes(pixels: np.ndarray, limits: IntensityRange, clip: bool) -> np.ndarray:
    """NumPy is far faster along whole planes than across a short last axis."""
    planar = pixels.transpose(2, 0, 1).copy()
    return to_unit(planar.transpose(1, 2, 0), limits, clip=clip).transpose(2, 0, 1)


def _noise(jumps: np.ndarray) -> float:
    """Return the median jump, or the rounding error that the smallest jump implies."""
    jumps = np.sort(jumps)
    smallest = jumps[jumps > 0][:1]
    return float(max(jumps[len(jumps) // 2], 0.4 * smallest[0])) if len(smallest) else 0.0


def _mend(plane: np.ndarray) -> np.ndarray:
    """Replace NaN, infinity and lone hot or dead pixels by their neighbours."""
    bad = ~np.isfinite(plane)
    plane = np.where(bad, 0, plane).clip(-1e6, 1e6)
    bad |= plane > np.maximum(cv2.dilate(plane, _RING), 1) + 1
    bad |= plane < np.minimum(cv2.erode(plane, _RING), 0) - 1
    if bad.all() or not bad.any():
        return plane
    sums, counts = (
        cv2.filter2D(np.float32(x), -1, np.float32(_RING)) for x in (plane * ~bad, ~bad)
    )
    plane = np.where(bad, sums / np.maximum(counts, 1), plane)
    if (hollow := bad & (counts == 0)).any():
        nearest = ndimage.distance_transform_edt(
            hollow, return_distances=False, return_indices=True
        )
        plane = plane[tuple(nearest)]
    return plane
