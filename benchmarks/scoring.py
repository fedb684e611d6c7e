"""Time a bank of 5,481 detectors on a 19-level pyramid, beside one product of unrolled windows."""

from timeit import repeat

import numpy as np
from skimage import data

from napari_sleuth.images import ChannelChoice
from napari_sleuth.patches.features.cells import CellFeatures
from napari_sleuth.patches.features.pyramid import build_pyramid
from napari_sleuth.patches.scanning.filter_bank import FilterBank, windows

WINDOW = (8, 8)


def main():
    features = CellFeatures(ChannelChoice.unnamed(3), levels_per_octave=8, short_side=400)
    levels = build_pyramid(features.open(data.coffee()[:, :533]), features, range(24, 43), WINDOW)
    maps = [level.cells for level in levels]
    weights = np.random.default_rng(0).normal(0, 0.05, (5481, *WINDOW, 31)).astype(np.float32)
    flat, bank = weights.reshape(len(weights), -1), FilterBank(weights)

    def unrolled():
        rows = [windows(cells, WINDOW).reshape(-1, flat.shape[1]) for cells in maps]
        return np.concatenate(rows) @ flat.T

    scores = np.concatenate([level.reshape(-1, len(bank)) for level in bank.score(maps)])
    print(f"{len(maps)} levels, {len(scores):,} windows")
    print(f"largest difference {abs(scores - unrolled()).max():.1e}")
    works = {
        "unrolled product": unrolled,
        "ours": lambda: bank.score(maps),
        "ours, on a bank's first image": lambda: FilterBank(weights).score(maps),
    }
    seconds = {name: min(repeat(work, number=1, repeat=3)) for name, work in works.items()}
    for name, taken in seconds.items():
        print(f"{name:30} {taken:.2f} s  {seconds['unrolled product'] / taken:.1f}×")


if __name__ == "__main__":
    main()
