"""A file, its layer and its channels split into layers are one image."""

import pickle

import dask.array as da
import imagecodecs
import numpy as np
import pytest
import tifffile
from layouts import LAYOUTS, write_random
from napari.components import ViewerModel
from napari.layers.utils.stack_utils import split_rgb, stack_to_images
from PIL import Image as Pillow

from napari_sleuth import choose_channels, set_pixel_size
from napari_sleuth.images import ChannelChoice, Image, as_image, as_plane, open_images, upright
from napari_sleuth.viewer.layers import default_image
from napari_sleuth.viewer.planes import Plane, image_of
from napari_sleuth.viewer.showing import show_image
from napari_sleuth.viewer.world import transfer

equal = np.testing.assert_array_equal


@pytest.fixture
def viewer(napari_reader):
    return ViewerModel()


def opened(viewer, path, **options):
    return viewer.open(path, plugin="napari", **options)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_file_layer_and_split_layers_agree(tmp_path, viewer, layout, seed):
    file = write_random(tmp_path, layout, seed)
    (image,) = open_images(file.path)
    count = file.pixels.shape[2]
    assert image.channels == (file.names or image.channels) and len(image.channels) == count

    def check(found):
        assert (found.axes, found.channels) == (file.axes, image.channels)
        assert (found.pixel_size, found.unit) == (file.pixel_size, file.unit)
        assert (found.orientation, found.name) == (file.orientation, file.path.name)
        for position in found.positions():
            equal(found.plane(position), file.plane(position), strict=True)

    def check_layers(layers):
        """The pixel that the user points at is the one that the tools read."""
        check(image_of(viewer, layers[-1]))
        plane = Plane.of(layers[-1], viewer=viewer).at(image.positions()[-1], count - 1)
        data = layers[-1].data[0] if layers[-1].multiscale else layers[-1].data
        pointed = data[tuple(plane.to_data([7, 30])[0].astype(int).tolist())]
        equal(plane.pixels[7, 30], pointed)
        assert np.ravel(pointed)[-1] == np.ravel(file.plane(plane.position)[7, 30])[-1]
        viewer.layers.clear()

    check(image)
    check(pickle.loads(pickle.dumps(image)))
    check_layers(opened(viewer, file.path))
    check_layers(show_image(viewer, image))
    if count > 1:
        check_layers(opened(viewer, file.path, channel_axis=file.order.index("c")))


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *[(mode, ".png") for mode in ("1", "L", "P", "RGB", "RGBA", "clear P", "deep")],
        *[(mode, ".tif") for mode in ("1", "P", "RGBA", "CMYK")],
        *[("CMYK", ".jpg"), ("L", ".jpg"), ("P", ".gif"), ("RGBA", ".webp"), ("P", ".bmp")],
    ],
)
def test_a_picture_and_its_layer_agree(tmp_path, viewer, rng, mode, suffix):
    path, pixels = tmp_path / f"a{suffix}", rng.integers(0, 256, (40, 50, 4), np.uint8)
    if mode == "deep":
        path.write_bytes(imagecodecs.png_encode(pixels[..., :3] * np.uint16(16)))
    elif mode.endswith("P"):
        picture = Pillow.fromarray(pixels[..., :3]).quantize()
        picture.save(path, **({"transparency": 3} if "clear" in mode else {}))
    else:
        Pillow.fromarray(pixels).convert(mode).save(path)
    (layer,) = opened(viewer, path)
    equal(Plane.displayed(viewer, layer).pixels, as_plane(path))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_shown_upright_with_its_stored_coordinates(viewer, orientation):
    pixels = np.arange(12).reshape(3, 4)
    (layer,) = show_image(viewer, Image.from_array(pixels, orientation=orientation))
    for point in np.ndindex(3, 4):
        seen = tuple(np.round(layer.data_to_world(point)).astype(int))
        assert upright(pixels, orientation)[seen] == pixels[point] and min(seen) >= 0


def test_edited_pixels_are_the_layers_and_the_size_is_still_the_files(tmp_path, viewer):
    size = {"resolution": (2, 2), "metadata": {"unit": "um"}}
    tifffile.imwrite(tmp_path / "a.tif", np.ones((40, 50), "u2"), imagej=True, **size)
    (layer,) = opened(viewer, tmp_path / "a.tif")
    assert image_of(viewer, layer).pixel_size == (0.5, 0.5)
    layer.data = layer.data * 2.5
    assert image_of(viewer, layer).plane()[0, 0] == 2.5
    assert image_of(viewer, layer).unit == "µm"
    layer.data = layer.data[::2, ::2]
    assert image_of(viewer, layer).unit == "pixel"


def test_the_size_is_the_typed_one_or_the_layers_or_the_files(tmp_path, viewer):
    known = {"axes": "ZYX", "unit": "um", "spacing": 3}
    stack = np.ones((5, 40, 50), "u2")
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(2, 2), metadata=known)
    (layer,) = opened(viewer, tmp_path / "a.tif")

    def size():
        image = image_of(viewer, layer)
        return *image.pixel_size, image.unit, pytest.approx(image.spacing["z"][0])

    layer.scale = 6, 1, 1
    assert size() == (0.5, 0.5, "µm", 3)
    layer.scale, layer.units = (2000, 100, 100), ("nm",) * 3
    assert size() == (100, 100, "nm", 2000)
    set_pixel_size(viewer, (0.2, 0.3), "microns")
    assert size() == (0.2, 0.3, "µm", 2)
    set_pixel_size(viewer, None)
    assert size() == (100, 100, "nm", 2000)
    with pytest.raises(ValueError, match="more than zero"):
        set_pixel_size(viewer, 0)


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array], ids=["numpy", "dask"])
def test_split_arrays_are_channels_but_photos_of_one_stack_are_not(viewer, rng, wrap):
    stack = rng.random((3, 40, 50))
    photos = [viewer.add_image(each) for each in wrap(stack)]
    assert [len(image_of(viewer, each).channels) for each in photos] == [1, 1, 1]
    viewer.layers.clear()
    layers = viewer.add_image(wrap(stack), channel_axis=0, name=["DAPI", "GFP", "Cy5"])
    viewer.add_image(wrap(stack[0] * 2), blending="additive")
    assert image_of(viewer, layers[1]).channels == ("DAPI", "GFP", "Cy5")
    equal(image_of(viewer, layers[1]).plane(), np.moveaxis(stack, 0, -1))


def test_naparis_own_splits_are_channels_in_any_layer_order(viewer, rng):
    colour = rng.integers(0, 255, (40, 50, 3), np.uint8)
    for whole, split in (
        (colour, split_rgb),
        (np.moveaxis(colour[..., :2], -1, 0).copy(), lambda x: stack_to_images(x, 0)),
    ):
        layers = split(viewer.add_image(whole))
        viewer.layers.clear()
        viewer.layers.extend(layers[::-1])
        image = image_of(viewer, layers[0])
        equal(image.plane(), colour[..., : len(layers)])
        assert image.channels == as_image(colour[..., : len(layers)]).channels


def test_tools_see_what_is_shown_until_channels_are_chosen(tmp_path, viewer, rng):
    stack, known = rng.integers(0, 999, (3, 40, 50), "u2"), {"Labels": ["DAPI", "GFP", "Cy5"]}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata=known)
    (layer,) = opened(viewer, tmp_path / "a.tif")
    viewer.dims.set_current_step(0, 1)
    plane = Plane.displayed(viewer, layer)
    assert (plane.position, plane.channel, plane.channels) == ((), 1, ("GFP",))
    assert plane.parallels() == [plane]

    learned = ChannelChoice.of(plane.pixels)
    equal(learned.apply(tmp_path / "a.tif"), stack[1])
    equal(learned.apply(plane.at((), 2).pixels), stack[1])
    equal(ChannelChoice.unnamed(1).apply(plane.at((), 2).pixels), stack[2])
    choose_channels(viewer, "Cy5")
    equal(learned.apply(plane.pixels), stack[2])
    choose_channels(viewer, ["Cy5", 0])
    equal(plane.pixels, np.dstack([stack[2], stack[0]]))
    choose_channels(viewer, None)
    assert plane.channels == ("GFP",)
    with pytest.raises(ValueError, match="It has DAPI, GFP, Cy5"):
        choose_channels(viewer, "RFP")


def test_split_stack_keeps_what_was_read_from_the_file(tmp_path, viewer):
    known = {"Labels": ["DAPI", "GFP"], "unit": "nm"}
    tifffile.imwrite(tmp_path / "a.tif", np.ones((2, 40, 50), "u2"), imagej=True, metadata=known)
    (layer,) = opened(viewer, tmp_path / "a.tif")
    whole = image_of(viewer, layer)
    viewer.layers.extend(stack_to_images(viewer.layers.pop(), 0))
    split = image_of(viewer, viewer.layers[1])
    assert (split.channels, split.unit, split.path) == (("DAPI", "GFP"), "nm", whole.path)


def test_separate_layers_can_be_chosen_as_channels(viewer, rng):
    first, second = (viewer.add_image(rng.random((9, 8)), name=name) for name in ("a", "b"))
    choose_channels(viewer, [second, first])
    equal(Plane.displayed(viewer, first).pixels, np.dstack([second.data, first.data]))
    with pytest.raises(ValueError, match="exactly on each other"):
        choose_channels(viewer, [first, viewer.add_image(first.data, scale=(2, 2))])


def test_rolled_axes_give_the_planes_that_are_shown(viewer, rng):
    layer = viewer.add_image(stack := rng.random((5, 6, 7)), scale=(3, 2, 1), units=("um",) * 3)
    viewer.dims.order = 1, 0, 2
    viewer.dims.set_current_step(1, 4)
    plane = Plane.displayed(viewer, layer)
    equal(plane.pixels, stack[:, 4])
    assert (plane.image.pixel_size, plane.position) == ((3, 1), (4,))


def test_layers_in_micrometres_and_nanometres(viewer, rng):
    stack = rng.random((5, 20, 30))
    coarse = viewer.add_image(stack, scale=(2, 0.5, 0.5), units=("um",) * 3)
    fine = viewer.add_image(stack, scale=(2000, 250, 250), units=("nm",) * 3)
    viewer.dims.set_current_step(0, 3)
    assert [Plane.displayed(viewer, each).position for each in (coarse, fine)] == [(3,), (3,)]
    np.testing.assert_allclose(transfer([[3, 4, 5]], coarse, fine), [[3, 8, 10]])


def test_the_default_image_is_selected_and_visible(viewer):
    first, second = (viewer.add_image(np.eye(4)) for _ in "ab")
    assert default_image(viewer) is second
    viewer.layers.selection.active = first
    assert default_image(viewer) is first
    first.visible = False
    assert default_image(viewer) is second


def test_the_next_image_keeps_the_layers_and_their_settings(viewer, rng):
    def image(size, channels=("DAPI", "GFP")):
        pixels = rng.integers(0, 999, (size, size, len(channels)), "u2")
        return Image.from_array(pixels, channels=channels).calibrated(size / 100)

    layers = show_image(viewer, image(20))
    layers[1].contrast_limits, layers[1].colormap, layers[0].visible = (5, 50), "red", False
    points = viewer.add_points()
    following = image(30)
    assert show_image(viewer, following, layers) == layers
    equal(Plane.displayed(viewer, layers[1]).pixels, following.plane((), "GFP"))
    assert (layers[1].contrast_limits, layers[1].colormap.name) == ([5, 50], "red")
    assert image_of(viewer, layers[0]).pixel_size == tuple(layers[0].scale) == (0.3, 0.3)
    others = show_image(viewer, image(30, ("a", "b", "c")), layers)
    assert list(viewer.layers) == [*others, points]


def test_a_slide_is_shown_without_reading_it(viewer):
    class Huge:
        shape, dtype, read = (60_000, 50_000), np.dtype("u1"), 0

        def __getitem__(self, key):
            block = np.broadcast_to(np.uint8(7), self.shape)[key]
            self.read += block.size
            return block

    (layer,) = show_image(viewer, Image.from_array(slide := Huge()))
    assert layer.multiscale and Plane.displayed(viewer, layer).pixels.shape == slide.shape
    assert slide.read < 0.02 * 60_000 * 50_000
