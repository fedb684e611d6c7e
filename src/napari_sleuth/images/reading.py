"""Finding and decoding image files."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np

from ..files import PathLike

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")


def list_images(folder: PathLike) -> list[Path]:
    """Return the image files in a folder and its subfolders, sorted, without hidden ones."""
    folder = Path(folder)
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {folder}.")
    files = sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )
    if not files:
        raise ValueError(f"{folder} holds no images. The formats read are {', '.join(SUFFIXES)}.")
    return files


def read_image(path: PathLike) -> np.ndarray:
    """Return the first image in a file, upright and at its own bit depth."""
    return iio.imread(Path(path), plugin="pillow", index=0, rotate=True)
