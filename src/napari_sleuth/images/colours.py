"""From stored samples to channels, and from channels to the RGB of a picture."""

import numpy as np

from .intensity import IntensityRange, to_unit

PALE = 0.8


def on_white(pixels: np.ndarray) -> np.ndarray:
    """Blend unsigned pixels, whose last channel is alpha, with a white background."""
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    opaque = np.iinfo(pixels.dtype).max
    if alpha.min() == opaque:
        return colour
    return ~(~colour * (alpha / np.float32(opaque))).round().astype(pixels.dtype)


def without_alpha(plane: np.ndarray) -> np.ndarray:
    """Do `on_white` to a whole plane, but put a pale drawing, which would vanish, on black."""
    opaque = np.iinfo(plane.dtype).max
    if plane[..., -1].mean() < opaque / 2:
        cover = plane[..., -1:] / np.float32(opaque)
        if (on_black := plane[..., :-1] * cover).mean() > PALE * opaque * cover.mean():
            return on_black.round().astype(plane.dtype)
    return on_white(plane)


def from_inks(pixels: np.ndarray) -> np.ndarray:
    """Return unsigned CMYK pixels as RGB."""
    white = np.iinfo(pixels.dtype).max
    return (~pixels[..., :3] * (~pixels[..., 3:4] / white)).round().astype(pixels.dtype)


def from_palette(palette: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Return the colours that (rows, columns, 1) pixels stand for."""
    return palette.take(pixels[..., 0].astype(np.intp), axis=0, mode="clip")


def channel_colours(count: int) -> np.ndarray:
    """Return (count, 3) colours: white, green and magenta, RGB, or hues round the circle."""
    if count <= 3:
        return np.array([[[1, 1, 1]], [[0, 1, 0], [1, 0, 1]], np.eye(3)][count - 1], np.float32)
    turns = np.arange(count)[:, None] / count - np.arange(3) / 3
    return np.maximum(np.cos(2 * np.pi * turns), 0).astype(np.float32)


def to_rgb(block: np.ndarray, limits: IntensityRange | None = None) -> np.ndarray:
    """Return (rows, columns[, channels]) as uint8 RGB, in which every channel shows.

    `limits` are the values shown as black and white. Only uint8 needs none.
    """
    block = np.atleast_3d(block)
    if limits is not None:
        block = (to_unit(block, limits) * 255 + 0.5).astype(np.uint8)
    colours = channel_colours(block.shape[2])
    if block.shape[2] <= 3:
        return block if block.shape[2] == 3 else block[..., colours.argmax(0)]
    return (block @ (colours / colours.sum(0))).round().astype(np.uint8)
