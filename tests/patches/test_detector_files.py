import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drawn import assert_finds, rings
from hypothesis import given
from hypothesis import strategies as st
from imageio.v3 import imwrite

from napari_sleuth import load_detectors, train_detectors

VERSION_1 = Path(__file__).with_name("version-1.detectors")


def altered(folder, change):
    with zipfile.ZipFile(VERSION_1) as source, zipfile.ZipFile(folder / "x", "w") as target:
        header = json.loads(source.read("header.json"))
        change(header)
        for name in source.namelist():
            target.writestr(
                name, json.dumps(header) if name == "header.json" else source.read(name)
            )
    return folder / "x"


def test_a_saved_bank_finds_the_same(ring_detector, tmp_path):
    ring_detector.rename({"ring": "=<b>ü"}).save(tmp_path / "a.detectors")
    loaded = load_detectors(tmp_path / "a.detectors").rename({"=<b>ü": "ring"})
    image, _ = rings()
    pd.testing.assert_frame_equal(loaded.detect(image, 0.01), ring_detector.detect(image, 0.01))
    np.testing.assert_array_equal(loaded[0].patches[1].picture, ring_detector[0].patches[1].picture)


def test_version_1_still_opens():
    image, boxes = rings(radius=6)
    assert_finds(load_detectors(VERSION_1).detect(image), boxes)


def test_the_file_does_not_tell_where_images_were_kept(tmp_path):
    image, boxes = rings()
    imwrite(tmp_path / "field.png", image)
    train_detectors([tmp_path / "field.png"], [boxes]).save(tmp_path / "a")
    assert load_detectors(tmp_path / "a")[0].patches[0].source == "field.png"


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    with pytest.raises(ValueError, match=r"version 3.*Upgrade"):
        load_detectors(altered(tmp_path, lambda header: header.update(version=3, features=0)))


@pytest.mark.parametrize(
    "change",
    [
        lambda header: header.pop("features"),
        lambda header: header.update(format="other"),
        lambda header: header["features"].update(cell=0),
        lambda header: header["features"].update(colour=False),
        lambda header: header["detectors"][0].update(first_level=-40),
        lambda header: header["detectors"][0]["shapes"].update(weights=[10**9, 8, 8, 32]),
        lambda header: header["detectors"][0]["shapes"]["probes"].reverse(),
    ],
)
def test_an_inconsistent_file_is_refused(tmp_path, change):
    with pytest.raises(ValueError, match=r"damaged.*Copy it again"):
        load_detectors(altered(tmp_path, change))


@given(st.floats(0, 0.999), st.booleans())
def test_a_cut_or_changed_file_is_refused_or_unharmed(tmp_path_factory, where, cut):
    data = bytearray(VERSION_1.read_bytes())
    at = int(where * len(data))
    data[at] ^= 0x55
    path = tmp_path_factory.mktemp("damaged") / "a.detectors"
    path.write_bytes(data[:at] if cut else data)
    try:
        outcome = load_detectors(path)[0].weights.tobytes()
    except ValueError as error:
        outcome = str(error)[:22]
    assert outcome in ("a.detectors is damaged", load_detectors(VERSION_1)[0].weights.tobytes())


SAVING = """
import os, random, resource, sys, time
from napari_sleuth import load_detectors

bank, path = load_detectors(sys.argv[1]), sys.argv[2]
old, new = (bank.rename({bank.names[0]: name}) for name in ("old", "new"))
old.save(path)

def saved():
    (detector,) = load_detectors(path)
    assert (detector.weights == bank[0].weights).all()
    return detector.name
"""
RANDOM_KILLS = """
random.seed(0)
seen = set()
for _ in range(100):
    if not (child := os.fork()):
        while True:
            new.save(path), old.save(path)
    time.sleep(random.uniform(0, 0.04))
    os.kill(child, 9)
    assert os.waitpid(child, 0)[1] == 9
    seen.add(saved())
assert seen == {"old", "new"}
"""
FULL_DISK = """
for room in (0, os.path.getsize(path) // 2, os.path.getsize(path) - 20):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    try:
        new.save(path)
    except OSError as error:
        assert path in str(error), error
    assert saved() == "old"
    assert os.listdir(os.path.dirname(path)) == ["a.detectors"]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("mishap", [RANDOM_KILLS, FULL_DISK], ids=["100 kills", "full disk"])
def test_a_mishap_while_saving_leaves_the_old_file_or_the_new(tmp_path, mishap):
    words = [sys.executable, "-c", SAVING + mishap, VERSION_1, tmp_path / "a.detectors"]
    subprocess.run(words, check=True, timeout=200)


def test_a_bank_is_edited_by_name(ring_detector):
    assert len(ring_detector.drop("ring")) == 0
    assert ring_detector.drop(0).detect(rings()[0]).empty
    with pytest.raises(KeyError, match="no detector named 'cell'"):
        ring_detector["cell"]
    with pytest.raises(ValueError, match="name of its own"):
        ring_detector[[0, 0]]


def test_version_2_opens_with_its_channels():
    image, boxes = rings(radius=6)
    bank = load_detectors(VERSION_1.with_name("version-2.detectors"))
    assert_finds(bank.detect(np.dstack([image[::-1], image])), boxes)
