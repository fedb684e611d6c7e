import shutil

import pytest

from napari_sleuth.samples.nuclei import write_nuclei


@pytest.fixture(scope="session")
def plate_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plate")
    return folder, write_nuclei(folder, 4, (192, 256))


@pytest.fixture
def truth(plate_once):
    """The nuclei that were planted in each file of `plate`."""
    return plate_once[1]


@pytest.fixture
def plate(plate_once, tmp_path):
    """A folder of four small two-channel OME-TIFFs."""
    return shutil.copytree(plate_once[0], tmp_path / "plate")


@pytest.fixture
def quick_finder(monkeypatch):
    """Stands a threshold in for the finder, where what is tested is what becomes of its guesses."""
    import project_helpers

    from napari_sleuth.project import learning

    monkeypatch.setattr(learning, "train_finder", project_helpers.Threshold.train)
    monkeypatch.setattr(learning, "load_finder", project_helpers.Threshold.load)
