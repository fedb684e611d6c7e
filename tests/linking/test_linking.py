from dataclasses import replace
from itertools import product

import dask.array as da
import numpy as np
import pytest
import shapely
import tifffile
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from napari.layers import Tracks
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from skimage import draw

from napari_sleuth import Cancelled, link_labels, link_objects
from napari_sleuth.images import Image
from napari_sleuth.linking import choice, link_table
from napari_sleuth.linking.choice import NONE, choose
from napari_sleuth.objects import Object, Objects, from_labels


def film(*frames, shape=(120, 160)):
    """Each frame is {label: (row, column, radius)}."""
    labels = np.zeros((len(frames), *shape), int)
    for plane, discs in zip(labels, frames, strict=True):
        for label, (*centre, radius) in discs.items():
            plane[draw.disk(centre, radius, shape=shape)] = label
    return labels


def balls(centres, radius, spacing=(1, 1, 1), shape=(60, 64, 64)):
    points = np.moveaxis(np.indices(shape), 0, -1) * spacing
    distances = np.linalg.norm(points[..., None, :] - centres, axis=-1)
    return (distances.argmin(axis=-1) + 1) * (distances.min(axis=-1) <= radius)


def scrambled(truth):
    rng = np.random.default_rng(0)
    return np.array([np.append(0, rng.permutation(truth.max()) + 1)[plane] for plane in truth])


def assert_same_objects(found, truth):
    pairs = np.unique(np.asarray(found) * (truth.max() + 1) + truth)
    assert len(pairs) == len(np.unique(truth)) == len(np.unique(found))


DIVIDING = film(
    *({1: (40, 40 + 3 * t, 10), 4: (90, 120 - 4 * t, 9)} for t in range(3)),
    *({2: (30 - t, 49, 7), 3: (50 + t, 49, 7), 4: (90, 108 - 4 * t, 9)} for t in range(3)),
)


@given(st.integers(0, 999))
@settings(max_examples=25)
def test_the_choice_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    sources, gains = rng.integers(4, size=8), rng.normal(1, 1, 8)
    targets = np.array([rng.permutation(5)[:2] for _ in sources])
    targets[:5, 1] = NONE

    def total(which):
        ends = [*(~sources[which] - 1), *targets[which][targets[which] != NONE]]
        return gains[which].sum() if len(set(ends)) == len(ends) else -np.inf

    best = max(total(np.flatnonzero(x)) for x in product((0, 1), repeat=8))
    assert total(choose(sources, targets, gains)) == pytest.approx(best, rel=1e-3)


def test_a_long_row_of_rivals_is_chosen_piece_by_piece(monkeypatch, rng):
    monkeypatch.setattr(choice, "WINDOW", 60)
    sources, gains = np.arange(600) // 3, rng.random(600)
    targets = sources + np.arange(600) % 3
    table = sparse.coo_array((gains, (sources, targets))).toarray()
    chosen = choose(sources, targets[:, None], gains)
    assert len(set(sources[chosen])) == len(set(targets[chosen])) == len(chosen)
    assert gains[chosen].sum() == pytest.approx(table[linear_sum_assignment(-table)].sum(), 1e-3)


@pytest.mark.parametrize("step", [1, 2, 3])
@pytest.mark.parametrize("known", [True, False])
def test_balls_on_top_of_each_other_are_parted(step, known):
    truth = balls([(12, 20, 20), (30, 21, 22), (48, 20, 20), (25, 46, 44)], 10)[::step]
    spacing = (step, 1, 1) if known else None
    found = link_labels(scrambled(truth), truth > 0, "z", spacing=spacing)
    assert found.max() == 4
    # The very plane where two balls meet could be either's.
    clear = ~np.isin(np.arange(60)[::step], (21, 39))
    assert_same_objects(found[clear], truth[clear])


def test_a_long_slanting_tube_with_a_missed_plane_stays_whole():
    truth = film(*({1: (30 + z / 2, 30 + z, 8)} if z != 30 else {} for z in range(90)))
    assert_same_objects(link_labels(truth, spacing=(1, 1, 1)), truth)


def test_the_spacing_decides_whether_an_empty_plane_parts_two_objects():
    planes = film(*({1: (30, 30, radius)} if radius else {} for radius in (9, 10, 0, 10, 9)))
    assert link_labels(planes, spacing=(0.5, 1, 1)).max() == 1
    assert link_labels(planes, spacing=(12, 1, 1)).max() == 2


def test_fast_objects_keep_their_identities_where_they_pass():
    truth = film(*({1: (55, 10 + 15 * t, 4), 2: (64, 150 - 15 * t, 4)} for t in range(10)))
    assert_same_objects(link_labels(scrambled(truth), truth > 0, "t"), truth)


def test_a_jolt_of_the_stage_is_followed(rng):
    places = np.array(list(product(range(30, 90, 16), range(30, 130, 16)))) + rng.normal(
        0, 3, (28, 2)
    )
    shifts = [(0, 0), (1, 0), (14, 17), (14, 18)]
    truth = film(*({n: (*x + shift, 4) for n, x in enumerate(places, 1)} for shift in shifts))
    assert_same_objects(link_labels(scrambled(truth), axis="t"), truth)


def test_one_object_going_and_another_coming_are_two():
    truth = film(*[{1: (30, 30, 8)}] * 4, *[{2: (90, 130, 8)}] * 4)
    assert_same_objects(link_labels(np.sign(truth), axis="t"), truth)


def test_a_division_and_a_missed_frame():
    truth = DIVIDING.copy()
    truth[2][truth[2] == 4] = 0
    links = link_objects(scrambled(truth), 100 * (truth > 0), "t")
    found = np.asarray(links.labels())
    assert_same_objects(found, truth)
    mother, first, second = (found[truth == label][0] for label in (1, 2, 3))
    assert links.parents == {first: mother, second: mother}
    data, graph = links.tracks()
    assert Tracks(data, graph=graph).graph == {first: [mother], second: [mother]}
    assert data[data[:, 0] == mother, 1:].tolist() == [[t, 40, 40 + 3 * t] for t in range(3)]


def test_an_outline_that_is_broken_in_one_frame_is_no_division():
    planes = film(*[{1: (40, 40, 12)}] * 7)
    planes[3, :40] *= 2
    links = link_objects(planes, axis="t")
    assert not links.parents
    assert links.outlines["whole"].value_counts().tolist() == [7, 1]


def test_solids_measure_as_a_ball_does():
    spacing, radius = np.array([1.0, 0.25, 0.25]), 7
    truth = balls([(9.3, 8, 8)], radius, spacing, (20, 64, 64))
    image = np.random.default_rng(0).random((*truth.shape, 2))
    ((_, row),) = link_objects(truth, image, spacing=spacing, unit="µm").measure().iterrows()
    assert row["volume"] == pytest.approx(4 / 3 * np.pi * radius**3, rel=0.01)
    assert row["surface"] == pytest.approx(4 * np.pi * radius**2, rel=0.02)
    assert row[["plane", "row", "column"]].tolist() == pytest.approx([9.3, 32, 32], abs=0.05)
    for name in ("mean", "min", "max", "sum"):
        assert row[f"{name}_channel 2"] == pytest.approx(getattr(image[truth > 0, 1], name)())
    assert row["unit"] == "µm"


def test_tracks_measure_as_they_were_drawn():
    table = link_objects(DIVIDING, DIVIDING * 10, "t", spacing=(5, 0.5, 0.5)).measure()
    rows = table.set_index("mean_channel 1")
    wanted = ["duration", "path_length", "displacement", "speed", "parent", "missed_planes"]
    assert rows.loc[40, wanted].tolist() == [25, 10, 10, 0.4, 0, 0]
    assert rows.loc[20, wanted].tolist() == [10, 1, 1, 0.1, rows.loc[10, "whole"], 0]
    assert rows.loc[40, "mean_area"] == (DIVIDING[0] == 4).sum() / 4


def test_the_challenge_format_has_no_gaps_and_replaces_only_itself(tmp_path):
    planes, folder = DIVIDING.copy(), tmp_path / "01_RES"
    planes[2][planes[2] == 4] = 0
    link_objects(np.tile(planes, (2, 1, 1)), axis="t").write_ctc(folder)
    links = link_objects(planes, axis="t")

    def impatient(stage, done, total):
        if done == 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        links.write_ctc(folder, impatient)
    assert len(list(folder.iterdir())) == 13
    links.write_ctc(folder)
    assert list(tmp_path.iterdir()) == [folder]
    lines = ["1 0 2 0", "2 0 1 0", "3 3 5 2", "4 3 5 1", "5 3 5 1"]
    assert (folder / "res_track.txt").read_text().splitlines() == lines
    masks = np.array([tifffile.imread(folder / f"mask00{t}.tif") for t in range(6)])
    assert (masks.dtype, len(list(folder.iterdir()))) == (np.uint16, 7)
    np.testing.assert_array_equal(masks[0], np.array([0, 1, 0, 0, 2])[planes[0]])
    np.testing.assert_array_equal(masks[5], np.array([0, 0, 4, 5, 3])[planes[5]])
    (folder / "notes.txt").touch()
    with pytest.raises(FileExistsError, match="other files"):
        links.write_ctc(folder)


def test_the_users_own_masks_are_not_taken_for_an_earlier_export(tmp_path):
    (own := tmp_path / "mask001.tif").write_text("a day's work")
    with pytest.raises(FileExistsError, match="other files"):
        link_objects(DIVIDING, axis="t").write_ctc(tmp_path)
    assert own.read_text() == "a day's work"


PAIR = film(*[{1: (30, 30, 8), 2: (30, 50, 8)}] * 4)


def wholes(planes, axis, **options):
    return link_objects(planes, axis=axis, **options).outlines["whole"].tolist()


@pytest.mark.parametrize("axis", ["z", "t"])
def test_a_cut_parts_an_object_there(axis):
    assert wholes(PAIR, axis, cuts=[((2, 1), (1, 1))]) == [1, 2, 1, 2, 3, 2, 3, 2]


def test_joins():
    assert wholes(PAIR, "z", joins=[((0, 1), (0, 2))]) == [1] * 8
    assert wholes(PAIR, "t", joins=[((1, 1), (2, 2))]) == [1, 2, 1, 2, 3, 1, 3, 1]
    far = film({1: (30, 30, 8)}, {1: (30, 30, 8)}, {}, {}, {}, {1: (90, 130, 8)})
    assert wholes(far, "t", joins=[((0, 1), (5, 1))]) == [1, 1, 1]
    links = link_objects(PAIR, axis="t", joins=[((1, 1), (2, 1)), ((1, 1), (2, 2))])
    assert links.parents == {3: 1, 4: 1}


@given(st.integers(0, 9999), st.sampled_from(["z", "t"]))
@settings(max_examples=20, deadline=None)
def test_any_outlines_give_a_sound_lineage_that_obeys_the_user(seed, axis):
    rng = np.random.default_rng(seed)
    frames = [
        {n: rng.uniform(1, (30, 30, 7)) for n in range(1, rng.integers(2, 7))} for _ in range(5)
    ]
    planes = film(*frames, shape=(30, 30))
    a, b, c = ((t, rng.choice(np.unique(planes[t])[1:])) for t in rng.permutation(5)[:3])
    links = link_objects(planes, rng.random(planes.shape), axis, joins=[(a, b)], cuts=[(b, c)])
    whole = links.outlines.set_index(["plane", "key"])["whole"]
    assert whole[a] == whole[b] != whole[c]
    assert axis == "z" or not links.outlines.duplicated(["plane", "whole"]).any()
    table = links.measure().set_index("whole")
    assert all(table.last_plane[y] < table.first_plane[x] for x, y in links.parents.items())


@pytest.mark.parametrize("axis", ["z", "t"])
def test_the_same_however_the_planes_are_given(axis):
    image = 100.0 * (DIVIDING > 0)
    expected = link_labels(DIVIDING, image, axis)
    assert isinstance(expected, np.ndarray)
    spoiled = image.copy()
    spoiled[:, 0, 0] = np.nan
    for planes, pixels in [
        (da.from_array(DIVIDING, (3, 70, 90)), da.from_array(image)),
        (zarr.array(DIVIDING), zarr.array(image)),
        (DIVIDING * 2**40, np.stack([image] * 3, -1)),
        (list(DIVIDING.astype("f4")), spoiled),
        ([from_labels(plane) for plane in DIVIDING], image),
    ]:
        np.testing.assert_array_equal(link_labels(planes, pixels, axis), expected)


def test_a_lazy_stack_is_read_a_plane_at_a_time():
    class Lazy:
        shape = PAIR.shape

        def __getitem__(self, plane):
            read.append(plane)
            return PAIR[plane]

    read = []
    linked = link_labels(Lazy())
    assert read == [0, 1, 2, 3, 0]
    np.testing.assert_array_equal(linked[2], PAIR[2])
    assert read[5:] == [2]


@pytest.mark.parametrize("axis", ["z", "t"])
@pytest.mark.parametrize("planes", [0 * PAIR, PAIR[:1], PAIR * np.c_[[0, 1, 0, 0]][..., None]])
def test_empty_and_single_planes(planes, axis):
    links = link_objects(planes, planes, axis)
    np.testing.assert_array_equal(links.labels(), planes)
    assert len(links.measure()) == planes.max()


def test_a_table_is_linked_within_each_frame_in_the_image_s_units():
    truth = np.array(
        [balls([(8, 20, 20 + t), (10, 44, 44)], 7, (2, 1, 1), (10, 64, 64)) for t in (0, 5)]
    )
    image = Image.from_array(truth, "tzyx", channels=("DNA",))
    planes = product(range(2), range(10))
    table = Objects(
        Object(x, at, label="cell") for at in planes for x in from_labels(truth[at]).values()
    )
    speck = table.edit([Object(shapely.box(0.1, 0.1, 0.2, 0.2), (0, 0), joins=(999,))])[0]
    linked = link_table(table, image.with_steps({"x": (0.5, "µm"), "z": (1, "µm")}))
    assert {each.whole for each in linked.objects} < {each.id for each in table}
    measured = linked.measure().query(f"whole != {speck.id}")
    assert measured[["t", "class", "mean_DNA"]].to_numpy().tolist() == [
        [t, "cell", label] for t in (0, 1) for label in (1, 2)
    ]
    assert measured["volume"].sum() == np.count_nonzero(truth) / 4
    assert set(link_table(table, image.calibrated(0.5)).measure()["unit"]) == {"pixel"}
    joined = [replace(each, joins=(1,)) if each.id == speck.id else each for each in table]
    assert link_table(joined, image).objects[-1].whole == 1
    assert link_table([], image).measure().empty


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: link_labels(PAIR, PAIR[:3]), "do not match the image: there are 4, and it has 3"),
        (lambda: link_labels(PAIR, PAIR[:, :50]), "do not match the image"),
        (lambda: link_labels(PAIR[0], PAIR[0]), "rows, columns"),
        (lambda: link_labels(PAIR[:0]), "no planes"),
        (lambda: link_labels(PAIR / 3), "whole numbers"),
        (lambda: link_labels(-PAIR), "whole numbers"),
        (lambda: link_labels(PAIR > 0), "mask"),
        (lambda: link_labels(PAIR, axis="y"), '"z" or "t"'),
        (lambda: link_labels(PAIR, spacing=(1, 0, 1)), "three positive"),
        (lambda: link_objects(PAIR).tracks(), "Only a film"),
        (lambda: wholes(PAIR, "z", joins=[((0, 1), (1, 7))]), "Plane 1 has no outline 7"),
        (lambda: wholes(PAIR, "t", joins=[((0, 1), (0, 2))]), "twice in one frame"),
        (lambda: wholes(PAIR, "z", joins=[((0, 1), (1, 1))], cuts=[((1, 1), (0, 1))]), "a cut"),
        (lambda: link_table([], Image.from_array(PAIR[0])), "no planes along z"),
    ],
)
def test_errors_name_the_cause(action, message):
    with pytest.raises(ValueError, match=message):
        action()
