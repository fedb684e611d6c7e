"""The measurements of a Shapes layer's objects, and their Labels layer."""

from dataclasses import replace
from weakref import WeakKeyDictionary, ref

import numpy as np
import pandas as pd
import shapely
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer, Shapes
from pint import get_application_registry

from ...images import Image
from ...objects import Object, measure
from ...progress import Progress, silent, track
from ..jobs import Job, Steps, console_line
from ..layers import own_layers, unwrap
from ..planes import Plane
from ..window import current_viewer
from ..workspace import Workspace
from .features import OUTLINES, column_names, to_features
from .grid import Grid
from .importing import labelled_objects
from .labels import LabelsView, new_labels
from .shapes import ShapesView
from .targets import with_objects
from .views import is_on, known_view, view_of

_fills: WeakKeyDictionary[Labels, ref[LabelsView]] = WeakKeyDictionary()


@console_line
def fill_labels(
    viewer: ViewerModel,
    shapes: Shapes | None = None,
    labels: Labels | None = None,
    image: ImageLayer | None = None,
) -> Job:
    """Paint each object into a Labels layer with a label of its own, as one undo step.

    By default the layer is the one named after the shapes, made on the grid of `image` if need be.
    From then on it follows the shapes, and they follow its brush. Returns the Labels layer.
    """
    plane, view = with_objects(viewer, image, shapes, any_plane=True)
    name = f"{view.layer.name} labels"
    named = (layer for layer in own_layers(viewer, Labels) if layer.name == name)
    layer = unwrap(next(named, None) if labels is None else labels)
    layer = new_labels(plane.layer, name) if layer is None else layer
    painting = labels_view(layer, view).filling()

    def finish(plan: object) -> Steps:
        yield from painting.steps(plan)
        if layer not in viewer.layers:
            viewer.add_layer(layer)
        # Undo goes to the selected layer.
        layer.visible, viewer.layers.selection.active = True, layer
        return layer

    return Job(painting.work, finish)


def labels_view(layer: Labels, source: ShapesView) -> LabelsView:
    """Return the view that paints some objects into a layer."""
    view = _fills[layer]() if layer in _fills else None
    if view is None or not view.shows(source):
        _fills[layer] = ref(view := LabelsView(layer, source))
    return view


def measure_outlines(shapes: Shapes | Labels, image: ImageLayer | None = None) -> pd.DataFrame:
    """Return one row for each outline: its features, where it is, and the image's values in it.

    Outlines that are marked wrong are left out. A Labels layer gets a row for each label on each
    slice, with the label as its `label_id`.

    Returns
    -------
    DataFrame
        `length` and `area` in the unit that `unit` names; `centre_0`, `centre_1` and so on along
        the world's axes; and, given an image, `mean` and all that the results table has.
    """
    return measuring(shapes, image).run()


def measuring(shapes: Shapes | Labels, image: ImageLayer | None) -> Job:
    """Return `measure_outlines` as a job."""
    if isinstance(unwrap(shapes), Labels):
        grid = Grid.of(unwrap(shapes) if image is None else Plane.of(image, None, _viewer(image)))
        objects = labelled_objects(unwrap(shapes), grid, np.zeros(grid.layer.ndim))(silent)
        names, features = OUTLINES, pd.DataFrame()
    else:
        grid, objects = on_image(shapes, image)
        names, features = column_names(shapes, OUTLINES), shapes.features
    table = to_features(objects, grid, names, features)
    slices, number = grid.slices(objects), {each: n for n, each in enumerate(objects)}
    table["unit"] = _unit(grid)
    centres = np.empty((len(objects), grid.layer.ndim))
    for where, members in slices.items():
        points = shapely.get_coordinates(shapely.centroid([each.geometry for each in members]))
        centres[[number[each] for each in members]] = grid.to_world(where.to_data(points))
    planes = {where: grid.plane(where) for where in slices if image is not None}
    images = {
        where: (plane.image, plane.channels[0])
        for where, plane in planes.items()
        if plane.position in plane.image.positions()
    }

    def work(progress: Progress) -> pd.DataFrame:
        inside = []
        for where in track(list(images), "Measuring", progress):
            members, report = slices[where], silent if len(images) > 1 else progress
            rows = _inside(members, *images[where], report)
            inside.append(rows.set_axis([number[each] for each in members]))
        added = pd.concat([*inside, pd.DataFrame(index=table.index[:0])]).reindex(table.index)
        added = added.join(pd.DataFrame(centres).add_prefix("centre_"))
        # What is not a measurement goes last.
        notes = [names[field] for field in ("score", "number") if names[field] in table]
        added = added.rename(columns={name: f"{name}_traced" for name in table})
        return pd.concat([table.drop(columns=notes), added, table[notes]], axis=1)

    return Job(work, lambda table: table)


def on_image(shapes: Shapes, image: ImageLayer | None) -> tuple[Grid, list[Object]]:
    """Return a layer's accepted objects in the order of its rows, on an image's grid if given."""
    shapes, image = unwrap(shapes), unwrap(image)
    known = known_view(shapes)
    viewer = (known and known.viewer) or _viewer(shapes)
    plane = None if image is None else Plane.of(image, viewer=viewer)
    if plane is not None and known and is_on(known, image):
        plane = Plane.of(image, known.grid.axes, viewer)
    view = view_of(shapes, plane, viewer)
    shown = {each.id: row for row, each in enumerate(view.shown)}
    objects = sorted(view.objects.accepted(), key=lambda each: shown.get(each.id, len(shown)))
    if plane is None or (is_on(view, image) and shapes.ndim >= image.ndim):
        return view.grid if plane is None else Grid.of(plane), objects
    grid, kinds = Grid.of(plane), [each.kind for each in objects]
    moved = grid.read(view.grid.write(objects, shapes, view.world), kinds, shapes, view.world)
    return grid, [each.at(there) for each, there in zip(objects, moved, strict=True)]


def _viewer(layer: Layer) -> ViewerModel | None:
    """Return the viewer that has a layer, if a window or a tool has made it known."""
    viewers = filter(None, (current_viewer(), *Workspace.viewers()))
    return next((viewer for viewer in viewers if unwrap(layer) in viewer.layers), None)


def _inside(objects: list[Object], image: Image, shown: str, progress: Progress) -> pd.DataFrame:
    """Return the shapes and intensities of one plane's objects, with the shown channel's mean."""
    table = measure([replace(each, properties={}) for each in objects], image, progress)
    table = table.loc[:, "perimeter":"score"].drop(columns=["length", "row", "column", "score"])
    if not image.rgb:
        table.insert(0, "mean", table[f"mean_{shown}"])
    if len(image.channels) == 1:
        table = table.drop(columns=f"mean_{image.channels[0]}")
        table.columns = table.columns.str.removesuffix(f"_{image.channels[0]}")
    return table


def _unit(grid: Grid) -> str:
    """Return the name of the unit of length, as napari spells it."""
    if grid.home is None:
        return str(grid.layer.units[-1])
    unit = grid.home.image.unit
    return (
        str(get_application_registry().Unit(unit)) if unit in get_application_registry() else unit
    )
