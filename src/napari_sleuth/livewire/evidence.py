"""Where a tile has edges or ridges, and which way they run, before any training."""

from typing import Literal, NamedTuple

import numpy as np
from numba import njit

from .channels import Channels, blur

Feature = Literal["edge", "bright ridge", "dark ridge"]

Scored = tuple[np.ndarray, np.ndarray, np.ndarray]  # the score, and the fine and coarse scales

FINE, COARSE = 0.7, 1.8
RIDGE_SCALES = (1, 2, 4, 8)
SURROUND, SURROUND_RADIUS = 7, 12


class Evidence(NamedTuple):
    """Maps over one block of an image. All but `colours` are (rows, columns).

    Attributes
    ----------
    score
        The log-odds that a boundary passes here, whatever its direction.
    axial, diagonal
        What to add to the score of an east-west and a south-east link; the links at right angles
        to these get the opposite.
    strength, broad_strength
        The gradient or ridge magnitude, at the finest and at a noise-resistant scale.
    colours
        The lightly smoothed channels.
    """

    score: np.ndarray
    axial: np.ndarray
    diagonal: np.ndarray
    strength: np.ndarray
    broad_strength: np.ndarray
    colours: np.ndarray


def faintest(channels: Channels) -> float:
    """Return the strength below which an edge cannot be told from noise."""
    return min(max(0.25 * channels.noise, 1e-9), 0.004)


def gather(
    channels: Channels, feature: Feature, top: int, left: int, height: int, width: int
) -> Evidence:
    """Return the evidence in a block. It reads a margin, so blocks join without seams."""
    margin = SURROUND_RADIUS + 3 if feature == "edge" else 3 * RIDGE_SCALES[-1] + 2
    planes = channels.read(top - margin, left - margin, height + 2 * margin, width + 2 * margin)
    floor, colours = np.float32(faintest(channels)), blur(planes, FINE, 2)
    if feature == "edge":
        score, fine, coarse = _score_edges(colours, margin, floor)
    else:
        ridges, broad = _ridges(planes if feature == "bright ridge" else -planes, floor)
        score, fine, coarse = _score_ridges(ridges, margin, floor)
        coarse = np.array([crop(broad, margin), *coarse[1:]])
    axial, diagonal = fine[1:] + coarse[1:]
    return Evidence(score, axial, diagonal, fine[0], coarse[0], crop(colours, margin))


def _score_edges(colours: np.ndarray, margin: int, floor: np.float32) -> Scored:
    """An edge counts by how far it stands out from its surround, and only along its crest."""
    fine = _structure_tensor(colours, floor)
    surround = np.log(crop(blur(fine[:1], SURROUND, SURROUND_RADIUS)[0], margin) + floor)
    # Only the fine scale feeds the surround, so the coarse one needs less margin.
    smooth = blur(crop(colours, margin - 7), np.sqrt(COARSE**2 - FINE**2), 5)
    fine, coarse = (
        crop(fine, margin - 1).copy(),
        crop(_structure_tensor(smooth, floor / 2), 6).copy(),
    )
    coarse[0] *= 2
    score = -1.35 - 1.1 * surround - 1.25 * floor / (crop(coarse[0], 1) + 5 * floor)
    for (strength, axial, diagonal), contrast, crest in ((fine, 0.75, 1.4), (coarse, 0.35, 0.5)):
        _add_crest(score, np.log(strength + floor), axial, diagonal, contrast, crest)
    return score, crop(fine, 1), crop(coarse, 1)


def _score_ridges(ridges: np.ndarray, margin: int, floor: np.float32) -> Scored:
    """A ridge counts by how far it stands out from the noise: a wide one fills its own surround."""
    strength, axial, diagonal = crop(ridges, margin - 1).copy()
    level = np.log(strength + floor)
    contrast = np.minimum(crop(level, 1) - np.log(12 * floor), 3)
    score = 1.2 * contrast - 1
    _add_crest(score, level, axial, diagonal, 0.0, 4.0)
    return score, crop(ridges, margin), crop(ridges, margin)


def crop(planes: np.ndarray, margin: int) -> np.ndarray:
    """Return a view without a margin all round."""
    return planes[..., margin : -margin or None, margin : -margin or None]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _structure_tensor(planes: np.ndarray, floor: np.float32) -> np.ndarray:
    """Return Di Zenzo's multichannel gradient: magnitude, and cos and sin of twice its angle."""
    count, height, width = planes.shape
    out = np.zeros((3, height, width), np.float32)
    for y in range(1, height - 1):
        yy, xx, xy = out[0, y, 1:], out[1, y, 1:], out[2, y, 1:]
        for c in range(count):
            above, row, below = planes[c, y - 1], planes[c, y], planes[c, y + 1]
            for x in range(width - 2):
                dy, dx = below[x + 1] - above[x + 1], row[x + 2] - row[x]
                yy[x] += dy * dy
                xx[x] += dx * dx
                xy[x] -= dy * dx
        for x in range(width - 2):
            trace, axial, diagonal = yy[x] + xx[x], yy[x] - xx[x], xy[x] + xy[x]
            largest = trace + np.sqrt(axial * axial + diagonal * diagonal)
            scale = np.float32(1) / (trace + np.float32(4) * floor * floor)
            yy[x], xx[x], xy[x] = np.sqrt(largest / np.float32(8)), axial * scale, diagonal * scale
    return out


def _ridges(planes: np.ndarray, floor: np.float32) -> tuple[np.ndarray, np.ndarray]:
    """Return the strongest bright ridge of any scale and channel, as `_structure_tensor` does.

    With it comes the strength without the finest scale, which has most of the noise.
    """
    best = np.zeros((3, *planes.shape[1:]), np.float32)
    for sigma in reversed(RIDGE_SCALES):
        broad = best[0].copy()
        for plane in blur(planes, sigma, 3 * sigma):
            _keep_stronger_ridge(plane, sigma, floor, best)
    return best, broad


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _keep_stronger_ridge(
    plane: np.ndarray, sigma: float, floor: np.float32, best: np.ndarray
) -> None:
    for y in range(1, plane.shape[0] - 1):
        above, row, below = plane[y - 1], plane[y], plane[y + 1]
        for x in range(1, len(row) - 1):
            yy, xx = 2 * row[x] - above[x] - below[x], 2 * row[x] - row[x - 1] - row[x + 1]
            axial = yy - xx
            diagonal = (below[x + 1] - below[x - 1] - above[x + 1] + above[x - 1]) / 2
            spread = np.sqrt(axial * axial + diagonal * diagonal)
            slope = np.sqrt((below[x] - above[x]) ** 2 + (row[x + 1] - row[x - 1]) ** 2) / 2
            # Blobs curve both ways, and the shoulder of a step slopes; a ridge does neither.
            across, along = (yy + xx + spread) / 2, (yy + xx - spread) / 2
            strength = sigma * sigma * (across - abs(along) / 2) - sigma * slope / 2
            if strength > best[0, y, x]:
                scale = strength / (strength + floor) / max(spread, 1e-30)
                best[0, y, x], best[1, y, x] = strength, axial * scale
                best[2, y, x] = diagonal * scale


@njit(cache=True, nogil=True, fastmath=True)
def _add_crest(
    out: np.ndarray,
    level: np.ndarray,
    axial: np.ndarray,
    diagonal: np.ndarray,
    height: float,
    drop: float,
) -> None:
    """Add each inner pixel's level, less how far it is below its neighbours across the edge.

    This is a soft non-maximum suppression. `height` and `drop` weigh its two terms.
    """
    high, low = np.float32(height), np.float32(drop)
    for y in range(len(out)):
        above, row, below = level[y], level[y + 1], level[y + 2]
        for x in range(out.shape[1]):
            a, d = axial[y + 1, x + 1], diagonal[y + 1, x + 1]
            upright, sideways = max(above[x + 1], below[x + 1]), max(row[x], row[x + 2])
            rising, falling = max(above[x + 2], below[x]), max(above[x], below[x + 2])
            straight, slanted = (upright if a > 0 else sideways), (rising if d > 0 else falling)
            across = straight if abs(a) >= abs(d) else slanted
            out[y, x] += high * row[x + 1] - low * max(across - row[x + 1], np.float32(0))
