"""Which of the viewer's layers a tool works on."""

from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

# In the metadata of a layer that a tool shows for the moment, and that is not the user's.
# Its value names the kind of preview.
PREVIEW = "sleuth preview"


def unwrap(model: Any) -> Any:
    """Return the viewer or layer behind the proxy that napari hands to plugins."""
    return getattr(model, "__wrapped__", model)


def own_layers(viewer: ViewerModel, kind: Any) -> list[Any]:
    """Return the user's layers of one kind, top first."""
    return [x for x in reversed(viewer.layers) if isinstance(x, kind) and PREVIEW not in x.metadata]


def default_image(viewer: ViewerModel) -> ImageLayer:
    """Return the image that is selected and visible, or else the top one that is visible."""
    if not (images := own_layers(viewer, ImageLayer)):
        raise ValueError("There is no image. Open one first.")
    return max(images, key=lambda image: (image.visible, image in viewer.layers.selection))


def remove_previews(viewer: ViewerModel, kind: str) -> None:
    """Remove the previews of one kind."""
    for layer in [layer for layer in viewer.layers if layer.metadata.get(PREVIEW) == kind]:
        viewer.layers.remove(layer)
