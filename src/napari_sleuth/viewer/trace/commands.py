"""Tracing as console lines."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes
from numpy.typing import ArrayLike

from ..objects.targets import chosen, for_drawing, with_objects
from ..tools import Tools
from ..workspace import Workspace
from .contours import to_object
from .editing import EditTool
from .settings import TraceSettings
from .tool import MouseTool
from .tracing import TraceTool


def trace(
    viewer: ViewerModel,
    image: ImageLayer | None = None,
    target: Shapes | None = None,
    *,
    edit: bool = False,
    **settings: Any,
) -> MouseTool:
    """Turn the live-wire on.

    Parameters
    ----------
    viewer
        The viewer.
    image, target
        The layers. By default they are the selected ones, or else the top image and its outlines.
    edit
        Edit the anchors of finished contours, rather than trace new ones.
    **settings
        `feature`, `costs`, `training`, `snap`, `cooling`, `simplify`, `closed` and `propose`.
        Those left out stay as they were.

    Returns
    -------
    MouseTool
        The tool, whose ``stop()`` turns it off.
    """
    tools = Workspace.of(viewer).part(Tools)
    tools.stop()
    tools.configure(**settings)
    if edit:
        with_objects(viewer, image, target)
    return tools.start(EditTool if edit else TraceTool, image, target)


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
    options, (plane, _) = TraceSettings(**settings), chosen(viewer, image, target)
    wire, points = options.wire(plane.pixels), list(np.asarray(anchors, float))
    for point in points + points[: int(options.closed)]:
        wire.anchor(point)
    contour = wire.contour(options.closed, options.simplify)
    _, view = for_drawing(viewer, plane.layer, target)
    view.objects.edit([to_object(view, plane, contour)], name="Trace")
    return view.layer
