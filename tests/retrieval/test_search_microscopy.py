import numpy as np
import pytest
import tifffile
import zarr
from napari.components import ViewerModel
from retrieval_helpers import names
from skimage import data

from napari_sleuth import build_index, find_similar, index_images, open_index, show_result
from napari_sleuth.images import Image

NAMES = ["DAPI", "GFP", "actin", "Cy5"]
TEXTURES = [data.brick(), data.grass(), data.camera(), data.moon()]


def field(kinds, shift=0):
    return np.stack([TEXTURES[kind][shift : shift + 128, 200:328] for kind in kinds])


def write(file, pixels, channels=NAMES):
    metadata = {"axes": "CYX", "Channel": {"Name": channels}}
    tifffile.imwrite(file, pixels, ome=True, photometric="minisblack", metadata=metadata)


def test_four_8_bit_channels_are_four_channels(tmp_path):
    for name, kind in {"a": 0, "b": 1, "c": 2}.items():
        for shift in (100, 108):
            pixels = field([kind] * 4, shift) * np.uint8([0, 0, 0, 1])[:, None, None]
            write(tmp_path / f"{name}{shift}.tif", pixels)
    index = build_index(tmp_path)
    assert [names(index.search(f"{n}100.tif", 1))[0] for n in "abc"] == [
        f"{n}108.tif" for n in "abc"
    ]
    assert index.near_duplicates().empty


def test_an_index_remembers_its_channels_and_finds_them_by_name(tmp_path):
    write(tmp_path / "a.tif", field([0, 1, 2, 2]))
    write(tmp_path / "same GFP.tif", field([3, 1, 0, 3], 6)[::-1], NAMES[::-1])
    write(tmp_path / "same others.tif", field([0, 3, 2, 2], 6))
    assert build_index(tmp_path).channels.names == tuple(NAMES)
    assert names(build_index(tmp_path, channels=[2, 3]).search("a.tif", 1)) == ["same others.tif"]
    assert names(build_index(tmp_path, channels="GFP").search("a.tif", 1)) == ["same GFP.tif"]
    write(tmp_path / "no GFP.tif", field([0, 1]), ["DAPI", "RFP"])
    updated = build_index(tmp_path)
    assert updated.channels.names == ("GFP",)
    assert "learned on one channel (GFP)" in updated.skipped[str(tmp_path / "no GFP.tif")]
    query = Image.from_array(field([1, 3, 0, 0], 3), "cyx", channels=tuple(NAMES))
    assert names(open_index(tmp_path).search(query, 1)) == ["same others.tif"]
    assert len(build_index(tmp_path, channels=[])) == 4
    with pytest.raises(ValueError, match="no channel 'YFP'"):
        build_index(tmp_path, channels="YFP")


def test_films_that_share_a_first_frame_are_told_apart(tmp_path):
    for name, kind, shift in (("a1", 1, 100), ("a2", 1, 110), ("b1", 2, 100), ("b2", 2, 110)):
        film = np.concatenate([field([0]), field([kind] * 5, shift)]).astype(np.uint16) * 16
        tifffile.imwrite(tmp_path / f"{name}.tif", film, imagej=True, metadata={"axes": "TYX"})
    index = build_index(tmp_path)
    assert [names(index.search(f"{n}1.tif", 1))[0] for n in "ab"] == ["a2.tif", "b2.tif"]
    assert sorted(names(index.search(field([2], 105)[0], 2))) == ["b1.tif", "b2.tif"]


def test_series_and_zarr_are_read_and_the_rest_is_named(tmp_path):
    with tifffile.TiffWriter(tmp_path / "scan.ome.tif", ome=True) as file:
        for name, kind in {"left": 0, "right/1": 2}.items():
            file.write(field([kind], 100)[0], metadata={"Name": name})
    group = zarr.open_group(tmp_path / "slide.ome.zarr", mode="w", zarr_format=2)
    group.create_array("0", data=field([2], 108)[0])
    axes = [{"name": name, "type": "space"} for name in "yx"]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": [{"path": "0"}]}]
    (tmp_path / "raw.czi").write_bytes(b"ZISRAWFILE")
    index = index_images(viewer := ViewerModel(), tmp_path)
    assert len(index) == 3
    assert "format is not read" in index.skipped[str(tmp_path / "raw.czi")]
    assert names(find_similar(viewer, "slide.ome.zarr", 1)) == ["scan.ome.tif [right 1]"]
    show_result(viewer, "scan.ome.tif [right 1]")
    np.testing.assert_array_equal(viewer.layers[0].data[:, :], field([2], 100)[0])
    assert names(find_similar(viewer)) == ["slide.ome.zarr"]
    (tmp_path / "raw.czi").unlink()
    assert not build_index(tmp_path).skipped


def test_a_stack_and_its_split_channels_give_the_same_index():
    stack = np.stack([field([kind, 3 - kind], 100) for kind in range(4)])
    viewer = ViewerModel()
    layers = viewer.add_image(stack, channel_axis=1)
    split = index_images(viewer, layers[1], features=["gist", "hsv"])
    whole = build_index(stack.transpose(0, 2, 3, 1), ["gist", "hsv"])
    np.testing.assert_allclose(split.vectors("hsv"), whole.vectors("hsv"))


def test_a_shape_finds_the_file_that_contains_it_and_shows_where(photos):
    tifffile.imwrite(photos / "tissue.tif", data.immunohistochemistry())
    index_images(viewer := ViewerModel(), photos)
    viewer.add_image(np.rot90(data.immunohistochemistry()[100:300, 200:400]))
    assert names(find_similar(viewer, viewer.add_shapes([[(50, 50), (150, 150)]]), 1)) == [
        "tissue.tif"
    ]
    show_result(viewer, "tissue.tif")
    np.testing.assert_allclose(viewer.layers["search result"].data[0].mean(0), (200, 299), atol=2)
    again = find_similar(viewer, viewer.layers["Shapes"], 1)  # still of the image under it
    show_result(viewer, again.index[0])
    np.testing.assert_allclose(viewer.layers["search result"].data[0].mean(0), (200, 299), atol=2)
