"""Fit the perceptron that scores the finder's candidates, and report F1 on sets left out of it.

Run it as `python -m fitting.scorer` from benchmarks/. Data sets are laid out as for objects.py.
Finders are trained on them as a user would, and their candidates are compared with the truth.
"""

import argparse
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from objects import compare, examples, paint, read_set
from scipy.sparse import coo_array
from scipy.special import expit

from napari_sleuth import train_finder
from napari_sleuth.finder import network, scoring
from napari_sleuth.finder.candidates import choose
from napari_sleuth.finder.description import LOOKS, SUPPORT, Description
from napari_sleuth.finder.exposure import Resized
from napari_sleuth.finder.targets import to_maps

HIDDEN, MEMBERS, STEPS, BATCH = 32, 4, 1500, 256
BEST_CUT = 0.28  # the chance above which keeping a candidate raises F1; it is made the score 0.5


def observe(finder, image, truth, roi, given):
    """Return a finder's candidates in an image, and what is true of them."""
    resized = Resized(image, finder.block)
    pixels = resized.read(resized.around((0, 0), resized.shape, 0))
    pixels = finder.contrast.apply(pixels, resized.exposure())
    candidates = finder.candidates(pixels, to_maps(finder.outputs(pixels)))
    nearest = [
        ((np.arange(n) + 0.5) * finder.block / network.STRIDE).astype(int).clip(0, most - 1)
        for n, most in zip(resized.shape, truth.shape, strict=True)
    ]
    truth, roi, given = (array[np.ix_(*nearest)] for array in (truth, roi, given))
    regions, true_areas = candidates.regions, np.bincount(truth.ravel())
    areas, ious = np.diff(regions.starts), np.zeros(len(candidates.classes))
    pairs = np.repeat(np.arange(len(areas)), areas), truth.ravel()[regions.pixels]
    common = coo_array((np.ones(len(regions.pixels)), pairs), (len(areas), len(true_areas)))
    common = common.tocsr().tocoo()
    union = areas[common.row] + true_areas[common.col] - common.data
    np.maximum.at(ious, common.row, common.data / union * (common.col > 0))
    return {
        "candidates": candidates,
        "kind": finder.kinds[0],
        "ious": ious,
        "counted": (regions.sums(given > 0) < areas / 4) & (regions.sums(roi) > areas / 2),
        "taken": given > 0,
        "wanted": len(np.setdiff1d(truth[roi], np.r_[0, given.ravel()])),
    }


def episode(dataset, seed):
    """Train on one image, and for every other seed train again with corrections."""
    rng, items = np.random.default_rng([seed, *dataset.name.encode()]), list(read_set(dataset, 8))
    image, truth, roi = items[seed % len(items)]
    given = examples(truth, rng, [3, 3, 1, 3, 2, 3][seed % 6])
    finder = train_finder([image], [given])
    cases = [observe(finder, image, truth, roi, given)]
    if seed % 2:
        found = paint(finder.find(image)["outline"], truth.shape)
        _, false, missed = compare(found, truth, roi, given)
        false = [label for label in false if np.mean(truth[found == label] > 0) < 0.2]
        given = given + truth * np.isin(truth, rng.permutation(missed)[:5])
        wrong = found * np.isin(found, rng.permutation(false)[:5])
        finder = train_finder([image], [given], [wrong], start=finder)
        cases.append(observe(finder, image, truth, roi, given + wrong))
    return cases


def features(case, candidates=None, kind=None, rows=slice(None)):
    votes = case["candidates"].features[rows, SUPPORT]
    found = (candidates or case["candidates"].description).take(rows)
    return scoring.compare(found, votes, kind or case["kind"])


def impostors(case, rng):
    """Return the features of true objects, changed until they are plainly of another kind."""
    rows = np.flatnonzero(case["ious"] > 0.6)
    rows = rng.choice(rows, 60) if len(rows) else rows
    shape, looks, support = (part.copy() for part in case["candidates"].description)
    deviation, channels = case["kind"].typical[1], looks.shape[1] // LOOKS
    long = case["kind"].examples.shape[:, 2].mean() > 1.2
    for row in np.unique(rows):
        change = rng.integers(4)
        if change == 0:
            stretch = -shape[row, 2] if long else 1 + 2 * deviation[2] + rng.uniform(0, 0.6)
            shape[row, :3] += (
                np.array([0, -0.5, 1]) * stretch + rng.normal(0, 0.3) * np.r_[1, 0.5, 0]
            )
        elif change == 1:
            shape[row, :2] += np.array([1, 0.5]) * rng.choice([-1, 1]) * (1.8 + 3 * deviation[0])
        elif change == 2 and channels > 1:
            tint = rng.normal(size=channels)
            tint = (tint - tint.mean()) / tint.std() * rng.uniform(0.5, 1.2)
            looks[row, : 2 * channels] += np.r_[tint, 0.7 * tint]
        else:
            loss = looks[row, channels : 2 * channels] * rng.uniform(0.85, 1.6)
            looks[row, : 2 * channels] -= np.r_[1.3 * loss, loss]
    return features(case, Description(shape, looks, support), rows=np.unique(rows))


def table(case, rng):
    """Return rows of features, with what each should score and how much it counts."""
    rows = np.flatnonzero(case["counted"])
    wanted, weight = ((case["ious"][rows] - 0.4) / 0.3).clip(0, 1), 1 / (len(rows) + 50)
    unsurveyed, false = scoring.Kind.of(case["kind"].examples), impostors(case, rng)
    return [
        np.vstack([features(case, rows=rows), features(case, kind=unsurveyed, rows=rows), false]),
        np.r_[wanted, wanted, np.zeros(len(false))],
        np.r_[
            np.repeat([weight, weight / 3], len(rows)),
            np.full(len(false), 0.15 * wanted.sum() * weight / max(len(false), 1)),
        ],
    ]


def fit(tables, members):
    """Return the weights of several small perceptrons, joined into one that averages them."""
    rows, wanted, weights = map(np.concatenate, zip(*tables, strict=True))
    mean, deviation, rng = rows.mean(axis=0), rows.std(axis=0) + 0.02, np.random.default_rng(0)
    rows, parts = (rows - mean) / deviation, []
    noise = 0.2 * rng.standard_normal((20 * BATCH, len(mean)), np.float32)
    for _ in range(members):
        start = {
            "hidden": rng.normal(0, len(mean) ** -0.5, (len(mean), HIDDEN)),
            "hidden_bias": np.zeros(HIDDEN),
            "output": rng.normal(0, 0.1, HIDDEN),
            "output_bias": np.zeros(1),
        }
        optimiser = network.Optimiser({name: x.astype(np.float32) for name, x in start.items()})
        now = optimiser.weights
        for step, batch in enumerate(
            rng.choice(len(rows), (STEPS, BATCH), p=weights / weights.sum())
        ):
            given = rows[batch] + noise[rng.integers(19 * BATCH) :][:BATCH]
            hidden = np.maximum(given @ now["hidden"] + now["hidden_bias"], 0)
            error = expit(hidden @ now["output"] + now["output_bias"]) - wanted[batch].astype("f4")
            back = np.outer(error, now["output"]) * (hidden > 0)
            gradients = given.T @ back, back.sum(axis=0), error @ hidden, error.sum(keepdims=True)
            optimiser.step(dict(zip(now, gradients, strict=True)), 0.01 * (1 - step / STEPS), 0.1)
        parts.append(now)
    hidden, bias, output, offsets = (np.hstack([part[name] for part in parts]) for name in start)
    return {
        "hidden": hidden / deviation[:, None],
        "hidden_bias": bias - (mean / deviation) @ hidden,
        "output": output / members,
        "output_bias": offsets.mean(keepdims=True) - np.float32(np.log(BEST_CUT / (1 - BEST_CUT))),
    }


def f1(case, weights):
    """Return the F1 at some thresholds."""
    chances, found = scoring.score(features(case), weights), case["candidates"]
    _, chosen, scores = choose(found.regions, chances, found.doubts, case["taken"], 0.3)
    row = {}
    for least in (0.3, 0.4, 0.5, 0.6, 0.7):
        ious = case["ious"][chosen[case["counted"][chosen] & (scores >= least)]]
        row[least] = 2 * (ious > 0.5).sum() / max(len(ious) + case["wanted"], 1)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for scorer.npz, without-SET.npz and a cache")
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--episodes", type=int, default=6, help="for each data set")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    cached = joblib.Memory(arguments.folder, verbose=0).cache(episode)
    cases = {
        dataset.name: [case for seed in range(arguments.episodes) for case in cached(dataset, seed)]
        for dataset in arguments.datasets
    }
    tables, report = {name: [table(case, rng) for case in own] for name, own in cases.items()}, {}
    for name, own in cases.items():
        weights = fit([x for other in tables if other != name for x in tables[other]], MEMBERS)
        np.savez(arguments.folder / f"without-{name}.npz", **weights)
        report[name] = pd.DataFrame(f1(case, weights) for case in own).mean()
    print(pd.DataFrame(report).assign(mean=lambda each: each.mean(axis=1)).round(3).to_string())
    np.savez(
        arguments.folder / "scorer.npz", **fit([x for own in tables.values() for x in own], MEMBERS)
    )
