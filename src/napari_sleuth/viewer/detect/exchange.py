"""The jobs that open and save detectors and boxes."""

from pathlib import Path

from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ...files import PathLike
from ...formats import read_boxes, write_boxes
from ...patches import Detectors, load_detectors
from ..jobs import Job, counted
from ..planes import Plane
from .boxes import box_layer, boxes_of_plane, layer_boxes, with_image_names
from .session import DetectSession


def open_bank(session: DetectSession, source: Detectors | PathLike) -> Job:
    """Take up a bank, or load a detector file."""

    def finish(bank: Detectors) -> None:
        session.adopt(bank)
        session.message(f"Opened {counted(len(bank), 'detector')}. Press Detect to use them.")

    return Job(
        lambda _: source if isinstance(source, Detectors) else load_detectors(source), finish
    )


def save_bank(session: DetectSession, path: PathLike) -> Job:
    """Save all the detectors."""
    bank = session.bank()
    done = f"Saved {counted(len(bank), 'detector')} to {Path(path).name}."
    return Job(lambda _: bank.save(path), lambda _: session.message(done))


def import_boxes(session: DetectSession, path: PathLike, image: ImageLayer) -> Job:
    """Add a layer with the boxes that a file has for an image."""
    plane = Plane.displayed(session.viewer, image)
    return Job(
        lambda _: box_layer(plane, boxes_of_plane(plane, read_boxes(path)), Path(path).stem),
        session.viewer.add_layer,
    )


def export_boxes(
    session: DetectSession, path: PathLike, image: ImageLayer, shapes: Shapes | None = None
) -> Job:
    """Save an image's accepted hits, or the boxes around the shapes of a layer."""
    if shapes is not None and all(shapes is not hits.layer for hits in session.all_hits):
        plane = Plane.displayed(session.viewer, image)
        table = layer_boxes(session.viewer, shapes, plane)
    elif hits := next((h for h in session.all_hits if h.layer is shapes), session.hits(image)):
        plane, table = hits.plane, hits.table()
    else:
        raise ValueError("There are no hits to export. Detect first, or select a Shapes layer.")
    named, shape = with_image_names(plane, table), plane.pixels.shape
    done = f"Saved {counted(len(named), 'box', 'boxes')} to {Path(path).name}."
    return Job(
        lambda _: write_boxes(named, path, dict.fromkeys(named.image, shape)),
        lambda _: session.message(done),
    )
