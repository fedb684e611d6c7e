"""How an image is shown to the network: resized, with its lighting and exposure evened out."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely
from scipy import ndimage

from .network import STRIDE

Window = tuple[slice, slice]

LEAST_BLOCK, MOST_BLOCK = STRIDE // 2, 2048
REACH = 64  # of the local mean, in pixels
WHOLE, SAMPLE, SAMPLES = 1536, 256, 4  # a longer side is judged from some short stretches
PIECE = 2048  # the most that is read at once, along each side


class Exposure(NamedTuple):
    """For each channel of an image: its median, the contrast of what it shows, and its noise."""

    level: np.ndarray
    spread: np.ndarray
    noise: np.ndarray


class Contrast(NamedTuple):
    """How the examples look in each channel.

    Its sign is 1 if they are bright, -1 if they are dark, and 0 if the channel is not used.
    Its clarity is the spread over the noise.
    """

    signs: np.ndarray
    clarity: np.ndarray

    def apply(self, pixels: np.ndarray, exposure: Exposure) -> np.ndarray:
        """Return resized pixels as the network takes them."""
        # An empty field has only noise, which must not be stretched until it looks like objects.
        spread = np.maximum(exposure.spread, exposure.noise * np.minimum(self.clarity / 2, 9))
        used = self.signs != 0
        flat = flatten(pixels[..., used], exposure.level[used])
        return squash(flat, (spread * self.signs)[used])


class _Blank(NamedTuple):
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Resized:
    """An image in which `block` pixels become `STRIDE`, so that tiles resize as the whole would."""

    image: Any
    block: int

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns after resizing."""
        rows, columns = (max(round(n * STRIDE / self.block), 1) for n in self.image.shape[:2])
        return rows, columns

    def without_pixels(self) -> Resized:
        """Return one with the same coordinates that is light to send."""
        return replace(self, image=_Blank(self.image.shape))

    def inward(self, geometries: np.ndarray) -> np.ndarray:
        """Move geometries from the image's coordinates to the resized ones."""
        return shapely.transform(geometries, lambda at: (at + 0.5) * STRIDE / self.block - 0.5)

    def outward(self, points: np.ndarray) -> np.ndarray:
        """Move points from the resized coordinates to the image's."""
        points = (points + 0.5) * self.block / STRIDE
        return np.clip(points, 0, self.image.shape[:2]) - 0.5

    def around(self, low: np.ndarray, high: np.ndarray, margin: float) -> Window:
        """Return a window that can be read, and that holds a box and a margin."""
        low = np.maximum(np.subtract(low, margin), 0).astype(int) // STRIDE * STRIDE
        high = np.minimum(np.ceil(np.add(high, margin) / STRIDE).astype(int) * STRIDE, self.shape)
        return slice(int(low[0]), int(high[0])), slice(int(low[1]), int(high[1]))

    def read(self, window: Window) -> np.ndarray:
        """Return the float64 (rows, columns, channels) of a window that starts at a block."""
        blocks = [range(axis.start // STRIDE, -(-axis.stop // STRIDE)) for axis in window]
        most = max(PIECE // self.block, 1) if self.block > STRIDE else max(map(len, blocks))
        rows, columns = ([axis[i : i + most] for i in range(0, len(axis), most)] for axis in blocks)
        pixels = np.vstack([np.hstack([self._piece(y, x) for x in columns]) for y in rows])
        return pixels[: window[0].stop - window[0].start, : window[1].stop - window[1].start]

    def _piece(self, *blocks: range) -> np.ndarray:
        spans = [(axis.start * self.block, axis.stop * self.block) for axis in blocks]
        pixels = np.atleast_3d(np.asarray(self.image[slice(*spans[0]), slice(*spans[1])]))
        padding = [(0, b - a - n) for (a, b), n in zip(spans, pixels.shape, strict=False)]
        size = STRIDE * len(blocks[1]), STRIDE * len(blocks[0])
        method = cv2.INTER_AREA if self.block > STRIDE else cv2.INTER_CUBIC
        channels = []
        for channel in np.moveaxis(pixels, 2, 0):
            channel = np.pad(channel, padding, "symmetric").astype(np.float64)
            if pixels.dtype.kind == "f" and not (finite := np.isfinite(channel)).all():
                channel[~finite] = np.median(channel[finite]) if finite.any() else 0
            # OpenCV's weights are float32, so a large offset would leave a pattern.
            offset = channel[0, 0]
            channels.append(cv2.resize(channel - offset, size, interpolation=method) + offset)
        return np.dstack(channels)

    def exposure(self) -> Exposure:
        """Measure the image, or if it is large a grid of samples."""
        axes = [
            [slice(0, length)]
            if length <= WHOLE
            else [
                slice(start := (int(at) - SAMPLE // 2) // STRIDE * STRIDE, start + SAMPLE)
                for at in (np.arange(SAMPLES) + 0.5) * length / SAMPLES
            ]
            for length in self.shape
        ]
        return measure([self.read((y, x)) for y, x in product(*axes)], self.block)


def measure(pieces: list[np.ndarray], block: int = STRIDE) -> Exposure:
    """Return the exposure of some resized pieces of an image."""
    grain = max(round(STRIDE / block), 1)  # of the noise, which enlarging has smoothed

    def sample(arrays: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([each[::2, ::2].reshape(-1, each.shape[2]) for each in arrays])

    level = np.median(sample(pieces), axis=0)
    flats = [flatten(piece, level) for piece in pieces]
    coarse = [np.ascontiguousarray(flat[::grain, ::grain]) for flat in flats]
    rough = abs(sample([np.atleast_3d(cv2.Laplacian(each, -1)) for each in coarse]))
    noise = np.percentile(rough, 60, axis=0) / 3.76  # as for Gaussian noise of unit variance
    spread = []
    for values, floor in zip(abs(sample(flats)).T, 5 * noise, strict=True):
        # The second is for a few objects in a wide field, which a percentile would miss.
        clear = values[values > floor]
        sparse = np.percentile(clear, 70) if len(clear) > 10 else 0
        spread.append(max(np.percentile(values, 99), sparse) or 1)
    return Exposure(level, np.array(spread), noise)


def flatten(pixels: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Take most of the local mean from (rows, columns, channels), and `level` for the rest."""
    pixels = (pixels - level).astype(np.float32)
    mean = cv2.blur(cv2.blur(pixels, (REACH + 1,) * 2), (REACH + 1,) * 2)
    return pixels - 0.8 * mean.reshape(pixels.shape)


def squash(flat: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Bring flattened values to the range that the network expects."""
    return np.arcsinh(flat * (3 / spread).astype(np.float32))


def visibility(pixels: np.ndarray, labels: np.ndarray, exposure: Exposure) -> np.ndarray:
    """Return how plainly each channel shows its plainest label: under 1, it shows nothing."""
    most = np.zeros(pixels.shape[2])
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        box = tuple(slice(max(span.start - 3, 0), span.stop + 3) for span in box)
        near = cv2.dilate((labels[box] == label).astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
        most = np.maximum(most, ndimage.gaussian_filter(pixels[box], (1, 1, 0))[near].std(axis=0))
    return most / np.maximum(0.8 * exposure.noise, 0.08 * exposure.spread)


def polarity(flat: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return for each channel how much brighter a mask is than what lies just around it."""
    ring = (cv2.dilate(mask.astype(np.uint8), np.ones((7, 7), np.uint8)) > 0) & ~mask
    if not (ring.any() and mask.any()):
        return np.zeros(flat.shape[2])
    return flat[mask].mean(axis=0) - flat[ring].mean(axis=0)
