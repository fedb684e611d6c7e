"""Between the live-wire's contours on a displayed plane, and the objects of a view."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...livewire.contours import Contour
from ...objects import Object, drawn
from ...objects.geometry import boundary
from ..objects.shapes import ShapesView
from ..planes import Plane
from ..world import transfer


def objects_on(view: ShapesView, plane: Plane) -> list[Object]:
    """Return the accepted objects of a view that lie in a plane, of its image or of another."""
    place = view.grid.place(view.grid.slice_of(plane))
    wanted = place["plane"], place["across"]
    return [each for each in view.objects.accepted() if (each.plane, each.across) == wanted]


def to_contour(view: ShapesView, plane: Plane, each: Object) -> Contour:
    """Return an object in the pixels of a plane. One that was not traced gets corner anchors."""
    (where,) = view.grid.slices([each])
    data = where.to_data(boundary(drawn(each), each.kind))
    if view.grid.layer is not plane.layer:
        data = transfer(data, view.grid.layer, plane.layer, view.world)
    vertices = plane.from_data(data)
    if each.anchors:
        return Contour(vertices, np.array(each.anchors), each.closed)
    return Contour.with_corner_anchors(vertices, each.closed)


def to_object(
    view: ShapesView, plane: Plane, contour: Contour, like: Object | None = None, **fields: Any
) -> Object:
    """Return the object for a contour. It has the id, class and so on of `like`, if given."""
    kind = "polygon" if contour.closed else "path"
    (new,) = view.grid.read([plane.to_data(contour.vertices)], [kind], plane.layer, view.world)
    shape = {"geometry": new.geometry, "vertices": new.vertices, "kind": kind, "maker": "user"}
    return replace(like or new, **shape | fields, anchors=tuple(contour.anchors.tolist()))
