"""Each limit of docs/limits.md refuses a file that is past it, in little memory and time."""

import json
import re
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr

from napari_sleuth.formats.outlines import read_outlines

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and reads /proc")

DETECTORS = Path(__file__).parents[1] / "patches" / "version-1.detectors"

# Reads one call a line, and makes each in a fork that has 256 MB more and 10 s of CPU time.
CAPPED = r"""
import os, re, resource, sys
from pathlib import Path
from napari_sleuth import load_detectors, open_index, read_boxes
from napari_sleuth.images import open_images
from napari_sleuth.formats.outlines import read_outlines
from napari_sleuth.retrieval.collection import from_tiles

for call in sys.stdin:
    if not (child := os.fork()):
        used = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1])
        resource.setrlimit(resource.RLIMIT_DATA, (1024 * used + 2**28,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        try:
            eval(call)
            print("accepted", flush=True)
        except Exception as error:
            print(ascii(error), flush=True)
        os._exit(0)
    if status := os.waitpid(child, 0)[1]:
        print("died with", status, flush=True)
"""


@pytest.fixture(scope="module")
def capped():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CAPPED], **pipes) as server:

        def outcome(call):
            print(call, file=server.stdin, flush=True)
            return server.stdout.readline()

        yield outcome


def png(path, side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(99))))


def tiff(path, channels=1, tile=None, **claims):
    """Write a tiny TIFF whose tags claim another size."""
    planes = np.zeros((channels, 16, 16), np.uint8)
    tifffile.imwrite(
        path,
        planes,
        photometric="minisblack",
        compression="zlib",
        tile=tile,
        planarconfig="separate" if channels > 1 else None,
        metadata=None,
    )
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag, value in claims.items():
            file.pages.first.tags[tag].overwrite(value)


def gif(path, side, frames):
    frame = b"," + struct.pack("<4HB", 0, 0, 1, 1, 0) + b"\x02\x02\x44\x01\x00"
    path.write_bytes(b"GIF89a" + struct.pack("<2H3B", side, side, 0, 0, 0) + frame * frames + b";")


def ome_zarr(path, side, chunk, **others):
    group, shape = zarr.open_group(path, mode="w"), (*others.values(), side, side)
    group.create_array("0", shape=shape, chunks=(*[1] * len(others), chunk, chunk), dtype="u1")
    group.attrs["multiscales"] = [{"axes": [*others, "y", "x"], "datasets": [{"path": "0"}]}]


def hollow(path, size):
    """Write a file that takes no room on the disk."""
    with path.open("wb") as file:
        file.truncate(size)


def zeros_zip(path, name, claimed, others=None):
    """Write an archive with a member that unpacks to 1 GB, whatever size it claims."""
    packer = zlib.compressobj(wbits=-15)
    megabyte = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(name, megabyte * 1024 + packer.flush())
        member = archive.getinfo(name)
        member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, claimed
        if others:
            with zipfile.ZipFile(others) as source:
                for other in set(source.namelist()) - {name}:
                    archive.writestr(other, source.read(other))


def bzip2_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.roi", "")


def text(path, start, repeated, times, end=""):
    path.write_text(start + repeated * times + end)


def entities(path):
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    path.write_text(f'<!DOCTYPE a [<!ENTITY e0 "cell">{levels}]><annotation>&e10;</annotation>')


def nested_manifest(path):
    path.mkdir()
    text(path / "sleuth-index.json", "", "[", 10**6)


def sides(side, tag="Image"):
    return {f"{tag}Width": side, f"{tag}Length": side}


READ = "(lambda p: open_images(p)[0].plane([0] * len(open_images(p)[0].axes))[:])"
WIDE_TILE = {"tile": (16, 16), **sides(2**17, "Tile")}
CASES = [
    (READ, "a.png", lambda p: png(p, 13_400), "limit of 178,956,970 pixels"),
    (READ, "a.tif", lambda p: tiff(p, **sides(65_600)), "limit of 4 GB"),
    (READ, "channels.tif", lambda p: tiff(p, 50, **sides(10_000)), "limit of 4 GB"),
    (READ, "tile.tif", lambda p: tiff(p, **WIDE_TILE), "limit of 4 GB"),
    ("open_images", "tile.tif", lambda p: tiff(p, **WIDE_TILE), "limit of 4 GB"),
    ("open_images", "chunk.zarr", lambda p: ome_zarr(p, 10**5, 10**5), "limit of 4 GB"),
    (READ, "frames.gif", lambda p: gif(p, 9000, 60), "limit of 4 GB"),
    ("open_images", "planes.zarr", lambda p: ome_zarr(p, 8, 8, t=10**9), "1,000,000 planes"),
    ("open_images", "c.zarr", lambda p: ome_zarr(p, 8, 8, c=10**9), "10,000 channels"),
    (
        "open_images",
        "side.zarr",
        lambda p: ome_zarr(p, 10**6 + 1, 512),
        "limit of 1,000,000 pixels",
    ),
    (
        "(lambda p: from_tiles(p, p, 16))",
        "a.zarr",
        lambda p: ome_zarr(p, 10**5, 512),
        "limit of 1,000,000",
    ),
    ("read_boxes", "size.csv", lambda p: hollow(p, 2**30 + 1), "limit of 1,024 MB"),
    (
        "read_boxes",
        "a.csv",
        lambda p: text(p, "x,y,w,h\n", "1,1,2,2\n", 2_000_100),
        "2,000,000 boxes",
    ),
    (
        "read_boxes",
        "a.json",
        lambda p: text(p, "[", '{"bbox":1},', 2_000_001, "1]"),
        "2,000,000 boxes",
    ),
    (
        "read_boxes",
        "a.xml",
        lambda p: text(p, "<annotation>", "<object/>", 2_000_001),
        "2,000,000 boxes",
    ),
    ("read_boxes", "cell.csv", lambda p: text(p, "", "a", 2**17 + 1), "field larger"),
    ("read_boxes", "header.csv", lambda p: text(p, "", "([" * 2**15 + "\n", 10), "no row names"),
    ("read_boxes", "deep.json", lambda p: text(p, "", '{"a":', 10**6), "nested too deeply"),
    ("read_boxes", "entities.xml", entities, "amplification"),
    ("read_outlines", "size.geojson", lambda p: hollow(p, 2**29 + 1), "limit of 512 MB"),
    ("read_outlines", "deep.geojson", lambda p: text(p, "", "[", 10**6), "nested too deeply"),
    ("read_outlines", "large.zip", lambda p: zeros_zip(p, "a.roi", 2**30), "limit of 512 MB"),
    ("read_outlines", "lying.zip", lambda p: zeros_zip(p, "a.roi", 100), "damaged.*CRC"),
    ("read_outlines", "bzip2.zip", bzip2_zip, "another method"),
    ("load_detectors", "header", lambda p: zeros_zip(p, "header.json", 2**30), "limit of 64 MB"),
    (
        "load_detectors",
        "large",
        lambda p: zeros_zip(p, "arrays.f32", 2**32, DETECTORS),
        "limit of 2,?048 MB",
    ),
    (
        "load_detectors",
        "lying",
        lambda p: zeros_zip(p, "patches.u8", 100, DETECTORS),
        "damaged.*CRC",
    ),
    ("open_index", "deep", nested_manifest, "damaged"),
]


def test_the_cap_holds(capped):
    assert capped("bytearray(2**29)").startswith("MemoryError")
    assert capped("bytearray(2**27)").startswith("accepted")


@pytest.mark.parametrize(("reader", "name", "write", "cause"), CASES, ids=[c[1] for c in CASES])
def test_past_a_limit_the_refusal_is_cheap(capped, tmp_path, reader, name, write, cause):
    write(tmp_path / name)
    assert re.match(
        rf"(Value|DamagedIndex)Error.*{cause}", capped(f"{reader}({str(tmp_path / name)!r})")
    )


def test_a_hundred_levels_of_child_objects_are_read(tmp_path):
    line, features = {"type": "LineString", "coordinates": [[0, 0], [5, 5]]}, []
    for _ in range(100):
        features = [{"type": "Feature", "geometry": line, "properties": {"childObjects": features}}]
    (tmp_path / "a.geojson").write_text(json.dumps(features))
    assert len(read_outlines(tmp_path / "a.geojson")[0]) == 100
