"""Finding and decoding image files."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import DTypeLike
from PIL import ExifTags, UnidentifiedImageError
from PIL import Image as Pillow

from ..files import PathLike

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
MOST_DECODED_BYTES = 2**32

# For each EXIF orientation: whether to mirror left and right, then the quarter turns.
ORIENTATIONS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}


def read_image(path: PathLike, *, at_least: int | None = None) -> np.ndarray:
    """Return the image in a file, upright and at its own bit depth.

    Palettes and CMYK become RGB, and what is transparent becomes white. Of a stack, the first
    frame and the middle Z slice are read, with all their channels.

    Parameters
    ----------
    path
        The file.
    at_least
        A number of pixels that is enough. A JPEG or a pyramidal TIFF is then decoded at the
        lowest resolution that has as many, which is much faster.

    Returns
    -------
    numpy.ndarray
        (rows, columns) or (rows, columns, channels).

    Raises
    ------
    ValueError
        If the file is damaged, too large or not an image.
    """
    path = Path(path)
    read = _read_tiff if path.suffix.lower() in (".tif", ".tiff") else _read_picture
    with decoding(path):
        pixels, orientation = read(path, at_least)
    mirrored, turns = ORIENTATIONS.get(orientation, (0, 0))
    pixels = np.rot90(pixels[:, ::-1] if mirrored else pixels, turns)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    return np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into a ValueError that names the file."""
    try:
        yield
    except (FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # each decoder has its own exceptions for damaged data
        cause = str(error) or repr(error)
        if isinstance(error, UnidentifiedImageError):
            cause = "it is not an image file."
        elif isinstance(error, Pillow.DecompressionBombError):
            most = 2 * (Pillow.MAX_IMAGE_PIXELS or 0)
            cause = f"it is over the limit of {most:,} pixels. Save it as a TIFF."
        raise ValueError(f"Cannot read {path.name}: {cause}") from error


def check_decoded_size(values: int, dtype: DTypeLike) -> None:
    """Refuse to decode more at once than a laptop holds, however small the file."""
    if values * np.dtype(dtype).itemsize > MOST_DECODED_BYTES:
        raise ValueError(
            f"it is over the limit of {MOST_DECODED_BYTES >> 30} GB of pixels at once. "
            "Save it in small tiles, and use it as a slide."
        )


def _read_picture(path: Path, at_least: int | None) -> tuple[np.ndarray, int]:
    with Pillow.open(path) as picture:
        if at_least:
            shrink = max(1, math.sqrt(picture.width * picture.height / at_least))
            width, height = (max(1, int(side / shrink)) for side in picture.size)
            picture.draft(None, (width, height))
        if picture.format == "PNG" and ";16" in str(picture.tile[0][3]):
            # Pillow would drop the low byte of 16-bit colour.
            pixels = imagecodecs.png_decode(path.read_bytes())
            has_alpha = pixels.shape[2:] in ((2,), (4,))
        else:
            has_alpha = picture.has_transparency_data
            mode = "L" if Pillow.getmodebase(picture.mode) == "L" else "RGB"
            mode += "A" * has_alpha
            pixels = np.array(picture if picture.mode == mode else picture.convert(mode))
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    return on_white(pixels) if has_alpha else pixels, orientation


def _read_tiff(path: Path, at_least: int | None) -> tuple[np.ndarray, int]:
    with tifffile.TiffFile(path) as file:
        if not file.series:
            raise ValueError("it holds no image.")
        series, *coarser = file.series[0].levels
        for level in coarser if at_least else ():
            if _area(level) >= (at_least or 0):
                series = level
        page, numbers = series.keyframe, _channel_pages(series)
        # A tile may be larger than its image.
        check_decoded_size(max(len(numbers) * page.size, math.prod(page.chunks)), series.dtype)
        planes = [series.asarray(key=int(n)).reshape(page.shaped) for n in numbers]
        # A page's axes are (separate samples, depth, rows, columns, interleaved samples).
        pixels = np.dstack([samples[len(samples) // 2] for plane in planes for samples in plane])
        return _tiff_colours(pixels, page), page.tags.valueof("Orientation", 1)


def _area(series: tifffile.TiffPageSeries) -> int:
    return series.keyframe.imagelength * series.keyframe.imagewidth


def _channel_pages(series: tifffile.TiffPageSeries) -> np.ndarray:
    """Return the numbers of the pages that make up one image of a series."""
    sizes = zip(series.axes, series.shape, strict=True)
    stacked = {a: n for a, n in sizes if a not in series.keyframe.axes}
    if math.prod(stacked.values()) != len(series):  # only the first page is described
        return np.zeros(1, int)
    key = tuple(slice(None) if a == "C" else n // 2 if a == "Z" else 0 for a, n in stacked.items())
    return np.arange(len(series)).reshape(list(stacked.values()))[key].reshape(-1)


def _tiff_colours(pixels: np.ndarray, page: tifffile.TiffPage) -> np.ndarray:
    kind = tifffile.PHOTOMETRIC
    if page.photometric == kind.PALETTE and page.colormap is not None and pixels.shape[2] == 1:
        table = page.colormap.T
        return (table >> 8 if table.max() > 255 else table).astype(np.uint8)[pixels[..., 0]]
    if page.photometric == kind.SEPARATED and pixels.dtype.kind == "u":
        white = np.iinfo(pixels.dtype).max
        return (~pixels[..., :3] * (~pixels[..., 3:4] / white)).round().astype(pixels.dtype)
    if page.photometric == kind.MINISWHITE and pixels.dtype.kind in "bu":
        return ~pixels
    # Writers label a fourth channel of measurements as alpha too, but only photographs are 8-bit.
    if tuple(page.extrasamples) in ((1,), (2,)) and pixels.dtype == np.uint8:
        return on_white(pixels)
    return pixels


def on_white(pixels: np.ndarray) -> np.ndarray:
    """Blend unsigned pixels, whose last channel is alpha, with a white background."""
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    opaque = np.iinfo(pixels.dtype).max
    if alpha.min() == opaque:
        return colour
    return ~(~colour * (alpha / np.float32(opaque))).round().astype(pixels.dtype)
