import shutil

import pytest

from napari_sleuth import build_index
from napari_sleuth.samples.collection import write_collection


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("NAPARI_SLEUTH_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def sample_folder(tmp_path_factory):
    """Six views of each of 16 subjects, and four smaller copies. Not to be changed."""
    return write_collection(tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="session")
def sample_index(sample_folder, tmp_path_factory):
    return build_index(sample_folder, path=tmp_path_factory.mktemp("index"))


@pytest.fixture
def photos(sample_folder, tmp_path):
    """Three views of each of four subjects, in a folder that a test may change."""
    folder = tmp_path / "photos"
    folder.mkdir()
    for subject in ("astronaut", "chelsea", "coffee", "rocket"):
        for view in (1, 2, 3):
            shutil.copy(sample_folder / f"{subject} {view}.jpg", folder)
    return folder
