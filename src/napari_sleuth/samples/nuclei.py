"""A folder of generated fluorescence images, in which to try a project."""

from pathlib import Path

import cv2
import numpy as np
import shapely
import tifffile
from shapely import affinity

from ..files import PathLike, atomic_write
from ..objects import paint

PIXEL_SIZE = 0.65
CHANNELS = ("DAPI", "GFP")


def write_nuclei(
    folder: PathLike, count: int = 20, shape: tuple[int, int] = (384, 512)
) -> dict[str, list[shapely.Polygon]]:
    """Write two-channel OME-TIFFs of nuclei and dust, and return each file's nuclei.

    The second half are "treated": their nuclei are larger, and more of them are green.
    """
    (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
    metadata = {
        "axes": "CYX",
        "Channel": {"Name": list(CHANNELS), "Color": [0x3070FFFF, 0x00FF00FF]},
        "PhysicalSizeX": PIXEL_SIZE,
        "PhysicalSizeY": PIXEL_SIZE,
    }
    truth = {}
    for number in range(count):
        treated = number >= count / 2
        name = f"{'treated' if treated else 'control'} {number + 1:02}.ome.tif"
        pixels, truth[name] = _field(np.random.default_rng(number), shape, treated)
        if not (folder / name).exists():
            with atomic_write(folder / name) as draft:
                tifffile.imwrite(draft, pixels, ome=True, metadata=metadata)
    return truth


def _field(
    random: np.random.Generator, shape: tuple[int, int], treated: bool
) -> tuple[np.ndarray, list[shapely.Polygon]]:
    nuclei: list[shapely.Polygon] = []
    for centre in random.uniform(18, np.subtract(shape, 18), (shape[0] * shape[1] // 4000, 2)):
        radius, stretch = random.uniform(10, 13) + treated, random.uniform(1, 1.25)
        disc = shapely.Point(centre).buffer(radius, quad_segs=8)
        nucleus = affinity.rotate(
            affinity.scale(disc, stretch, 1 / stretch), random.uniform(0, 180)
        )
        if not shapely.dwithin(nucleus, nuclei, 1).any():
            nuclei.append(nucleus)
    labels = paint(nuclei, shape)
    is_green = random.random(len(nuclei)) < (0.7 if treated else 0.25)
    chromatin = 1 + 0.9 * cv2.GaussianBlur(random.normal(size=shape), (0, 0), 2)
    dapi = np.r_[0, random.uniform(900, 1600, len(nuclei))][labels] * chromatin
    gfp = np.r_[0, np.where(is_green, 1100, 90) * random.uniform(0.7, 1.3, len(nuclei))][labels]
    for row, column in random.integers(0, shape, (4, 2)).tolist():
        cv2.circle(dapi, (column, row), int(random.integers(1, 4)), 2200, cv2.FILLED)
    light = [cv2.GaussianBlur(channel, (0, 0), 1) + 150 for channel in (dapi, gfp)]
    return random.poisson(light).astype(np.uint16), nuclei
