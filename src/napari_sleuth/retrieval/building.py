"""The calls that build or update an index."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..files import PathLike
from ..images import ChannelChoice, Channels, Image, dinov2
from ..objects import Object
from ..progress import Progress, silent
from .collection import Collection, Item, digest, from_folder, from_stack, name_in
from .describing.cutouts import Cutout, CutoutEncoder
from .describing.encoder import BUILT_IN, DEFAULT_FEATURES, Describer, Encoder
from .describing.pictures import sample_planes
from .index import Index
from .objects import from_objects
from .store import layout, tables
from .store.cache import cache_path
from .store.updating import update

Vectors = Mapping[str, ArrayLike | Mapping[Any, ArrayLike]]
Pairs = Iterable[Sequence[Any]]


def build_index(
    folder: PathLike | Collection | Any,
    features: Sequence[str] = DEFAULT_FEATURES,
    path: PathLike | None = None,
    *,
    channels: Channels = None,
    describers: Mapping[str, Describer] | None = None,
    vectors: Vectors | None = None,
    pairs: Pairs | None = None,
    progress: Progress = silent,
) -> Index:
    """Index a collection of images, or update its index.

    Only added and changed files are read. A build that is stopped leaves the previous index as
    it was, and the next one goes on from there.

    Parameters
    ----------
    folder
        A folder, with its subfolders, series and wells, or a stack of images along the first axis.
    features
        Any of "bow", "vlad", "gist", "hsv" and, with the `deep` extra, "dinov2".
    path
        The folder to keep the index in. By default, one in the user's cache folder.
    channels
        The names or numbers of the channels to compare. The index remembers them, for queries and
        updates, until others are given. An empty list is all of them, as at first.
    describers
        Further features by name: functions from an image to a vector.
    vectors
        Further features by name, already computed: a vector for each file's path, or an array
        with a row for each file in sorted order.
    pairs
        Pairs of paths known to be similar, from which the features' weights are learned.
    progress
        Called as the work goes on. It cancels by raising `Cancelled`.

    Returns
    -------
    Index
        Its `skipped` lists all that was left out, with the cause.

    Examples
    --------
    >>> index = build_index("photos")
    >>> index.search("photos/tower.jpg", limit=5)
    """
    features = (features,) if isinstance(features, str) else tuple(dict.fromkeys(features))
    how = folder.origin.get("objects") if isinstance(folder, Collection) else None
    encoder = Encoder(features, dict(describers or {}))
    encoder = CutoutEncoder(**vars(encoder), **how) if how else encoder
    names = [*encoder.names, *(vectors := vectors or {})]
    _check_names(names, len(encoder.names) - len(encoder.describers))
    if isinstance(folder, str | os.PathLike):
        collection = from_folder(folder, progress)
    elif isinstance(folder, Collection):
        collection = folder
    else:
        collection, channels = from_stack(folder, _some(channels), progress), None
    given = {name: _table(name, one, collection) for name, one in vectors.items()}
    similar = None if pairs is None else _named_pairs(pairs, collection)
    if "dinov2" in features:
        progress("Loading DINOv2", 0, 0)
        dinov2.load_model()
    path = Path(path).expanduser() if path else cache_path(collection.origin, names)
    with tables.locked(path, progress):
        encoder = replace(encoder, channels=_channels(collection, channels, path))
        update(path, collection, encoder, given, similar, progress)
        return Index(path, describers)


def index_objects(
    objects: Mapping[str, Iterable[Object]],
    images: Mapping[str, Image],
    features: Sequence[str] = (),
    path: PathLike | None = None,
    *,
    channels: Channels = None,
    progress: Progress = silent,
) -> Index:
    """Index the objects of some images, to sort them into classes or to search among them.

    Each is described by its own pixels in every channel and by its measurements, however it is
    turned. An item's `place` has the name of its "image" and its "id".

    Parameters
    ----------
    objects, images
        By the image's name, as a project's `accepted` and `images` are.
    features
        Those of `build_index` to add, such as "dinov2".
    path, channels, progress
        As in `build_index`.

    Examples
    --------
    >>> index = index_objects(project.accepted, project.images)
    >>> index.classify({"a.tif #4": "mitotic", "a.tif #7": "resting"})
    """
    first = next(iter(objects), "")
    name = f"objects of {first and (images[first].path or first)}"
    collection = from_objects(name, objects, images, progress)
    return build_index(collection, features, path, channels=channels, progress=progress)


def index_vectors(
    vectors: Mapping[str, ArrayLike],
    names: Sequence[str] | None = None,
    path: PathLike | None = None,
    *,
    pairs: Pairs | None = None,
    progress: Progress = silent,
) -> Index:
    """Index items that have vectors and no images.

    Parameters
    ----------
    vectors
        For each feature, an (items, dimensions) array. Rows are compared by their cosine.
    names
        The items' names, which searches return as "path". By default, their row numbers.
    path, pairs, progress
        As in `build_index`.

    Examples
    --------
    >>> index = index_vectors({"shape": shapes, "texture": textures})
    >>> index.search({"shape": shape, "texture": texture})
    """
    given = {name: np.asarray(table) for name, table in vectors.items()}
    _check_names(list(given), 0)
    first = np.atleast_1d(next(iter(given.values())))
    names = [str(name) for name in (range(len(first)) if names is None else names)]
    if not names or len(set(names)) < len(names):
        raise ValueError("There must be at least one item, and no two with the same name.")
    origin = {"name": f"vectors {digest(names[0], first[:1])}"}
    collection = Collection([Item(name, "") for name in names], origin)
    return build_index(collection, (), path, vectors=given, pairs=pairs, progress=progress)


def _channels(collection: Collection, given: Channels, path: Path) -> ChannelChoice | None:
    """Return those given, as the first image that has them does, or else those remembered."""
    if given is None and "folder" in collection.origin:
        with suppress(FileNotFoundError, tables.DamagedIndexError):
            choice = layout.read_channels(tables.read_manifest(path))
            if choice is not None:
                return choice
    errors = []
    for item in collection.items:
        if item.load is None:
            return None
        try:
            source = item.load()
            plane = source.plane if isinstance(source, Cutout) else sample_planes(source)[0]
            return ChannelChoice.of(plane.select(_some(given)))
        except (OSError, ValueError) as error:
            errors.append(error)
    raise ValueError(f"None of the {len(errors)} images could be indexed. {errors[0]}")


def _some(channels: Channels) -> Channels:
    return None if isinstance(channels, list | tuple) and not channels else channels


def _check_names(names: list[str], built_in: int) -> None:
    if not names:
        raise ValueError(f"Choose at least one feature, such as {', '.join(DEFAULT_FEATURES)}.")
    for name in names[built_in:]:
        if not isinstance(name, str) or not name or "/" in name:
            raise ValueError(f"A feature needs a name of text without “/”, not {name!r}.")
        if name in BUILT_IN or names.count(name) > 1:
            raise ValueError(f"There is already a feature “{name}”. Give yours another name.")


def _table(name: str, given: Any, collection: Collection) -> np.ndarray:
    """Return a user's vectors as an array with a row for each item."""
    items = collection.items
    if isinstance(given, Mapping):
        rows = {name_in(collection.origin, key): row for key, row in given.items()}
        if missing := [item.name for item in items if item.name not in rows]:
            raise ValueError(
                f"“{name}” has no vector for {len(missing)} items, such as {missing[0]}."
            )
        given = [rows[item.name] for item in items]
    table = np.asarray(given)
    if table.ndim != 2 or len(table) != len(items):
        raise ValueError(
            f"“{name}” must have a row for each of the {len(items)} items, "
            f"but its shape is {table.shape}."
        )
    return table


def _named_pairs(pairs: Pairs, collection: Collection) -> list[list[str]]:
    names = {item.name for item in collection.items}
    named = [[name_in(collection.origin, member) for member in pair] for pair in pairs]
    for pair in named:
        if len(pair) != 2 or not names.issuperset(pair):
            raise ValueError(f"A pair must name two items of the collection, unlike {pair}.")
    return named
