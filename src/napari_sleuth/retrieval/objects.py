"""Outlined objects, of one image or of a whole project, as a collection."""

from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np
import shapely

from ..images import Image
from ..objects import Object
from ..progress import Progress, silent, track
from .collection import Collection, Item, content_stamp, digest, file_stamp
from .describing.cutouts import USUAL_SIDE, Cutout, box_round

LINE_WIDTH = 3  # pixels


def from_objects(
    name: str,
    objects: Mapping[str, Iterable[Object]],
    images: Mapping[str, Image],
    progress: Progress = silent,
) -> Collection:
    """Return the objects of each named image. An item's place has its image, id, plane and box."""
    _shared_plane.cache_clear()  # their files may have changed
    items, areas, pixel_areas, units, missed = [], [], [], set(), {}
    for image_name in track(objects, "Listing objects", progress):
        if not (own := sorted(objects[image_name], key=lambda each: each.plane)):
            continue
        image = images[image_name]
        stamp = image.path and file_stamp(image.path)
        units.add(image.unit)
        for each in own:
            label = f"{image_name} #{each.id}" if len(objects) > 1 else f"object {each.id}"
            outline = outline_of(each)
            top, left, bottom, right = box = box_round(outline, image.shape)
            if each.across or top == bottom or left == right:
                missed[label] = (
                    f"it lies {'across the planes of' if each.across else 'outside'} its image."
                )
                continue
            pixels = stamp or content_stamp(
                _shared_plane(image, each.plane)[top:bottom, left:right]
            )
            content = digest(pixels, outline.wkb_hex, str([each.plane, image.pixel_size]))
            place = {"image": image_name, "id": each.id, "plane": [*each.plane], "box": box}
            load = partial(_cutout, image, each.plane, outline)
            items.append(Item(label, content, load, place))
            areas.append(outline.area)
            pixel_areas.append(np.prod(image.pixel_size))
    if not items:
        raise ValueError(f"There are no objects in “{name}”. Outline or find some first.")
    if len({item.name for item in items}) < len(items):
        raise ValueError("Each object needs an id of its own. Put them in an Objects table first.")
    calibrated = len(units) == 1
    usual = np.median(np.multiply(areas, pixel_areas if calibrated else 1)) ** 0.5
    # Rounded, the step outlasts added objects, and so does the index. None grows over twofold.
    finest = np.median(pixel_areas if calibrated else 1) ** 0.5
    step = finest * 2 ** (np.round(2 * np.log2(max(usual / finest / USUAL_SIDE, 0.5))) / 2)
    how: dict[str, Any] = {"step": float(step), "calibrated": calibrated}
    return Collection(items, {"name": name, "objects": how}, missed)


def outline_of(each: Object) -> shapely.Geometry:
    """Return the area that an object covers. A path covers a narrow band."""
    return each.geometry if each.geometry.area else each.geometry.buffer(LINE_WIDTH / 2)


def _cutout(image: Image, position: tuple[int, ...], outline: shapely.Geometry) -> Cutout:
    return Cutout(_shared_plane(image, position), outline)


# The objects of a plane come one after another, and it is decoded once for them.
_shared_plane = lru_cache(4)(Image.plane)
