"""Each tool gives the same answer for a file, for its layer, and for its split channels."""

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from scipy.ndimage import gaussian_filter
from skimage import draw

import napari_sleuth as sleuth

RADIUS = 11


def discs(seed, count):
    rng = np.random.default_rng(seed)
    centres = rng.permutation(np.mgrid[30:170:42, 30:210:42].reshape(2, -1).T)[:count]
    pixels = np.zeros((190, 230))
    for centre in centres:
        pixels[draw.disk(centre, RADIUS)] = 1500
    return (gaussian_filter(pixels, 1) + rng.normal(200, 20, pixels.shape)).astype("u2"), centres


@pytest.fixture(params=["slider", "split", "shown"])
def scene(request, tmp_path, napari_reader):
    """A calibrated file with 7 discs in DAPI and 15 in GFP, and a layer that shows the 15."""
    known = {"imagej": True, "resolution": (2, 2)}
    known["metadata"] = {"Labels": ["DAPI", "GFP"], "unit": "um"}
    for seed in (4, 2, 0):
        (dapi, _), (gfp, centres) = discs(seed + 1, 7), discs(seed, 15 - seed)
        tifffile.imwrite(file := tmp_path / f"{seed}.tif", np.stack([dapi, gfp]), **known)
    viewer = ViewerModel()
    if request.param == "shown":
        layers = sleuth.show_image(viewer, *sleuth.open_images(file))
    else:
        options = {"channel_axis": 0} if request.param == "split" else {}
        layers = viewer.open(file, plugin="napari", **options)
    if request.param == "slider":
        viewer.dims.set_current_step(0, 1)
    return viewer, layers[-1], file, centres


def drawn_on(viewer, layer, outlines, kind):
    data = [np.insert(each, 0, 1, axis=1) if layer.ndim == 3 else each for each in outlines]
    return viewer.add_shapes(data, shape_type=kind, scale=layer.scale, units=layer.units)


def test_detectors_count_the_channel_that_they_were_trained_on(scene):
    viewer, layer, file, centres = scene
    corners = RADIUS * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
    shapes = drawn_on(viewer, layer, centres[:5, None] + corners, "rectangle")
    bank = sleuth.train_from_shapes(viewer, shapes, layer)
    sleuth.detect_in(viewer, layer)
    assert len(sleuth.hits_table(viewer, layer)) == len(bank.detect(file)) == 15
    assert bank.detect_many(file.parent).groupby("image").size().tolist() == [15, 13, 11]


def test_the_finder_outlines_that_channel_and_measures_in_the_files_unit(scene):
    viewer, layer, file, centres = scene
    turns = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    ring = RADIUS * np.column_stack([np.sin(turns), np.cos(turns)])
    shapes = drawn_on(viewer, layer, centres[:3, None] + ring, "polygon")
    table = sleuth.measure_outlines(sleuth.outline_rest(viewer, layer, shapes), layer)
    assert len(table) == 15
    np.testing.assert_allclose(table["area"], np.pi * (RADIUS / 2) ** 2, rtol=0.15)
    sleuth.save_finder(viewer, saved := file.with_suffix(".finder"))
    assert len(sleuth.load_finder(saved).find(file)) == 15


def test_search_ranks_alike(scene):
    viewer, layer, file, _ = scene
    (folder := file.parent / "others").mkdir()
    for other in ("2.tif", "4.tif"):
        file.with_name(other).rename(folder / other)
    index = sleuth.index_images(viewer, folder, features=("gist", "hsv"))
    by_layer, by_file = sleuth.find_similar(viewer, layer), index.search(file)
    assert by_layer["path"].tolist() == by_file["path"].tolist()
    np.testing.assert_allclose(by_layer["score"], by_file["score"], atol=1e-5)
