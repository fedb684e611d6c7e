"""A table of what is inside each shape."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...outlines import OPEN_KINDS, boundary
from ...progress import Progress, silent, track
from ..planes import transfer
from .labels import rasterise
from .measures import COLUMNS, measure


def measure_outlines(shapes: Shapes, image: ImageLayer | None = None) -> pd.DataFrame:
    """Return one row for each shape: its features, where it is, and the image's mean in it.

    Returns
    -------
    DataFrame
        `length` and `area` in world units, which `unit` names; `centre_0`, `centre_1` and so on
        along the world's axes; and `mean`, or `mean_red`, `mean_green` and `mean_blue`.
    """
    return measuring(shapes, image)(silent)


def measuring(shapes: Shapes, image: ImageLayer | None) -> Callable[[Progress], pd.DataFrame]:
    """Copy what `measure_outlines` needs, and return the rest of it, to run in the background."""
    measure(shapes)
    table = shapes.features.drop(columns=shapes.metadata[COLUMNS].get("anchors", []))
    table = table.assign(unit=str(shapes.units[-1]))
    # What is not a measurement goes last.
    ours = shapes.metadata[COLUMNS]
    notes = [ours[name] for name in ("score", "label_id") if ours.get(name) in table]
    outlines = list(zip(shapes.data, shapes.shape_type, strict=True))

    def row(data: np.ndarray, kind: str) -> dict[str, float]:
        vertices, closed = boundary(data, kind), kind not in OPEN_KINDS
        centre = shapes.data_to_world(_centre(vertices, closed))
        place = {f"centre_{axis}": at for axis, at in enumerate(centre)}
        if image is None or image.ndim > shapes.ndim:
            return place
        return _means(image, transfer(vertices, shapes, image), closed) | place

    def finish(progress: Progress) -> pd.DataFrame:
        rows = [row(*outline) for outline in track(outlines, "Measuring", progress)]
        added = pd.DataFrame(rows).rename(columns={name: f"{name}_traced" for name in table})
        return pd.concat([table.drop(columns=notes), added, table[notes]], axis=1)

    return finish


def _centre(vertices: np.ndarray, closed: bool) -> np.ndarray:
    """Return the centroid of a flat polygon's area, or of a path's length."""
    starts, ends = vertices[:-1] - vertices[0], vertices[1:] - vertices[0]
    if closed:
        # Twice the area of each triangle of a fan, signed by the way that the whole turns.
        wedges = starts[:, :, None] * ends[:, None] - ends[:, :, None] * starts[:, None]
        weights, centres = np.tensordot(wedges, wedges.sum(axis=0)), (starts + ends) / 3
    else:
        weights, centres = np.linalg.norm(ends - starts, axis=1), (starts + ends) / 2
    return vertices[0] + weights @ centres / (weights.sum() or 1)


def _means(image: ImageLayer, vertices: np.ndarray, closed: bool) -> dict[str, float]:
    data = image.data[0] if image.multiscale else image.data
    pixels = np.array(rasterise(vertices, closed, data.shape[: image.ndim]))
    if not pixels.size:
        return {}
    low, high = pixels.min(axis=1), pixels.max(axis=1)
    window = np.asarray(data[tuple(map(slice, low.tolist(), (high + 1).tolist()))])
    values = pd.DataFrame(window[tuple(pixels - low[:, None])].astype(float))
    names = ("mean_red", "mean_green", "mean_blue") if image.rgb else ("mean",)
    return dict(zip(names, values.mean(), strict=False))
