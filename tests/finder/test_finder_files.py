import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from fields import assert_found
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from napari_sleuth import load_finder
from napari_sleuth.finder import storage

SAMPLE = Path(__file__).with_name("version-1.finder")


def rewritten(header=None, arrays=lambda numbers: numbers):
    with zipfile.ZipFile(SAMPLE) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        new.writestr(
            "header.json", json.dumps(json.loads(old.read("header.json")) | (header or {}))
        )
        numbers = np.frombuffer(old.read("arrays.f32"), "<f4")
        new.writestr("arrays.f32", arrays(numbers).tobytes(), zipfile.ZIP_DEFLATED, 0)
    return file.getvalue()


def test_a_saved_finder_finds_the_same(finder, lesson, tmp_path):
    finder.save(path := tmp_path / "élan.finder")
    assert path.read_bytes() == finder.to_bytes() == load_finder(finder.to_bytes()).to_bytes()
    assert_frame_equal(load_finder(str(path)).find(lesson[0]), finder.find(lesson[0]))


def test_version_1_still_opens(lesson):
    found = assert_found(load_finder(SAMPLE).find(lesson[0]), lesson[1], 0.9)
    assert set(found["class"]) == {"cell"}


def test_a_failed_save_keeps_the_old_file(finder, tmp_path, monkeypatch):
    (path := tmp_path / "a.finder").write_bytes(b"old")
    monkeypatch.setattr(storage, "pack", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        finder.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@given(st.integers(0, 400) | st.integers(-200, -1) | st.integers(0, 300_000), st.integers(1, 255))
def test_a_cut_or_altered_file_is_refused_unless_nothing_that_counts_changed(at, bits):
    data = bytearray(SAMPLE.read_bytes())
    with pytest.raises(ValueError, match="damaged"):
        load_finder(bytes(data[:at]))
    data[at] ^= bits
    try:
        opened = load_finder(bytes(data)).to_bytes()
    except ValueError as error:
        assert "damaged" in str(error)
    else:
        assert opened == load_finder(SAMPLE).to_bytes()


@pytest.mark.parametrize(
    "header",
    [
        {"format": "napari-sleuth detectors"},
        {"version": "1"},
        {"block": 0},
        {"block": 10**9},
        {"classes": []},
        {"classes": ["a", "b"]},
        {"classes": [1]},
        {"examples": [10**12]},
        {"examples": [2]},
        {"channels": {"among": ["a", "b"], "numbers": [0, 1]}},
        {"channels": None},
    ],
    ids=str,
)
def test_a_header_that_does_not_fit_is_refused(header):
    assert load_finder(rewritten()).classes == ("cell",)
    with pytest.raises(ValueError, match="damaged or is not a finder"):
        load_finder(rewritten(header))


@pytest.mark.parametrize("change", [lambda x: x[:-1], lambda x: np.r_[x, x], lambda x: x * np.nan])
def test_weights_that_do_not_fit_are_refused(change):
    with pytest.raises(ValueError, match="damaged"):
        load_finder(rewritten(arrays=change))


def test_a_later_version_and_a_huge_file_are_named(monkeypatch):
    with pytest.raises(ValueError, match=r"version 2.*Upgrade"):
        load_finder(rewritten({"version": 2}))
    monkeypatch.setattr(storage, "MOST_BYTES", 1000)
    with pytest.raises(ValueError, match=r"version-1\.finder .* over the limit"):
        load_finder(SAMPLE)
