"""The project file: one SQLite database, changed only in transactions."""

import hashlib
import json
import os
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from threading import RLock
from typing import Any

import filelock
import platformdirs

from ..objects import Change, Object
from .records import Entry, Row, entry_row, object_rows, read_entry, read_objects, sealed, unsealed

APPLICATION, VERSION = int.from_bytes(b"Slth"), 1

JUDGED = "(verdict != '' OR maker = 'user')"

_OBJECT = """id INTEGER, plane TEXT, kind TEXT, label TEXT, score REAL, maker TEXT, verdict TEXT,
    whole INTEGER, area REAL, details TEXT, geometry BLOB, checksum INTEGER"""
_SCHEMA = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT, checksum INTEGER)",
    """CREATE TABLE images (id INTEGER PRIMARY KEY, name TEXT, file TEXT, series INTEGER,
        stamp TEXT, fingerprint TEXT, reviewed INTEGER, searched TEXT, checksum INTEGER)""",
    "CREATE TABLE totals (image INTEGER PRIMARY KEY, objects INTEGER, last_id INTEGER)",
    f"CREATE TABLE objects (image INTEGER, {_OBJECT}, UNIQUE (image, id))",
    # Counting reads this alone, and no geometry.
    "CREATE INDEX counting ON objects (image, label, verdict, maker, score, area)",
    f"CREATE INDEX judged ON objects (image) WHERE {JUDGED}",
    "CREATE TABLE learned (tool TEXT PRIMARY KEY, lesson TEXT, file BLOB, checksum INTEGER)",
    f"PRAGMA application_id = {APPLICATION}",
    f"PRAGMA user_version = {VERSION}",
)


class InUse(ValueError):
    """Another window or program is working on the file."""


def data_folder(part: str) -> Path:
    """Return a folder within the user's data folder, or the one that NAPARI_SLEUTH_DATA names."""
    root = os.environ.get("NAPARI_SLEUTH_DATA") or platformdirs.user_data_dir("napari-sleuth")
    (folder := Path(root, part)).mkdir(parents=True, exist_ok=True)
    return folder


def path_key(path: Path) -> str:
    """Return a file name that stands for a path."""
    return hashlib.sha256(os.fsencode(os.path.normcase(path.resolve()))).hexdigest()[:20]


class Store:
    """A project file, which is made if there is none. Any thread may use it.

    Any number of programs may read the file. One that finds it claimed, or changed since it opened
    it, cannot write to it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.threads = RLock()
        lock = data_folder("locks") / path_key(path)
        self._claim = filelock.FileLock(lock, timeout=0, thread_local=False)
        self._shelves = 0
        with self._explained():
            # The default journal, unlike WAL, works on network drives and leaves one file.
            self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._close = weakref.finalize(self, self._db.close)
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def claim(self) -> None:
        """Keep other windows and programs from changing the file."""
        try:
            self._claim.acquire()
        except filelock.Timeout:
            raise InUse(
                f"{self.path} is open in another window. Go on there, or close it there first."
            ) from None

    def release(self) -> None:
        """Take back a `claim`."""
        with self.threads:
            self._claim.release(force=True)

    def close(self) -> None:
        """Let go of the file."""
        with self.threads:
            self._close()
            self.release()

    @property
    def is_current(self) -> bool:
        """Whether it is open, and no other program has changed it since."""
        return self._close.alive and self.rows("PRAGMA data_version") == [(self._seen,)]

    def rows(self, query: str, *values: object) -> list[Row]:
        """Return the rows of a query."""
        with self.threads, self._explained():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Save all that the block writes, or none of it. The outermost block decides."""
        with self.threads, self._explained():
            if self._db.in_transaction:
                yield self._db
                return
            self.claim()
            try:
                with self._db:
                    self._db.execute("BEGIN IMMEDIATE")
                    if not self.is_current:
                        raise InUse(
                            f"{self.path} was changed by another window or program. "
                            "Open it again to go on from there."
                        )
                    yield self._db
            finally:
                self._claim.release()

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, LookupError) as error:
            raise self._damaged(error) from error

    def settings(self) -> dict[str, Any]:
        """Return all the settings."""
        return {name: json.loads(value) for name, value in self._whole("settings")}

    def put_setting(self, name: str, value: object) -> None:
        """Save one setting, as JSON."""
        with self.transaction() as db:
            db.execute("REPLACE INTO settings VALUES (?, ?, ?)", sealed((name, json.dumps(value))))

    def entries(self) -> list[Entry]:
        """Return every image that the project has known."""
        rows = self.rows("SELECT * FROM images")
        orphans = self.rows("SELECT 1 FROM totals WHERE image NOT IN (SELECT id FROM images)")
        with self._decoding():
            if orphans:
                raise ValueError("it has objects of an image that it does not list")
            return [read_entry(row) for row in rows]

    def put_entries(self, entries: Iterable[Entry]) -> list[Entry]:
        """Save images, and return them with their ids."""
        with self.transaction() as db:
            ids = count(db.execute("SELECT ifnull(max(id), 0) + 1 FROM images").fetchone()[0])
            saved = [entry if entry.id else replace(entry, id=next(ids)) for entry in entries]
            db.executemany(f"REPLACE INTO images VALUES ({_marks(9)})", map(entry_row, saved))
        return saved

    def learned(self) -> list[Row]:
        """Return the name of each tool that has learned, its lesson, and its file."""
        return [(tool, json.loads(lesson), file) for tool, lesson, file in self._whole("learned")]

    def put_learned(self, tool: str, lesson: object = None, file: bytes = b"") -> None:
        """Save what a tool has learned or, without a file, forget it."""
        with self.transaction() as db:
            db.execute("DELETE FROM learned WHERE tool = ?", (tool,))
            if file:
                row = sealed((tool, json.dumps(lesson), file))
                db.execute("INSERT INTO learned VALUES (?, ?, ?, ?)", row)

    def objects(self, image: Entry) -> tuple[list[Object], int]:
        """Return the objects of an image, and the highest id that it has ever given."""
        with self.threads:
            rows = self.rows("SELECT * FROM objects WHERE image = ? ORDER BY id", image.id)
            totals = self.rows("SELECT objects, last_id FROM totals WHERE image = ?", image.id)
        with self._decoding():
            size, last_id = totals[0] if totals else (0, 0)
            if size != len(rows):
                raise ValueError(f"{image.name} has {len(rows)} of its {size} objects")
            return read_objects([row[1:] for row in rows]), int(last_id)

    def judged(self) -> list[tuple[int, Object]]:
        """Return every object that the user has drawn or judged, after the id of its image."""
        rows = sorted(self.rows(f"SELECT * FROM objects WHERE {JUDGED}"), key=lambda row: row[:2])
        with self._decoding():
            objects = read_objects([row[1:] for row in rows])
        return [(row[0], each) for row, each in zip(rows, objects, strict=True)]

    def has_objects(self) -> bool:
        """Return whether any image has an object."""
        return bool(self.rows("SELECT 1 FROM objects LIMIT 1"))

    def marks(self) -> tuple[int, int]:
        """Return how many outlines and boxes the user has drawn or confirmed, and has judged."""
        right = "verdict IN ('', 'right') AND area > 0"
        query = f"SELECT total({right}), total(verdict != '') FROM objects WHERE {JUDGED}"
        ((examples, verdicts),) = self.rows(query)
        return int(examples), int(verdicts)

    def save(self, image: Entry, change: Change) -> None:
        """Save a change to the objects of an image."""
        ids = [(image.id, int(id)) for id in change.before.keys() | change.after.keys()]
        rows = [(image.id, *row) for row in object_rows(list(change.after.values()))]
        with self.transaction() as db:
            gone = db.executemany("DELETE FROM objects WHERE image = ? AND id = ?", ids).rowcount
            db.executemany(f"INSERT INTO objects VALUES ({_marks(13)})", rows)
            db.execute(
                """INSERT INTO totals VALUES (?1, ?2, ?3) ON CONFLICT (image)
                DO UPDATE SET objects = objects + ?2, last_id = max(last_id, ?3)""",
                (image.id, len(rows) - gone, int(max(change.after, default=0))),
            )

    def shelve(self, objects: Iterable[Object]) -> int:
        """Keep objects out of memory until `close`, and return the number to `fetch` them by."""
        rows = object_rows(list(objects))
        with self.transaction() as db:
            self._shelves += 1
            numbered = [(self._shelves, *row) for row in rows]
            db.executemany(f"INSERT INTO shelves VALUES ({_marks(13)})", numbered)
            return self._shelves

    def fetch(self, shelf: int) -> dict[int, Object]:
        """Return the objects that were shelved, by id."""
        rows = self.rows("SELECT * FROM shelves WHERE shelf = ?", shelf)
        return {each.id: each for each in read_objects([row[1:] for row in rows])}

    def _prepare(self) -> None:
        self._db.execute("PRAGMA cell_size_check = ON")
        self._db.execute("PRAGMA trusted_schema = OFF")
        self._seen = self._pragma("data_version")
        # SQLite takes a file of one byte for an empty one.
        if not self.path.stat().st_size:
            with self.transaction() as db:
                for statement in _SCHEMA:
                    db.execute(statement)
        if self._pragma("application_id") != APPLICATION:
            raise self._damaged("it is not marked as one")
        if (version := self._pragma("user_version")) > VERSION:
            raise ValueError(
                f"{self.path} has format version {version}, and this release reads up to "
                f"{VERSION}. Upgrade napari-sleuth to open it."
            )
        stored = self._db.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
        if sorted(sql.split() for (sql,) in stored) != sorted(map(str.split, _SCHEMA[:-2])):
            raise self._damaged("its tables are not those of a project")
        self._db.execute(f"CREATE TEMP TABLE shelves (shelf INTEGER, {_OBJECT})")
        self._db.execute("CREATE INDEX shelved ON shelves (shelf)")

    def _whole(self, table: str) -> list[Row]:
        rows = self.rows(f"SELECT * FROM {table}")
        (verdict,), *_ = self.rows(f"PRAGMA integrity_check({table})")
        with self._decoding():
            if verdict != "ok":
                raise ValueError(verdict)
            return list(map(unsealed, rows))

    def _pragma(self, name: str) -> int:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError as error:
            if self._close.alive:
                raise
            raise ValueError(f"{self.path} has been closed. Open it again.") from error
        except (sqlite3.Error, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code not in _OUT_OF_REACH:
                raise self._damaged(error) from error
            raise OSError(
                f"Cannot use {self.path}: {_OUT_OF_REACH[code]}. The last action was not taken, "
                "and all before it is saved."
            ) from error

    def _damaged(self, cause: object) -> ValueError:
        return ValueError(
            f"{self.path} is damaged, or is not a project file ({cause}). It was left as it is. "
            "Put a copy in its place, or rename it to start afresh."
        )


def _marks(columns: int) -> str:
    return ", ".join("?" * columns)


_OUT_OF_REACH = {
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_IOERR: "the disk is full, or cannot be reached",
    sqlite3.SQLITE_CANTOPEN: "its folder is read-only, or cannot be reached",
    sqlite3.SQLITE_READONLY: "it is read-only, or has been moved",
    sqlite3.SQLITE_BUSY: "another program is busy with it",
}
