import cv2
import numpy as np
import pytest
import shapely
import tifffile
from pandas.testing import assert_frame_equal
from retrieval_helpers import clusters, planted_cells
from sklearn.metrics import adjusted_rand_score

from napari_sleuth import index_objects, index_vectors, open_index
from napari_sleuth.images import Image, as_image
from napari_sleuth.objects import Object, Objects
from napari_sleuth.retrieval.sorting import embedding


def first_of_each(classes, count=5):
    classes = np.asarray(classes)
    return {int(n): c for c in np.unique(classes) for n in np.flatnonzero(classes == c)[:count]}


def test_one_view_of_each_subject_sorts_the_others(sample_index):
    subjects = [item.name.split()[0] for item in sample_index.items]
    examples = {f"{subject} 1.jpg": subject for subject in subjects}
    table = sample_index.classify(examples)
    assert list(table.columns) == ["path", "class", "confidence"]
    assert list(table["path"]) == sample_index.paths
    assert np.mean(table["class"] == subjects) > 0.95
    assert table["confidence"].between(0, 1).all()
    assert_frame_equal(open_index(sample_index.path).classify(examples), table)


@pytest.mark.parametrize("exact_up_to", [4000, 100])
def test_the_examples_choose_among_features_that_group_differently(rng, monkeypatch, exact_up_to):
    monkeypatch.setattr(embedding, "EXACT_UP_TO", exact_up_to)
    kinds = {name: rng.integers(4, size=600) for name in ("faint", "clear")}
    noise = {"faint": 1.3, "clear": 0.4}
    index = index_vectors({name: clusters(rng, kinds[name], noise[name]) for name in kinds})
    for name, classes in kinds.items():
        table = index.classify(first_of_each(classes))
        assert np.mean(table["class"] == classes) > 0.95
        assert table.attrs["weights"][name] > 0.6


def test_rare_classes_are_found_and_mistakes_are_the_least_certain(rng):
    classes = np.repeat([0, 1, 2], [1000, 40, 20])
    table = index_vectors({"a": clusters(rng, classes, 2.0)}).classify(first_of_each(classes))
    is_right = table["class"] == classes
    assert is_right.groupby(classes).mean().min() > 0.75
    assert table["confidence"][~is_right].mean() < table["confidence"][is_right].mean() - 0.15


def test_planted_groups_are_proposed(rng):
    classes = np.repeat(np.arange(4), [120, 80, 50, 30])
    index = index_vectors({"a": clusters(rng, classes, 1.0), "b": clusters(rng, classes, 1.5)})
    assert adjusted_rand_score(classes, index.groups()["group"]) > 0.95
    assert list(index.groups(2)["group"].value_counts().index) == [1, 2]


@pytest.mark.parametrize("vectors", [np.eye(2), np.eye(3), np.ones((9, 1))])
def test_the_smallest_collections_are_sorted(vectors):
    index = index_vectors({"a": vectors})
    table = index.classify({0: "x", "1": "y"})
    assert list(table["class"][:2]) == ["x", "y"]
    assert np.isfinite(table["confidence"]).all()
    assert len(index.groups()) == len(vectors)


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ({}, "at least two classes"),
        ({0: "a", 1: "a"}, "at least two classes"),
        ({0: "a", "tea.jpg": "b"}, "tea.jpg is not among"),
        ({0: "a", 1: ""}, "has no class"),
        ({1: "a", "astronaut 1.jpg": "b"}, "two classes"),
    ],
)
def test_bad_examples_are_named(sample_index, examples, message):
    with pytest.raises(ValueError, match=message):
        sample_index.classify(examples)


def test_a_wrong_mark_on_a_dim_item_sinks_the_dim_and_spares_the_best_match(rng):
    is_dim = np.arange(120) >= 30
    kinds = {"light": is_dim * 1, "shape": rng.integers(4, size=120)}
    index = index_vectors({name: clusters(rng, kind, 1.0, 8) for name, kind in kinds.items()})
    counts = []
    for query in range(30):
        before = index.search(query, 13)["path"].astype(int).to_numpy()
        if is_dim[before[1:]].any():
            mark = before[1:][is_dim[before[1:]]][0]
            after = index.search(query, 12, wrong=[mark])["path"].astype(int).to_numpy()
            assert before[0] in after
            counts.append([is_dim[before].sum() - 1, is_dim[after].sum()])
    dim_before, dim_after = np.mean(counts, 0)
    assert dim_after < dim_before


@pytest.mark.parametrize("trait", ["spotted", "ringed", "long"])
def test_objects_of_several_files_are_sorted_by_any_trait(tmp_path, rng, trait):
    objects, images, classes = {}, {}, []
    for name in ("a.tif", "b.tif"):
        pixels, outlines, traits = planted_cells(rng)
        tifffile.imwrite(tmp_path / name, pixels, imagej=True, metadata={"axes": "CYX"})
        objects[name], images[name] = Objects(map(Object, outlines)), as_image(tmp_path / name)
        classes += traits[trait].tolist()
    index = index_objects(objects, images)
    assert index.items[-1].name == "b.tif #49"
    assert np.mean(index.classify(first_of_each(classes))["class"] == classes) > 0.95


def test_an_object_is_the_same_when_turned_or_given_neighbours(rng):
    pixels, outlines, _ = planted_cells(rng)
    side = pixels.shape[1]
    turned = [
        shapely.transform(x, lambda p: p[:, ::-1] * (-1, 1) + (side - 1, 0)) for x in outlines
    ]
    covered = np.zeros((side, side), np.uint8)
    for outline in outlines:
        cv2.fillPoly(covered, [np.int32(outline.buffer(2).exterior.coords)[:, ::-1]], 1)
    crowded = np.where(covered, pixels, rng.integers(0, 4000, pixels.shape)).astype(np.uint16)
    scenes = {"plain": pixels, "turned": np.rot90(pixels, axes=(1, 2)), "crowded": crowded}
    objects = {n: Objects(map(Object, turned if n == "turned" else outlines)) for n in scenes}
    index = index_objects(objects, {n: Image.from_array(x, "cyx") for n, x in scenes.items()})
    for id in range(1, 50, 6):
        assert set(index.search(f"plain #{id}", 2)["path"]) == {f"turned #{id}", f"crowded #{id}"}


def test_odd_objects_are_indexed_or_named(rng):
    odd = [shapely.box(-9, -9, 5, 5), shapely.LineString([(3, 3), (30, 9)]), shapely.Point(9, 9)]
    odd += [shapely.box(4, 4.1, 20, 4.2), shapely.box(90, 90, 99, 99)]
    pixels = rng.random((40, 40))
    pixels[4, 4] = np.nan
    index = index_objects(
        {"a": Objects(map(Object, odd))}, {"a": Image.from_array(pixels)}, ["hsv"]
    )
    assert index.skipped == {"object 5": "it lies outside its image."}
    assert np.isfinite(index.search(pixels)["score"]).sum() == 4


def test_classes_that_nothing_tells_apart_are_not_called_sure(rng):
    index = index_vectors({"a": rng.normal(size=(300, 12))})
    table = index.classify(first_of_each(np.arange(300) % 2, 10))
    assert table["confidence"].mean() < 0.8


@pytest.mark.parametrize(("channels", "dtype"), [(1, bool), (2, np.int32), (6, np.uint8)])
def test_large_objects_in_any_channels_are_told_apart(rng, channels, dtype):
    pixels = np.zeros((150, 900, channels), dtype)
    pixels[:, 450:, -1] = rng.integers(2, size=(150, 450))
    boxes = [shapely.box(5, left, 140, left + 133) for left in range(5, 900, 150)]
    index = index_objects({"a": Objects(map(Object, boxes))}, {"a": Image.from_array(pixels)})
    assert list(index.classify({0: "off", 5: "on"})["class"]) == ["off"] * 3 + ["on"] * 3
