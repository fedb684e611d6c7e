import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from skimage import data

from napari_sleuth.images import list_images, read_image

RGB = data.astronaut()[:96, 100:228]
GREY = RGB[..., 1]


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_agrees_with_pillow(tmp_path, orientation, suffix):
    picture = Image.fromarray(RGB)
    picture.getexif()[0x0112] = orientation
    picture.save(tmp_path / f"a{suffix}", exif=picture.getexif())
    upright = np.asarray(ImageOps.exif_transpose(picture))
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}"), upright)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *[(mode, ".png") for mode in ("P", "RGBA", "RGB")],
        *[(mode, ".tiff") for mode in ("P", "RGBA", "RGB", "CMYK")],
        *[("CMYK", ".jpg"), ("P", ".gif"), ("RGB", ".bmp"), ("RGBA", ".webp")],
    ],
)
def test_colour_modes_become_rgb(tmp_path, mode, suffix):
    picture = Image.fromarray(RGB)
    picture = picture.quantize() if mode == "P" else picture.convert(mode)
    picture.save(tmp_path / f"a{suffix}", **({"quality": 95} if suffix in ".jpg.webp" else {}))
    assert np.abs(read_image(tmp_path / f"a{suffix}") - RGB.astype(int)).mean() < 4


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_transparency_is_white(tmp_path, suffix):
    ink = np.zeros((8, 8, 4), np.uint8)
    ink[2, :, 3] = 255
    Image.fromarray(ink).save(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}")[..., 0], 255 - ink[..., 3])


@pytest.mark.parametrize("pixels", [RGB, GREY], ids=["rgb", "grey"])
def test_twelve_bits_survive(tmp_path, pixels):
    deep = pixels.astype(np.uint16) * 16 + 7
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
    tifffile.imwrite(tmp_path / "b.tif", deep, compression="lzw", byteorder=">")
    for file in list_images(tmp_path):
        np.testing.assert_array_equal(read_image(file), deep, strict=True)


@pytest.mark.parametrize("flavour", ["imagej", "ome"])
def test_a_hyperstack_gives_its_middle_slice_with_all_channels(tmp_path, rng, flavour):
    stack = rng.random((2, 5, 2, 20, 30), np.float32)
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata={"axes": "TZCYX"}, **{flavour: True})
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), np.moveaxis(stack[0, 2], 0, -1))


def test_planar_and_inverted_tiffs(tmp_path):
    planes = np.moveaxis(RGB, -1, 0)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    tifffile.imwrite(tmp_path / "b.tif", 255 - GREY, photometric="miniswhite")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), RGB)
    np.testing.assert_array_equal(read_image(tmp_path / "b.tif"), GREY)


def test_a_lower_resolution_is_decoded_when_it_is_enough(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.jpg")
    with tifffile.TiffWriter(tmp_path / "b.tif") as pyramid:
        pyramid.write(RGB, subifds=2)
        for step in (2, 4):
            pyramid.write(RGB[::step, ::step], subfiletype=1)
    for file in list_images(tmp_path):
        assert read_image(file, at_least=1000).shape == (48, 64, 3)
        assert read_image(file).shape == RGB.shape


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_file_is_named(tmp_path, suffix, share):
    file = tmp_path / f"cut{suffix}"
    Image.fromarray(RGB).save(file)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(ValueError, match=f"Cannot read cut{suffix}: ."):
        read_image(file)


def test_listing_goes_down_and_skips_what_is_hidden(tmp_path):
    for name in ("b.JPG", "sub.png/a.tiff", "._b.JPG", ".git/c.png", "Thumbs.db"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_images(tmp_path) == [tmp_path / "b.JPG", tmp_path / "sub.png/a.tiff"]
