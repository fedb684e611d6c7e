"""What the outlines that are already finished on an image say about the next one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from .bands import resample
from .channels import Channels
from .evidence import FINE
from .grid import left_normals
from .smoothing import along

MIDDLE = 8
ACROSS = np.arange(-MIDDLE, MIDDLE + 1.0)  # pixels to the left of an outline
NEAREST = 4  # outlines that teach
MOST_POINTS = 200  # of each
UNLIKE = 0.6  # how far the anchor may be from every point of an outline, in its contrast


class Lesson(NamedTuple):
    """The (n, `ACROSS`, channels) colours across some outlines, all with the inside on one side."""

    profiles: np.ndarray

    def facing(self, profile: np.ndarray) -> np.ndarray:
        """Return the profiles, turned round if that makes them more like another."""
        mean = self.profiles.mean(axis=0)
        return (
            self.profiles if ((mean - mean[::-1]) * profile).sum() >= 0 else self.profiles[:, ::-1]
        )


def learn(channels: Channels, outlines: Sequence[np.ndarray], anchor: np.ndarray) -> Lesson | None:
    """Return the lesson of the nearest outlines whose edge looks like the anchor's, if any does.

    So the nuclei that the user has outlined do not mislead the wire round their cells.
    """
    if not outlines:
        return None
    own = channels.read(anchor[0] - 1, anchor[1] - 1, 3, 3).mean(axis=(1, 2))
    profiles = []
    for place in np.argsort([np.hypot(*(x[0] - anchor)) for x in outlines])[:NEAREST]:
        ring = shapely.LinearRing(outlines[place])
        line = shapely.get_coordinates(ring if ring.is_ccw else ring.reverse())
        points = resample(line, int(np.clip(ring.length, 8, MOST_POINTS)), closed=True)
        inland = ((points > 1) & (points < np.subtract(channels.shape, 2))).all(axis=1)
        found = along(channels.profiles(points, left_normals(points), ACROSS), FINE)[inland]
        if len(found):
            contrast = np.linalg.norm(found[:, MIDDLE - 3 : MIDDLE + 4].std(axis=1), axis=1).mean()
            if np.linalg.norm(found[:, MIDDLE] - own, axis=1).min() < UNLIKE * contrast:
                profiles.append(found)
    return Lesson(np.concatenate(profiles)) if profiles else None
