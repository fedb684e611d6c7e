from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import texture
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from napari_sleuth import Cancelled, LiveWire
from napari_sleuth.images import tiles
from napari_sleuth.livewire import search
from napari_sleuth.livewire.grid import STEPS, TILE, links_of


def link_prices(shape, levels, prices):
    table = np.empty((*shape, 8))
    for rows, columns in tiles(shape, TILE):
        tile = levels(rows.start, columns.start)
        height, width = table[rows, columns].shape[:2]
        table[rows, columns] = prices[np.arange(8), tile[:height, :width]]
    return table


def scipy_distances(table, seed):
    shape = table.shape[:2]
    rows, columns, links = np.indices(table.shape).reshape(3, -1)
    ends = np.column_stack([rows, columns]) + STEPS[links]
    inside = ((ends >= 0) & (ends < shape)).all(axis=1)
    starts = np.ravel_multi_index((rows[inside], columns[inside]), shape)
    edges = starts, np.ravel_multi_index(ends[inside].T, shape)
    graph = sparse.csr_matrix((table.ravel()[inside], edges), shape=(np.prod(shape),) * 2)
    return dijkstra(graph, indices=np.ravel_multi_index(seed, shape)).reshape(shape)


def assert_optimal(path_to, table, seed, targets):
    distances = scipy_distances(table, seed)
    for target in map(tuple, targets.tolist()):
        path = path_to(target)
        assert (tuple(path[0]), tuple(path[-1])) == (seed, target)
        assert (np.abs(np.diff(path, axis=0)).max(axis=1) == 1).all()
        assert table[path[:-1, 0], path[:-1, 1], links_of(path)].sum() == distances[target]


@given(st.integers(1, 270), st.integers(1, 140), st.integers(1, 200), st.integers(0, 99))
def test_random_costs_match_scipy(height, width, cheapest, seed):
    rng, shape = np.random.default_rng(seed), (height, width)
    prices = rng.integers(cheapest, 1000, (8, 256))

    def levels(top, left):
        return np.random.default_rng([seed, top, left]).integers(0, 256, (TILE, TILE, 8), np.uint8)

    start = tuple(rng.integers(shape).tolist())
    path_to = search.PathSearch(shape, start, levels, prices).path_to
    assert_optimal(
        path_to, link_prices(shape, levels, prices), start, rng.integers(shape, size=(5, 2))
    )


@pytest.mark.parametrize(
    "options", [{}, {"costs": "published"}, {"feature": "dark ridge"}, {"training": False}]
)
def test_paths_under_real_costs_match_scipy(options, rng):
    image = texture((200, 270, 3))
    image[:70] = 128  # ties, which get straightened
    wire = LiveWire(image, **options)
    for point in [(90, 100), (125, 130)]:
        wire.anchor(point)
        costs = wire._costs(wire.path)
        table = link_prices((200, 270), costs.levels, costs.prices)
        path_to = search.PathSearch(image.shape, point, costs.levels, costs.prices).path_to
        assert_optimal(path_to, table, point, rng.integers((200, 270), size=(15, 2)))


def test_earlier_cursor_positions_and_cancelling_do_not_matter(rng):
    def impatient(*_):
        raise Cancelled

    image, targets = texture((300, 300)), rng.integers(300, size=(10, 2))
    image[:, :100] = 128
    restless = LiveWire(image)
    restless.anchor((150, 150))
    with pytest.raises(Cancelled):
        restless.path_to((0, 0), impatient)
    for target in targets:
        fresh = LiveWire(image)
        fresh.anchor((150, 150))
        np.testing.assert_array_equal(restless.path_to(target), fresh.path_to(target))


@given(st.integers(0, 299), st.integers(0, 299), st.sampled_from([0, 1.5]))
def test_runs_straight_where_there_is_no_edge(row, column, noise):
    image = np.random.default_rng(0).normal(40, noise, (300, 400))
    image[:, 380:] += 200
    wire, target = LiveWire(image), np.array([row, column]) * 0.5 + 75
    wire.anchor((150, 150))
    steps, chord = wire.path_to(target) - 150, np.round(target) - 150
    assert np.abs(steps @ (chord[1], -chord[0])).max() <= 0.71 * np.hypot(*chord)


@pytest.mark.parametrize("feature", ["edge", "bright ridge", "dark ridge"])
@pytest.mark.parametrize("shape", [(200, 200), (200, 200, 3)])
@pytest.mark.parametrize("noise", [0, 5, 40])
def test_an_empty_field_gives_straight_lines_even_at_the_border(feature, shape, noise, rng):
    wire = LiveWire(rng.normal(128, noise, shape).clip(0, 255).astype(np.uint8), feature=feature)
    corners = np.array([(20, 20), (150, 90), (190, 8), (199, 120), (170, 192), (8, 180), (0, 30)])
    wire.anchor(corners[0])
    for start, end in pairwise(corners):
        chord = end - start
        assert np.abs((wire.path_to(end) - start) @ (chord[1], -chord[0])).max() < np.hypot(*chord)
        wire.anchor(end)


def test_a_faint_edge_beside_the_border_is_kept_to(rng):
    rows, columns = np.indices((100, 600))
    edge = 14 + 6 * np.sin(columns / 20)
    wire = LiveWire(rng.normal(100, 5, rows.shape) + 10 * (rows > edge))
    wire.anchor((edge[0, 160], 160))
    path = wire.path_to((edge[0, 440], 440))
    assert np.abs(path[:, 0] - edge[0, path[:, 1]]).max() < 3


def test_too_far_is_refused_and_the_wire_still_works(monkeypatch):
    monkeypatch.setattr(search, "MOST_TILES", 4)
    wire = LiveWire(texture((600, 600)))
    wire.anchor((20, 20))
    with pytest.raises(ValueError, match="too far"):
        wire.path_to((590, 590))
    assert tuple(wire.path_to((40, 40))[-1]) == (40, 40)


def test_the_pool_of_tiles_grows():
    wire = LiveWire(np.zeros((3, 12_000)))
    wire.anchor((0, 0))
    assert wire.path_to((0, 11_999)).tolist() == [[0, column] for column in range(12_000)]
