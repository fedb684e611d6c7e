import subprocess
import sys

import pytest

import napari_sleuth


def modules_loaded_by(code):
    script = f"{code}\nimport sys; print(*{{name.split('.')[0] for name in sys.modules}})"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_importing_and_listing_the_plugin_load_nothing_heavy():
    loaded = modules_loaded_by(
        "import napari_sleuth, npe2\n"
        "assert npe2.PluginManifest.from_distribution('napari-sleuth').contributions.widgets"
    )
    assert not loaded & {"numpy", "numba", "cv2", "pandas", "napari", "qtpy", "faiss", "torch"}


def test_the_engines_load_no_window_and_no_torch():
    loaded = modules_loaded_by("from napari_sleuth import LiveWire, build_index, train_detectors")
    assert not loaded & {"napari", "qtpy", "torch"}


@pytest.mark.parametrize("name", napari_sleuth.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(napari_sleuth, name).__doc__
