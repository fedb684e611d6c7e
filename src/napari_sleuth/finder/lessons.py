"""Pieces of image with what should be drawn on them, and random crops of those."""

from typing import NamedTuple

import cv2
import numpy as np

from ..progress import Progress, track
from . import network
from .candidates import Regions
from .examples import Page
from .targets import (
    DEPTH,
    DOWN,
    MAPS,
    RIGHT,
    RIM,
    depth_of,
    draw_targets,
    loss_gradient,
    map_count,
)

SIDE, MARKED_CROPS = 48, 4
RATE = 7e-4
UNKNOWN, RING = 0.02, 4


class Lesson(NamedTuple):
    """Pixels, target maps and how much each target counts, all (rows, columns, n)."""

    pixels: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def crop(
        self, centre: np.ndarray, side: int, rng: np.random.Generator, zoom: float
    ) -> "Lesson":
        """Cut out a square, turned, mirrored, stretched and zoomed at random."""
        angle, mirror = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1])
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        turn[:, 0] *= mirror
        matrix = turn * np.exp(rng.uniform(-zoom, zoom) + rng.uniform(-0.1, 0.1, 2))
        # OpenCV counts in (column, row).
        affine = np.column_stack([matrix, centre - matrix.sum(axis=1) * (side - 1) / 2])
        affine = affine[::-1][:, [1, 0, 2]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        borders = cv2.BORDER_REFLECT, cv2.BORDER_REFLECT, cv2.BORDER_CONSTANT
        pixels, targets, weights = (
            np.atleast_3d(cv2.warpAffine(array, affine, (side, side), None, flags, border))
            for array, border in zip(self, borders, strict=True)
        )
        targets[..., DOWN : RIGHT + 1] = targets[..., DOWN : RIGHT + 1] @ turn.astype(np.float32)
        return Lesson(pixels, targets, weights)


def to_lesson(page: Page, classes: int) -> Lesson:
    """Return what a page teaches. What is unmarked counts a little as background."""
    targets, away = draw_targets(page.examples), depth_of(page.examples == 0)
    weights, inside = np.zeros_like(targets), page.examples > 0
    weights[..., :DOWN] = UNKNOWN
    weights[away < RING, :DOWN] = 0.5, 0.15, 0.5
    weights[page.wrong > 0, :DOWN] = 1
    weights[away < 1.6, RIM : DEPTH + 1] = 1.5
    weights[inside] = np.outer(1 + targets[inside, RIM], [1, 1, 1, 0.7, 0.7])
    if map_count(classes) > MAPS:
        kinds = np.r_[-1, page.classes][page.examples][..., None] == np.arange(classes)
        targets = np.dstack([targets, kinds])
        weights = np.dstack([weights, *[inside] * classes])
    return Lesson(page.pixels, targets, weights)


def practise(
    weights: network.Weights, pages: list[Page], classes: int, steps: int, progress: Progress
) -> network.Weights:
    """Return the weights after some steps on crops of the marks, and a few from anywhere."""
    rng, optimiser = np.random.default_rng(0), network.Optimiser(weights, True)
    lessons, marks = [to_lesson(page, classes) for page in pages], []
    for lesson, page in zip(lessons, pages, strict=True):
        for labels in (page.examples, page.wrong):
            regions = Regions.of(labels, count := labels.max())
            marks += [(lesson, regions.region(i)) for i in range(count)]
    for step in track(range(steps), "Learning", progress):
        crops = []
        for index in rng.integers(len(marks), size=MARKED_CROPS):
            lesson, pixels = marks[index]
            centre = np.unravel_index(rng.choice(pixels), lesson.pixels.shape[:2])
            crops.append(lesson.crop(rng.normal(centre, 3), SIDE, rng, 0.25))
        lesson = lessons[rng.integers(len(lessons))]
        crops.append(lesson.crop(rng.random(2) * lesson.pixels.shape[:2], SIDE, rng, 0.25))
        pixels, targets, counts = map(np.stack, zip(*crops, strict=True))
        each, all_alike = (len(crops), 1, 1, pixels.shape[3]), (len(crops), 1, 1, 1)
        pixels *= np.exp(rng.normal(0, 0.3, all_alike) + rng.normal(0, 0.1, each))
        pixels += rng.normal(0, 0.2, all_alike) + rng.normal(0, 0.075, each)
        outputs, backward = network.run(optimiser.weights, pixels, learning=True)
        rate = RATE * min((step + 1) / 4, 1, 0.05 + 1.5 * (1 - step / steps))
        optimiser.step(backward(loss_gradient(outputs, targets, counts) / SIDE**2), rate)
    return optimiser.weights
