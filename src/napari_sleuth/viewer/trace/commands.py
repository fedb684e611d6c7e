"""The Trace panel's actions as console lines, and the layers that they use by default."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Shapes
from numpy.typing import ArrayLike

from ...livewire.contours import Contour
from ..jobs import Job, Steps
from ..layers import default_image, own_layers
from ..planes import Plane
from .labels import fill, new_labels
from .settings import TraceSettings
from .shapes import add_contours, new_target


def add_contour(
    viewer: ViewerModel,
    anchors: ArrayLike,
    image: ImageLayer | None = None,
    target: Shapes | None = None,
    **settings: Any,
) -> Shapes:
    """Run the live-wire through some anchors on the displayed slice, and add the shape.

    Parameters
    ----------
    viewer
        The viewer.
    anchors
        (n, 2) full-resolution pixels of the slice. They are used as they are, without snapping.
    image, target
        The layers. By default they are the selected ones, or else the top image and its outlines.
    **settings
        `feature`, `costs`, `training`, `simplify` and `closed`, as in `trace`.

    Returns
    -------
    Shapes
        The layer that got the shape.
    """
    chosen, image = TraceSettings(**settings), image or default_image(viewer)
    plane = Plane.displayed(viewer, image)
    wire, points = chosen.wire(plane.pixels), list(np.asarray(anchors, float))
    for point in points + points[: int(chosen.closed)]:
        wire.anchor(point)
    if not wire.segments:
        raise ValueError("A contour needs at least two different anchors.")
    target = target or default_target(viewer, image) or new_target(viewer, image)
    contour = Contour.traced(wire.segments, chosen.closed, chosen.simplify)
    add_contours(viewer, target, [(plane, contour)])
    return target


def fill_labels(
    viewer: ViewerModel,
    shapes: Shapes | None = None,
    labels: Labels | None = None,
    image: ImageLayer | None = None,
) -> Labels:
    """Paint each shape into a Labels layer with a label of its own, as one undo step.

    By default the layer is the one named after the shapes, made on the grid of `image` if need be.
    """
    return filling(viewer, shapes, labels, image).run()


def filling(
    viewer: ViewerModel, shapes: Shapes | None, labels: Labels | None, image: ImageLayer | None
) -> Job:
    """Return `fill_labels` as a job."""
    shapes = shapes or default_target(viewer, image or default_image(viewer))
    if shapes is None or not shapes.nshapes:
        raise ValueError("There are no outlines to fill. Trace one first.")
    name = f"{shapes.name} labels"
    if labels is None:
        named = [layer for layer in own_layers(viewer, Labels) if layer.name == name]
        labels = named[0] if named else new_labels(image or default_image(viewer), name)
    painting = fill(viewer, shapes, labels)

    def finish(plan: object) -> Steps:
        yield from painting.finish(plan)
        if labels not in viewer.layers:
            viewer.add_layer(labels)
        # Undo goes to the selected layer.
        labels.visible, viewer.layers.selection.active = True, labels
        return labels

    return Job(painting.work, finish)


def default_target(viewer: ViewerModel, image: ImageLayer) -> Shapes | None:
    """Return the selected Shapes layer, or else the one named for the image's outlines, if any."""
    layers = own_layers(viewer, Shapes)
    selected = [layer for layer in layers if layer in viewer.layers.selection]
    named = [layer for layer in layers if layer.name == f"{image.name} outlines"]
    return next(iter(selected + named), None)
