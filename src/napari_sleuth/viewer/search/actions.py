"""Search's console lines, which are also what its panel does."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...progress import Progress
from ...project import Project
from ...retrieval import Index, PublishedMethod, build_index
from ..images.display import prepare
from ..jobs import Job, console_line, counted
from ..layers import default_image, remove_previews, unwrap
from ..objects.views import view_of
from ..project.session import Session
from ..workspace import Workspace
from .collections import image_under, objects_in, objects_of, slices_of, tiles_of
from .model import MOST_RESULTS, Results, Search
from .queries import query_from
from .results import FRAME, reveal, show_file
from .sorting import Owner, Sorting, known_examples


@console_line
def index_images(viewer: ViewerModel, source: Any, **options: Any) -> Job:
    """Index a collection, or update its index, and make it the one that is searched.

    Parameters
    ----------
    viewer
        The viewer.
    source
        A folder, an image layer (its slices), a Shapes layer or a project (their objects), or an
        `Index` to use as it is.
    **options
        `tile`, a size in pixels, indexes the tiles of an image layer. `image` is the layer under
        the shapes. The rest go to `build_index`.

    Returns
    -------
    Index

    Examples
    --------
    >>> index_images(viewer, "photos")
    >>> index_images(viewer, viewer.layers["slide"], tile=256)
    """
    workspace, source = Workspace.of(viewer), unwrap(source)
    search, request = workspace.part(Search), (source, dict(options))
    collect, owner = _collector(unwrap(viewer), source, options)
    search.request = None if isinstance(source, Index) else request

    def work(progress: Progress) -> tuple[Index, dict[int, str]]:
        index = collect(progress)
        if not isinstance(index, Index):
            index = build_index(index, progress=progress, **options)
        return index, known_examples(index, owner, search.index)

    def finish(result: tuple[Index, dict[int, str]]) -> Index:
        index, examples = result
        workspace.part(Sorting).start(examples, owner)
        remove_previews(unwrap(viewer), FRAME)
        search.show_index(index)
        if index.skipped:
            left_out = counted(len(index.skipped), "object" if owner else "file")
            workspace.message(f"Left out {left_out}. The Skipped tab says why.")
        return index

    return Job(work, finish)


@console_line
def find_similar(
    viewer: ViewerModel,
    query: Any = None,
    limit: int | None = None,
    *,
    right: Iterable[Any] = (),
    wrong: Iterable[Any] = (),
    rerank: bool | PublishedMethod | None = None,
    inside: bool | None = None,
) -> Job:
    """Search the viewer's index. The Search panel shows the results.

    Parameters
    ----------
    viewer
        The viewer.
    query
        An image layer (its displayed slice), a Shapes layer (the image under its selected or last
        shape), or anything that `Index.search` takes. By default, the current image layer.
    limit, rerank
        As in `Index.search`. By default they stay as they were.
    right, wrong, inside
        As in `Index.search`.

    Returns
    -------
    pandas.DataFrame
        As `Explanation.results`.
    """
    workspace = Workspace.of(viewer)
    search = workspace.part(Search)
    index = search.need_index()
    count = search.limit if limit is None else limit
    method = search.rerank if rerank is None else rerank
    if not 1 <= count <= MOST_RESULTS:
        raise ValueError(f"The gallery shows 1 to {MOST_RESULTS:,} results, not {limit}.")
    pending = query_from(unwrap(viewer), index, default_image(viewer) if query is None else query)
    liked, disliked = [*map(index.number, right)], [*map(index.number, wrong)]

    def work(progress: Progress) -> Results:
        progress("Searching", 0, 0)
        looking = inside if method is True else False
        encoded = index.encode(pending.read(), inside=looking, progress=progress)
        found = index.explain(encoded, count, method, right=liked, wrong=disliked, inside=looking)
        marks = dict.fromkeys(liked, True) | dict.fromkeys(disliked, False)
        return Results(pending.name, encoded, found, marks)

    def finish(results: Results) -> pd.DataFrame:
        search.limit, search.rerank = count, method
        search.show_results(index, results)
        if found := results.explanation.found:
            workspace.message(f"Found inside {counted(len(found), 'image')}, where the frames are.")
        return results.explanation.results

    return Job(work, finish)


@console_line
def find_duplicates(viewer: ViewerModel) -> Job:
    """Return the `Index.near_duplicates` of the viewer's index. The Search panel shows them."""
    workspace = Workspace.of(viewer)
    search = workspace.part(Search)
    index = search.need_index()

    def finish(groups: pd.DataFrame) -> pd.DataFrame:
        search.show_duplicates(index, groups)
        if len(groups):
            found = f"{counted(len(groups), 'image')} in {counted(groups.group.nunique(), 'group')}"
            workspace.message(f"Copies: {found}. Export… saves the list.")
        return groups

    return Job(lambda progress: index.near_duplicates(progress=progress), finish)


@console_line
def show_result(viewer: ViewerModel, item: Any) -> Job:
    """Open an item of the viewer's index, or move the camera to it, and frame what was found."""
    viewer, search = unwrap(viewer), Workspace.of(viewer).part(Search)
    index = search.need_index()
    number = index.number(item)
    found = search.results.explanation.found.get(number) if search.results else None
    if "project" in index.origin:
        if str(Session.of(viewer).required().folder) != index.origin["project"]:
            raise ValueError("These objects are those of another project.")
        place = index.items[number].place
        return Session.of(viewer).showing(place["image"], place["id"])
    if "layer" in index.origin:
        return Job(lambda _: None, lambda _: reveal(viewer, index, number, found))
    return Job(lambda _: prepare(index.image(number)), lambda one: show_file(viewer, one, found))


def _collector(
    viewer: ViewerModel, source: Any, options: dict[str, Any]
) -> tuple[Callable[[Progress], Any], Owner | None]:
    """Return the work of listing a source's items, and whose objects they are.

    The options that only this needs are taken out.
    """
    tile, image = options.pop("tile", None), options.pop("image", None)
    if isinstance(source, Shapes | Project):
        options.setdefault("features", ())
    if isinstance(source, Project):
        return objects_in(source), Owner(source.objects, source)
    if isinstance(source, Shapes):
        image = unwrap(image or image_under(viewer, source))
        collect, view = objects_of(source, image), view_of(source)
        return collect, Owner({image.name: view.objects}, view=view)
    if not isinstance(source, ImageLayer):
        return source if callable(source) else lambda _: source, None
    channels = options.pop("channels", None)
    if tile:
        return tiles_of(viewer, source, tile, channels), None
    return slices_of(viewer, source, channels), None
