"""Index the tiles of generated pyramidal slides, and report time and peak memory by area."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import tifffile
from skimage import data

from napari_sleuth import build_index
from napari_sleuth.images import tiles
from napari_sleuth.images.slides import Slide
from napari_sleuth.retrieval.collection import from_tiles

CHUNK = 512


def write_slide(file, side):
    """Write JPEG tiles of turned and shifted tissue, at full size and at a quarter."""
    tissue, rng = data.immunohistochemistry(), np.random.default_rng(0)
    with tifffile.TiffWriter(file, bigtiff=True) as slide:
        for length, level in ((side, {"subifds": 1}), (side // 4, {"subfiletype": 1})):
            chunks = (
                np.rot90(np.roll(tissue, rng.integers(CHUNK, size=2), (0, 1)), rng.integers(4))
                for _ in tiles((length, length), CHUNK)
            )
            form = {"shape": (length, length, 3), "dtype": np.uint8, "tile": (CHUNK, CHUNK)}
            slide.write(chunks, compression="jpeg", **form, **level)


def index_slide(side, tile, scratch):
    write_slide(scratch / "slide.tif", side)
    memory = [0]

    def watch(stage, done, total):
        memory[0] = max(memory[0], psutil.Process().memory_info().rss)

    start = time.perf_counter()
    collection = from_tiles("slide", Slide(scratch / "slide.tif"), tile, watch)
    index = build_index(collection, path=scratch / "index", progress=watch)
    seconds = time.perf_counter() - start
    print(
        f"{side:,}²: {len(index):,} tiles in {seconds:.0f} s "
        f"({1e3 * seconds / len(index):.1f} ms each), {memory[0] / 2**20:.0f} MB at most",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[9_500, 30_000])
    parser.add_argument("--tile", type=int, default=512)
    arguments = parser.parse_args()
    for side in arguments.sides:
        with tempfile.TemporaryDirectory() as folder:
            index_slide(side, arguments.tile, Path(folder))
