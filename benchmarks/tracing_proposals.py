"""Score SAM 2's outlines from one click and from one box, before and after the wire refines them.

The score is the mean IoU on the ten largest objects of the first image of each data set. The click
is at an object's deepest point. It needs the `deep` extra.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage
from tracing import labelled_images

from napari_sleuth import LiveWire
from napari_sleuth.livewire.proposals import Proposer
from napari_sleuth.objects import from_vertices, paint


def scores(image, labels):
    proposer = Proposer(image)
    for label in np.argsort(-np.bincount(labels.ravel())[1:], kind="stable")[:10] + 1:
        if not (mask := labels == label).any():
            continue
        pixels, depth = np.argwhere(mask), ndimage.distance_transform_edt(np.pad(mask, 1))
        prompts = np.argwhere(depth == depth.max())[0] - 1, [pixels.min(0), pixels.max(0)]
        lines = [(proposer.line(x), proposer.outline(LiveWire(image), x).vertices) for x in prompts]
        found = [paint([from_vertices(x)], mask.shape) > 0 for pair in lines for x in pair]
        yield [(x & mask).sum() / (x | mask).sum() for x in found]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    print(f"{'':16}  click refined    box refined")
    for dataset in parser.parse_args().datasets:
        means = np.mean(list(scores(*next(labelled_images(dataset)))), axis=0)
        print(f"{dataset.name:16}" + "".join(f"{x:7.3f} " for x in means), flush=True)
