"""Fitting the network to the user's marks, and to what it is surest of by itself."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from . import network
from .candidates import Regions
from .examples import Page
from .lessons import Lesson
from .targets import (
    DEPTH,
    DOWN,
    INSIDE,
    MAPS,
    RIM,
    depth_of,
    draw_targets,
    loss_gradient,
    map_count,
)

SIDE, ZOOMS = 48, (0.25, 0.25, 0.7)
RATE = 1e-3
RING = 4  # pixels round an outline that are probably background


class Survey(NamedTuple):
    """The chance that each pixel of a page is in an object, and labels of the surest finds."""

    inside: np.ndarray
    finds: np.ndarray


def practise(
    weights: network.Weights,
    pages: list[Page],
    surveys: dict[int, Survey],
    classes: int,
    steps: int,
    rng: np.random.Generator,
    stepped: Callable[[], None],
) -> network.Weights:
    """Return the weights after some steps. `surveys` are of some pages, by their number."""
    lessons = [_lesson(page, surveys.get(at), classes) for at, page in enumerate(pages)]
    examples, wrong, new, finds = [], [], [], []
    for at, (lesson, page) in enumerate(zip(lessons, pages, strict=True)):
        examples += (own := _spots(lesson, page.examples))
        wrong += (mistakes := _spots(lesson, page.wrong))
        new += [spot for spot, is_new in zip(own + mistakes, page.new, strict=True) if is_new]
        finds += _spots(lesson, surveys[at].finds) if at in surveys else []
    anywhere = [(lesson, range(lesson.pixels[..., 0].size)) for lesson in lessons]
    marks = examples + wrong
    pools = [examples, new or marks, finds or marks, finds or examples, anywhere]
    optimiser = network.Optimiser(weights, orthogonal=True)
    for step in range(steps):
        crops = []
        for pool in pools:
            lesson, spots = pool[rng.integers(len(pool))]
            centre = np.unravel_index(spots[rng.integers(len(spots))], lesson.pixels.shape[:2])
            crops.append(lesson.crop(rng.normal(centre, 3), SIDE, rng, rng.choice(ZOOMS)))
        pixels, targets, counts = map(np.stack, zip(*crops, strict=True))
        pixels = np.stack([_retaken(each, rng) for each in pixels])
        outputs, backward = network.run(optimiser.weights, pixels, learning=True)
        pace = min((step + 1) / 4, 1, 0.05 + 1.5 * (1 - step / steps))
        optimiser.step(backward(loss_gradient(outputs, targets, counts) / SIDE**2), RATE * pace)
        stepped()
    return optimiser.weights


def _retaken(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a crop as if taken with another exposure, and now and then out of focus or noisy."""
    channels, light = pixels.shape[2], np.sinh(pixels)
    if rng.random() < 0.2:
        light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.5, 2)).reshape(pixels.shape)
    if rng.random() < 0.2:
        light += rng.uniform(0, 0.25) * rng.standard_normal(pixels.shape, np.float32)
    pixels = np.arcsinh(light)
    pixels *= np.exp(rng.normal(0, 0.3) + rng.normal(0, 0.1, channels))
    pixels += rng.normal(0, 0.2) + rng.normal(0, 0.075, channels)
    return pixels


def _spots(lesson: Lesson, labels: np.ndarray) -> list:
    regions = Regions.of(labels, count := labels.max())
    return [(lesson, regions.region(index)) for index in range(count)]


def _lesson(page: Page, survey: Survey | None, classes: int) -> Lesson:
    """Return what a page teaches. What is unmarked counts only a little as background."""
    labels = page.examples
    if survey:
        labels = np.where(survey.finds > 0, survey.finds + len(page.classes), labels)
    targets, away, inside = draw_targets(labels), depth_of(labels == 0), labels > 0
    weights = np.zeros_like(targets)
    weights[..., :DOWN] = 0.05 if survey else 0.02
    weights[away < RING, :DOWN] = 0.5, 0.15, 0.5
    if survey:
        weights *= 1 - 0.6 * survey.inside[..., None]
    # A wrong mark may look like an example, and must not then outweigh it.
    weights[page.wrong > 0, :DOWN] = 0.4
    weights[away < 1.6, RIM : DEPTH + 1] = 1.5
    weights[away < 1.6, INSIDE] = 0.7
    weights[inside] = np.outer(1 + targets[inside, RIM], [1, 1, 1, 0.7, 0.7])
    weights[inside, INSIDE] = 1.4  # with much more than just outside, outlines would swell
    if survey:
        weights[(away < RING) & (depth_of(page.examples + page.wrong == 0) >= RING)] /= 2
    kinds = np.r_[-1, page.classes][page.examples][..., None] == range(map_count(classes) - MAPS)
    weights = np.dstack([weights, *[page.examples > 0] * kinds.shape[2]])
    return Lesson(page.pixels, np.dstack([targets, kinds]), weights)
