"""The loop over folders, the names of images, and remembered channels."""

import sys
import unicodedata

import numpy as np
import psutil
import pytest
import tifffile
from layouts import Written, write_zarr

from napari_sleuth.images import ChannelChoice, Image, list_images, map_planes, match_names


def corner(plane, progress):
    return int(plane[0, 0])


def corners(source, **options):
    said = []
    found = map_planes(corner, source, warn=said.append, **options)
    return [(image.name, position, value) for image, position, value in found], said


def test_listing_goes_down_and_names_what_it_passes_over(tmp_path):
    names = "b.JPG", "c.svs", "sub.png/a.tiff", "._b.JPG", ".git/c.png", "Thumbs.db", "d.nd2"
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    said = []
    assert list_images(tmp_path, said.append) == [tmp_path / name for name in names[:3]]
    assert len(said) == 1 and "d.nd2" in said[0]


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_linked_folders_are_read_once(tmp_path):
    for name in ("in/real/a.png", "elsewhere/b.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    for link, target in {"again": "in/real", "loop": "in", "out": "elsewhere"}.items():
        (tmp_path / "in" / link).symlink_to(tmp_path / target)
    said = []
    files = list_images(tmp_path / "in", said.append)
    assert files == [tmp_path / "in/out/b.png", tmp_path / "in/real/a.png"] and len(said) == 2


def test_every_plane_of_every_image_is_visited_and_each_failure_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planes = np.arange(5, dtype="u1")[:, None, None] * np.ones((20, 30), "u1")
    tifffile.imwrite("a.tif", planes, compression="zlib", metadata={"axes": "TYX"})
    with tifffile.TiffFile("a.tif") as file, (tmp_path / "a.tif").open("rb+") as raw:
        raw.seek(file.pages[3].dataoffsets[0])
        raw.write(bytes(8))
    write_zarr(Written(tmp_path / "b.ome.zarr", planes[None, 3:, None], "zyx"))
    tifffile.imwrite("c.tif", shape=(4100, 4100), dtype="u1")
    (tmp_path / "d.png").write_text("no")
    found, said = corners(".")
    assert found == [
        *[("a.tif", (t,), t) for t in (0, 1, 2, 4)],
        *[("b.ome.zarr", (0,), 3), ("b.ome.zarr", (1,), 4), ("c.tif", (), 0)],
    ]
    assert said[0] == "Left out d.png: it is not an image file."
    assert said[1].startswith("Left out 1 plane(s) of a.tif, the first at t 3: ")
    with pytest.raises(ValueError, match=r"no usable image.*no channel 'GFP'"):
        corners(".", channels="GFP")


def test_a_folder_of_slides_leaves_few_files_open(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_sleuth.images.readers.tiff.MOST_WHOLE_PIXELS", 0)
    for number in range(30):
        plane = np.full((32, 32), number, "u1")
        tifffile.imwrite(tmp_path / f"{number:02}.tif", plane, tile=(16, 16), compression="zlib")
    found = list(map_planes(corner, tmp_path))
    assert [value for *_, value in found] == list(range(30))
    assert sum(str(tmp_path) in file.path for file in psutil.Process().open_files()) <= 10


def test_a_set_of_ome_files_is_one_image(tmp_path):
    pixels = '<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" SizeX="8" SizeY="8" '
    pixels += 'SizeZ="2" SizeC="1" SizeT="1"><Channel ID="Channel:0" SamplesPerPixel="1"/>'
    for z in range(2):
        place = f'<UUID FileName="{z}.ome.tif">urn:uuid:{z}</UUID>'
        pixels += f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">{place}</TiffData>'
    for z in range(2):
        xml = f'<?xml version="1.0"?><OME xmlns="ome" UUID="urn:uuid:{z}"><Image ID="Image:0">'
        xml += f"{pixels}</Pixels></Image></OME>"
        plane = np.full((8, 8), 7 + z, "u1")
        tifffile.imwrite(tmp_path / f"{z}.ome.tif", plane, description=xml, metadata=None)
    assert [found[1:] for found in corners(tmp_path)[0]] == [((0,), 7), ((1,), 8)]


def test_names_find_their_own_files(tmp_path):
    files = [tmp_path / name for name in ("plate0/A01.tif", "plate1/A01.tif", "plate1/été.ome.tif")]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    names = ["plate0/A01", r"D:\old\Plate1\a01.TIF", unicodedata.normalize("NFD", "ÉTÉ")]
    assert match_names([*names, "B01.tif"], files) == dict(zip(names, files, strict=True))
    assert match_names(names, files[1:2]) == {names[1]: files[1]}
    assert match_names(["plate0/A01.tif"], files[1:2]) == {}
    with pytest.raises(ValueError, match="Give its folder too"):
        match_names(["A01.tif"], files)
    with pytest.raises(ValueError, match="Both"):
        match_names(["monday/A01.tif", "friday/A01.tif"], files[:1])


def with_channels(names):
    """Return a plane in which channel n is 10 n. A number gives that many unnamed channels."""
    count, names = (names, ()) if isinstance(names, int) else (len(names.split()), names.split())
    return Image.from_array(np.ones((2, 2, 1)) * np.arange(count) * 10, channels=names).plane()


@pytest.mark.parametrize(
    ("learned_on", "chosen", "other", "expected"),
    [
        ("DAPI GFP", 1, "GFP Cy5 DAPI", [0]),
        ("DAPI GFP", None, "GFP DAPI", [10, 0]),
        ("DAPI GFP", 1, "Hoechst FITC", [10]),
        ("DAPI GFP", 1, 2, [10]),
        (4, 3, 4, [30]),
        (4, 3, 1, [0]),
        (1, None, 3, [10]),
        (3, None, 1, [0, 0, 0]),
        ("DAPI GFP", 0, "GFP Hoechst", None),
        ("DAPI GFP", 1, "DAPI", None),
        (1, None, 2, None),
        (1, None, "DAPI GFP Cy5", None),
        (2, 1, 4, None),
        (3, None, 4, None),
    ],
)
def test_remembered_channels_are_found_by_name_or_position(learned_on, chosen, other, expected):
    choice = ChannelChoice.of(with_channels(learned_on).select(chosen))
    assert ChannelChoice.from_json(choice.to_json()) == choice
    if expected is None:
        with pytest.raises(ValueError, match="--channel"):
            choice.apply(with_channels(other))
    else:
        assert np.ravel(choice.apply(with_channels(other))[0, 0]).tolist() == expected
