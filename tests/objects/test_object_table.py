import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from napari_sleuth.objects import Object, Objects, Thresholds

SQUARE = shapely.box(0, 0, 10, 10)


def contents(table):
    return [(each.id, each.label, each.verdict) for each in table]


@given(st.lists(st.tuples(st.sampled_from("afcd"), st.integers(0, 9)), max_size=15))
def test_undo_and_redo_retrace_every_state_and_no_id_is_used_twice(actions):
    table, given_ids = Objects(), []
    states = [contents(table)]
    for action, number in actions:
        chosen = [each.id for each in table][number:][:1]
        if action in "af":
            (new,) = table.edit([Object(SQUARE, maker="user" if action == "a" else "finder")])
            given_ids.append(new.id)
        elif not chosen:
            continue
        elif action == "c":
            table.update(chosen, label=str(number))
        else:
            table.delete(chosen)
        states.append(contents(table))
    assert len(set(given_ids)) == len(given_ids)
    for state in states[-2::-1]:
        table.history.undo()
        assert contents(table) == state
    with pytest.raises(ValueError, match="nothing to undo"):
        table.history.undo()
    for state in states[1:]:
        table.history.redo()
        assert contents(table) == state


def test_edits_of_several_tables_make_one_step():
    first = Objects()
    second = Objects(history=first.history)
    with first.history.step("Both"):
        first.edit([Object(SQUARE)])
        second.edit([Object(SQUARE)])
    assert first.history.undo() == "Both"
    assert not len(first) + len(second)


def test_an_edit_that_cannot_be_saved_is_not_made():
    def full_disk(change):
        raise OSError("full")

    table = Objects([Object(SQUARE)], save=full_disk)
    with pytest.raises(OSError, match="full"):
        table.delete([1])
    assert (len(table), table.history.undo_name) == (1, "")


@pytest.mark.parametrize(
    ("fields", "counts"),
    [
        ({"score": 0.6}, True),
        ({"score": 0.4}, False),
        ({"score": 0.6, "label": "rare"}, False),
        ({"score": 0.1, "verdict": "right"}, True),
        ({"score": 0.9, "verdict": "wrong"}, False),
        ({"score": 0.9, "geometry": shapely.box(0, 0, 2, 2)}, False),
        ({"maker": "user", "geometry": shapely.box(0, 0, 2, 2)}, True),
    ],
)
def test_thresholds_filter_only_what_the_user_has_not_judged(fields, counts):
    thresholds = Thresholds(0.5, {"rare": 0.8}, (5, 500))
    assert thresholds.accepts(Object(**{"geometry": SQUARE, "maker": "finder", **fields})) == counts
