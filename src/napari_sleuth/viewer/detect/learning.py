"""Making detectors from what a viewer holds: from shapes and marked hits, or by discovery."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Shapes

from ... import patches  # whose learners are slow to import, so they load in the background
from ...files import PathLike, cache_folder
from ...images import LazyPlane
from ...objects import Object, to_boxes
from ...patches import Detectors
from ...progress import Progress
from ..jobs import Job, Steps, console_line, counted
from ..layers import default_image, own_layers, unwrap
from ..objects.shapes import ShapesView
from ..objects.views import known_view, view_of
from ..planes import Plane
from . import hits
from .session import HITS, Detection, Examples

# The examples and the wrong marks on each plane.
Marks = list[tuple[LazyPlane, list[Object]]]


@console_line
def train_from_shapes(
    viewer: ViewerModel,
    shapes: Shapes | None = None,
    image: ImageLayer | None = None,
    **options: Any,
) -> Job:
    """Train from the boxes around a layer's shapes, and detect on the displayed slice.

    A shape's label is its class or its "label" feature, or else the name of its layer. `options`
    are `mirror`, `rotate`, `colour`, `features` and `size_range`, as in `train_detectors`.
    Returns the detectors.
    """
    detection = Detection.of(viewer)
    plane = detection.plane(image)
    if shapes is None:
        drawn = [layer for layer in example_layers(viewer) if layer.nshapes]
        shapes = max(drawn, key=lambda layer: layer in viewer.layers.selection, default=None)
    if shapes is None or not len((view := boxes_view(viewer, shapes, plane)).objects):
        raise ValueError("There are no examples yet. Press Draw boxes and box a few.")
    return _learning(detection, Examples(view, options), [plane], None)


@console_line
def retrain(viewer: ViewerModel, image: ImageLayer | None = None) -> Job:
    """Train again from the examples and the marked hits, and search the same slices again."""
    detection = Detection.of(viewer)
    old, here = detection.required(), detection.plane(image)
    view = detection.view_on(here.layer)
    searched = {at for at, _ in detection.searched.get(view.objects, ())} if view else set()
    planes = [x for x in here.parallels() if x == here or x.position in searched]
    return _learning(detection, detection.examples, planes, old)


@console_line
def discover_in(
    viewer: ViewerModel,
    images: ImageLayer | PathLike | None = None,
    background: ImageLayer | PathLike | None = None,
    **options: Any,
) -> Job:
    """Discover detectors in a stack layer or a folder. `options` go to `discover_patches`."""
    detection, notes = Detection.of(viewer), list[str]()
    own, others = (
        [plane.pixels for plane in Plane.displayed(viewer, given).parallels()]
        if isinstance(given, ImageLayer)
        else given
        for given in map(unwrap, (images or default_image(viewer), background))
    )
    options = {"n_detectors": 50, "checkpoint": cache_folder() / "discoveries", **options}

    def work(progress: Progress) -> Detectors:
        progress("Preparing", 0, 0)
        return patches.discover_patches(
            own, others, warn=notes.append, progress=progress, **options
        )

    def finish(bank: Detectors) -> Detectors:
        detection.adopt(bank, "Discover")
        summary = f"Discovered {counted(len(bank), 'detector')}."
        detection.workspace.message(" ".join([summary, *notes]))
        return bank

    return Job(work, finish)


def example_layers(viewer: ViewerModel) -> list[Shapes]:
    """Return the layers that can hold examples, top first."""
    layers = own_layers(viewer, Shapes)
    return [x for x in layers if (view := known_view(x)) is None or view.role != HITS]


def boxes_view(viewer: ViewerModel, shapes: Shapes, plane: Plane) -> ShapesView:
    """Return the view of a layer. If it has none yet, its "label" feature is the class."""
    return view_of(shapes, plane, viewer, columns={"label": "label"})


def labelled(view: ShapesView, objects: Iterable[Object]) -> list[Object]:
    """Give each object a label: its own, that of another feature, or the name of its layer."""

    def label(each: Object) -> str:
        given = each.label, each.properties.get("label", ""), each.properties.get("class", "")
        return next(filter(None, (str(name).strip() for name in given)), view.layer.name)

    return [replace(each, label=label(each)) for each in objects]


def label_shapes(shapes: Shapes, label: str) -> None:
    """Give a label to the selected shapes of a layer, and to those that are drawn next."""
    if "label" not in shapes.features and not label:
        return
    defaults = shapes.feature_defaults.assign(label=label)
    labels = shapes.features.reindex(range(shapes.nshapes), columns=["label"], fill_value="").label
    # While drawing, the last shape stays selected, and is not what a new label is meant for.
    if not shapes.mode.startswith("add"):
        labels = labels.astype(object).mask(labels.index.isin(list(shapes.selected_data)), label)
    shapes.features = shapes.features.assign(label=labels.astype(object))
    shapes.feature_defaults = defaults
    colour = shapes.current_edge_color
    shapes.text = {"string": "{label}", "anchor": "upper_left", "size": 9, "color": colour}


def _learning(
    detection: Detection, examples: Examples, planes: list[Plane], old: Detectors | None
) -> Job:
    marks, notes = _marks(detection, examples, old), list[str]()
    if old is not None and all(each.rejected for _, own in marks for each in own):
        raise ValueError("These detectors came without examples. Mark some hits right first.")
    pixels, shared = [x.pixels for x in planes], detection.shared_table

    def work(progress: Progress) -> tuple[Detectors, list[list[Object]]]:
        bank = _train(marks, examples.options, old, notes, progress)
        return bank, hits.search_planes(bank, pixels, progress)

    def finish(result: tuple[Detectors, list[list[Object]]]) -> Steps:
        (bank, found), step = result, "Retrain" if old else "Train"
        view = hits.view_for(detection, planes[0], shared)
        yield
        with detection.workspace.history.step(step), detection.deferred():
            detection.adopt(bank, step, examples)
            hits.put_on(detection, view, planes, found, bank)
        yield from hits.bring_up(detection, view)
        advice = "To correct the hits, click one, press Right or Wrong, then Retrain."
        detection.workspace.message(" ".join(notes) or ("Retrained." if old else advice))
        return bank

    return Job(work, finish)


def _marks(detection: Detection, examples: Examples, old: Detectors | None) -> Marks:
    """Gather the examples, and what the user has said of hits of their labels on any image."""
    planes: dict[Any, LazyPlane] = {}
    marks = defaultdict[Any, list[Object]](list)
    names = set(old.names if old else ())

    def add(pixels: LazyPlane, objects: Iterable[Object]) -> None:
        named = [replace(x, label=examples.names.get(x.label, x.label)) for x in objects]
        if own := [each for each in named if each.label in names or not names]:
            planes.setdefault(key := (pixels.image, pixels.position), pixels)
            marks[key] += own

    views = list(dict.fromkeys(filter(None, [examples.view, *detection.views])))
    for view in views:
        given = view is examples.view and view not in detection.views
        accepts = view.objects.thresholds.accepts if given else _is_mark
        chosen = labelled(view, (x for x in view.objects if accepts(x) or _is_mark(x)))
        for where, members in view.grid.slices(chosen).items():
            add(view.grid.plane(where).pixels, members)
        names = names or {x.label for own in marks.values() for x in own if not x.rejected}
    for image, table in detection.files.values():
        if all(table is not view.objects for view in views):
            for each in filter(_is_mark, table):
                add(image.plane(each.plane), [each])
    return [(planes[key], own) for key, own in marks.items()]


def _is_mark(each: Object) -> bool:
    return each.is_example or each.verdict == "wrong"


def _train(
    marks: Marks,
    options: Mapping[str, Any],
    old: Detectors | None,
    notes: list[str],
    progress: Progress,
) -> Detectors:
    """Train from marks. Of an old bank, only the detectors that have examples change."""
    planes = [pixels for pixels, _ in marks]
    if old is not None:
        features = old[0].features
        options = {"features": "dinov2" if features.tokens else "hog", **options}
        planes = [features.channels.apply(pixels) for pixels in planes]
    right, wrong = ([[x for x in own if x.rejected == side] for _, own in marks] for side in (0, 1))
    boxes, wrong_boxes = (
        [to_boxes([x.geometry for x in own]) for own in side] for side in (right, wrong)
    )
    labels, wrong_labels = ([[x.label for x in own] for own in side] for side in (right, wrong))
    bank = patches.train_detectors(
        planes,
        boxes,
        labels,
        wrong=wrong_boxes,
        wrong_labels=wrong_labels,
        warn=notes.append,
        progress=progress,
        **options,
    )
    return Detectors(bank[x.name] if x.name in bank.names else x for x in old) if old else bank
