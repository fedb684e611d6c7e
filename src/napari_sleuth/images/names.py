"""Which image a table means by a name, which may be a path on another computer."""

import os
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from .model import Image


def match_names[Named: (Image, Path, str)](
    names: Iterable[str], images: Iterable[Named]
) -> dict[str, Named]:
    """Return the image, or the path, that each name stands for.

    A name goes to the image whose path ends most like it, in any letter case and with any suffix
    or none. An image takes only its closest name. Names of other images are left out.

    Raises
    ------
    ValueError
        If a name fits two images equally, or an image two names.
    """
    images = list(images)
    paths = [_path(image) for image in images]
    plain = [_plain(path) for path in paths]
    by_stem = defaultdict(list)
    for number, path in enumerate(plain):
        for stem in {path.stem, path.stem.removesuffix(".ome")}:
            by_stem[stem].append(number)

    claims = defaultdict(list)
    for name in dict.fromkeys(names):
        wanted = _plain(name)
        candidates = by_stem.get(wanted.name) or by_stem.get(wanted.stem, [])
        fits = [(_likeness(wanted, plain[n]), n) for n in candidates]
        fits = sorted((fit for fit in fits if not _is_neighbour(name, paths[fit[1]])), reverse=True)
        if fits[1:] and fits[0][0] == fits[1][0]:
            first, second = sorted(paths[n] for _, n in fits[:2])
            raise ValueError(
                f"The image {name!r} could be {first} or {second}. Give its folder too."
            )
        if fits:
            claims[fits[0][1]].append((fits[0][0], name))

    matched: dict[str, Named] = {}
    for number, claimed in claims.items():
        closest = [name for likeness, name in claimed if likeness == max(claimed)[0]]
        if len({_plain(name) for name in closest}) > 1:
            raise ValueError(
                f"Both {closest[0]!r} and {closest[-1]!r} could be {paths[number]}. "
                "Put the image in a folder of the same name as its own."
            )
        matched |= dict.fromkeys(closest, images[number])
    return matched


def _path(image: Image | Path | str) -> str:
    if not isinstance(image, Image):
        return os.fspath(image)
    if image.path is None:
        return image.name
    return f"{image.path} [{image.part}]" if image.part else str(image.path)


def _plain(path: str) -> PureWindowsPath:
    """Return a path without its letter case, or the way in which macOS stores accents."""
    return PureWindowsPath(normalize("NFC", path.lower()))


def _likeness(ours: PureWindowsPath, theirs: PureWindowsPath) -> tuple[int, bool]:
    pairs = zip(ours.parts[-2::-1], theirs.parts[-2::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))), ours.name == theirs.name


def _is_neighbour(name: str, path: str) -> bool:
    """Return whether a name is that of a file in a folder beside the image's own."""
    folder, parts = Path(path).parent, PureWindowsPath(name).parts[-2:]
    if len(parts) < 2 or _plain(parts[0]) == _plain(folder.name) or parts[0] in (".", ".."):
        return False
    return os.path.isfile(folder.parent.joinpath(*parts))  # noqa: PTH113, as Path's can raise
