"""Fit the perceptron that bends the wire (livewire/bending.json). It needs torch.

A simulated user, as in tracing.py, leads the unbent wire round the objects of each data set and of
generated scenes. The weights are those with which most of the wires that it tries on the way stay
near the true boundary. With --hold-out they are fitted without some sets, to be scored on those.
"""

import argparse
import json
import zlib
from itertools import islice
from pathlib import Path

import joblib
import numpy as np
import torch
import tracing
from scipy import ndimage
from skimage import draw

from napari_sleuth import LiveWire
from napari_sleuth.livewire import bending
from napari_sleuth.livewire.route import LONGEST_BENT
from napari_sleuth.livewire.smoothing import smooth_path

WEIGHTS = Path(bending.__file__).with_suffix(".json")
MOST_ANCHORS = 400  # of a data set
HIDDEN, EPOCHS, BATCH = 16, 4, 48


def generated(count=70):
    """Yield sharp-cornered, thin and round objects on clear and on noisy images."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        corners = rng.choice([3, 4, 5, 8, 12, 60])
        angles = (np.arange(corners) + rng.uniform(0, 0.6 * (corners < 60), corners)) / corners
        radii = rng.uniform(8, 45) * np.exp(rng.normal(0, 0.25 * (corners < 60), corners))
        points = radii * np.exp(2j * np.pi * angles)
        points = (points.real + 1j * points.imag * rng.choice([1, 1, 0.3])) * 1j ** rng.uniform(
            0, 4
        )
        mask = draw.polygon2mask((160, 160), 80 + np.column_stack([points.real, points.imag]))
        image = ndimage.gaussian_filter(rng.choice([-60.0, 60.0]) * mask, rng.choice([0, 0.8, 1.5]))
        if len(outline := tracing.boundary(mask)) > 20:
            image += rng.normal(128, rng.choice([0, 2, 6, 20]), mask.shape)
            yield image, np.vstack([outline, outline[:1]])


def wires(image, outline):
    """Yield, for each anchor, the offers and true arcs of the wires that end near the next."""
    wire, start, last = LiveWire(image), 0, len(outline) - 1
    wire.anchor(outline[0])
    while last - start > 2 * tracing.STEP:
        route, tried, best = wire.route(), {}, start + tracing.STEP
        for end in [*range(best + tracing.STEP, last, tracing.STEP), last]:
            if end - best > tracing.PATIENCE:
                break
            tried[end] = path = route.cheapest(tuple(outline[end].tolist()))
            if tracing.follows(smooth_path(path, image.shape), outline[start : end + 1]):
                best = end
        # Every other one is enough, as neighbours differ little.
        ends = [end for end in tried if -24 < end - best < 40 and end - start < 1.3 * LONGEST_BENT]
        ends = [end for end in ends[start % 2 :: 2] if 3 < len(tried[end]) <= LONGEST_BENT]
        yield [(*route.offer(tried[end]), outline[start : end + 1], best - start) for end in ends]
        wire.follow(smooth_path(tried[best], image.shape) if best in tried else outline[[best]])
        start = best


def collect(dataset):
    objects = list(generated() if dataset is None else tracing.outlines(dataset))
    order = np.random.default_rng(0).permutation(len(objects))
    anchors = list(islice((x for at in order for x in wires(*objects[at])), MOST_ANCHORS))
    return [
        (*(np.float32(x) for x in arrays), (len(anchors) * (reach + 10)) ** -0.5)
        for anchor in anchors
        for *arrays, reach in anchor
    ]


def batches(examples):
    examples = sorted(examples, key=lambda x: len(x[0]) + zlib.crc32(x[0].tobytes()) % 4)
    for first in range(0, len(examples), BATCH):
        *columns, weights = zip(*examples[first : first + BATCH], strict=True)
        places = [np.arange(max(map(len, column))) for column in columns]
        yield [
            *(
                torch.tensor(np.array([x.take(at, 0, mode="clip") for x in column]))
                for column, at in zip(columns, places, strict=True)
            ),
            100 * torch.tensor(weights).float(),
        ]


def misses(curves, arcs):
    """Return a smooth stand-in for whether each curve strays from its arc."""
    curves, arcs = curves - arcs[:, :1], arcs - arcs[:, :1]
    table = torch.cdist(curves.detach(), arcs)
    gaps = [
        ours - theirs.take_along_dim(table.argmin(axis)[..., None], 1)
        for ours, theirs, axis in ((curves, arcs, 2), (arcs, curves, 1))
    ]
    squares = torch.cat(gaps, 1).square().sum(2)
    distances = (squares + 1e-3).sqrt()
    worst = (distances * torch.softmax(4 * distances.detach(), 1)).sum(1)
    return torch.sigmoid((worst - tracing.TOLERANCE) / 0.4) + 0.2 * squares.mean(1).log1p()


def fit(examples):
    torch.manual_seed(0)
    data = list(batches(examples))
    sample = torch.cat([batch[1][::4, ::3].flatten(0, 1) for batch in data])
    mean, spread = sample.mean(0), sample.std(0) + 0.05
    first, second = torch.nn.Linear(len(mean), HIDDEN), torch.nn.Linear(HIDDEN, data[0][2].shape[2])
    second.weight.data *= 0.1
    second.bias.data[:] = 0
    second.bias.data[: bending.CURVES] = torch.tensor([0, 0, -1, -2, -2, -3])
    optimiser = torch.optim.AdamW([*first.parameters(), *second.parameters()], weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 0.015, EPOCHS * len(data), pct_start=0.15
    )
    for at in torch.cat([torch.randperm(len(data)) for _ in range(EPOCHS)]):
        curves, features, moves, arcs, weights = data[at]
        out = second(first((features - mean) / spread).relu())
        shares = torch.nn.functional.pad(out[..., : bending.CURVES], (1, 0)).softmax(2)[..., 1:]
        taken = torch.cat([shares, out[..., bending.CURVES :].tanh()], 2)
        loss = (weights * misses(curves + (taken[..., None] * moves).sum(2), arcs)).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    scaled = first.weight / spread
    layers = scaled.T, first.bias - scaled @ mean, second.weight.T, second.bias
    return [layer.detach().double().numpy().round(4).tolist() for layer in layers]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--hold-out", nargs="*", default=[], metavar="NAME")
    parser.add_argument("--cache", help="a folder that keeps the simulated user's wires")
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    cached = joblib.Memory(arguments.cache, verbose=0).cache(collect)
    kept = [x for x in arguments.datasets if x.name not in arguments.hold_out]
    layers = fit([example for dataset in [None, *kept] for example in cached(dataset)])
    arguments.output.write_text(json.dumps(layers).replace("], ", "],\n") + "\n")
