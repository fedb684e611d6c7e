"""Finding and making the view of a Shapes layer."""

from functools import partial
from itertools import count
from typing import Any
from weakref import WeakValueDictionary, ref

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...images import Image
from ...objects import Objects
from ...project.kept import Keeper
from ..images.siblings import channel_layers
from ..layers import own_layers, unwrap
from ..planes import Plane
from ..workspace import Workspace
from ..world import placement
from .classes import UNCLASSED, Classes
from .grid import PLACEMENT, Grid
from .shapes import ShapesView

STYLE = {"edge_color": UNCLASSED, "face_color": UNCLASSED + "40", "opacity": 1}
# In a layer's metadata, which is all that napari hands to a writer: the number of its view.
VIEW = "sleuth view"
# Also there: whether its coordinates are pixels, of whichever image it is first used with.
IN_PIXELS = "in pixels"

_views: WeakValueDictionary[int, ShapesView] = WeakValueDictionary()
_numbers = count()


def numbered_view(number: Any) -> ShapesView | None:
    """Return the view that has a number in its layer's metadata."""
    return _views.get(number)


def known_view(layer: Shapes) -> ShapesView | None:
    """Return the view of a layer that has one. A copy of such a layer has none."""
    view = _views.get(layer.metadata.get(VIEW))
    return view if view is not None and view.layer is unwrap(layer) else None


def view_of(
    layer: Shapes, plane: Plane | None = None, viewer: ViewerModel | None = None, **options: Any
) -> ShapesView:
    """Return the view of any Shapes layer. `options` go to a new one.

    Its objects belong to the image that they were first used with, which `plane` is of.
    """
    layer, viewer = unwrap(layer), unwrap(viewer)
    grid = Grid.of(layer if plane is None else plane)
    if (view := known_view(layer)) is None:
        return _register(layer, grid, None, viewer, options)
    if plane is not None and layer.metadata.pop(IN_PIXELS, False) and layer.ndim <= plane.ndim:
        for name in ("scale", "translate", "units"):
            setattr(layer, name, getattr(plane.layer, name)[-layer.ndim :])
    if view.viewer is None and viewer is not None:
        view.show(view.objects, view.grid, viewer)
        _join(view, viewer)
    is_free = view.grid.home is None or not len(view.objects)
    if plane is not None and is_free and not is_on(view, plane.layer):
        view.show(view.objects, grid)
        _follow(view)
    return view


def new_view(
    viewer: ViewerModel, plane: Plane, word: str, objects: Objects | None = None, **options: Any
) -> ShapesView:
    """Add a layer named after an image and a word, which shows a table or else a new one."""
    viewer = unwrap(viewer)
    layer = Shapes(name=f"{plane.layer.name} {word}", **STYLE, **placement(plane.layer))
    options.setdefault("style", Workspace.of(viewer).part(Classes).style)
    view = _register(layer, Grid.of(plane), objects, viewer, options)
    view.role = word
    viewer.add_layer(layer)
    return view


def views_on(viewer: ViewerModel, image: ImageLayer | None = None) -> list[ShapesView]:
    """Return the views of a viewer's layers, top first: all, or those on one image."""
    views = filter(None, map(known_view, own_layers(viewer, Shapes)))
    return [view for view in views if image is None or is_on(view, image)]


def is_on(view: ShapesView, image: ImageLayer) -> bool:
    """Return whether a view's objects are those of an image layer, or of another channel of it."""
    home, image = view.grid.home, unwrap(image)
    return home is not None and image in (home.layer, *channel_layers(view.viewer, home.layer))


def _register(
    layer: Shapes,
    grid: Grid,
    objects: Objects | None,
    viewer: ViewerModel | None,
    options: dict[str, Any],
) -> ShapesView:
    view = ShapesView(layer, grid, Objects() if objects is None else objects, viewer, **options)
    layer.metadata[VIEW] = number = next(_numbers)
    _views[number] = view
    _follow(view)
    if viewer is not None:
        _join(view, viewer)
    return view


def _join(view: ShapesView, viewer: ViewerModel) -> None:
    """Give a view its viewer's history and classes, and keep its objects safe."""
    workspace, objects = Workspace.of(viewer), view.objects
    workspace.part(Classes).renamed.connect(view.rename_class)
    if objects.save is None:
        objects.history = workspace.history
        Keeper(objects, partial(_image_of, ref(view)), workspace.message)
        viewer.layers.events.removed.connect(_on_removed)


def _on_removed(event: Any) -> None:
    view = known_view(event.value) if isinstance(event.value, Shapes) else None
    if view is not None and isinstance(keeper := view.objects.save, Keeper):
        keeper.release()


def _image_of(view: ref[ShapesView]) -> Image | None:
    home = None if (alive := view()) is None else alive.grid.home
    return None if home is None else home.image


def _follow(view: ShapesView) -> None:
    """Keep a layer on its image, when the user moves that or gives it a pixel size."""
    image = view.grid.layer
    if image is not view.layer and all(
        np.array_equal(ours, theirs)
        for ours, theirs in zip(*(placement(x).values() for x in (view.layer, image)), strict=True)
    ):
        for name in PLACEMENT:
            image.events[name].connect(view.follow_image)
    if image is not view.layer:
        image.events.metadata.connect(view.refresh)
