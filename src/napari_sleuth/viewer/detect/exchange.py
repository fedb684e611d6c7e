"""Opening and saving detectors and boxes."""

from dataclasses import replace
from pathlib import Path

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...files import PathLike
from ...formats import read_objects
from ...formats.table import DEFAULT_LABEL
from ...objects import Object, Objects
from ...patches import Detectors, load_detectors
from ..jobs import Job, Steps, console_line, counted
from ..layers import unwrap
from ..objects.shapes import ShapesView
from ..objects.views import view_of
from ..planes import Plane
from ..world import placement
from .commands import all_hits
from .counts import of_view
from .learning import boxes_view, example_layers, labelled
from .session import Detection

EXAMPLE_COLOUR = "#00e0a0"


@console_line
def open_detectors(viewer: ViewerModel, detectors: Detectors | PathLike) -> Job:
    """Make a bank, or a detector file, the viewer's. Returns the bank."""
    detection = Detection.of(viewer)

    def finish(bank: Detectors) -> Detectors:
        detection.adopt(bank, "Open detectors")
        opened = counted(len(bank), "detector")
        detection.workspace.message(f"Opened {opened}. Press Detect to use them.")
        return bank

    if isinstance(detectors, Detectors):
        return Job(lambda _: detectors, finish)
    return Job(lambda _: load_detectors(detectors), finish)


@console_line
def save_detectors(viewer: ViewerModel, path: PathLike) -> Job:
    """Save all the viewer's detectors."""
    detection = Detection.of(viewer)
    bank = detection.required()
    done = f"Saved {counted(len(bank), 'detector')} to {Path(path).name}."
    return Job(lambda _: bank.save(path), lambda _: detection.workspace.message(done))


@console_line
def import_boxes(viewer: ViewerModel, path: PathLike, image: ImageLayer | None = None) -> Job:
    """Add and return a layer with the boxes that a CSV, VOC or COCO file has for an image."""
    detection, notes = Detection.of(viewer), list[str]()
    plane = detection.plane(image)
    pixels = plane.image

    def finish(objects: list[Object]) -> Steps:
        view = new_boxes(viewer, plane, Path(path).stem)
        # They are the user's examples now, whatever found them.
        own = [replace(x, label=x.label or DEFAULT_LABEL, maker="import") for x in objects]
        with view.deferred():
            view.objects.edit(own, name="Import boxes")
        yield from view.drawing()
        done = f"Imported {counted(len(own), 'box', 'boxes')}."
        detection.workspace.message(" ".join([done, *notes]))
        return view.layer

    return Job(lambda progress: read_objects(path, pixels, notes.append, progress), finish)


@console_line
def export_boxes(
    viewer: ViewerModel,
    path: PathLike,
    shapes: Shapes | None = None,
    image: ImageLayer | None = None,
) -> Job:
    """Save as .csv, .xml or .json the boxes around a layer's shapes, or an image's accepted hits.

    By default the layer is the selected one, or else the hits, or else the top one.
    """
    detection, shapes = Detection.of(viewer), unwrap(shapes)
    plane, say = detection.plane(image), detection.workspace.message
    drawn = example_layers(unwrap(viewer))
    if shapes is None:
        shapes = unwrap(viewer).layers.selection.active
        if not isinstance(shapes, Shapes) and detection.view_on(plane.layer) is None:
            shapes = next(iter(drawn), None)
    if shapes not in drawn:
        under = [view.grid.layer for view in detection.views if view.layer is shapes]
        return all_hits(detection, detection.plane(*under) if under else plane).saving(path, say)
    view = boxes_view(viewer, shapes, plane)
    home = view.grid.home or plane
    boxes = of_view(detection, view, home.parallels(), Objects(labelled(view, view.objects)))
    return replace(boxes, accepts=view.objects.thresholds.accepts).saving(path, say)


def new_boxes(viewer: ViewerModel, plane: Plane, name: str) -> ShapesView:
    """Add an empty layer for labelled boxes on an image."""
    style = {"edge_color": EXAMPLE_COLOUR, "face_color": "transparent", "opacity": 1}
    layer = Shapes(name=name, **style, **placement(plane.layer))
    layer.current_edge_width = max(plane.image.shape) / 300
    view = view_of(layer, plane, viewer, columns={"label": "label", "score": "score"})
    unwrap(viewer).add_layer(layer)
    return view
