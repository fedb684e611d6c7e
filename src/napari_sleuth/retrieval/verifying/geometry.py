"""Geometric verification: the turn, scale and shift on which most matched keypoints agree.

Each match proposes one, as in Philbin and others (2007), "Object retrieval with large vocabularies
and fast spatial matching".
"""

from typing import NamedTuple

import numba
import numpy as np

from ..describing.keypoints import Keypoints

PROPOSALS = 24
FARTHEST = 30  # of a signature's 128 bits
TOLERANCE = 0.012  # of a picture's side


class Alignment(NamedTuple):
    """The map z -> gain z + shift between positions, and how many matches agree with it."""

    gain: complex = 1
    shift: complex = 0
    inliers: int = 0


def align(source: Keypoints, target: Keypoints, most: int) -> Alignment:
    """Return the best map from the `most` largest keypoints of `source` to those of `target`."""
    if not (len(source.frames) and len(target.frames)):
        return Alignment()
    bounds = np.array([0, len(target.frames)])
    (nearest,), (distances,) = nearest_signatures(
        source.signatures[:most], target.signatures, bounds
    )
    order = np.argsort(distances, kind="stable")[: np.sum(distances <= FARTHEST)]
    # A keypoint of the target counts once, for its best match.
    order = order[np.sort(np.unique(nearest[order], return_index=True)[1])]
    ours, theirs = source.frames[order], target.frames[nearest[order]]
    return Alignment(*_consensus(*(one.astype(float).view(complex) for one in (ours, theirs))))


def nearest_signatures(
    queries: np.ndarray, signatures: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return (images, queries) nearest keypoints of each image, and their Hamming distances.

    The signatures of image n begin at ``starts[n]``. One that has none is 255 away.
    """
    low, high = queries.view(np.uint64).T.copy()
    packed = _nearest(low, high, signatures.view(np.uint64), starts)
    return packed & 0xFFFF, (packed >> 16).astype(np.uint8)


@numba.njit(cache=True, nogil=True)
def _nearest(low: np.ndarray, high: np.ndarray, bits: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return distance << 16 | keypoint, of which the least is found with vector instructions."""
    best = np.full((len(starts) - 1, len(low)), 255 << 16, np.int64)
    for image in range(len(best)):
        row, own = best[image], bits[starts[image] : starts[image + 1]]
        for point in range(len(own)):
            first, second = own[point, 0], own[point, 1]
            for n in range(len(low)):
                distance = _count_bits(low[n] ^ first) + _count_bits(high[n] ^ second)
                row[n] = min(row[n], distance << 16 | point)
    return best


@numba.extending.intrinsic
def _count_bits(context: object, word: object) -> tuple:
    return numba.int64(word), lambda context, builder, _, words: builder.ctpop(words[0])


@numba.njit(cache=True, nogil=True, fastmath=True)
def _consensus(ours: np.ndarray, theirs: np.ndarray) -> tuple[complex, complex, int]:
    """Return the fields of the best `Alignment` for (n, 2) matched frames, the surest first."""
    best, turns = (1 + 0j, 0j, 0), np.empty(len(ours), np.complex128)
    for n in range(len(ours)):
        turns[n] = theirs[n, 1] / ours[n, 1]
    for proposal in range(min(len(ours), PROPOSALS)):
        (start, arrow), end = ours[proposal], theirs[proposal, 0]
        if best[2] > PROPOSALS and _square(best[0] * start + best[1] - end) < TOLERANCE**2:
            continue  # it would only find the same again
        gain, count = turns[proposal], 0
        shift = end - gain * start
        for slack in (0.2, 0.05, 0.0):  # one keypoint's size and direction are only rough
            count, zs, ws, products, squares = 0, 0j, 0j, 0j, 0.0
            for n in range(len(ours)):
                if _square(gain - turns[n]) < 0.4**2 * _square(turns[n]):
                    z, w = ours[n, 0], theirs[n, 0]
                    allowed = TOLERANCE + slack * _square(w - end) ** 0.5
                    if _square(gain * z + shift - w) < allowed**2:
                        count, zs, ws = count + 1, zs + z, ws + w
                        products, squares = products + w * z.conjugate(), squares + _square(z)
            if count < 2:
                break
            # Least squares, in which the proposal's own arrow settles what positions do not.
            products += turns[proposal] * _square(arrow) - ws * zs.conjugate() / count
            gain = products / (squares - _square(zs) / count + _square(arrow))
            shift = (ws - gain * zs) / count
        if count > best[2]:
            best = (gain, shift, count)
    return best


@numba.njit(cache=True, nogil=True, fastmath=True)
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag
