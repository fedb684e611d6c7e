"""Textons: the kinds of pixel that a subject is made of, whichever way it is turned.

After Leung and Malik (2001), with filters that have no direction.
"""

from collections.abc import Mapping
from itertools import pairwise

import cv2
import numpy as np
from scipy import sparse

from ..vectors import kmeans, nearest_centres, unit

BLURS = (1, 2, 4, 8)
TEXTURES = 5  # the responses that follow a pixel's channels
WORDS, CELLS = 256, 40
TRAINING_PIXELS = 30_000
SIDE, CENTRE = 192, 0.3


def blur(pixels: np.ndarray, sigma: float, mask: np.ndarray | None = None) -> np.ndarray:
    """Return (rows, columns, channels) blurred, with no part played by what is outside a mask."""
    if mask is None:
        return np.atleast_3d(cv2.GaussianBlur(pixels, (0, 0), sigma))
    inside = mask[..., None].astype(np.float32)
    return blur(pixels * inside, sigma) / np.maximum(blur(inside, sigma), 1e-6)


def bands(pixels: np.ndarray, mask: np.ndarray | None = None) -> list[np.ndarray]:
    """Return the details of each size, finest first."""
    blurred = [pixels, *(blur(pixels, sigma, mask) for sigma in BLURS)]
    return [fine - coarse for fine, coarse in pairwise(blurred)]


def responses(
    pixels: np.ndarray, details: list[np.ndarray], mask: np.ndarray | None = None
) -> np.ndarray:
    """Return for each pixel its channels, and three energies and two contrasts of `bands`."""
    details = [
        band @ np.full((band.shape[2], 1), 1 / band.shape[2], np.float32) for band in details
    ]
    energies = [blur(np.abs(band), 2 + n, mask) for n, band in enumerate(details[:3])]
    return np.dstack([blur(pixels, 1, mask), *energies, details[1] + details[2], details[3]])


def subject_of(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the responses of some pixels of an RGB picture, and weights for its middle."""
    pixels = cv2.resize(picture, (SIDE,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32)
    pixels /= np.percentile(pixels[::4, ::4], 95, (0, 1)).clip(30)  # white balance
    offsets = np.linspace(-1, 1, SIDE)[1::3]
    weights = np.exp(-0.5 * np.add.outer(offsets**2, offsets**2) / CENTRE**2)
    found = responses(pixels, bands(pixels.mean(2, keepdims=True)))
    return found[1::3, 1::3][weights > 0.01], weights[weights > 0.01]


def learn_textons(sample: np.ndarray) -> dict[str, np.ndarray]:
    """Return how to scale (pixels, responses), and the centres of a fine and a coarse codebook."""
    floor = np.median(sample[:, -TEXTURES:-2], 0) / 2 + 1e-12
    sample = _logarithmic(sample, floor)
    mean, channels = sample.mean(0), sample.shape[1] - TEXTURES
    gains = np.diag(1 / (1.5 * sample.std(0) + 1e-12))
    # Channels vary together, so their faint differences are brought up.
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample[:, :channels].T, bias=True)))
    shares = (variances / (variances[-1] + 1e-24)).clip(1e-4)
    gains[:channels, :channels] = 1.5 * axes * shares**-0.35 / (variances[-1] ** 0.5 + 1e-12)
    points = ((sample - mean) @ gains).astype(np.float32)
    model = {"floor": floor, "mean": mean, "gains": gains}
    model |= {"words": kmeans(points, WORDS, 6), "cells": kmeans(points, CELLS, 6)}
    return {f"textons {name}": array.astype(np.float32) for name, array in model.items()}


def texton_vectors(
    model: Mapping[str, np.ndarray], pixels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the histogram of the pixels' textons, and their VLAD. Roots let rare kinds count."""
    floor, mean, gains, words, cells = (
        model[f"textons {name}"] for name in ("floor", "mean", "gains", "words", "cells")
    )
    points = (_logarithmic(pixels, floor) - mean) @ gains
    histogram = np.bincount(nearest_centres(points, words), weights, WORDS)
    nearest, order = nearest_centres(points, cells), np.arange(len(points) + 1)
    members = sparse.csc_array((weights, nearest, order), (CELLS, len(points)))
    residuals = (members @ (points - cells[nearest])).ravel()
    return unit(histogram**0.3), unit(np.copysign(np.abs(residuals) ** 0.5, residuals))


def _logarithmic(pixels: np.ndarray, floor: np.ndarray) -> np.ndarray:
    pixels = pixels.copy()
    pixels[:, -TEXTURES:-2] = np.log1p(pixels[:, -TEXTURES:-2] / floor)
    return pixels
