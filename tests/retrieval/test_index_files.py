import json
import shutil
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from retrieval_helpers import clusters, names, subjects
from skimage import data

from napari_sleuth import Cancelled, build_index, open_index
from napari_sleuth.retrieval import index_vectors
from napari_sleuth.retrieval.describing.encoder import Encoder
from napari_sleuth.retrieval.store import extraction, tables, updating
from napari_sleuth.retrieval.store.examples import read_examples

QUICK = ["gist", "hsv"]


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that builds read."""
    read = []

    describe = Encoder.describe

    def counting(encoder, image, limits=None):
        read.append(image.path.name)
        return describe(encoder, image, limits)

    monkeypatch.setattr(Encoder, "describe", counting)
    return read


def cancel_at(stage, count):
    def progress(current, done, total):
        if current == stage and done >= count:
            raise Cancelled

    return progress


def test_the_index_goes_to_the_cache_and_the_folder_is_untouched(photos, cache):
    before = sorted(photos.iterdir())
    index = build_index(photos, QUICK)
    assert index.path.is_relative_to(cache)
    assert sorted(photos.iterdir()) == before
    assert open_index(photos).path == index.path
    assert build_index(photos, ["hsv"]).path != index.path


@pytest.mark.parametrize("sample", [500, 5], ids=["small", "larger than the sample"])
def test_an_update_reads_only_what_changed(photos, sample_folder, reads, monkeypatch, sample):
    monkeypatch.setattr(extraction, "SAMPLE", sample)
    build_index(photos)
    assert sorted(reads) == sorted(file.name for file in photos.iterdir())
    reads.clear()
    build_index(photos)
    assert not reads
    shutil.copy(sample_folder / "coffee 4.jpg", photos)
    shutil.copy(sample_folder / "coffee 5.jpg", photos / "rocket 1.jpg")
    (photos / "coffee 2.jpg").unlink()
    index = build_index(photos)
    assert sorted(reads) == ["coffee 4.jpg", "rocket 1.jpg"]
    expected = ["coffee 3.jpg", "coffee 4.jpg", "rocket 1.jpg"]
    assert sorted(names(index.search("coffee 1.jpg", 3))) == expected
    assert len(list(index.path.glob("sleuth-tables-*"))) == 1


def test_a_skipped_file_is_tried_again_without_rewriting_the_index(photos):
    whole = (photos / "coffee 1.jpg").read_bytes()
    (photos / "coffee 1.jpg").write_bytes(whole[:3000])
    tables = list(build_index(photos, QUICK).path.glob("sleuth-tables-*"))
    assert list(build_index(photos, QUICK).path.glob("sleuth-tables-*")) == tables
    (photos / "coffee 1.jpg").write_bytes(whole)
    mended = build_index(photos, QUICK)
    assert (len(mended), mended.skipped) == (12, {})


def test_a_growing_collection_ends_up_as_if_built_at_once(photos, tmp_path, reads):
    (growing := tmp_path / "growing").mkdir()
    files = sorted(photos.iterdir())
    for batch in (files[:1], files[1:]):
        for file in batch:
            shutil.copy(file, growing)
        grown = build_index(growing)
    assert len(reads) == 12
    np.testing.assert_array_equal(grown.vectors("vlad"), build_index(photos).vectors("vlad"))


def test_an_updated_graph_is_nearly_that_of_a_fresh_build(rng, tmp_path):
    vectors = clusters(rng, np.arange(600) // 6, 1.0)
    first, second = (np.sort(rng.permutation(600)[:540]) for _ in range(2))
    index_vectors({"a": vectors[first]}, first, tmp_path)
    updated = index_vectors({"a": vectors[second]}, second, tmp_path)
    fresh = index_vectors({"a": vectors[second]}, second)
    same = [
        set(updated.search(n, 3)["path"]) == set(fresh.search(n, 3)["path"]) for n in range(540)
    ]
    assert np.mean(same) > 0.95


def test_a_file_that_changed_since_is_searched_as_it_is_now(photos, sample_folder):
    index = build_index(photos)
    shutil.copy(sample_folder / "rocket 4.jpg", photos / "coffee 1.jpg")
    results = index.search(photos / "coffee 1.jpg")
    assert subjects(results)[:3] == ["rocket"] * 3
    assert "coffee 1.jpg" not in names(results)


def test_another_function_under_the_same_name_is_computed_anew(photos):
    def pointing(axis):
        return lambda image: np.eye(3)[axis]

    for axis, describer in enumerate([pointing(0), pointing(1), lambda image: [0, 0, 1]]):
        assert build_index(photos, (), describers={"x": describer}).vectors("x")[0, axis] == 1


def test_a_large_collection_that_doubles_is_not_read_again(photos, reads, monkeypatch):
    for module in (extraction, updating):
        monkeypatch.setattr(module, "SAMPLE", 5)
    build_index(photos, QUICK)
    shutil.copytree(photos, photos / "copies")
    assert names(build_index(photos, QUICK).search("coffee 1.jpg", 1)) == ["coffee 1.jpg"]
    assert len(reads) == 24


def test_readable_files_are_found_among_many_that_are_not(photos, monkeypatch):
    monkeypatch.setattr(extraction, "SAMPLE", 1)
    for number in range(200):
        (photos / f"{number}.png").touch()
    index = build_index(photos, QUICK)
    assert (len(index), len(index.skipped)) == (12, 200)


@pytest.mark.parametrize(
    ("stage", "sample"),
    [("Sampling the collection", 500), ("Indexing images", 2), ("Linking neighbours", 2)],
)
def test_a_cancelled_build_resumes(photos, tmp_path, reads, monkeypatch, stage, sample):
    monkeypatch.setattr(extraction, "SAMPLE", sample)
    with pytest.raises(Cancelled):
        build_index(photos, QUICK, progress=cancel_at(stage, 1 if "Link" in stage else 8))
    for file in sorted(photos.iterdir())[:7]:
        assert file.name in reads
    expected = build_index(photos, QUICK, tmp_path / "at once").search(0)
    reads.clear()
    assert_frame_equal(build_index(photos, QUICK).search(0), expected)
    assert len(reads) <= 5


def test_a_cancelled_update_keeps_the_previous_index(photos, sample_folder):
    before = build_index(photos, QUICK).search(0)
    shutil.copy(sample_folder / "astronaut 4.jpg", photos)
    with pytest.raises(Cancelled):
        build_index(photos, QUICK, progress=cancel_at("Linking neighbours", 1))
    assert_frame_equal(open_index(photos).search(0), before)


@pytest.mark.parametrize("room", [100, 30_000])
def test_a_full_disk_keeps_the_previous_index(photos, sample_folder, room):
    resource = pytest.importorskip("resource")
    index = build_index(photos, QUICK)
    shutil.copy(sample_folder / "astronaut 4.jpg", photos)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            build_index(photos, QUICK)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(open_index(photos)) == 12
    assert len(list(index.path.glob("sleuth-tables-*"))) == 1
    assert len(build_index(photos, QUICK)) == 13


RANDOM_KILLS = """
import os, random, sys, time
from pathlib import Path
import cv2
from napari_sleuth import build_index, open_index

cv2.setNumThreads(0)
folder = Path(sys.argv[1])
def change():
    shown, hidden = folder / "rocket 1.jpg", folder / ".rocket 1.jpg"
    shown.rename(hidden) if shown.exists() else hidden.rename(shown)
    return build_index(folder, ["hsv"])

change(), change()
random.seed(0)
for _ in range(100):
    if not (child := os.fork()):
        while True:
            change()
    time.sleep(random.uniform(0, 0.06))
    os.kill(child, 9)
    assert os.waitpid(child, 0)[1] == 9
    index = open_index(folder)
    assert len(index) in (11, 12) and len(index.search(0)) == len(index) - 1
assert len(list(change().path.glob("sleuth-tables-*"))) == 1
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_an_index_opens_after_a_hundred_kills_at_random_moments(photos):
    subprocess.run([sys.executable, "-c", RANDOM_KILLS, photos], check=True, timeout=200)


DYING_BUILD = """
import os, sys
from napari_sleuth import build_index
def die(stage, done, total):
    if stage == "Linking neighbours":
        os._exit(9)
build_index(sys.argv[1], ["gist", "hsv"], progress=die)
"""


def test_a_killed_build_frees_the_lock_and_resumes(photos, sample_folder, reads):
    build_index(photos, QUICK)
    shutil.copy(sample_folder / "astronaut 4.jpg", photos)
    assert subprocess.run([sys.executable, "-c", DYING_BUILD, photos]).returncode == 9
    assert len(open_index(photos)) == 12
    reads.clear()
    assert len(build_index(photos, QUICK)) == 13
    assert not reads


RIVAL_BUILDS = """
import sys, numpy as np
from napari_sleuth.retrieval import index_vectors
for size in range(int(sys.argv[2]), 70, 2):
    assert len(index_vectors({"a": np.eye(70)[:size]}, path=sys.argv[1])) == size
"""


def test_two_processes_write_while_a_third_reads(tmp_path):
    index_vectors({"a": np.eye(70)[:9]}, path=tmp_path)
    with ThreadPoolExecutor() as pool:
        commands = [[sys.executable, "-c", RIVAL_BUILDS, tmp_path, start] for start in ("40", "41")]
        writers = [pool.submit(subprocess.run, command, check=True) for command in commands]
        while not all(writer.done() for writer in writers):
            index = open_index(tmp_path)
            np.testing.assert_array_equal(index.vectors("a"), np.eye(70)[: len(index)])
            time.sleep(0.02)
        for writer in writers:
            writer.result()
    assert len(open_index(tmp_path)) in (68, 69)


def test_a_waiting_build_says_so_and_can_be_cancelled(photos, tmp_path):
    waiting = cancel_at("Waiting for another build of this index", 0)
    with ThreadPoolExecutor() as pool, tables.locked(tmp_path / "index"), pytest.raises(Cancelled):
        pool.submit(build_index, photos, QUICK, tmp_path / "index", progress=waiting).result()


def test_a_moved_folder_is_attached_again(photos, tmp_path, reads):
    before = build_index(photos, QUICK)
    moved = photos.rename(tmp_path / "moved")
    with pytest.raises(ValueError, match="none of the indexed files"):
        open_index(photos, folder=tmp_path)
    results = open_index(photos, folder=moved).search(moved / "coffee 1.jpg")
    assert names(results) == names(before.search("coffee 1.jpg"))
    assert all(Path(path).parent == moved for path in results["path"])
    reads.clear()
    assert build_index(moved, QUICK).path == before.path
    assert not reads
    shutil.copytree(moved, photos)
    assert build_index(photos, QUICK).path != before.path


@pytest.mark.parametrize("damage", ["cut", "flip", "delete"])
def test_damage_to_any_file_is_named_and_a_build_repairs_it(photos, damage):
    path = build_index(photos, ["bow", "hsv"]).path
    for file in [*path.glob("sleuth-tables-*/*"), path / "sleuth-index.json"]:
        content = bytearray(whole := file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content[:-3] if damage == "cut" else content)
        if damage == "delete":
            file.unlink()
        with pytest.raises((ValueError, FileNotFoundError), match=r"is damaged: |no index in"):
            open_index(path)
        damaged = file
        file.write_bytes(whole)
    damaged.write_text("[]")
    assert len(build_index(photos, ["bow", "hsv"])) == 12


@pytest.mark.parametrize(
    "table", ["graph/neighbours", "columns/words", "starts/words", "starts/signatures", "items"]
)
def test_tables_that_were_altered_along_with_their_checksums_are_refused(photos, table):
    path = build_index(photos, ["bow"]).path
    manifest = tables.read_manifest(path)
    file = path / manifest["tables"] / manifest["arrays"][table]["file"]
    file.write_bytes(altered := file.read_bytes()[:-8] + b"\x7f" * 8)
    manifest["arrays"][table]["crc"] = zlib.crc32(altered)
    tables.write_manifest(path, manifest)
    with pytest.raises(ValueError, match="is damaged"):
        open_index(path)


def test_a_newer_index_is_neither_read_nor_overwritten(photos, tmp_path):
    manifest = build_index(photos, QUICK, tmp_path / "index").path / "sleuth-index.json"
    manifest.write_text(json.dumps({"version": 3}))
    with pytest.raises(ValueError, match=r"version 3, which is newer.*Upgrade"):
        open_index(manifest)
    with pytest.raises(ValueError, match="newer"):
        build_index(photos, QUICK, manifest.parent)


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_still_opens_and_answers(tmp_path, version):
    shutil.unpack_archive(Path(__file__).parent / f"index-version-{version}.zip", tmp_path)
    index = open_index(tmp_path)
    assert index.features == ("gist", "hsv", "bow", "vlad")
    assert names(index.search("coffee 1.jpg", 1)) == ["coffee 2.jpg"]
    assert subjects(index.search(data.rocket(), 2)) == ["rocket"] * 2
    assert index.thumbnail(0).shape[2] == 3
    assert index.near_duplicates().empty
    examples = read_examples(tmp_path) or {"coffee 1.jpg": "coffee", "rocket 1.jpg": "rocket"}
    table = index.classify(examples)
    assert list(table["class"]) == subjects(table)


def test_an_update_of_version_1_gains_keypoints(photos, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "index-version-1.zip", path := tmp_path / "index")
    part = data.coffee()[100:250, 200:350]
    with pytest.raises(ValueError, match="updated by this release"):
        open_index(path).locate(part)
    updated = build_index(photos, open_index(path).features, path)
    assert set(subjects(updated.locate(part))) == {"coffee"}
