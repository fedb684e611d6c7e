import shutil

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageEnhance
from retrieval_helpers import names
from scipy.ndimage import gaussian_filter
from skimage import data

from napari_sleuth import build_index

ROWS, COLUMNS = np.mgrid[:384, :384]
RADIUS = np.hypot(ROWS - 192, COLUMNS - 192)


def dish(rng, colonies, contrast=85):
    pixels = np.where(RADIUS < 180, 150.0, 20) + 40 * (abs(RADIUS - 180) < 3)
    for row, column in colonies:
        pixels[np.hypot(ROWS - row, COLUMNS - column) < 4] += contrast
    return gaussian_filter(pixels, 1) + rng.normal(0, 2, pixels.shape)


def save(file, pixels):
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file)


def groups(index):
    return sorted(sorted(names(group)) for _, group in index.near_duplicates().groupby("group"))


@pytest.mark.parametrize("files", ["there", "gone"])
def test_dishes_that_differ_by_one_colony_are_not_copies(tmp_path, rng, files):
    colonies = rng.uniform(80, 300, (5, 2))
    for count in range(6):
        save(tmp_path / f"{count}.png", dish(rng, colonies[:count], 50))
    Image.open(tmp_path / "3.png").resize((300, 300)).save(tmp_path / "3 copy.jpg", quality=70)
    index = build_index(tmp_path)
    if files == "gone":
        shutil.rmtree(tmp_path)
    assert groups(index) == [["3 copy.jpg", "3.png"]]


def test_empty_fields_that_share_their_lighting_are_not_copies(tmp_path, rng):
    for number in range(4):
        save(tmp_path / f"{number}.png", 220 - (RADIUS / 25) ** 2 + rng.normal(0, 5, RADIUS.shape))
    shutil.copy(tmp_path / "1.png", tmp_path / "1 again.png")
    assert groups(build_index(tmp_path)) == [["1 again.png", "1.png"]]


@pytest.mark.parametrize("ink", [0, 255])
def test_drawings_on_a_clear_ground_are_seen(tmp_path, rng, ink):
    for number in range(4):
        page = np.zeros((200, 200, 4), np.uint8)
        corners = rng.integers(20, 180, (6, 2)).astype(np.int32)
        save(tmp_path / f"{number}.png", cv2.polylines(page, [corners], False, (*[ink] * 3, 255)))
    shutil.copy(tmp_path / "2.png", tmp_path / "2 again.png")
    assert groups(build_index(tmp_path)) == [["2 again.png", "2.png"]]


def test_films_are_copies_only_if_every_frame_is(tmp_path, rng):
    film = np.stack([data.camera()[n : n + 128, 200:328] for n in range(0, 180, 20)])
    other = film.copy()
    other[-1, 50:60, 50:60] = 255
    for name, frames in {"a": film, "a again": film, "b": other, "c": film[:1]}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", frames, photometric="minisblack")
    assert groups(build_index(tmp_path)) == [["a again.tif", "a.tif"]]


COPIES = {
    "halved": lambda picture: picture.reduce(2),
    "brightened": lambda picture: ImageEnhance.Brightness(picture).enhance(1.15),
    "gamma": lambda picture: picture.point(lambda level: 255 * (level / 255) ** 0.8),
    "turned": lambda picture: picture.rotate(90, expand=True),
    "trimmed": lambda picture: picture.crop((6, 4, picture.width - 2, picture.height - 3)),
}


def test_copies_are_found_however_they_were_saved(photos):
    originals = sorted(photos.iterdir())[::2]
    for file, (name, change) in zip(originals, COPIES.items(), strict=False):
        change(Image.open(file)).save(photos / f"{file.stem}{name}.jpg", quality=60)
    expected = [[f.name, f"{f.stem}{name}.jpg"] for f, name in zip(originals, COPIES, strict=False)]
    assert groups(build_index(photos)) == expected


def part(pixels, centre, angle, scale, side=90):
    """Return a turned, rescaled square of an image, and where its corners lie there."""
    warp = cv2.getRotationMatrix2D(centre[::-1], angle, scale)
    warp[:, 2] += (side - 1) / 2 - np.array(centre[::-1])
    corners = np.array([[[0, 0], [1, 0], [1, 1], [0, 1]]]) * side - 0.5
    there = cv2.transform(corners, cv2.invertAffineTransform(warp))[0, :, ::-1]
    return cv2.warpAffine(pixels, warp, (side, side)), there


def test_a_turned_part_is_found_where_it_lies(photos, rng):
    exif = Image.Exif()
    exif[0x0112] = 6
    tissue, gravel = data.immunohistochemistry()[:400], data.gravel()[:300, :400]
    Image.fromarray(tissue).save(photos / "sideways.jpg", exif=exif)
    stack = np.stack([data.brick()[:300, :400], data.grass()[:300, :400], gravel])
    tifffile.imwrite(photos / "stack.tif", stack, photometric="minisblack")
    index = build_index(photos)
    for name, pixels, plane in (("sideways.jpg", tissue, ()), ("stack.tif", gravel, (2,))):
        for _ in range(3):
            centre = rng.uniform(80, 220, 2)
            query, corners = part(pixels, centre, rng.uniform(0, 360), rng.uniform(0.7, 1.5))
            found = index.locate(query)
            assert names(index.search(query, 1)) == names(found) == [name]
            assert found["plane"].item() == plane
            np.testing.assert_allclose(found["outline"].item(), corners, atol=5)
    assert index.locate(data.coins()[20:110, 20:110]).empty
    assert index.locate(np.zeros((40, 40))).empty


def test_looking_inside_needs_keypoints(photos):
    index = build_index(photos, ["hsv"])
    assert len(index.search(data.coffee()[:50, :50], 3)) == 3
    with pytest.raises(ValueError, match="“bow” or “vlad”"):
        index.locate(data.coffee()[:50, :50])
