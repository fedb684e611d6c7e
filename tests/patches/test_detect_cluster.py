import os
import signal

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from drawn import CENTRES, rings
from pandas.testing import assert_frame_equal

from napari_sleuth import discover_patches


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_gives_the_same_results_though_workers_are_killed(ring_detector):
    images = [rings(CENTRES[: 1 + seed % 5], seed=seed)[0] for seed in range(12)]

    def work(progress):
        found = discover_patches(images, n_detectors=4, short_side=128, rounds=1, progress=progress)
        hits = ring_detector.detect_many(images, progress=progress)
        return np.array([detector.weights for detector in found]), hits

    local_weights, local_hits = work(lambda *_: None)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # 8787 may be taken
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        pids = client.run(os.getpid).values()
        victims = dict(zip(["Reading images", "Detecting"], pids, strict=True))

        def kill_one(stage, done, total):
            if done == 2 and stage in victims:
                os.kill(victims.pop(stage), signal.SIGKILL)

        with joblib.parallel_config(backend="dask"):
            weights, hits = work(kill_one)
        assert not victims
        assert cluster.scheduler.n_tasks > 0
    np.testing.assert_allclose(weights, local_weights, atol=1e-5)
    assert_frame_equal(hits, local_hits)
