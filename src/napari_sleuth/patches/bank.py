"""A bank of detectors, and everything that can be done with it."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, overload

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..files import PathLike
from ..images import Channels, LazyPlane, as_plane, map_planes
from ..progress import Progress, silent
from .boxes import BOX, suppress
from .detector import DEFAULT_THRESHOLD, Detector
from .features.resampling import Resampler
from .scanning.scanner import Peaks, Scanner, scanners
from .storage import read_detectors, write_detectors

# With a limit, each tile finishes this many peaks for each hit wanted; most are near copies.
_PEAKS_A_HIT, _FEWEST_PEAKS = 10, 500
_HEAT_FLOOR, _HEAT_SIDE = -6.0, 4096
_NOTHING_SEEN, _SIZE_BANDS = -10.0, 3


class Detectors:
    """A bank of detectors, best first.

    `train_detectors`, `discover_patches` and `load_detectors` make them. A bank never changes:
    indexing it with a slice or a list of names or positions, `drop` and `rename` return new ones.

    Attributes
    ----------
    positions : mapping of str to int
        The place of each detector, by its name.
    """

    def __init__(self, detectors: Iterable[Detector]) -> None:
        self._detectors = tuple(detectors)
        self.positions = {name: index for index, name in enumerate(self.names)}
        if len(self.positions) < len(self) or "" in self.positions:
            raise ValueError("Each detector needs a name of its own.")

    def __len__(self) -> int:
        return len(self._detectors)

    def __iter__(self) -> Iterator[Detector]:
        return iter(self._detectors)

    def __repr__(self) -> str:
        names = ", ".join(self.names[:5]) + (", …" if len(self) > 5 else "")
        return f"<{len(self)} detector{'s' * (len(self) != 1)}: {names}>"

    def __reduce__(self) -> tuple:
        return Detectors, (self._detectors,)

    @overload
    def __getitem__(self, key: int | str) -> Detector: ...
    @overload
    def __getitem__(self, key: slice | list) -> Detectors: ...
    def __getitem__(self, key: int | str | slice | list) -> Detector | Detectors:
        if isinstance(key, slice):
            return Detectors(self._detectors[key])
        if isinstance(key, list):
            return Detectors([self[each] for each in key])
        if isinstance(key, str) and key not in self.positions:
            raise KeyError(f"There is no detector named {key!r} among {self!r}.")
        return self._detectors[self.positions[key] if isinstance(key, str) else key]

    @property
    def names(self) -> list[str]:
        """The name of each detector."""
        return [detector.name for detector in self._detectors]

    def drop(self, *keys: int | str) -> Detectors:
        """Return the bank without the detectors that have these names or positions."""
        dropped = {self[key].name for key in keys}
        return self[[name for name in self.names if name not in dropped]]

    def rename(self, names: Mapping[str, str]) -> Detectors:
        """Return the bank with some detectors renamed, given as {old: new}."""
        renamed = {old: replace(self[old], name=new) for old, new in names.items()}
        return Detectors([renamed.get(each.name, each) for each in self])

    def detect(
        self,
        image: Any,
        threshold: float | None = None,
        limit: int | None = None,
        *,
        channels: Channels = None,
        progress: Progress = silent,
    ) -> pd.DataFrame:
        """Find what the detectors were made for.

        Parameters
        ----------
        image : array, path or plane
            2-D, or 3-D with channels last. A large or lazy image is read tile by tile.
        threshold : float, optional
            The lowest score kept. Scores run from 0 to 1, and the default is 0.5.
        limit : int, optional
            Keep only this many hits, the best of all detectors together.
        channels : names or numbers, optional
            Those to search, if not the ones that the detectors learned on.
        progress : callable
            See `napari_sleuth.progress`.

        Returns
        -------
        DataFrame
            One row for each hit, best first: top, left, bottom, right, score, detector.
        """
        threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        if np.isnan(threshold) or (limit is not None and limit < 0):
            raise ValueError("The threshold must be a number, and the limit must not be negative.")
        floor = float(logit(np.clip(threshold, 0, 1)))
        found = []
        for scanner, resampler in self._open(as_plane(image, channels)):
            resampler, least = scanner.adapt(resampler)
            search = partial(_search, scanner, resampler, floor, limit, least)
            peaks = Peaks.join(scanner.map_tiles(search, resampler, "Detecting", progress))
            peaks = peaks._replace(template=scanner.owner[peaks.template])
            found.append(
                peaks.take(suppress(peaks.box, peaks.score, scanner.overlap, peaks.template))
            )
        hits = Peaks.join(found)
        hits = hits.take(np.argsort(-hits.score, kind="stable")[:limit])
        return pd.DataFrame(
            {
                **dict(zip(BOX, hits.box.T, strict=True)),
                "score": expit(hits.score),
                "detector": np.array(self.names, str)[hits.template],
            }
        )

    def detect_many(
        self,
        images: Any,
        threshold: float | None = None,
        limit: int | None = None,
        *,
        channels: Channels = None,
        warn: Callable[[str], None] = warnings.warn,
        progress: Progress = silent,
    ) -> pd.DataFrame:
        """Detect in every plane of a folder, a file, a list of images or a stack.

        The table is that of `detect` with a first column, "image": the path of a file, or the
        position of an array. A column follows for each axis of files with several planes.
        `limit` counts for each plane. `warn` is told of each file that cannot be searched, and
        the others still are.
        """
        search = partial(self.detect, threshold=threshold, limit=limit)
        found = map_planes(
            search, images, channels=channels, stage="Detecting", warn=warn, progress=progress
        )
        tables, axes = [], dict[str, str]()
        for image, position, hits in found:
            where = {"image": image.name, **dict(zip(image.axes, position, strict=True))}
            if image.path is None and (image.name.isdecimal() or hasattr(images, "ndim")):
                where = {"image": position[0] if position else int(image.name)}
            axes |= dict.fromkeys(list(where)[1:], "Int64")
            tables.append(hits.assign(**where))
        table = pd.concat(tables, ignore_index=True).astype(axes)
        return table[["image", *axes, *BOX, "score", "detector"]]

    def heat_map(self, image: Any, *, progress: Progress = silent) -> tuple[np.ndarray, int]:
        """Map the best score of any window centred at each place.

        Returns
        -------
        heat : 2-D float32 array
        pitch : int
            How many pixels of the image one of the map spans. It is 1 up to a side of 4096.
        """
        plane = as_plane(image)
        pitch = -(-max(plane.shape[:2]) // _HEAT_SIDE)
        heat = np.full(-(-np.array(plane.shape[:2]) // pitch), _HEAT_FLOOR, np.float32)
        for scanner, resampler in self._open(plane):
            resampler, least = scanner.adapt(resampler)
            paint = partial(scanner.paint, resampler, pitch, _HEAT_FLOOR, least)
            for place, part in scanner.map_tiles(paint, resampler, "Scoring", progress):
                np.maximum(heat[place], part, out=heat[place])
        return expit(heat), pitch

    def describe(self, image: Any, *, mirror: bool = True) -> np.ndarray:
        """Describe an image by how strongly each detector fires in it.

        Parameters
        ----------
        image : array or path
        mirror : bool
            Average with the description of the image's left-right mirror image. That takes twice
            as long, and tells kinds of scene apart better.

        Returns
        -------
        (20 * len(self),) float32 array
            Each detector's best log-odds in the whole image, then in each of its quarters.
            The same follows for its small, its middling and its large windows alone.
        """
        plane = as_plane(image)
        views = [plane, plane.crop(columns=slice(None, None, -1))] if mirror else [plane]
        return np.mean([self._pool(view) for view in views], axis=0)

    def save(self, path: PathLike) -> None:
        """Write the bank to one file, for `load_detectors`. The usual suffix is ".detectors"."""
        write_detectors(path, self._detectors)

    def _pool(self, plane: LazyPlane) -> np.ndarray:
        best = np.full((len(self), _SIZE_BANDS, 4), _NOTHING_SEEN, np.float32)
        for scanner, resampler in self._open(plane):
            pool = partial(scanner.best_by_quarter, resampler)
            for part in scanner.map_tiles(pool, resampler, "Describing", silent):
                bands = np.array_split(part, _SIZE_BANDS)
                pooled = np.array([band.max(0, initial=_NOTHING_SEEN) for band in bands])
                np.maximum.at(best, scanner.owner, pooled.transpose(2, 0, 1))
        best = np.concatenate([best.max(1, keepdims=True), best], axis=1)
        best = np.concatenate([best.max(2, keepdims=True), best], axis=2)
        return best.transpose(1, 2, 0).ravel()

    def _open(self, plane: LazyPlane) -> list[tuple[Scanner, Resampler]]:
        """Pair each scanner with its view of a plane. Those that see the same share one."""
        views = {each.features: each.features.open(plane) for each in self._scanners}
        return [(each, views[each.features]) for each in self._scanners]

    @cached_property
    def _scanners(self) -> list[Scanner]:
        return scanners(self._detectors)


def load_detectors(path: PathLike) -> Detectors:
    """Read a bank that `Detectors.save` wrote. Nothing in the file is run as code."""
    return Detectors(read_detectors(path))


def _search(
    scanner: Scanner,
    resampler: Resampler,
    floor: float,
    limit: int | None,
    least_contrast: float,
    region: np.ndarray,
) -> Peaks:
    most = None if limit is None else max(_PEAKS_A_HIT * limit, _FEWEST_PEAKS)
    return scanner.peaks(
        resampler, scanner.pyramid(resampler, region), region, floor, most, least_contrast
    )
