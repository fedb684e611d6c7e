"""Time reading one plane of ordinary files and of stacks, beside napari's own reader, imageio.

python benchmarks/reading.py
"""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import tifffile
from skimage import data, transform

from napari_sleuth import open_images


def last_plane(file):
    (image,) = open_images(file)
    return np.asarray(image.plane(image.positions()[-1]))


def milliseconds(read, file):
    return 100 * min(timeit.repeat(partial(read, file), number=10, repeat=5))


if __name__ == "__main__":
    colour = (transform.rescale(data.immunohistochemistry(), 2, channel_axis=2) * 255).astype("u1")
    grey = colour.sum(2, np.uint16)
    files = {
        "photo.jpg": partial(iio.imwrite, image=colour),
        "photo.png": partial(iio.imwrite, image=colour),
        "field.png": partial(iio.imwrite, image=grey),
        "field.tif": partial(tifffile.imwrite, data=grey, imagej=True),
        "deflated.ome.tif": partial(tifffile.imwrite, data=grey, compression="zlib"),
        "film.tif": partial(tifffile.imwrite, data=np.stack([grey] * 20)),
    }
    print(f"{'1024 × 1024, ms':18}{'Sleuth':>8}{'imageio':>9}")
    with tempfile.TemporaryDirectory() as folder:
        for name, write in files.items():
            write(file := Path(folder, name))
            ours, theirs = (milliseconds(read, file) for read in (last_plane, iio.imread))
            print(f"{name:18}{ours:8.1f}{theirs:9.1f}")
