"""Heat maps, and a look at a patch in its image."""

from pathlib import Path

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from ...images import open_images
from ...patches.detector import source_name
from ...progress import Progress
from ..images.display import Display, prepare
from ..jobs import Job, Steps, console_line
from ..layers import PREVIEW, own_layers, remove_previews, unwrap
from ..planes import Plane
from ..showing import bring_forward, look_at, show_image
from ..world import linear_map, placement
from .session import Detection

HEAT_MAP, PATCH = "heat map", "patch"
# Not a preview, so that the tools work on it, but the next one takes its place all the same.
_VISITED = "sleuth visited"
_PATCH_SHARE = 0.2


@console_line
def show_heat_map(viewer: ViewerModel, image: ImageLayer | None = None) -> Job:
    """Lay the best score at each place over the displayed slice, and return that layer."""
    detection = Detection.of(viewer)
    bank, plane = detection.chosen(), detection.plane(image)
    pixels = plane.pixels
    return Job(
        lambda progress: bank.heat_map(pixels, progress=progress),
        lambda result: _add_heat_map(unwrap(viewer), plane, *result),
    )


@console_line
def show_patch(viewer: ViewerModel, detector: str | int, patch: int = 0) -> Job:
    """Go to one of a detector's best patches in its image, which is opened if it is a file."""
    detection, viewer = Detection.of(viewer), unwrap(viewer)
    _, source, box, _, position = detection.required()[detector].patches[patch]
    planes = [Plane.of(layer, viewer=viewer) for layer in own_layers(viewer, ImageLayer)]
    # A saved detector knows only the names of its files.
    named = (x for x in planes if source in (name := source_name(x.image), Path(name).name))
    opened = next(named, None)
    files = [Path(name) for name in (source, source.rpartition(" [")[0])]
    file = next((each for each in files if each.is_absolute() and each.exists()), None)

    def work(progress: Progress) -> Display | None:
        if opened is not None:
            return None
        for image in open_images(file) if file else ():
            if source_name(image) == source:
                return prepare(image)
        raise ValueError(f"Open “{source}” to see this patch in place.")

    def finish(display: Display | None) -> Steps:
        plane = opened if display is None else visit_file(detection, display)
        assert plane is not None
        yield
        plane = plane.at(position) if len(position) == len(plane.position) else plane
        corners = plane.to_data(np.take(box, [0, 1, 0, 3, 2, 3, 2, 1]) - 0.5)
        remove_previews(viewer, PATCH)
        plane.layer.visible = True
        layer = viewer.add_shapes(
            [corners],
            name=PATCH,
            edge_color=detection.colour(detection.required()[detector].name),
            edge_width=(box[2] - box[0]) / 20,
            face_color="transparent",
            opacity=1,
            metadata={PREVIEW: PATCH},
            **placement(plane.layer),
        )
        look_at(viewer, layer, corners, _PATCH_SHARE)

    return Job(work, finish)


def visit_file(detection: Detection, display: Display) -> Plane:
    """Show an image file in place of the last one that was visited, and of its hits."""
    viewer = detection.workspace.viewer
    visited = [layer for layer in viewer.layers if _VISITED in layer.metadata]
    for layer in [x.layer for x in detection.views if x.grid.layer in visited] + visited:
        viewer.layers.remove(layer)
    layers = show_image(viewer, display, reuse=())
    for layer in layers:
        layer.metadata[_VISITED] = True
    bring_forward(viewer, layers)
    return Plane.of(layers[0], viewer=viewer)


def _add_heat_map(viewer: ViewerModel, plane: Plane, heat: np.ndarray, pitch: int) -> ImageLayer:
    """Lay a map with one value for every `pitch` pixels over a plane, in place of the last."""
    spanned = np.isin(np.arange(plane.ndim), plane.axes)
    first_pixel = np.where(spanned, (pitch - 1) / 2, plane.index)
    affine = np.eye(plane.ndim + 1)
    affine[:-1, :-1] = linear_map(plane.layer).T * np.where(spanned, pitch, 1)
    affine[:-1, -1] = plane.layer.data_to_world(first_pixel)
    remove_previews(viewer, HEAT_MAP)
    layer = ImageLayer(
        np.expand_dims(heat, tuple(np.flatnonzero(~spanned))),
        name=f"{plane.layer.name} scores",
        rgb=False,
        affine=affine,
        units=plane.layer.units,
        colormap="inferno",
        contrast_limits=(0, 1),
        opacity=0.65,
        metadata={PREVIEW: HEAT_MAP},
    )
    layers = list(viewer.layers)
    viewer.layers.insert(layers.index(plane.layer) + 1 if plane.layer in layers else 0, layer)
    return layer
