"""The Search panel's actions as console lines."""

from collections.abc import Iterable
from typing import Any

import napari
import pandas as pd

from ...retrieval import Index
from ...viewer.layers import default_image
from ..docks import open_panel


def index_images(viewer: napari.Viewer, source: Any, **options: Any) -> Index:
    """Index a collection, or update its index, and show it in the Search panel.

    Parameters
    ----------
    viewer
        The viewer.
    source
        A folder, an image layer (its slices), a Shapes layer (the image under each shape), or an
        `Index` to show as it is.
    **options
        `tile`, a size in pixels, indexes the tiles of an image layer. `image` is the layer under
        the shapes. The rest go to `build_index`.

    Examples
    --------
    >>> index_images(viewer, "photos")
    >>> index_images(viewer, viewer.layers["slide"], tile=256)
    """
    panel = open_panel(viewer, "Search")
    panel.sources.index(source, **options)
    return panel.sources.jobs.wait()


def find_similar(
    viewer: napari.Viewer,
    query: Any = None,
    limit: int | None = None,
    *,
    right: Iterable[Any] = (),
    wrong: Iterable[Any] = (),
) -> pd.DataFrame:
    """Search the panel's index and fill its gallery.

    Parameters
    ----------
    viewer
        The viewer.
    query
        An image layer (its displayed slice), a Shapes layer (the image under its selected or last
        shape), or anything that `Index.search` takes. By default, the current image layer.
    limit
        The number of results. By default it stays as the panel has it.
    right, wrong
        Results to mark, as in `Index.search`.

    Returns
    -------
    pandas.DataFrame
        rank, path, score, plain_rank and moved, as in `Explanation.results`.
    """
    panel = open_panel(viewer, "Search")
    panel.search(default_image(viewer) if query is None else query, limit, right, wrong)
    return panel.searches.wait()[1].results
