"""A small collection to search: several views of each of the images that scikit-image bundles."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from napari.types import LayerData
from PIL import Image as Pillow
from skimage import color, data

from ..files import PathLike, atomic_write

SUBJECTS = (
    *("astronaut", "brick", "camera", "cell", "chelsea", "coffee", "coins", "grass", "gravel"),
    *("hubble_deep_field", "immunohistochemistry", "moon", "page", "retina", "rocket", "text"),
)
VIEWS = 6
SIDE = 256


def views() -> Iterator[tuple[str, np.ndarray]]:
    """Yield named RGB images: each subject panned, zoomed, turned and lit in six ways."""
    rng = np.random.default_rng(0)
    for subject in SUBJECTS:
        image = getattr(data, subject)()
        image = color.gray2rgb(image) if image.ndim == 2 else image
        scale = 1.5 * SIDE / min(image.shape[:2])
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for view in range(1, VIEWS + 1):
            centre = np.array(image.shape[1::-1]) / 2 + rng.uniform(-0.25, 0.25, 2) * SIDE
            warp = cv2.getRotationMatrix2D(centre, rng.uniform(-35, 35), rng.uniform(0.8, 1.5))
            warp[:, 2] += SIDE / 2 - centre
            seen = cv2.warpAffine(image, warp, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
            lit = 255 * (seen / 255) ** rng.uniform(0.7, 1.4) * rng.uniform(0.85, 1, 3)
            yield f"{subject.split('_')[0]} {view}", lit.astype(np.uint8)


def collection() -> list[LayerData]:
    """The views as one stack, in a mixed order."""
    stack = np.random.default_rng(0).permutation([pixels for _, pixels in views()])
    return [(stack, {"name": "collection", "rgb": True}, "image")]


def write_collection(folder: PathLike) -> Path:
    """Save the views in a folder, with a smaller copy of some. Files that are there are kept."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for number, (name, pixels) in enumerate(views()):
        pictures = {name: Pillow.fromarray(pixels)}
        if number % 25 == 0:
            pictures[f"{name} copy"] = pictures[name].resize((SIDE * 3 // 4,) * 2)
        for stem, picture in pictures.items():
            if not (file := folder / f"{stem}.jpg").exists():
                with atomic_write(file) as draft:
                    picture.save(draft, quality=85)
    return folder
