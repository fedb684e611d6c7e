"""Other tools on the jobs of `api`, called as in the benchmarks of accuracy."""

from functools import cache, partial

import numpy as np
from PIL import Image

from . import EXAMPLES, api, boxed, outlined


def opencv(case, folder):
    from tracing import OpenCV

    return case(folder, OpenCV)


def watershed(folder):
    from objects import paint
    from objects import watershed as learn

    image, outlines = outlined(folder)
    given = paint(outlines[:EXAMPLES], image.shape[:2])
    return lambda: learn([image], [given], [0 * given])(image)


def train(name, folder, count=None):
    from detection import TOOLS

    images, boxes = boxed(folder)
    return partial(TOOLS[name], list(images[:count]), list(boxes[:count]))


@cache
def detect(name, folder):
    find = train(name, folder, 1)()
    return lambda: [find(np.array(Image.open(file))) for file in (folder / "images").iterdir()]


def scan(folder):
    from retrieval_speed import exact_scan

    index = api.opened_index(folder)
    tables = {name: index.vectors(name) for name in index.features}
    # The first row, as a dense vector also where the table is sparse.
    query = {name: table[:1].T @ np.ones(1, np.float32) for name, table in tables.items()}
    return partial(exact_scan, tables, query)


PEERS = {
    "first_wire": {"OpenCV": partial(opencv, api.first_wire)},
    "moves": {"OpenCV": partial(opencv, api.moves)},
    "outline_rest": {"watershed": watershed},
    "train": {"dlib": partial(train, "dlib")},
    "detect": {"dlib": partial(detect, "dlib"), "templates": partial(detect, "template")},
    "query": {"exact scan": scan},
}
