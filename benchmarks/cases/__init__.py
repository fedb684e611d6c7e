"""The cases of timing.py: a module for each interface, with a function for each feature.

A case takes the folder that its function in `inputs` wrote. It sets the stage, untimed, and returns
the action to time, which may return how many things it found or made. It is called again for each
repeat. Cases leave it to their action to import the engines, as a user's first call does.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

EXAMPLES = 3
MOVES = 30


def fresh(folder, name):
    """Return a path that does not exist yet."""
    return Path(tempfile.mkdtemp(dir=folder), name)


def outlined(folder):
    """Return an image or a stack, and the true outlines of its first plane."""
    return np.load(folder / "image.npy"), np.load(folder / "outlines.npy")


def drifting(folder):
    """Return a film, and the true outlines of each frame."""
    film, outlines = outlined(folder)
    return film, [outlines + by for by in np.load(folder / "drifts.npy")]


def gesture(folder):
    """Return an image, an anchor at its centre, and a route of 140 pixels from there."""
    image = np.load(folder / "image.npy")
    anchor = (len(image) // 2,) * 2
    route = np.linspace(anchor, np.add(anchor, 99), MOVES + 1, dtype=int)[1:]
    return image, anchor, [tuple(point) for point in route.tolist()]


def boxed(folder):
    """Return a stack of fields, and the boxes of each."""
    return np.load(folder / "images.npy"), np.load(folder / "boxes.npy")


def first_photo(folder):
    return min((folder / "images").iterdir())


def plate_copy(folder):
    return shutil.copytree(folder / "plate", fresh(folder, "plate"))


def outdated_index(folder):
    """Return a copy of the index that lacks the last 1% of the photos."""
    return shutil.copytree(folder / "index", fresh(folder, "index"))
