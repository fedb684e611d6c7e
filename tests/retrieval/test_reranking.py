import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from retrieval_helpers import clusters, cosine_distances, mean_ap
from scipy.spatial.distance import pdist, squareform

from napari_sleuth import rerank
from napari_sleuth.retrieval import PublishedMethod, index_vectors
from napari_sleuth.retrieval.ranking.neighbours import NeighbourGraph
from napari_sleuth.retrieval.ranking.spaces import MatrixSpace
from napari_sleuth.retrieval.ranking.walk import ONWARD, LocalWalk


@pytest.mark.parametrize(("size", "noise"), [(2, 1.1), (4, 1.4), (10, 1.6), (81, 2.2)])
def test_reranking_helps_whatever_the_number_of_matches(rng, size, noise):
    groups = np.arange(size * (400 // size)) // size
    distances = cosine_distances(clusters(rng, groups, noise))
    assert mean_ap(rerank([distances]), groups) > mean_ap(-distances, groups)


def test_pairs_and_crowds_in_one_collection_both_gain(rng):
    groups = np.concatenate([np.arange(160) // 2, 80 + np.arange(162) // 81])
    distances = cosine_distances(clusters(rng, groups, 1.1))
    scores = rerank([distances])
    np.fill_diagonal(scores, -1)
    np.fill_diagonal(distances, 9)
    first, plain_first = groups[scores.argmax(1)], groups[distances.argmin(1)]
    assert np.sum(first == groups) >= np.sum(plain_first == groups)


@pytest.mark.parametrize("useful", [1, 3])
@pytest.mark.parametrize("kind", ["vectors", "uniform", "constant", "square", "cube"])
def test_a_useless_feature_does_not_hurt(rng, useful, kind):
    groups = np.arange(240) // 6
    good = [cosine_distances(clusters(rng, groups, 1.1 + 0.25 * useful)) for _ in range(useful)]
    useless = {
        "vectors": cosine_distances(rng.normal(size=(240, 32))),
        "uniform": 1000 * rng.random((240, 240)),
        "constant": np.ones((240, 240)),
        "square": squareform(pdist(rng.random((240, 2)))),
        "cube": squareform(pdist(rng.random((240, 8)))),
    }[kind]
    assert mean_ap(rerank([*good, useless]), groups) > mean_ap(rerank(good), groups) - 0.5


def test_weights_follow_the_query(rng):
    groups = np.arange(240) // 4
    noise = rng.normal(size=(2, 240, 64))
    even = (groups % 2 == 0)[:, None]
    first = np.where(even, clusters(rng, groups, 0.6), noise[0])
    second = np.where(even, noise[1], clusters(rng, groups, 0.6))
    index = index_vectors({"first": first, "second": second})
    for item in range(0, 240, 12):
        found = index.explain(item, 3)
        assert (found.weights["first"] > 0.5) == even[item]
        assert sum(found.weights.values()) == pytest.approx(1)
        assert set(groups[found.results.index]) == {groups[item]}


def test_pairs_settle_which_of_two_groupings_is_meant(rng):
    groups = np.arange(200) // 5
    meant = cosine_distances(clusters(rng, groups, 1.0))
    other = cosine_distances(clusters(rng, rng.permutation(groups), 0.3))
    pairs = [(first, first + 1) for first in range(0, 200, 10)]
    assert mean_ap(rerank([meant, other]), groups) < 70
    assert mean_ap(rerank([meant, other], pairs=pairs), groups) > 97


def test_diffusion_solves_its_linear_system(rng):
    space = MatrixSpace(1 - cosine_distances(rng.normal(size=(60, 8))).astype(np.float32))
    graph = NeighbourGraph.link([space], np.ones(1))
    area = LocalWalk(graph.neighbours, graph.closeness)
    steps = np.zeros((60, 60))
    np.put_along_axis(steps, graph.neighbours, area.steps, 1)
    np.testing.assert_allclose(steps.sum(1), 1, rtol=1e-5)
    seeds = rng.random(60)
    exact = np.linalg.solve(np.eye(60) - ONWARD * steps, seeds)
    np.testing.assert_allclose(area.diffuse(seeds), exact, rtol=0.02)


@given(st.integers(1, 40), st.integers(1, 3), st.booleans(), st.integers(0, 1000))
def test_any_size_gives_finite_scores_with_each_item_its_own_best(size, count, paper, seed):
    distances = np.random.default_rng(seed).integers(0, 4, (count, size, size))
    scores = rerank(distances, method=PublishedMethod() if paper else None)
    assert np.isfinite(scores).all()
    assert list(scores.argmax(1)) == list(range(size))


def test_units_and_the_form_of_the_argument_do_not_matter(rng):
    distances = cosine_distances(clusters(rng, np.arange(60) // 4, 1.0))
    table = pd.DataFrame(distances).add_prefix("image ")
    for same in (distances, table, [distances * 1e-9], [distances.tolist()], [distances * 300 + 5]):
        np.testing.assert_allclose(rerank(same), rerank([distances]), atol=1e-3)


@pytest.mark.parametrize(
    ("distances", "message"),
    [
        ([], "no distance matrices"),
        ([np.ones((3, 4))], r"must be square.*\(3, 4\)"),
        ([np.ones((3, 3)), np.ones((4, 4))], r"matrix 2 has the shape \(4, 4\)"),
        ([np.ones((2, 2)), np.full((2, 2), np.nan)], "matrix 2 must hold finite"),
        ([np.full((2, 2), np.inf)], "no NaN or infinity"),
    ],
)
def test_bad_matrices_are_named(distances, message):
    with pytest.raises(ValueError, match=message):
        rerank(distances)


def test_bad_pairs_are_refused():
    with pytest.raises(ValueError, match="from 0 to 2"):
        rerank([np.ones((3, 3))], pairs=[(0, 3)])
