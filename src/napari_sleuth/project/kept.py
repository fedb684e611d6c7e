"""Work on lone images, kept in the user's data folder in case it is never saved."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple
from weakref import ref

from ..images import Image
from ..objects import Change, History, Objects, Thresholds
from .fingerprints import of_pixels
from .records import Entry
from .store import Store, data_folder

_ONLY = Entry("the image", "", id=1)


class Work(NamedTuple):
    """A table that was kept: its own file, its image's name and file, its size, and its time."""

    path: Path
    name: str
    file: Path | None
    size: int
    time: float

    @property
    def key(self) -> str:
        """The fingerprint of its image."""
        return self.path.name.partition("-")[0]


class Keeper:
    """Saves each change to a table, from the first that holds any work of the user's own.

    Parameters
    ----------
    image
        Returns the table's image, or None while it has none.
    warn
        Is told if saving fails. The change is made all the same, and the next one tries again.
    """

    def __init__(
        self,
        table: Objects,
        image: Callable[[], Image | None],
        warn: Callable[[str], object],
        store: Store | None = None,
    ) -> None:
        self._table, self._image, self._warn, self._store = ref(table), image, warn, store
        self._behind = store is None
        table.save = self
        table.thresholds_changed.connect(self._on_thresholds)

    def release(self) -> None:
        """Let the work be offered back, as it is no longer on show."""
        if self._store is not None:
            self._store.release()

    def __call__(self, change: Change) -> None:
        if self._store is None and all(each.is_guess for each in change.after.values()):
            return
        try:
            if (store := self._store or self._start()) is None:
                return
            if self._behind:
                now = {x.id: x for x in self._table() or () if x.id not in change.before}
                change = Change({x.id: x for x in store.objects(_ONLY)[0]}, now | change.after)
            store.save(_ONLY, change)
            self._behind = False
        except (OSError, ValueError) as error:
            self._behind = True
            self._warn(f"No safety copy can be kept, so save your work soon ({error})")

    def _start(self) -> Store | None:
        if (image := self._image()) is None:
            return None
        store = Store(data_folder("kept") / f"{of_pixels(image)}-{uuid.uuid4().hex[:8]}.sleuth")
        store.claim()
        store.put_setting("image", [image.name, image.path and str(image.path)])
        self._store = store
        self._on_thresholds()
        return store

    def _on_thresholds(self) -> None:
        table = self._table()
        if self._store and table and table.thresholds != Thresholds():
            with suppress(OSError, ValueError):  # the next edit tells of it
                self._store.put_setting("thresholds", asdict(table.thresholds))


def kept_work(image: Image | None = None) -> Iterator[Work]:
    """Yield the work kept of an image, or of any, that no window has open. The latest is first."""
    paths = data_folder("kept").glob(
        "*.sleuth" if image is None else f"{of_pixels(image)}-*.sleuth"
    )
    for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns):
        try:
            with closing(Store(path)) as store:
                store.claim()
                name, file = store.settings()["image"]
                ((size,),) = store.rows("SELECT count(*) FROM objects WHERE verdict != 'deleted'")
        except OSError, ValueError, KeyError:  # it is in use, or was never written
            continue
        if size:
            yield Work(path, name, file and Path(file), size, path.stat().st_mtime)


def resume(work: Work, history: History, warn: Callable[[str], object]) -> Objects:
    """Return a kept table, which goes on being kept in the same file."""
    (store := Store(work.path)).claim()
    objects, last_id = store.objects(_ONLY)
    table = Objects(objects, history, last_id=last_id)
    table.thresholds = Thresholds(**store.settings().get("thresholds", {}))
    Keeper(table, lambda: None, warn, store)
    return table
