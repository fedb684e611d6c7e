"""One outline, as the file formats have it in common."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

OPEN_KINDS = ("line", "path")
VERSION = 1
MOST_BYTES = 2**29


@dataclass(frozen=True)
class Outline:
    """A shape in one plane of an image.

    Attributes
    ----------
    vertices
        (n, 2) rows and columns, with pixel centres at whole numbers.
    kind
        One of napari's shape types.
    position
        The plane, as ``{"t": ..., "c": ..., "z": ...}``. A missing axis is not one of the image's.
    features
        Its measurements, name and so on, as numbers and text.
    """

    vertices: np.ndarray
    kind: str
    position: dict[str, int] = field(default_factory=dict)
    features: dict[str, Any] = field(default_factory=dict)

    @property
    def closed(self) -> bool:
        """Whether it bounds an area."""
        return self.kind not in OPEN_KINDS

    def note(self) -> dict[str, Any]:
        """Return what the formats have no place for, to be stored beside the geometry."""
        corners = {} if self.kind in ("polygon", "path") else {"corners": self.vertices.tolist()}
        return {"version": VERSION, "kind": self.kind, "features": self.features, **corners}


def restored(
    rings: list[np.ndarray],
    closed: bool,
    position: dict[str, int],
    features: dict[str, Any],
    note: dict[str, Any] | None,
) -> Outline:
    """Return the outline for a geometry, and for the `Outline.note` beside it if there is one."""
    vertices, kind = _keyholed(rings) if closed else rings[0], "polygon" if closed else "path"
    if len(vertices) < 2 + closed or not (np.abs(vertices) < 1e9).all():
        raise ValueError("an outline has too few vertices, or one that is not a finite number")
    if note is not None:
        if note["version"] > VERSION:
            raise ValueError("it was written by a newer napari-sleuth. Please upgrade")
        features = {**features, **note["features"]}
        if "corners" in note:
            corners = np.array(note["corners"], float)
            drawn = boundary(corners, note["kind"])
            # Another program may have changed the shape since.
            if drawn.shape == vertices.shape and np.allclose(drawn, vertices, rtol=0, atol=0.01):
                vertices, kind = corners, note["kind"]
    return Outline(vertices, kind, position, features)


def boundary(data: np.ndarray, kind: str) -> np.ndarray:
    """Return the vertices of any shape. napari stores an ellipse as the box around it."""
    data = np.asarray(data, float)
    if kind != "ellipse":
        return data
    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)[:, None]
    first, second = (data[1] - data[0]) / 2, (data[3] - data[0]) / 2
    return data.mean(axis=0) + np.cos(angles) * first + np.sin(angles) * second


def _keyholed(rings: list[np.ndarray]) -> np.ndarray:
    """Join a polygon to its holes by edges that run there and back, as napari draws holes."""
    outer, *holes = (ring[:-1] if (ring[0] == ring[-1]).all() else ring for ring in rings)
    parts = [outer]
    for hole in holes:
        hole = hole[::-1] if _turning(hole) == _turning(outer) else hole
        parts += [outer[:1], hole, hole[:1]]
    return np.concatenate(parts)


def _turning(ring: np.ndarray) -> float:
    rows, columns = (ring - ring[0]).T
    return np.sign(rows[:-1] @ columns[1:] - rows[1:] @ columns[:-1])
