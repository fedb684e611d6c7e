import pickle

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from layouts import Written, write_zarr
from PIL import Image as Pillow
from PIL import ImageOps
from skimage import data

from napari_sleuth.images import Image, as_image, as_plane, list_images, open_images, thumbnail

RGB = data.astronaut()[:96, 100:228]
GREY = RGB[..., 1]

equal = np.testing.assert_array_equal


def read(path):
    return np.asarray(as_plane(path))


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pixels_are_as_stored_and_thumbnails_as_pillow_turns_them(tmp_path, orientation, suffix):
    picture = Pillow.fromarray(RGB)
    picture.getexif()[0x0112] = orientation
    picture.save(tmp_path / f"a{suffix}", exif=picture.getexif())
    upright = np.asarray(ImageOps.exif_transpose(picture))
    equal(read(tmp_path / f"a{suffix}"), RGB)
    equal(thumbnail(tmp_path / f"a{suffix}"), upright)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *[(mode, ".png") for mode in ("P", "RGBA", "RGB")],
        *[(mode, ".tiff") for mode in ("P", "RGBA", "RGB", "CMYK")],
        *[("CMYK", ".jpg"), ("P", ".gif"), ("RGB", ".bmp"), ("RGBA", ".webp")],
    ],
)
def test_colour_modes_become_rgb(tmp_path, mode, suffix):
    picture = Pillow.fromarray(RGB)
    picture = picture.quantize() if mode == "P" else picture.convert(mode)
    picture.save(tmp_path / f"a{suffix}", **({"quality": 95} if suffix in ".jpg.webp" else {}))
    assert np.abs(read(tmp_path / f"a{suffix}") - RGB.astype(int)).mean() < 4


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_black_and_white_drawings_on_a_clear_ground_both_show(tmp_path, suffix):
    ink = np.zeros((8, 8, 4), np.uint8)
    ink[2, :, 3] = 255
    Pillow.fromarray(ink).save(tmp_path / f"a{suffix}")
    equal(read(tmp_path / f"a{suffix}")[..., 0], 255 - ink[..., 3])
    Pillow.fromarray(ink | np.uint8([255, 255, 255, 0])).save(tmp_path / f"b{suffix}")
    equal(as_plane(tmp_path / f"b{suffix}")[:2, :, 0], 0)
    equal(read(tmp_path / f"b{suffix}")[..., 0], ink[..., 3])


@pytest.mark.parametrize("axis", [0, -1])
def test_a_fourth_channel_is_no_alpha_unless_it_is_declared_or_opaque(tmp_path, rng, axis):
    signals = rng.integers(0, 60, (40, 50, 4), np.uint8)
    options = {"photometric": "rgb", "planarconfig": "contig" if axis else "separate"}
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(signals, -1, axis), **options)
    for source in (tmp_path / "a.tif", signals):
        equal(read(source), signals)
        assert thumbnail(source).max() < 60
    signals[..., 3] = 255
    assert as_image(signals).rgb


@pytest.mark.parametrize("pixels", [RGB, GREY], ids=["rgb", "grey"])
def test_twelve_bits_survive(tmp_path, pixels):
    deep = pixels.astype(np.uint16) * 16 + 7
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
    tifffile.imwrite(tmp_path / "b.tif", deep, compression="lzw", byteorder=">")
    for file in list_images(tmp_path):
        equal(read(file), deep, strict=True)


def test_each_series_has_its_own_name_size_and_channels(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(GREY, metadata={"Name": "left", "PhysicalSizeX": 2})
        known = {"Name": "right", "axes": "CYX", "Channel": {"Name": ["a", "b"]}}
        file.write(np.stack([GREY, ~GREY]), metadata=known)
    left, right = open_images(tmp_path / "a.ome.tif")
    assert (left.name, left.pixel_size, left.unit) == ("a.ome.tif [left]", (2, 2), "µm")
    assert (right.name, right.channels, right.unit) == ("a.ome.tif [right]", ("a", "b"), "pixel")
    equal(right.plane((), "b"), ~GREY)
    with pytest.raises(ValueError, match="holds 2 images"):
        as_plane(tmp_path / "a.ome.tif")


def test_pages_without_axes_are_slices_unless_the_last_axis_is_short(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([GREY] * 5))
    assert as_image(tmp_path / "a.tif").axes == {"slice": 5}
    with pytest.raises(ValueError, match="5 along slice"):
        as_plane(tmp_path / "a.tif")
    for compression in (None, "zlib"):
        tifffile.imwrite(tmp_path / "b.tif", np.dstack([GREY, ~GREY]), compression=compression)
        equal(as_plane(tmp_path / "b.tif", 1), ~GREY)


@pytest.mark.parametrize("suffix", [".gif", ".png", ".tif"])
def test_every_frame_of_an_animation_is_read(tmp_path, suffix):
    first, *rest = (Pillow.fromarray(GREY // n) for n in (1, 2, 3))
    first.save(tmp_path / f"a{suffix}", save_all=True, append_images=rest)
    image = pickle.loads(pickle.dumps(as_image(tmp_path / f"a{suffix}")))
    assert image.positions() == [(0,), (1,), (2,)]
    equal(image.plane([2], 0), GREY // 3)


def test_imagejs_steps_in_depth_and_time(tmp_path):
    known = {"axes": "TZYX", "unit": "\\u00B5m", "spacing": 300, "zunit": "nm"}
    known |= {"finterval": 2, "tunit": "min"}
    stack = np.zeros((2, 3, 8, 8), "u1")
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(4, 4), metadata=known)
    image = as_image(tmp_path / "a.tif")
    assert (image.pixel_size, image.unit) == ((0.25, 0.25), "µm")
    assert image.spacing == {"t": (2, "min"), "z": (pytest.approx(0.3), "µm")}


@pytest.mark.parametrize(
    ("resolution", "unit", "size"),
    [(300, "INCH", 1), (118, "CENTIMETER", 1), (2e4, "CENTIMETER", 0.5)],
)
def test_a_printers_resolution_is_no_pixel_size(tmp_path, resolution, unit, size):
    tifffile.imwrite(tmp_path / "a.tif", GREY, resolution=(resolution,) * 2, resolutionunit=unit)
    assert as_image(tmp_path / "a.tif").pixel_size == (size, size)


def test_an_aperio_slide_without_its_label(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_sleuth.images.readers.tiff.MOST_WHOLE_PIXELS", 0)
    header = "Aperio Image Library v12\n"
    with tifffile.TiffWriter(tmp_path / "a.svs") as file:
        write = lambda *a, **k: file.write(*a, metadata=None, **k)  # noqa: E731
        write(RGB, tile=(32, 32), compression="zlib", description=f"{header}128x96|MPP = 0.499")
        write(RGB[::8, ::8], description=header)
        write(RGB[::2, ::2], tile=(32, 32), compression="zlib", description=header)
        write(RGB[:20, :20], subfiletype=1, description=f"{header}label 20x20")
    image = as_image(tmp_path / "a.svs")
    assert (image.pixel_size, image.unit) == ((0.499, 0.499), "µm")
    equal(image.plane(level=1)[5:40, 30:], RGB[::2, ::2][5:40, 30:])


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_plate_gives_each_field_but_not_its_labels(tmp_path, zarr_format):
    plate = zarr.open_group(tmp_path / "plate.zarr", mode="w", zarr_format=zarr_format)
    for number, place in enumerate(["A/2/0", "A/10/0", "B/1/0", "B/1/0/labels/cells"]):
        plate.require_group(place)
        pixels = np.full((1, 1, 1, 4, 5), number, "u1")
        write_zarr(Written(tmp_path / "plate.zarr" / place, pixels, "yx"), zarr_format)
    found = {image.part: image.plane()[0, 0] for image in open_images(tmp_path / "plate.zarr")}
    assert list(found.items()) == [("A 2 0", 0), ("A 10 0", 1), ("B 1 0", 2)]


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (32, 32)}])
def test_windows_read_like_the_array(tmp_path, monkeypatch, rng, options):
    monkeypatch.setattr("napari_sleuth.images.readers.tiff.MOST_WHOLE_PIXELS", 0)
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    plane = as_plane(tmp_path / "a.tif")

    def some_slice():
        return slice(*rng.integers(-140, 140, 2), rng.choice([1, 1, 3, -1, -2]))

    for _ in range(40):
        part, window = (some_slice(), some_slice()), (some_slice(), some_slice())
        equal(plane[window], RGB[window], strict=True)
        equal(plane.crop(*part)[window], RGB[part][window], strict=True)
    for key in (3, (-1, 5), (slice(4), 7, 2), ([1, 2], [3, 4]), (..., 0)):
        equal(plane[key], RGB[key], strict=True)


def test_a_plane_travels_without_the_rest_of_its_stack():
    stack = np.stack([GREY // n for n in range(1, 21)])
    plane = Image.from_array(stack, "tyx").plane([4]).crop(slice(9))
    assert len(pickle.dumps(plane)) < 2 * GREY.nbytes
    equal(pickle.loads(pickle.dumps(plane)), stack[4, :9])


def test_planar_colour(tmp_path):
    planes = np.moveaxis(RGB, -1, 0)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    equal(read(tmp_path / "a.tif"), RGB)


def test_a_lower_resolution_is_decoded_when_it_is_enough(tmp_path):
    Pillow.fromarray(RGB).save(tmp_path / "a.jpg")
    with tifffile.TiffWriter(tmp_path / "b.tif") as pyramid:
        pyramid.write(RGB, subifds=2)
        for step in (2, 4):
            pyramid.write(RGB[::step, ::step], subfiletype=1)
    for file in list_images(tmp_path):
        image = as_image(file)
        assert image.plane(level=image.level_for(1000))[:].shape == (48, 64, 3)
        assert read(file).shape == RGB.shape


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_file_is_named(tmp_path, suffix, share):
    file = tmp_path / f"cut{suffix}"
    Pillow.fromarray(RGB).save(file)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(ValueError, match=f"Cannot read cut{suffix}: ."):
        read(file)
