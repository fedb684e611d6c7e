"""The state of a discovery between rounds, from which it can resume."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...files import PathLike, atomic_write
from .corpus import FlatPyramid, Members

_VERSION = 1


class Checkpoint:
    """A file in a folder, named after the images and options so that only the same job finds it.

    With no folder, nothing is saved.
    """

    def __init__(
        self, folder: PathLike | None, pyramids: Iterable[FlatPyramid], options: object
    ) -> None:
        self._path = None
        if folder is not None:
            digest = hashlib.sha256(repr((_VERSION, options)).encode())
            for pyramid in pyramids:
                digest.update(pyramid.cells.tobytes())
            Path(folder).mkdir(parents=True, exist_ok=True)
            self._path = Path(folder, f"discovery-{digest.hexdigest()[:24]}.json")

    def load(self) -> tuple[int, Members] | None:
        """Return the number of rounds done and the clusters they left, if any were saved."""
        if self._path is None:
            return None
        try:
            state = json.loads(self._path.read_bytes())
            return int(state["rounds"]), Members(*np.array(state["members"], int))
        except FileNotFoundError, LookupError, TypeError, ValueError:
            # The same seed gives the same result, so starting again loses only time.
            return None

    def save(self, rounds: int, members: Members) -> None:
        """Record the clusters after a number of rounds."""
        if self._path is not None:
            state = {"version": _VERSION, "rounds": rounds, "members": np.array(members).tolist()}
            with atomic_write(self._path) as draft:
                draft.write_text(json.dumps(state))

    def remove(self) -> None:
        """Delete the file, when the discovery is complete."""
        if self._path is not None:
            self._path.unlink(missing_ok=True)
