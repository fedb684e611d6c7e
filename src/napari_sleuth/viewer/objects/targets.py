"""Which image and which objects an action works on, when the user does not say."""

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ..layers import default_image, own_layers, unwrap
from ..planes import Plane
from .shapes import ShapesView
from .views import is_on, known_view, new_view, view_of, views_on

# The roles of layers: for what the user traces, and for that together with what was found.
TRACED, FOUND = "outlines", "objects"


def default_target(viewer: ViewerModel, image: ImageLayer) -> Shapes | None:
    """Return the selected Shapes layer, unless it is another image's, or else the image's own."""
    for layer in own_layers(viewer, Shapes):
        view = known_view(layer)
        free = view is None or view.grid.home is None or is_on(view, image)
        if free and layer in viewer.layers.selection and (view is None or view.role != "hits"):
            return layer
    own = [view.layer for view in views_on(viewer, image) if view.role in (TRACED, FOUND)]
    return max(own, key=lambda layer: layer.visible, default=None)


def chosen(
    viewer: ViewerModel, image: ImageLayer | None, shapes: Shapes | None, any_plane: bool = False
) -> tuple[Plane, ShapesView | None]:
    """Return the displayed plane, and the view of the given or default Shapes layer, if any.

    With `any_plane`, the first will do while the viewer shows 3-D.
    """
    view = None if shapes is None else known_view(shapes)
    if image is None and view is not None and view.grid.home and view.grid.layer in viewer.layers:
        image = view.grid.layer
    image = unwrap(default_image(viewer) if image is None else image)
    is_solid = any_plane and viewer.dims.ndisplay == 3
    plane = Plane.of(image, viewer=viewer) if is_solid else Plane.displayed(viewer, image)
    shapes = default_target(viewer, plane.layer) if shapes is None else shapes
    return plane, None if shapes is None else view_of(shapes, plane, viewer)


def with_objects(
    viewer: ViewerModel, image: ImageLayer | None, shapes: Shapes | None, any_plane: bool = False
) -> tuple[Plane, ShapesView]:
    """Return what `chosen` does, or raise an error if there are no objects."""
    plane, view = chosen(viewer, image, shapes, any_plane)
    if view is None or not len(view.objects):
        raise ValueError("There are no outlines yet. Press Trace and outline an object.")
    return plane, view


def for_drawing(
    viewer: ViewerModel, image: ImageLayer | None, shapes: Shapes | None
) -> tuple[Plane, ShapesView]:
    """Return what `chosen` does, with a new layer if there is none."""
    plane, view = chosen(viewer, image, shapes)
    return plane, view or new_view(viewer, plane, TRACED)
