"""The images of a project's folder, followed through additions, moves and losses."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from itertools import count, islice
from pathlib import Path

from ..formats.folders import MANIFEST
from ..images import Image, list_images, open_images
from ..progress import Progress, silent, track
from .fingerprints import of_file, of_pixels, stamp
from .records import Entry
from .store import InUse, Store

# How Cellpose, and this package, name the label image of "a.tif".
MASK = re.compile(r"(.+?)_(cp_masks|masks?|labels)\.(png|tiff?)", re.IGNORECASE)

# The files of a plate hold hundreds of images, which would each parse the whole of it again.
_open = lru_cache(4)(lambda path, name, _: open_images(path, name))


class ByImage[Value](Mapping[str, Value]):
    """Something for each image of a project, which is made when it is asked for."""

    def __init__(self, names: Collection[str], make: Callable[[str], Value]) -> None:
        self._names, self._make = names, make

    def __getitem__(self, name: str) -> Value:
        return self._make(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Catalogue(Mapping[str, Image]):
    """The images of a folder, or of one file, by name. Each opens when it is asked for.

    Attributes
    ----------
    pixel_sizes
        The pixel size and unit that the user gave, by the `calibration` that it replaces, or by ""
        for all others.
    missing
        The images that have been worked on, and whose files are gone.
    masks
        The label images that lie beside the images, and are not among them.
    notes
        What the last `refresh` passed over or found changed, as sentences.
    """

    def __init__(self, source: Path, store: Store) -> None:
        self._source, self._store = source, store
        self.folder = source if source.is_dir() and source.suffix != ".zarr" else source.parent
        self.pixel_sizes: Mapping[str, tuple[tuple[float, float], str]] = {}
        self.missing: dict[str, Entry] = {}
        self.masks: list[str] = []
        self.notes: list[str] = []
        self._entries: dict[str, Entry] | None = None

    @property
    def entries(self) -> dict[str, Entry]:
        """What is known of each image that is there."""
        if self._entries is None:
            self.refresh()
        assert self._entries is not None
        return self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __getitem__(self, name: str) -> Image:
        image = self.as_filed(name)
        return image.calibrated(*size) if (size := self.given_size(image)) else image

    def given_size(self, image: Image) -> tuple[tuple[float, float], str] | None:
        """Return the pixel size and unit that the user gave for an image `as_filed`, if any."""
        return self.pixel_sizes.get(calibration(image)) or self.pixel_sizes.get("")

    def as_filed(self, name: str) -> Image:
        """Return an image with the pixel size of its file."""
        entry = self.entry(name)
        if name in self.missing or not (path := self.folder / entry.file).exists():
            raise FileNotFoundError(_lost([name]))
        return _open(path, entry.file, stamp(path))[entry.series]

    def entry(self, name: str) -> Entry:
        """Return what is known of an image, even a missing one."""
        if (entry := self.entries.get(name) or self.missing.get(name)) is None:
            raise KeyError(f"The project has no image {name!r}.")
        return entry

    def name_of(self, id: int | None) -> str:
        """Return what an image is called now."""
        return self._names[id]

    def update(self, id: int | None, **fields: object) -> None:
        """Save something about an image."""
        name = self.name_of(id)
        (entry,) = self._store.put_entries([replace(self.entry(name), **fields)])  # type: ignore[arg-type]
        (self.missing if name in self.missing else self.entries)[name] = entry

    def refresh(self, progress: Progress = silent) -> None:
        """Look through the folder again. Only new and changed files are opened."""
        notes: list[str] = []
        known = self._store.entries()
        stamps = self._list(notes, bool(known))
        kept = [x for x in known if stamps.get(x.file) == x.stamp]
        unchanged = {entry.file for entry in kept}
        new = [file for file in stamps if file not in unchanged]
        opened = self._read(new, stamps, notes, progress)
        loose = [x for x in known if stamps.get(x.file) != x.stamp]
        worked = {id for (id,) in self._store.rows("SELECT image FROM totals")}
        worked |= {x.id for x in known if x.searched or x.reviewed}
        opened, loose = _recognise(opened, loose, worked, notes)
        try:
            if opened:
                kept += self._store.put_entries(opened)
        except InUse as error:
            notes.append(f"Left out {len(opened):,} new or changed image(s): {error}")
        order = {file: number for number, file in enumerate(stamps)}
        kept.sort(key=lambda entry: (order[entry.file], entry.series))
        entries = {entry.name: entry for entry in kept}
        missing: dict[str, Entry] = {}
        for entry in (x for x in loose if x.id in worked):
            names = (entry.name + f" ({n})" * (n > 1) for n in count(1))
            missing[next(x for x in names if x not in entries and x not in missing)] = entry
        self._names = {entry.id: name for name, entry in (entries | missing).items()}
        self._entries, self.missing = entries, missing
        self.notes = notes + [_lost(list(missing))] * bool(missing)

    def _list(self, notes: list[str], may_be_empty: bool) -> dict[str, str]:
        """Return the stamp of each image file."""
        try:
            is_file = self._source != self.folder
            paths = [self._source] if is_file else list_images(self.folder, notes.append)
        except ValueError:
            if not may_be_empty:
                raise
            paths = []
        depth = len(self.folder.parts)
        files = {"/".join(path.parts[depth:]): path for path in paths}
        masks = [file for file in files if "_" in file and MASK.fullmatch(file)]
        stems = {file.rpartition(".")[0] for file in files} if masks else set()
        stems |= {stem.removesuffix(".ome") for stem in stems}
        self.masks = [file for file in masks if MASK.sub(r"\1", file) in stems]
        for file in self.masks:
            del files[file]

        @cache
        def is_export(folder: str) -> bool:
            parent = folder.rpartition("/")[0]
            return bool(folder) and (
                (self.folder / folder / MANIFEST).exists() or is_export(parent)
            )

        return {x: stamp(path) for x, path in files.items() if not is_export(x.rpartition("/")[0])}

    def _read(
        self, files: list[str], stamps: dict[str, str], notes: list[str], progress: Progress
    ) -> list[Entry]:
        entries = []
        present = {(self.folder / file).absolute() for file in stamps} if files else set()
        for file in track(files, "Opening images", progress):
            path = self.folder / file
            try:
                images = open_images(path, file)
                digest = of_pixels(images[0]) if path.is_dir() else of_file(path)
            except (OSError, ValueError) as error:
                notes.append(f"Left out {file}. {error}")
                continue
            entries += [
                Entry(image.name, file, series, stamps[file], digest)
                for series, image in enumerate(images)
                # Each file of an OME-TIFF set describes all of it: an image goes with its first.
                if image.path == path.absolute() or image.path not in present
            ]
        return entries


def _recognise(
    opened: list[Entry], loose: list[Entry], worked: set[int], notes: list[str]
) -> tuple[list[Entry], list[Entry]]:
    """Give opened images the work of those that they were, and return the others that are gone.

    Contents count before names, so that files which are renumbered keep their own objects.
    """
    opened, gone = list(opened), {entry.id: entry for entry in loose}
    for key in (
        lambda x: (x.fingerprint, x.name),
        lambda x: (x.fingerprint, x.series, x.file.rpartition("/")[2]),
        lambda x: (x.fingerprint, x.series),
        lambda x: x.name,
    ):
        candidates = defaultdict(list)
        for entry in sorted(gone.values(), key=lambda x: x.id in worked):
            candidates[key(entry)].append(entry)
        for number, new in enumerate(opened):
            if new.id is None and candidates[key(new)]:
                old = gone.pop(candidates[key(new)].pop().id)
                changed = old.fingerprint != new.fingerprint
                if changed and old.id in worked:
                    notes.append(f"{new.name} has changed since it was worked on. Look at it.")
                progress = {} if changed else {"reviewed": old.reviewed, "searched": old.searched}
                opened[number] = replace(new, id=old.id, **progress)  # type: ignore[arg-type]
    return opened, list(gone.values())


def calibration(image: Image) -> str:
    """Return an image's pixel size as text."""
    height, width = image.pixel_size
    return f"{height:.6g} × {width:.6g} {image.unit}"


def listed(names: Collection[str]) -> str:
    """Return the first few names, and how many more there are."""
    return ", ".join(islice(names, 3)) + f" and {len(names) - 3:,} more" * (len(names) > 3)


def _lost(names: Collection[str]) -> str:
    return (
        f"Missing: {listed(names)}. The objects are kept, and come back when the file is put "
        "anywhere in the project's folder."
    )
