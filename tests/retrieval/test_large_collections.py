import os
import signal
import tracemalloc

import joblib
import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from retrieval_helpers import clusters, subjects
from skimage import data

from napari_sleuth import Cancelled, build_index, open_index
from napari_sleuth.retrieval import PublishedMethod, index_vectors
from napari_sleuth.retrieval.ranking import inverted_file
from napari_sleuth.retrieval.store import tables, updating

SIZE = 12_000


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """The index of all but the last 1% of some vectors, the vectors, and its peak memory."""
    groups = np.random.default_rng(0).permutation(SIZE) // 6
    vectors = {
        "short": clusters(np.random.default_rng(1), groups, 0.7, 32),
        "long": clusters(np.random.default_rng(2), groups, 0.9, 280),
    }
    most = {name: table[: SIZE * 99 // 100] for name, table in vectors.items()}
    index_vectors({"warm": np.eye(50)}, path=tmp_path_factory.mktemp("compiled")).search(0)
    tracemalloc.start()
    index = index_vectors(most, path=tmp_path_factory.mktemp("large"))
    index.search(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return index, vectors, groups, peak


def test_there_is_no_square_matrix(large):
    assert large[3] < SIZE**2  # not even one of bytes


def test_fifty_thousand_items_show_progress_and_can_be_cancelled(large, rng, tmp_path):
    vectors, reports = {"a": clusters(rng, np.arange(50_000) // 5, 0.5, 16)}, []

    def cancel(stage, done, total):
        reports.append((done, total))
        if stage == "Linking neighbours" and done == 3:
            raise Cancelled

    tracemalloc.start()
    with pytest.raises(Cancelled):
        index_vectors(vectors, path=tmp_path, progress=cancel)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000**2 / 8  # not even a square matrix of bits
    assert reports[-1][1] > 20


@pytest.mark.parametrize("rerank", [True, False, PublishedMethod(shortlist=50)])
def test_short_lists_find_the_planted_matches(large, rerank):
    index, vectors, groups, _ = large
    outside = {item: {name: t[item] for name, t in vectors.items()} for item in range(-20, 0)}
    hits = [
        groups[index.search(query, 3, rerank)["path"].astype(int)] == groups[item]
        for item, query in (outside | {item: item for item in range(20)}).items()
    ]
    assert np.mean(hits) > 0.97


def test_a_large_index_lists_everything_if_asked(large):
    results = large[0].search(5, SIZE)
    assert results["path"].nunique() == len(large[0]) - 1
    assert results["score"].is_monotonic_decreasing


def test_a_large_update_links_only_the_new_items_and_can_be_cancelled(large):
    index, vectors, groups, _ = large
    totals = {}

    def cancel(stage, done, total):
        totals[stage] = total
        if stage == "Linking neighbours":
            raise Cancelled

    with pytest.raises(Cancelled):
        index_vectors(vectors, path=index.path, progress=cancel)
    assert totals["Linking neighbours"] == 1  # block
    updated = index_vectors(vectors, path=index.path)
    for new in range(SIZE - 20, SIZE):
        old = np.flatnonzero(groups == groups[new])[0]
        assert str(new) in set(updated.search(old, 5)["path"])


def test_images_take_the_same_route_with_mapped_tables(photos, monkeypatch):
    monkeypatch.setattr(updating, "EXACT_UP_TO", 5)
    monkeypatch.setattr(inverted_file, "SHORT_DIMENSIONS", 8)
    monkeypatch.setattr(tables, "MAPPED_FROM", 1)
    index = open_index(build_index(photos).path)
    assert not index.vectors("vlad").flags.writeable
    assert subjects(index.search(data.astronaut(), 3)) == ["astronaut"] * 3
    assert subjects(index.search("rocket 1.jpg", 2)) == ["rocket"] * 2
    assert index.near_duplicates().empty


def test_a_cluster_gives_the_same_index_though_a_worker_is_killed(photos, tmp_path):
    from distributed import Client, LocalCluster

    local = build_index(photos, path=tmp_path / "local")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # 8787 may be taken
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(stage, done, total):
            # Listing is local. A kill then would leave one core, for which joblib uses no cluster.
            if stage == "Sampling the collection" and done == 2 and victims:
                os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))

        with joblib.parallel_config(backend="dask"):
            spread = build_index(photos, path=tmp_path / "spread", progress=kill_one)
        assert not victims
        assert cluster.scheduler.n_tasks > 0
    np.testing.assert_array_equal(spread.vectors("vlad"), local.vectors("vlad"))
    assert_frame_equal(spread.search(0), local.search(0))
