import shutil

import cv2
import numpy as np
import pytest
import tifffile
from pandas.testing import assert_frame_equal
from PIL import Image
from retrieval_helpers import clusters, names, subjects
from skimage import data

from napari_sleuth import build_index, open_index, train_detectors
from napari_sleuth.images import as_plane
from napari_sleuth.retrieval import index_vectors
from napari_sleuth.retrieval.collection import from_tiles


def test_other_views_come_first_and_the_query_is_left_out(sample_index, sample_folder):
    results = sample_index.search(sample_folder / "coffee 1.jpg")
    assert list(results.columns) == ["path", "score"]
    assert len(results) == 20
    assert sorted(names(results)[:5]) == [f"coffee {view}.jpg" for view in range(2, 7)]


def test_a_longer_list_extends_a_shorter_one(sample_index):
    everything = sample_index.search("moon 1.jpg", 1000)
    assert everything["path"].nunique() == len(everything) == len(sample_index) - 1
    assert everything["score"].is_monotonic_decreasing
    assert_frame_equal(everything.head(7), sample_index.search("moon 1.jpg", 7))


@pytest.mark.parametrize("rerank", [True, False])
@pytest.mark.parametrize("subject", ["rocket", "coins", "brick"])
def test_queries_from_outside(sample_index, tmp_path, subject, rerank):
    pixels = getattr(data, subject)()[20:320, 60:380]
    Image.fromarray(pixels).save(tmp_path / "query.png")
    results = sample_index.search(tmp_path / "query.png", 4, rerank)
    assert subjects(results) == [subject] * 4
    assert_frame_equal(results, sample_index.search(pixels, 4, rerank))


def test_an_outside_query_is_ranked_as_it_would_be_inside(rng):
    groups = np.arange(300) // 10
    vectors = clusters(rng, groups, 1.5)
    inside = index_vectors({"a": vectors})
    for item in (0, 111, 222):
        others = np.delete(np.arange(300), item)
        outside = index_vectors({"a": vectors[others]}, others)
        assert list(outside.search(vectors[item], 10)["path"]) == list(
            inside.search(item, 10)["path"]
        )


def test_the_pixels_of_an_indexed_file_find_that_file_first(sample_index):
    for path in sample_index.paths[::9]:
        assert sample_index.search(np.asarray(as_plane(path)), 1)["path"][0] == path


def test_the_same_ranking_alone_in_a_batch_and_after_reopening(sample_index):
    queries = ["grass 2.jpg", data.camera(), 17]
    reopened = open_index(sample_index.path)
    for query, batched in zip(queries, sample_index.search_many(queries), strict=True):
        assert_frame_equal(batched, sample_index.search(query), check_exact=True)
        assert_frame_equal(batched, reopened.search(query), check_exact=True)


def test_explain_says_how_far_each_result_moved(sample_index):
    found = sample_index.explain("cell 1.jpg")
    plain = list(sample_index.search("cell 1.jpg", 99, rerank=False)["path"])
    assert list(found.results["path"]) == list(sample_index.search("cell 1.jpg")["path"])
    assert list(found.plain["path"]) == plain[:20]
    moves = [plain.index(path) - place for place, path in enumerate(found.results["path"])]
    assert list(found.results["moved"]) == moves
    assert any(moves)


@pytest.mark.parametrize("mark", ["right", "wrong"])
def test_marks_choose_between_two_readings_of_a_query(rng, mark):
    groups = np.arange(200) // 10
    vectors = clusters(rng, groups, 0.6)
    index = index_vectors({"a": vectors})
    query = vectors[groups < 2].mean(0)
    first = int(index.search(query)["path"][0])
    meant = 1 - groups[first]
    marks = {"right": [10 * meant]} if mark == "right" else {"wrong": [first]}
    before, after = (index.search(query, 10, **given)["path"].astype(int) for given in ({}, marks))
    assert np.sum(groups[after] == meant) >= max(8, 1 + np.sum(groups[before] == meant))
    assert after[0] == 10 * meant if mark == "right" else first not in set(after)


def test_near_duplicates_are_the_copies_and_not_the_other_views(sample_index):
    groups = [sorted(names(group)) for _, group in sample_index.near_duplicates().groupby("group")]
    stems = ("astronaut 1", "chelsea 2", "gravel 3", "page 4")
    assert sorted(groups) == [[f"{stem} copy.jpg", f"{stem}.jpg"] for stem in stems]


def test_every_kind_of_file_is_indexed_and_looks_the_same(photos):
    pixels = data.immunohistochemistry()[:200, :300]
    picture, exif = Image.fromarray(pixels), Image.Exif()
    exif[0x0112] = 6
    (kinds := photos / "kinds").mkdir()
    picture.convert("L").save(kinds / "x grey.png")
    picture.convert("RGBA").save(kinds / "x rgba.png")
    picture.quantize().save(kinds / "x palette.gif")
    picture.convert("CMYK").save(kinds / "x cmyk.JPG")
    picture.rotate(90, expand=True).save(kinds / "x rotated.jpeg", exif=exif)
    tifffile.imwrite(kinds / "x deep.tiff", pixels.astype(np.uint16) * 16)
    index = build_index(photos)
    assert (len(index), index.skipped) == (18, {})
    assert subjects(index.search(pixels, 6)) == ["x"] * 6
    expected = cv2.resize(pixels, (192, 128), interpolation=cv2.INTER_AREA).mean(2)
    for file in kinds.iterdir():
        assert np.abs(index.thumbnail(file).mean(2) - expected).mean() < 25


def test_unreadable_files_are_listed_with_the_cause(photos):
    (photos / "cut.jpg").write_bytes((photos / "coffee 1.jpg").read_bytes()[:3000])
    for name in ("notes.png", "._coffee 1.jpg", "Thumbs.db"):
        (photos / name).write_text("not an image")
    index = build_index(photos, ["hsv"])
    assert len(index) == 12
    assert list(index.skipped) == [str(photos / "cut.jpg"), str(photos / "notes.png")]
    assert "truncated" in index.skipped[str(photos / "cut.jpg")]
    assert "not an image" in index.skipped[str(photos / "notes.png")]


def test_blank_images_match_nothing_but_their_like(photos):
    for name, value in {"white 1": 255, "white 2": 255, "black": 0, "grey": 128}.items():
        Image.new("L", (200, 150), value).save(photos / f"{name}.png")
    index = build_index(photos)
    for path in index.paths:
        results = index.search(path)
        assert np.isfinite(results["score"]).all()
        if path.endswith(".jpg"):
            assert all(name.endswith(".jpg") for name in names(results)[:2])
    assert names(index.search("white 1.png", 1)) == ["white 2.png"]
    assert names(index.near_duplicates()) == ["white 1.png", "white 2.png"]


@pytest.mark.parametrize("count", [4, 20])
def test_line_drawings_find_their_shifted_copies(tmp_path, rng, count):
    for number in range(count):
        corners = rng.integers(40, 200, (7, 2))
        for copy, shift in enumerate([0, rng.integers(8, 30, 2) * rng.choice([-1, 1], 2)]):
            page = np.full((256, 256), 255, np.uint8)
            cv2.polylines(page, [(corners + shift).astype(np.int32)], False, 0, 2)
            Image.fromarray(page).save(tmp_path / f"{number} {copy}.png")
    index = build_index(tmp_path)
    for item in index.items:
        assert subjects(index.search(item.name, 1)) == [item.name.split()[0]]


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("blank", [False, True])
def test_the_smallest_collections(sample_folder, tmp_path, size, blank):
    for name in ["coffee 1.jpg", "coffee 2.jpg", "text 1.jpg"][:size]:
        shutil.copy(sample_folder / name, tmp_path)
        if blank:
            Image.new("L", (1, 1)).save(tmp_path / name)
    index = build_index(tmp_path)
    for query, count in (("coffee 1.jpg", size - 1), (data.coffee(), size)):
        results = index.explain(query).results
        assert len(results) == count
        assert np.isfinite(results["score"]).all()
        assert blank or subjects(results)[:1] in ([], ["coffee"])
    assert len(index.near_duplicates()) == (size if blank and size > 1 else 0)


def test_a_stack_of_images(photos):
    stack = np.stack([np.asarray(as_plane(file)) for file in sorted(photos.iterdir())])
    assert set(build_index(stack).search(4, 2)["path"]) == {"3", "5"}
    with pytest.raises(ValueError, match="or a stack"):
        build_index(stack[0])


def test_tiles_of_an_array():
    wall = np.hstack([data.brick()[:128, :256], data.grass()[:128, :200]])
    index = build_index(from_tiles("wall", wall, 128))
    assert index.paths == ["tile 0, 0", "tile 0, 128", "tile 0, 256", "tile 0, 328"]
    assert list(index.search("tile 0, 328", 1)["path"]) == ["tile 0, 256"]
    with pytest.raises(ValueError, match="at least 16"):
        from_tiles("wall", wall, 2)


def test_a_dim_image_gets_a_bright_thumbnail(tmp_path):
    Image.fromarray(data.camera() // 16).save(tmp_path / "dim.png")
    assert build_index(tmp_path, ["hsv"]).thumbnail(0).mean() > 100


def test_a_detector_bank_is_a_feature(photos):
    images = [
        np.asarray(as_plane(photos / f"{name} 1.jpg")) for name in ("astronaut", "coffee", "rocket")
    ]
    boxes = [np.array([[64, 64, 192, 192]])] * 3
    bank = train_detectors(images, boxes, labels=[["a"], ["c"], ["r"]])
    for detectors in (bank, bank[:2]):
        index = build_index(photos, ["hsv"], describers={"parts": detectors.describe})
        description = detectors.describe(images[0])
        expected = description / np.linalg.norm(description)
        np.testing.assert_allclose(index.vectors("parts")[0], expected, atol=1e-5)
    assert index.explain(images[0]).weights["parts"] > 0


def mean_colour(image):
    return image.mean((0, 1)) - image.mean()


def test_a_users_function_is_a_feature(photos):
    index = build_index(photos, (), describers={"colour": mean_colour})
    assert subjects(index.search(data.rocket(), 3)) == ["rocket"] * 3
    with pytest.raises(ValueError, match="describers"):
        open_index(photos).search(data.rocket())
    reopened = open_index(photos, describers={"colour": mean_colour})
    assert_frame_equal(reopened.search(data.rocket()), index.search(data.rocket()))


def test_a_users_vectors_are_a_feature(photos):
    by_view = {file: np.eye(4)[int(file.stem[-1])] for file in photos.iterdir()}
    index = build_index(photos, (), vectors={"view": by_view})
    assert all(name.endswith("2.jpg") for name in names(index.search("coffee 2.jpg", 3)))
    mixed = build_index(photos, ["vlad"], vectors={"view": by_view})
    assert mixed.explain(data.coffee()).weights["view"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["surf"]}, "no feature 'surf'. Choose from bow, vlad"),
        ({"features": []}, "at least one feature"),
        ({"describers": {"hsv": mean_colour}}, "already a feature “hsv”"),
        ({"describers": {"x": lambda image: [np.nan]}}, "None of the 12 images.*NaN"),
        ({"describers": {"x": lambda image: image[0, 0][: 1 + image[0, 0, 0] % 2]}}, "one length"),
        ({"vectors": {"x": np.ones((5, 3))}}, "a row for each of the 12"),
        ({"vectors": {"x": {"coffee 1.jpg": [1]}}}, "no vector for 11 items"),
        ({"pairs": [("coffee 1.jpg", "tea.jpg")]}, "tea.jpg"),
    ],
)
def test_bad_options_are_named(photos, options, message):
    with pytest.raises(ValueError, match=message):
        build_index(photos, **{"features": ["hsv"]} | options)


def test_an_empty_folder_is_named_with_the_formats(tmp_path):
    with pytest.raises(ValueError, match=r"holds no images.*\.jpg"):
        build_index(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"query": "tea.jpg"}, "neither a file nor an item"),
        ({"query": 100}, "not among the 100 items"),
        ({"query": np.ones((2, 3, 4, 5))}, "must be 2-D"),
        ({"query": {"hsv": [1, 2]}}, "1032 dimensions, not 2"),
        ({"query": 0, "limit": 0}, "from 1 up"),
        ({"query": 0, "right": [1], "wrong": [1]}, "both right and wrong"),
    ],
)
def test_bad_queries_are_named(sample_index, arguments, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        sample_index.search(**arguments)
