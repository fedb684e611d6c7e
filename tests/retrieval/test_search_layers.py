from dataclasses import replace

import numpy as np
import pytest
import zarr
from napari.components import ViewerModel
from skimage import data

from napari_sleuth import build_index, open_index
from napari_sleuth.progress import silent
from napari_sleuth.samples.collection import collection
from napari_sleuth.viewer.search.collections import objects_of, slices_of, tiles_of
from napari_sleuth.viewer.search.queries import query_from
from napari_sleuth.viewer.search.results import reveal
from napari_sleuth.viewer.showing import show_image

QUICK = ["gist", "hsv"]
KINDS = np.array([[0, 1, 2, 0], [2, 2, 1, 1], [0, 1, 0, 2]])


@pytest.fixture
def viewer():
    return ViewerModel()


@pytest.fixture
def slide(rng):
    """64-pixel tiles of three textures, laid out as in KINDS."""
    textures = data.brick(), data.grass() // 2, data.moon()
    pieces = [
        [
            textures[kind][n : n + 64, n : n + 64]
            for kind, n in zip(row, rng.integers(200, 230, 4), strict=True)
        ]
        for row in KINDS
    ]
    return np.block(pieces)


def results(viewer, index, query, limit):
    return list(index.search(query_from(viewer, index, query).read(), limit)["path"])


def box(row, column):
    return np.array([[0, 0], [0, 50], [50, 50], [50, 0]]) + 64 * np.array([row, column]) + 7


@pytest.mark.parametrize("lazy", [False, True])
def test_the_displayed_slice_finds_slices_like_it(viewer, slide, lazy):
    stack = slide.reshape(3, 64, 4, 64).transpose(0, 2, 1, 3).astype(np.uint16) * 16
    layer = viewer.add_image(zarr.array(stack) if lazy else stack, scale=(5, 2, 1, 1), rgb=False)
    index = build_index(slices_of(viewer, layer)(silent), QUICK)
    viewer.dims.current_step = (1, 2, 0, 0)
    assert set(results(viewer, index, layer, 3)) == {"slice 0, 1", "slice 1, 3", "slice 2, 1"}
    reveal(viewer, index, index.number("slice 2, 3"))
    assert viewer.dims.current_step[:2] == (2, 3)
    assert len(viewer.layers) == 1


def test_a_shape_finds_tiles_and_a_result_moves_the_camera(viewer, slide):
    layer = viewer.add_image(slide, scale=(2, 2), translate=(100, -50))
    index = open_index(build_index(tiles_of(viewer, layer, 64)(silent), QUICK).path)
    drawn = viewer.add_shapes([box(0, 1) * 2 + (100, -50)])
    expected = {f"tile {64 * row}, {64 * column}" for row, column in np.argwhere(KINDS == 1)}
    assert set(results(viewer, index, drawn, 4)) == expected
    for _ in range(2):
        reveal(viewer, index, index.number("tile 128, 192"))
    np.testing.assert_allclose(viewer.scene.camera.center[-2:], layer.data_to_world((159.5, 223.5)))
    assert [one.name for one in viewer.layers][2:] == ["search result"]
    assert viewer.layers.selection.active is drawn
    viewer.layers.remove(layer)
    with pytest.raises(ValueError, match="Open the image layer"):
        reveal(viewer, index, 0)


def test_shapes_on_several_slices_find_each_other(viewer, slide):
    layer = viewer.add_image(np.stack([slide, slide[::-1]]), rgb=False)
    places = [(0, 0, 0), (0, 0, 1), (1, 0, 3), (1, 0, 2), (0, 1, 0), (0, 9, 9)]
    shapes = viewer.add_shapes([np.insert(box(*at[1:]), 0, at[0], axis=1) for at in places])
    index = build_index(objects_of(shapes, layer)(silent), ())
    assert len(index) == 5  # the last shape misses the image
    viewer.dims.set_point(0, 0)
    shapes.selected_data = {0}
    assert results(viewer, index, shapes, 1) == ["object 4"]
    reveal(viewer, index, 3)
    assert viewer.dims.current_step[0] == 1


class Watched:
    """An array that records how much is read from it at once."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.ndim = array, array.shape, array.dtype, array.ndim
        self.size, self.largest = array.size, 0

    def __getitem__(self, key):
        block = self.array[key]
        self.largest = max(self.largest, block.size)
        return block

    def __array__(self, dtype=None, copy=None):
        return self[:, :]


def test_tiles_of_a_pyramid_are_streamed_from_a_level_that_suffices(viewer, slide):
    fine = np.kron(slide, np.ones((10, 10), np.uint8))[:, :-100]
    levels = [Watched(fine[::step, ::step]) for step in (1, 2, 8)]
    layer = viewer.add_image(levels, multiscale=True, contrast_limits=(0, 255))
    levels[0].largest = levels[1].largest = 0
    index = build_index(tiles_of(viewer, layer, 640)(silent), QUICK)
    assert (levels[0].largest, levels[1].largest) == (0, 320**2)
    assert index.items[-1].place["box"] == [1280, 1820, 1920, 2460]


def test_an_opened_file_is_left_out_of_its_own_results(viewer, sample_index):
    path = sample_index.paths[20]
    (layer,) = show_image(viewer, sample_index.image(path))
    assert results(viewer, sample_index, layer, 9) == list(sample_index.search(path, 9)["path"])


def test_what_cannot_be_searched_is_explained(viewer, slide, sample_index):
    layer, shapes = viewer.add_image(slide), viewer.add_shapes(name="boxes")
    with pytest.raises(ValueError, match="not a stack"):
        slices_of(viewer, layer)
    with pytest.raises(ValueError, match="“boxes” has no shapes"):
        query_from(viewer, sample_index, shapes)
    shapes.add(box(9, 9))
    with pytest.raises(ValueError, match="lies outside"):
        query_from(viewer, sample_index, shapes)


def test_the_sample_is_an_rgb_stack(viewer):
    ((stack, options, _),) = collection()
    assert viewer.add_image(stack, **options).level_shapes[0].tolist()[:3] == [96, 256, 256]


def test_a_tile_of_version_1_is_shown_where_it_lies(viewer, slide):
    layer = viewer.add_image(np.stack([slide, slide]), rgb=False)
    index = build_index(tiles_of(viewer, layer, 64)(silent), QUICK)
    place = {"axes": [1, 2], "index": [1, 0, 0], "box": [64, 0, 128, 64]}
    index.items[0] = replace(index.items[0], place=place)
    reveal(viewer, index, 0)
    np.testing.assert_allclose(viewer.layers["search result"].data[0].mean(0), (1, 95.5, 31.5))
