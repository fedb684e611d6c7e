"""One console line for each action of the Detect panel.

Each opens the panel, does what its controls would, and waits with the window alive. `image` is an
image layer; by default it is the one that the panel has chosen.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import napari
import pandas as pd
from napari.layers import Image, Shapes

from ...files import PathLike
from ...patches import Detectors
from ...viewer.detect import actions, exchange
from ...viewer.detect.boxes import with_image_names
from ...viewer.jobs import Job
from ...viewer.planes import unwrap
from ..controls import ALL_SLICES, THIS_SLICE
from ..docks import open_panel
from .panel import DISCOVER, FROM_BOXES, DetectPanel


def train_from_shapes(
    viewer: napari.Viewer, shapes: Shapes | None = None, image: Image | None = None, **options: Any
) -> Detectors:
    """Train from the boxes around a layer's shapes, and detect on the displayed slice.

    A shape's label is its "label" feature, or else the name of its layer. `options` are `mirror`,
    `rotate`, `colour`, `features` and `size_range`, as in `train_detectors`.
    """
    panel = _panel(viewer, image)
    panel.mode.value = FROM_BOXES
    if shapes is not None:
        panel.training.shapes.value = unwrap(shapes)
    panel.training.start(**_fill(panel.training.options, options))
    return _new_detectors(panel)


def discover_in(
    viewer: napari.Viewer,
    images: Image | PathLike | None = None,
    background: Image | PathLike | None = None,
    **options: Any,
) -> Detectors:
    """Discover detectors in a stack layer or a folder. `options` go to `discover_patches`."""
    panel = _panel(viewer)
    panel.mode.value = DISCOVER
    chosen = panel.discovery
    chosen.choose(chosen.images, _source(images or panel.chosen_image()))
    chosen.choose(chosen.background, None if background is None else _source(background))
    chosen.start(**_fill(chosen.options, options))
    return _new_detectors(panel)


def detect_in(
    viewer: napari.Viewer,
    image: Image | PathLike | None = None,
    *,
    all_slices: bool = False,
    output: PathLike | None = None,
    counts: bool = False,
) -> pd.DataFrame:
    """Detect on an image layer or in a folder, and return the hits above the threshold.

    The hits of a layer become a Shapes layer. With `output`, they are also saved as `write_boxes`
    saves them. With `counts`, the result is the number of hits in each image or slice.
    """
    if image is not None and isinstance(folder := _source(image), Path):
        panel = _panel(viewer)
        panel.hits.detect_folder(folder, output)
        found = panel.jobs.wait()
        return found.table if counts else found.hits
    panel = _panel(viewer, image)
    panel.hits.scope.value = ALL_SLICES if all_slices else THIS_SLICE
    _run(panel, actions.detect(panel.session, panel.chosen_image(), all_slices))
    if output is not None:
        export_boxes(viewer, output)
    return hits_table(viewer, counts=counts)


def hits_table(
    viewer: napari.Viewer, image: Image | None = None, *, counts: bool = False
) -> pd.DataFrame:
    """Return the accepted hits on an image: image, top, left, bottom, right, score, label, mark.

    With `counts`, show and return a row for each slice, with the number of hits of each label.
    """
    form = _panel(viewer, image).hits
    if counts:
        return form.count_hits().table
    hits = form.chosen()
    table = with_image_names(hits.plane, hits.table())
    return table[["image", *table.columns.drop("image")]]


def set_threshold(viewer: napari.Viewer, threshold: float) -> None:
    """Show the hits that score at least this, from 0.05 to 1."""
    panel = _panel(viewer)
    panel.session.set_threshold(threshold)
    with panel.hits.threshold.changed.blocked():  # the slider would round it
        panel.hits.threshold.value = threshold
    panel.session.hits_changed()


def show_heat_map(viewer: napari.Viewer, image: Image | None = None) -> Image:
    """Lay the best score at each place over the displayed slice, and return that layer."""
    panel = _panel(viewer, image)
    return _run(panel, actions.heat_map(panel.session, panel.chosen_image()))


def mark_hits(viewer: napari.Viewer, verdict: str, rows: Sequence[int] | None = None) -> None:
    """Mark the selected hits, or these rows of their layer, "right", "wrong" or "" (neither)."""
    _panel(viewer).hits.mark(verdict, None if rows is None else list(rows))


def retrain(viewer: napari.Viewer, image: Image | None = None) -> Detectors:
    """Train again from the examples and the marked hits, and detect again."""
    panel = _panel(viewer, image)
    panel.hits.retrain()
    return _new_detectors(panel)


def select_detectors(viewer: napari.Viewer, *names: str) -> None:
    """Use and show only these detectors; with none, all."""
    _panel(viewer).bank.select(list(names))


def rename_detector(viewer: napari.Viewer, old: str, new: str) -> None:
    """Rename a detector and its hits."""
    _panel(viewer).session.rename(old, new)


def delete_detectors(viewer: napari.Viewer, *names: str) -> None:
    """Delete detectors and their hits."""
    _panel(viewer).session.delete(names)


def undo_detectors(viewer: napari.Viewer) -> None:
    """Go back to the detectors before the last change."""
    _panel(viewer).session.undo()


def show_patch(viewer: napari.Viewer, detector: str | int, patch: int = 0) -> None:
    """Go to one of a detector's best patches in its image."""
    panel = _panel(viewer)
    _run(panel, actions.show_patch(panel.session, panel.session.bank()[detector].patches[patch]))


def open_detectors(viewer: napari.Viewer, detectors: Detectors | PathLike) -> Detectors:
    """Put a bank, or a detector file, in the panel."""
    panel = _panel(viewer)
    panel.jobs.start(*exchange.open_bank(panel.session, detectors))
    return _new_detectors(panel)


def save_detectors(viewer: napari.Viewer, path: PathLike) -> None:
    """Save the panel's detectors."""
    panel = _panel(viewer)
    _run(panel, exchange.save_bank(panel.session, path))


def import_boxes(viewer: napari.Viewer, path: PathLike, image: Image | None = None) -> Shapes:
    """Add a layer with the boxes that a CSV, VOC or COCO file has for an image."""
    panel = _panel(viewer, image)
    return _run(panel, exchange.import_boxes(panel.session, path, panel.chosen_image()))


def export_boxes(
    viewer: napari.Viewer, path: PathLike, shapes: Shapes | None = None, image: Image | None = None
) -> None:
    """Save the accepted hits, or the boxes around a layer's shapes, as .csv, .xml or .json."""
    panel = _panel(viewer, image)
    _run(panel, exchange.export_boxes(panel.session, path, panel.chosen_image(), unwrap(shapes)))


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple[None]]] | None:
    """Return the reader of a dropped detector file, which fills the panel and adds no layer."""

    def read(path: str) -> list[tuple[None]]:
        if (viewer := napari.current_viewer()) is None:
            raise ValueError(
                "Detectors open in a viewer's window. In a script, use load_detectors."
            )
        open_detectors(viewer, path)
        return [(None,)]

    return read if isinstance(path, str) else None


def _panel(viewer: napari.Viewer, image: Image | None = None) -> DetectPanel:
    panel = open_panel(viewer, "Detect")
    if image is not None:
        panel.image.value = unwrap(image)
    return panel


def _run(panel: DetectPanel, job: Job) -> Any:
    panel.jobs.start(*job)
    panel.jobs.wait()
    return panel.jobs.outcome


def _new_detectors(panel: DetectPanel) -> Detectors:
    panel.jobs.wait()
    return panel.session.bank()


def _source(given: Image | PathLike) -> Image | Path:
    return unwrap(given) if isinstance(unwrap(given), Image) else Path(given)


def _fill(controls: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """Show options in the controls that can hold them, and pass them on."""
    for name in controls.keys() & options.keys():
        with suppress(TypeError, ValueError):
            controls[name].value = options[name]
    return options
