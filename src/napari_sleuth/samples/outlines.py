"""Images to trace, from those that scikit-image bundles."""

from napari.types import LayerData
from skimage import data


def coins() -> list[LayerData]:
    """Grey objects on an unevenly lit background."""
    return [(data.coins(), {"name": "coins"}, "image")]


def tissue() -> list[LayerData]:
    """Colonic glands, stained by immunohistochemistry."""
    return [(data.immunohistochemistry(), {"name": "tissue"}, "image")]


def retina() -> list[LayerData]:
    """A fundus photograph, whose vessels are dark ridges."""
    return [(data.retina(), {"name": "retina"}, "image")]
