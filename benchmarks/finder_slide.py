"""Time a finder on generated slides of growing size, and report the most memory that it took."""

import argparse
import resource
import sys
import time

import dask.array as da
import numpy as np
from scipy import ndimage
from skimage import draw

from napari_sleuth import train_finder

SIDE, PITCH, RADIUS = 1000, 100, 18

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sides", type=int, nargs="*", default=[7_000, 15_000, 30_000])
    rng, labels = np.random.default_rng(0), np.zeros((SIDE, SIDE), int)
    centres = np.indices((SIDE // PITCH,) * 2).reshape(2, -1).T * PITCH + PITCH / 2
    for label, centre in enumerate(rng.normal(centres, 6), 1):
        labels[draw.ellipse(*centre, *RADIUS * rng.uniform(0.8, 1.2, 2))] = label
    field = rng.normal(ndimage.gaussian_filter(40.0 + 120 * (labels > 0), 2), 6).astype(np.uint8)
    finder = train_finder([field], [labels * (labels <= 3)])
    finder.find(field)
    for side in parser.parse_args().sides:
        count = side // SIDE
        slide = da.map_blocks(lambda: field, chunks=((SIDE,) * count,) * 2, meta=field[:0, :0])
        start = time.perf_counter()
        found = len(finder.find(slide))
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(
            f"{side:,}²: {found:,} of {count**2 * len(centres):,} objects, {seconds:.1f} s, "
            f"{seconds / count**2:.3f} s a megapixel, "
            f"{peak / 2 ** (30 if sys.platform == 'darwin' else 20):.2f} GB at most",
            flush=True,
        )
