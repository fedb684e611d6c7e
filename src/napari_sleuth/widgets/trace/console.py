"""Console lines that do what the Trace panel's buttons do. The window stays alive meanwhile."""

from dataclasses import asdict, replace
from typing import Any

import napari
from napari.layers import Image, Shapes

from ...viewer.layers import default_image
from ...viewer.planes import unwrap
from ...viewer.trace.commands import default_target
from ...viewer.trace.editing import EditTool
from ...viewer.trace.tool import MouseTool
from ...viewer.trace.tracing import TraceTool
from ..docks import open_panel
from .form import NEW_LAYER
from .panel import TracePanel


def trace(
    viewer: napari.Viewer,
    image: Image | None = None,
    target: Shapes | None = None,
    *,
    edit: bool = False,
    **settings: Any,
) -> MouseTool:
    """Open the Trace panel and turn the live-wire on.

    Parameters
    ----------
    viewer
        The viewer.
    image, target
        The layers. By default they are the selected ones, or else the top image and its outlines.
    edit
        Edit the anchors of finished contours, rather than trace new ones.
    **settings
        `feature`, `costs`, `training`, `snap`, `cooling`, `simplify` and `closed`.
        Those left out stay as the panel has them.

    Returns
    -------
    MouseTool
        The tool, whose ``stop()`` turns it off.
    """
    panel = _panel_on(viewer, image, target)
    for name, value in asdict(replace(panel.form.read(), **settings)).items():
        panel.form.settings[name].value = value
    return panel.start(EditTool if edit else TraceTool)


def outline_rest(
    viewer: napari.Viewer,
    image: Image | None = None,
    shapes: Shapes | None = None,
    *,
    all_slices: bool = False,
) -> Shapes:
    """Find and outline the objects that are like the traced ones, on this slice or on all.

    Returns a new layer of the traced and the found outlines. A Labels layer is added too.
    """
    panel = _panel_on(viewer, image, shapes)
    panel.outline_actions.outline_rest(all_slices)
    return _result(panel)


def carry(
    viewer: napari.Viewer, steps: int = 1, image: Image | None = None, shapes: Shapes | None = None
) -> Shapes:
    """Re-fit this slice's outlines on each of the next `steps` slices, or earlier ones if negative.

    An outline stops where its object fades, or where the object is outlined already.
    """
    panel = _panel_on(viewer, image, shapes)
    panel.outline_actions.carry(steps)
    return _result(panel)


def fill_between(
    viewer: napari.Viewer, image: Image | None = None, shapes: Shapes | None = None
) -> Shapes:
    """Outline each object on the slices between two on which it is traced."""
    panel = _panel_on(viewer, image, shapes)
    panel.outline_actions.fill_between()
    return _result(panel)


def _panel_on(viewer: napari.Viewer, image: Image | None, target: Shapes | None) -> TracePanel:
    image = unwrap(image or default_image(viewer))
    panel = open_panel(viewer, "Trace")
    panel.stop()
    panel.form.image.value = image
    panel.form.target.value = unwrap(target or default_target(viewer, image)) or NEW_LAYER
    return panel


def _result(panel: TracePanel) -> Shapes:
    panel.jobs.wait()
    return panel.target
