"""Images whose boundaries are known, and a mouse for a viewer without a window."""

from types import SimpleNamespace

import numpy as np
from napari.utils import interactions
from napari.utils.key_bindings import coerce_keybinding
from scipy import ndimage

CENTRE, RADIUS = np.array([60, 70]), 30
COMPASS = CENTRE + RADIUS * np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])


def disc(shape=(120, 150), centre=CENTRE, radius=RADIUS, noise=3.0, seed=0):
    """A bright disc with a soft edge, as uint8."""
    rows, columns = np.indices(shape)
    inside = np.hypot(rows - centre[0], columns - centre[1]) <= radius
    image = ndimage.gaussian_filter(60 + 120.0 * inside, 0.8)
    return np.round(image + np.random.default_rng(seed).normal(0, noise, shape)).astype(np.uint8)


def off_circle(points, centre=CENTRE, radius=RADIUS):
    """The largest distance of any point from the disc's boundary."""
    return np.abs(np.hypot(*(np.asarray(points) - centre).T) - radius).max()


def texture(shape, seed=0):
    noise = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=shape), 2.5, axes=(0, 1)
    )
    return np.round(128 + 100 * noise / np.abs(noise).max()).astype(np.uint8)


class Event(SimpleNamespace):
    """Stands in for napari's event wrapper, which is given each new event of a drag."""

    def __setattr__(self, name, value):
        self.__dict__.update(vars(value) if name == "__wrapped__" else {name: value})


class Mouse:
    """Sends gestures at an image's data coordinates to the selected layer, as the canvas does."""

    def __init__(self, viewer, image):
        self.viewer, self.image = viewer, image

    def send(self, kind, point, *modifiers, button=1, dragging=False):
        position = [*self.viewer.dims.point[: -self.image.ndim], *self.image.data_to_world(point)]
        pos = np.take(position, self.viewer.dims.displayed) * self.viewer.scene.camera.zoom
        event = Event(type=f"mouse_{kind}", position=tuple(position), pos=pos, button=button)
        event.modifiers, event.is_dragging = modifiers, dragging
        if (layer := self.viewer.layers.selection.active) is not None:
            getattr(interactions, f"mouse_{kind}_callbacks")(layer, event)

    def move(self, point, *modifiers):
        self.send("move", point, *modifiers)

    def click(self, point, *modifiers, button=1):
        for kind in ("move", "press", "release"):
            self.send(kind, point, *modifiers, button=button)

    def clicks(self, points, *modifiers):
        for point in points:
            self.click(point, *modifiers)

    def double_click(self, point):
        self.click(point)
        self.send("double_click", point)

    def drag(self, start, end, *modifiers):
        self.move(start, *modifiers)
        self.send("press", start, *modifiers)
        self.send("move", end, *modifiers, dragging=True)
        self.send("release", end, *modifiers)

    def key(self, name):
        layer = self.viewer.layers.selection.active
        if layer is not None and (action := layer.keymap.get(coerce_keybinding(name))):
            action(layer)
