"""TIFF: plain, ImageJ, OME and the formats of slide scanners."""

import math
import weakref
from contextlib import ExitStack, closing
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffPageSeries

from ..colours import from_inks, from_palette, on_white, without_alpha
from ..model import Image
from .stored import Key, StoredArray, check_decoded_size, guess_dims
from .tiff_metadata import describe

SUFFIXES = (".bif", ".btf", ".lsm", ".ndpi", ".qptiff", ".scn", ".stk", ".svs", ".tif", ".tiff")
MOST_WHOLE_PIXELS = 2048**2

# What scanners save beside a slide: its label, and small views of the glass.
SCANNERS = ("svs", "ndpi", "qpi", "bif", "philips")
NOT_SPECIMENS = ("Thumbnail", "Label", "Macro", "Map", "Overview", "Probability")


def read(path: Path) -> list[Image]:
    """Return an image for each series of a file."""
    with tifffile.TiffFile(path) as file:
        lock, images = Lock(), []
        for number, (series, known) in enumerate(zip(file.series, describe(file), strict=True)):
            page = series.keyframe
            if number and (
                page.is_reduced or (series.kind in SCANNERS and series.name in NOT_SPECIMENS)
            ):
                continue
            image = Image.from_array(
                [_stored(path, level, (number, n), lock) for n, level in enumerate(series.levels)],
                _dims(series),
                path=path.with_name(_first_file(series)) if series.is_multifile else path,
                part=series.name.replace("/", " "),
                channels=known.channels,
                colours=known.colours,
                convert=_conversion(series),
                orientation=int(page.tags.valueof("Orientation", 1)),
            )
            images.append(image.with_steps(known.steps))
        return images


def _first_file(series: TiffPageSeries) -> str:
    return next(page for page in series if page is not None).parent.filename


def _dims(series: TiffPageSeries) -> list[str]:
    axes = series.axes.upper()
    if not {"Y", "X"} <= set(axes) or (series.kind == "shaped" and axes.lstrip("Q") == "YX"):
        return guess_dims(series.shape)
    names = tifffile.TIFF.AXES_NAMES
    return ["" if a in "QI" else a.lower() if a in "TZCYXS" else names.get(a, "") for a in axes]


def _conversion(series: TiffPageSeries) -> Any:
    """Return what turns a series' samples into channels, if they are not those already."""
    page, unsigned = series.keyframe, series.dtype.kind == "u"
    if page.photometric == PHOTOMETRIC.SEPARATED and unsigned and page.samplesperpixel >= 4:
        return from_inks
    if series.kind in ("imagej", "ome") or "C" in series.axes:
        return None
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        table = page.colormap.T
        palette = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
        return None if _is_ramp(palette) else partial(from_palette, palette)
    # tifffile labels the fourth channel of any array as alpha.
    declared = tuple(page.extrasamples) in ((1,), (2,)) and not page.software.startswith("tifffile")
    if declared and series.dtype == np.uint8:
        return on_white if page.is_tiled else without_alpha
    return None


def _is_ramp(palette: np.ndarray) -> bool:
    """Tell a table that displays measured values, which is smooth, from a picture's colours."""
    used = palette[: np.flatnonzero(palette).max(initial=0) // 3 + 1].astype(int)
    return len(used) > 2 and np.median(np.abs(np.diff(used, 2, axis=0)).max(1)) <= 2


def _stored(path: Path, series: TiffPageSeries, where: tuple[int, int], lock: Any) -> StoredArray:
    if not series.is_multifile and series.dataoffset is not None:
        return _Raw(path, series)
    # A tile may be larger than its image.
    check_decoded_size(math.prod(series.keyframe.chunks), series.dtype)
    page = series.keyframe
    is_large = page.imagelength * page.imagewidth > MOST_WHOLE_PIXELS
    return (_Tiles if page.is_tiled and is_large else _Pages)(path, series, where, lock)


def _reopen(path: Path, number: int, level: int) -> StoredArray:
    with tifffile.TiffFile(path) as file:
        return _stored(path, file.series[number].levels[level], (number, level), Lock())


class _Raw(StoredArray):
    """Uncompressed pixels in one run. Past 4 GB, ImageJ describes only their first page."""

    def __init__(self, path: Path, series: TiffPageSeries) -> None:
        super().__init__(path, series.shape, series.dtype)
        self._layout = self.dtype.newbyteorder(series.keyframe.parent.byteorder)
        self._offset = series.dataoffset or 0
        if self._offset + series.nbytes > path.stat().st_size:
            raise ValueError("it is cut short.")

    def read(self, key: Key) -> np.ndarray:
        # The copy lets go of the file, which Windows would not let anyone replace.
        mapped = np.memmap(str(self.path), self._layout, "r", self._offset, self.shape)
        return np.array(mapped[key], self.dtype)


class _Pages(StoredArray):
    """Pages that are decoded whole. The file is parsed once, and open only while it is read."""

    is_read_whole = True

    def __init__(
        self, path: Path, series: TiffPageSeries, where: tuple[int, int], lock: Any
    ) -> None:
        super().__init__(path, series.shape, series.dtype)
        self._series, self.where, self._lock = series, where, lock

    def __reduce__(self) -> tuple:
        return _reopen, (self.path, *self.where)

    def read(self, key: Key) -> np.ndarray:
        size, shape = self._series.keyframe.size, self.shape
        check_decoded_size(size, self.dtype)
        outer = next(n for n in range(self.ndim + 1) if math.prod(shape[n:]) == size)
        numbers = np.arange(math.prod(shape[:outer])).reshape(shape[:outer])[key[:outer]]
        parts = [self._page(int(n)).reshape(shape[outer:])[key[outer:]] for n in np.ravel(numbers)]
        stack = np.stack(parts) if parts[1:] else parts[0]
        return stack.reshape(np.shape(numbers) + parts[0].shape)

    def _page(self, number: int) -> np.ndarray:
        with self._lock, ExitStack() as opened:
            _open(self._series.parent, opened)
            if (page := self._series[number]) is None:
                raise ValueError("a page is missing. Keep the files of a set together.")
            _open(page.parent, opened)
            return page.asarray()


def _open(file: Any, opened: ExitStack) -> None:
    if file.filehandle.closed:
        file.filehandle.open()
        opened.enter_context(closing(file.filehandle))


class _Tiles(_Pages):
    """Large, tiled pages, of which only the tiles under a window are decoded."""

    is_read_whole = False

    def read(self, key: Key) -> np.ndarray:
        with self._lock:
            array = _as_zarr(self)
        return array[key]


# Each keeps its file open, and macOS allows a process only 256 of those.
@lru_cache(maxsize=8)
def _as_zarr(tiles: _Tiles) -> Any:
    import zarr  # slow to import, and most folders have no slide

    number, level = tiles.where
    with tifffile.TiffFile(tiles.path) as file:
        array = zarr.open_array(file.series[number].aszarr(level=level), mode="r")
    # The store reopens the file to read, and leaves it open.
    weakref.finalize(array, file.close)
    return array
