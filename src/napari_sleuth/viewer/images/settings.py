"""What the user says of an image: which channels the tools see, and the size of a pixel."""

from collections.abc import Sequence
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from ...images import Channels, Image
from ..layers import default_image, unwrap
from .reading import PIXEL_SIZE, read_layers
from .siblings import channel_layers, join, on_same_grid

# In a layer's metadata: the numbers of the chosen channels, and how many there were.
CHOSEN = "sleuth channels"


def choose_channels(
    viewer: ViewerModel,
    channels: Channels | Sequence[ImageLayer],
    image: ImageLayer | None = None,
) -> None:
    """Choose the channels of an image that the tools see.

    Parameters
    ----------
    channels
        Their names, or their numbers from 0. Layers that lie exactly on each other can be given
        instead, and become one image. With None, the tools see what the layer shows.
    image
        Any layer of the image. By default, the one that is selected and visible.
    """
    given: list[Any] = (
        [*map(unwrap, channels)] if isinstance(channels, list | tuple) else [channels]
    )
    if given and all(isinstance(each, ImageLayer) for each in given):
        image, channels = given[0], _numbers(viewer, given)
    layer = unwrap(default_image(viewer) if image is None else image)
    layers = channel_layers(viewer, layer)
    whole = read_layers(layer, layers).image
    chosen = whole.plane([0] * len(whole.axes), channels).chosen  # type: ignore[arg-type]
    _record(layers, CHOSEN, chosen and (chosen, len(whole.channels)))


def set_pixel_size(
    viewer: ViewerModel,
    size: float | Sequence[float] | None,
    unit: str = "µm",
    image: ImageLayer | None = None,
) -> None:
    """Say how large an image's pixels are, for measurements. No layer moves.

    Parameters
    ----------
    size
        One number, or (height, width). With None, the size is again that of the layer's scale,
        or else of its file.
    unit
        Such as "µm", "nm" or "mm".
    image
        Any layer of the image. By default, the one that is selected and visible.
    """
    layer = unwrap(default_image(viewer) if image is None else image)
    layers = channel_layers(viewer, layer)
    sized = None if size is None else read_layers(layer, layers).image.calibrated(size, unit)
    _record(layers, PIXEL_SIZE, sized and (sized.pixel_size, sized.unit))


def chosen_channels(layer: ImageLayer, image: Image) -> tuple[int, ...]:
    """Return the numbers of the channels that the user chose, if any."""
    numbers, among = layer.metadata.get(CHOSEN) or ((), 0)
    return numbers if among == len(image.channels) else ()


def _numbers(viewer: ViewerModel, given: list[ImageLayer]) -> list[int]:
    if not set(given) <= set(channel_layers(viewer, given[0])):
        if any(each.rgb or not on_same_grid(each, given[0]) for each in given):
            raise ValueError("Only grey layers that lie exactly on each other can be channels.")
        join(given)
    layers = channel_layers(viewer, given[0])
    return [read_layers(each, layers).channel or 0 for each in given]


def _record(layers: Sequence[ImageLayer], key: str, value: Any) -> None:
    """Note a setting on all the layers of an image, and then tell whoever listens."""
    for layer in layers:
        layer.metadata[key] = value
    for layer in layers:
        layer.events.metadata()
