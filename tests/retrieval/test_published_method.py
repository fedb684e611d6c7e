import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from retrieval_helpers import clusters, cosine_distances, mean_ap, subjects
from scipy.stats import norm
from typer.testing import CliRunner

from napari_sleuth import rerank
from napari_sleuth.cli import app
from napari_sleuth.retrieval import PublishedMethod
from napari_sleuth.retrieval.ranking.published.diffusion import diffuse
from napari_sleuth.retrieval.ranking.published.fusion import fused_graph, stationary
from napari_sleuth.retrieval.ranking.published.query_weights import likelihood_weights
from napari_sleuth.retrieval.ranking.reliability import FeatureStatistics
from napari_sleuth.retrieval.ranking.spaces import MatrixSpace

SEEDS = st.integers(0, 1000)


def undirected(seed, features, nodes=12):
    edges = np.random.default_rng(seed).random((features, nodes, nodes))
    return edges + edges.transpose(0, 2, 1)


def walk(edges):
    return edges / edges.sum(-1, keepdims=True)


@given(SEEDS)
def test_the_stationary_distribution_is_where_the_walk_ends_up(seed):
    (edges,) = undirected(seed, 1)
    np.testing.assert_allclose(stationary(edges), np.linalg.matrix_power(walk(edges), 200)[0])


@given(SEEDS)
def test_the_fused_walk_is_the_mixture_of_the_walks(seed):
    graphs = undirected(seed, 3)
    graphs[0, 5], graphs[0, :, 5] = 0, 0  # node 5 is not on the first short list
    weights = np.random.default_rng(seed).dirichlet(np.ones(3), 12).T
    mixture = np.zeros((12, 12))
    for i in range(12):
        choice = weights[:, i] * [graph[i].sum() / graph.sum() for graph in graphs]
        for graph, chance in zip(graphs, choice / choice.sum(), strict=True):
            if chance:
                mixture[i] += chance * graph[i] / graph[i].sum()
    np.testing.assert_allclose(walk(fused_graph(graphs, weights)), mixture)


def test_with_even_weights_the_fused_distribution_is_the_mean():
    graphs = undirected(0, 3)
    fused = fused_graph(graphs, np.full((3, 12), 1 / 3))
    np.testing.assert_allclose(stationary(fused), stationary(graphs).mean(0))


@given(SEEDS)
def test_diffusion_is_p_w_p_transposed_until_the_order_settles(seed):
    (edges,) = undirected(seed, 1)
    full = walk(edges)
    local = walk(np.where(full >= np.sort(full)[:, [-3]], full, 0))
    for _ in range(10):
        before, full = np.argsort(-full[0])[:6], local @ full @ local.T
        if list(before) == list(np.argsort(-full[0])[:6]):
            break
    np.testing.assert_allclose(diffuse(edges, 3), full[0])


def test_weights_are_likelihood_ratios():
    similar, dissimilar = np.array([[0.8, 0.1], [0.5, 0.2]]), np.array([[0.3, 0.2], [0.4, 0.1]])
    scores = np.array([0.7, 0.55])
    ratios = norm.pdf(scores, *similar.T) / norm.pdf(scores, *dissimilar.T)
    weights = likelihood_weights(scores, FeatureStatistics(similar, dissimilar, np.ones(2)))
    np.testing.assert_allclose(weights, ratios / ratios.sum())


@pytest.mark.parametrize("labelled", [False, True])
def test_statistics_describe_similar_and_dissimilar_pairs(rng, labelled):
    groups = np.arange(200) // 4
    matrices = [1 - cosine_distances(clusters(rng, groups, noise)) for noise in (0.5, 0.7, 1)]
    pairs = np.arange(200).reshape(-1, 2) if labelled else None
    statistics = FeatureStatistics.measure([MatrixSpace(matrix) for matrix in matrices], pairs)
    same = groups[:, None] == groups
    for m, matrix in enumerate(matrices):
        true = matrix[same & ~np.eye(200, dtype=bool)]
        assert statistics.similar[m] == pytest.approx([true.mean(), true.std()], abs=0.02)
        every = matrix[~np.eye(200, dtype=bool)]
        assert statistics.dissimilar[m] == pytest.approx([every.mean(), every.std()], abs=1e-4)


def test_it_improves_a_ranking_when_k_suits_the_groups(rng):
    groups = np.arange(120) // 8
    distances = [cosine_distances(clusters(rng, groups, 1.8)) for _ in range(2)]
    scores = rerank(distances, method=PublishedMethod(neighbours=6, shortlist=60))
    assert mean_ap(scores, groups) > mean_ap(-sum(distances), groups) + 5


def test_it_searches_an_index(sample_index):
    results = sample_index.search("coffee 1.jpg", 99, PublishedMethod(shortlist=10))
    assert subjects(results)[:5] == ["coffee"] * 5
    assert results["path"].nunique() == 99
    assert results["score"].is_monotonic_decreasing


def test_the_command_line_offers_it(sample_index):
    line = ["search", str(sample_index.path), "cell 1.jpg", "--published", "8"]
    printed = pd.read_csv(io.StringIO(CliRunner().invoke(app, line).stdout))
    expected = sample_index.search("cell 1.jpg", rerank=PublishedMethod(8))
    assert list(printed["path"]) == list(expected["path"])
    assert list(printed["path"]) != list(sample_index.search("cell 1.jpg")["path"])
