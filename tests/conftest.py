import npe2
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """No test may write to the user's own cache or data folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAPARI_SLEUTH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("NAPARI_SLEUTH_DATA", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def installed_plugin():
    """napari's viewer fixtures hide installed plugins. List this after them to get ours back."""
    manager = npe2.PluginManager.instance()
    if "napari-sleuth" not in manager:
        manager.register(npe2.PluginManifest.from_distribution("napari-sleuth"))


@pytest.fixture
def napari_reader():
    """The same for napari's own reader, so that ``viewer.open(path, plugin="napari")`` works."""
    manager = npe2.PluginManager.instance()
    if "napari" not in manager:
        manager.register(npe2.PluginManifest.from_distribution("napari"))
