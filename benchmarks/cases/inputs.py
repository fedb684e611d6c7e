"""Generated inputs. Each function fills a folder with so many of its unit."""

from dataclasses import replace
from itertools import count, cycle, islice
from math import ceil, isqrt

import cv2
import numpy as np
import pandas as pd
import tifffile
from PIL import Image
from planted import boxes_of, draw, scatter

import napari_sleuth as sleuth
from napari_sleuth.objects import Object
from napari_sleuth.samples.nuclei import write_nuclei

from . import EXAMPLES, boxed

PITCH = 96
VIEWS = 4


def mosaic(folder, cells):
    """One square image."""
    outlines = scatter(isqrt(cells), isqrt(cells), PITCH, seed=1)
    np.save(folder / "image.npy", draw(outlines, (PITCH * isqrt(cells),) * 2))
    np.save(folder / "outlines.npy", outlines)


def taught(folder, cells):
    """The same as a file, and a finder from three cells of another."""
    mosaic(folder, cells)
    _save([np.load(folder / "image.npy")], folder / "images")
    outlines = scatter(3, 3, PITCH, seed=3)
    finder = sleuth.train_finder([draw(outlines, (3 * PITCH,) * 2)], [outlines[:EXAMPLES]])
    finder.save(folder / "cells.finder")


def film(folder, frames):
    """Cells that drift, in a first frame and so many more."""
    outlines = scatter(4, 4, PITCH, seed=2)
    drifts = [6 * np.sin(frame / np.array([4, 7])) for frame in range(frames + 1)]
    np.save(folder / "drifts.npy", drifts)
    np.save(folder / "image.npy", [draw(outlines + by, (4 * PITCH,) * 2) for by in drifts])
    np.save(folder / "outlines.npy", outlines)


def film_file(folder, frames):
    """The same as a compressed OME-TIFF with three channels."""
    film(folder, frames)
    channels = np.moveaxis(np.load(folder / "image.npy"), -1, 1).astype(np.uint16)
    tifffile.imwrite(
        folder / "a.ome.tif",
        channels,
        compression="zlib",
        photometric="minisblack",
        metadata={"axes": "TCYX"},
    )


def plate(folder, images):
    """A project of two-channel OME-TIFFs, with three outlines in the first."""
    name, nuclei = next(iter(write_nuclei(folder / "plate", images).items()))
    with sleuth.open_project(folder / "plate") as project:
        project.objects[name].edit(map(Object, nuclei[:EXAMPLES]))


def searched_plate(folder, images):
    """The same after Run on all."""
    plate(folder, images)
    with sleuth.open_project(folder / "plate") as project:
        project.run()


def fields(folder, images):
    """Fields of 12 cells, as a stack and as files, with their boxes."""
    outlines = [scatter(3, 4, 160, seed) for seed in range(images)]
    stack = [draw(own + 99 * n, (480, 640), (99 * n,) * 2) for n, own in enumerate(outlines)]
    boxes = [boxes_of(own) for own in outlines]
    np.save(folder / "images.npy", stack)
    np.save(folder / "boxes.npy", boxes)
    names = [file.name for file in _save(stack, folder / "images")]
    table = pd.DataFrame(np.concatenate(boxes), columns=["top", "left", "bottom", "right"])
    table.assign(image=np.repeat(names, 12), label="cell").to_csv(folder / "boxes.csv", index=False)


def trained(folder, images):
    """Fields, and a detector from the first."""
    fields(folder, images)
    stack, boxes = boxed(folder)
    sleuth.train_detectors(stack[:1], boxes[:1]).save(folder / "bank.detectors")


def bank(folder, detectors):
    """Copies of a few discovered detectors, each with weights of its own."""
    fields(folder, 12)
    found, rng = sleuth.discover_patches(folder / "images"), np.random.default_rng(0)
    copies = [
        replace(each, name=str(n), weights=rng.permuted(each.weights, axis=-1))
        for n, each in enumerate(islice(cycle(found), detectors))
    ]
    sleuth.Detectors(copies).save(folder / "bank.detectors")


def photos(folder, images):
    """Views of scenes, an index of all but the last 1%, and one more view to search by."""
    views = _views()
    Image.fromarray(next(views)).save(folder / "query.jpg")
    early = images - ceil(images / 100)
    _save(islice(views, early), folder / "images")
    sleuth.build_index(folder / "images", path=folder / "index")
    _save(islice(views, images - early), folder / "images", early)


def _views():
    """Yield views of one scene of polygons after another. Every fifth scene has a near copy."""
    rng = np.random.default_rng(0)
    for number in count():
        palette = rng.integers(0, 256, (8, 3)).tolist()
        scene = np.full((900, 900, 3), palette[0], np.uint8)
        for size in np.geomspace(200, 8, 400):
            corners = np.int32(rng.uniform(0, 900, 2) + rng.normal(0, size, (4, 2)))
            cv2.fillPoly(scene, [corners], palette[rng.integers(8)])
        for _ in range(VIEWS):
            warp = cv2.getRotationMatrix2D((450, 450), rng.uniform(-30, 30), rng.uniform(0.9, 1.4))
            warp[:, 2] -= rng.uniform(80, 260, 2)
            yield (view := cv2.warpAffine(scene, warp, (640, 480), borderMode=cv2.BORDER_REFLECT))
        if number % 5 == 0:
            yield cv2.resize(view, (480, 360), interpolation=cv2.INTER_AREA)


def _save(images, folder, first=0):
    folder.mkdir(exist_ok=True)
    files = []
    for number, image in enumerate(images, first):
        files.append(folder / f"{number:05}.jpg")
        Image.fromarray(image).save(files[-1], quality=90)
    return files
