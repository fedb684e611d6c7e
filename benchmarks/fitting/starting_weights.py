"""Learn the finder's starting weights from generated scenes. It takes twenty minutes."""

import argparse
from pathlib import Path

import numpy as np
from scenes import between, scene

from napari_sleuth.finder import network
from napari_sleuth.finder.exposure import flatten, polarity, squash
from napari_sleuth.finder.lessons import Lesson
from napari_sleuth.finder.targets import DOWN, MAPS, RIM, draw_targets, loss_gradient, to_maps

SIDE, CROPS, POOL = 80, 6, 400


def lessons(rng):
    """Return a scene's four lessons, as the finder would prepare them from three examples."""
    views, channels, labels = scene(rng)
    pixels = np.dstack([views, channels])
    flat = flatten(pixels, np.median(pixels[::2, ::2], axis=(0, 1)))
    pixels = squash(flat, np.percentile(abs(flat[::2, ::2]), 99, axis=(0, 1)) + 1e-6)
    if labels.any():
        examples = np.isin(labels, rng.choice(labels[labels > 0], 3))
        pixels *= np.where(polarity(pixels, examples) < 0, -1, 1)
    targets = draw_targets(labels)
    weights = np.ones_like(targets)
    weights[..., DOWN:] = 0.7 * (labels > 0)[..., None]
    weights *= 1 + targets[..., [RIM]]
    pixels = [pixels[..., [0]], pixels[..., [1]], pixels[..., [2]], pixels[..., 3:]]
    return [Lesson(np.ascontiguousarray(each), targets, weights) for each in pixels]


def crop(rng, lesson):
    pixels, targets, weights = lesson.crop(rng.uniform(25, 135, 2), SIDE, rng, 0.15)
    pixels = np.broadcast_to(pixels, (SIDE, SIDE, 3))[..., rng.permutation(3)]
    return pixels * between(rng, 0.45, 1.4) + rng.normal(0, 0.15), targets, weights


def learn(steps, seed, path):
    rng = np.random.default_rng(seed)
    weights = {
        name: rng.normal(0, (len(shape) / 2 / np.prod(shape[:-1])) ** 0.5 * 0.8, shape)
        * (len(shape) > 1)
        for name, shape in network.shapes(3, MAPS).items()
    }
    optimiser = network.Optimiser({k: v.astype(np.float32) for k, v in weights.items()}, True)
    pool, errors = [lessons(rng) for _ in range(POOL // 4)], []
    for step in range(1, steps + 1):
        if step % 4 == 0:
            pool = [*pool[-POOL:], lessons(rng)]
        chosen = [pool[rng.integers(len(pool))][rng.integers(4)] for _ in range(CROPS)]
        pixels, targets, counts = map(np.stack, zip(*(crop(rng, x) for x in chosen), strict=True))
        outputs, backward = network.run(optimiser.weights, pixels, learning=True)
        rate = 2e-3 * min(step / 100, 1, 0.02 + 1.5 * (1 - step / steps))
        optimiser.step(backward(loss_gradient(outputs, targets, counts) / SIDE**2), rate, 0.03)
        if step % 10 == 0:
            errors.append((counts * (to_maps(outputs) - targets) ** 2).mean(axis=(0, 1, 2)))
        if step % 1000 == 0 or step == steps:
            print(step, np.mean(errors[-100:], axis=0).round(4), flush=True)
            np.savez(path, **{k: v.astype(np.float16) for k, v in optimiser.weights.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=16_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    learn(arguments.steps, arguments.seed, arguments.output)
