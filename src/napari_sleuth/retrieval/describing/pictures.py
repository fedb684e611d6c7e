"""Bringing any image to the small 8-bit RGB picture that is described and shown."""

import math

import cv2
import numpy as np

from ...images import IntensityRange, Pixels, check_image, intensity_range, tiles, to_unit
from ...images.reading import on_white

MOST_PIXELS = 272**2
LEAST_PIXELS = 128**2
THUMBNAIL_SIDE = 192
TILE = 2048


def to_picture(image: Pixels, limits: IntensityRange | None = None) -> np.ndarray:
    """Return an image as (rows, columns, 3) uint8 of a moderate size.

    `limits` are the values shown as black and white. By default they are the image's own.
    """
    image = check_image(image)
    if limits is None and image.dtype != np.uint8:
        limits = intensity_range(image)
    rows, columns = image.shape[:2]
    area = rows * columns
    scale = math.sqrt(min(max(area, LEAST_PIXELS), MOST_PIXELS) / area)
    # A large image is read and shrunk tile by tile, so that it need not fit in memory.
    coarse = min(1, 2 * scale) if max(rows, columns) > TILE else 1
    bands: dict[int, list[np.ndarray]] = {}
    for window in tiles(image.shape, TILE):
        block = _to_rgb(np.asarray(image[window]), limits)
        bands.setdefault(window[0].start, []).append(_resize(block, coarse))
    return _resize(np.vstack([np.hstack(band) for band in bands.values()]), scale / coarse)


def stretch(picture: np.ndarray) -> np.ndarray:
    """Spread a picture over all 256 levels, so that neither exposure nor bit depth matters."""
    limits = intensity_range(picture[::2, ::2])
    if limits[0] == limits[1]:
        return picture
    return cv2.LUT(picture, _to_bytes(to_unit(np.arange(256), limits)).ravel())


def encode_thumbnail(picture: np.ndarray) -> np.ndarray:
    """Return the bytes of a small JPEG of a picture."""
    small = _resize(picture, min(1, THUMBNAIL_SIDE / max(picture.shape)))
    return cv2.imencode(".jpg", small[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 80))[1].ravel()


def decode_thumbnail(jpeg: np.ndarray) -> np.ndarray:
    """Return the RGB pixels of a thumbnail."""
    if (pixels := cv2.imdecode(jpeg, cv2.IMREAD_COLOR)) is None:
        raise ValueError("A thumbnail in the index is damaged.")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _to_rgb(block: np.ndarray, limits: IntensityRange | None) -> np.ndarray:
    block = np.atleast_3d(block)
    if block.shape[2] == 4 and block.dtype == np.uint8:
        block = on_white(block)
    if limits is not None:
        block = _to_bytes(to_unit(block, limits))
    channels = block.shape[2]
    if channels in (1, 2):  # grey, or green and magenta
        return block[..., [channels - 1, 0, channels - 1]]
    if channels == 3:
        return block
    # Further channels get colours spaced evenly round the hue circle.
    turns = np.arange(channels)[:, None] / channels - np.arange(3) / 3
    colours = np.maximum(np.cos(2 * np.pi * turns), 0).astype(np.float32)
    return (block @ (colours / colours.sum(0))).round().astype(np.uint8)


def _to_bytes(unit: np.ndarray) -> np.ndarray:
    return (unit * 255 + 0.5).astype(np.uint8)


def _resize(picture: np.ndarray, scale: float) -> np.ndarray:
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(np.ascontiguousarray(picture), size, interpolation=method)
