"""Votes in memory, in every form."""

import datetime
import tracemalloc
import uuid
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import crowdfast as cf
from crowdfast._kernels import _encode


def frame(task, worker, label):
    return pd.DataFrame({"task": task, "worker": worker, "label": label})


def triples(votes):
    return Counter(map(tuple, votes.to_frame().to_numpy(object)))


IDS = st.sampled_from(
    [
        st.integers(0, 9),
        st.integers(-(2**63), 2**63 - 1),
        st.integers(0, 2**64 - 1),
        st.text(min_size=1, max_size=20),
        st.floats(-(2.0**53), 2.0**53),
        st.booleans(),
    ]
)
CONTAINERS = [
    lambda table: table,
    lambda table: table.astype(object),
    lambda table: table.astype("category"),
    lambda table: table.set_index(["task", "worker"]),
    pa.table,
    lambda table: pa.concat_tables([pa.table(table)[:1], pa.table(table)[1:]]),
    lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    pl.from_pandas,
]


@pytest.mark.parametrize("container", CONTAINERS)
@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_any_ids_and_labels_survive_encoding(container, eager_threads, data):
    pools = [data.draw(st.lists(data.draw(IDS), min_size=1, max_size=6)) for _ in range(3)]
    rows = data.draw(st.lists(st.tuples(*map(st.sampled_from, pools)), min_size=1, max_size=30))
    table = container(frame(*zip(*rows, strict=True)))
    assert triples(cf.Votes(table, repeats="keep", n_threads=3)) == Counter(rows)


@pytest.mark.parametrize(
    "name", [lambda ids: ids * 3, lambda ids: ids * (2**40 + 1), "task number {}".format]
)
def test_many_shuffled_tasks_are_grouped(name):
    votes = cf.simulate(60_000, 50, 3, 3).votes
    votes["task"] = votes["task"].map(name)
    found = cf.Votes(votes).to_frame().sort_values(["task", "worker"], ignore_index=True)
    assert found.equals(votes.sort_values(["task", "worker"], ignore_index=True))


@pytest.mark.parametrize(
    "ids",
    [
        [uuid.UUID(int=5), uuid.UUID(int=1)],
        [("a", 2), ("a", 1)],
        [b"x", b"y"],
        [1, "one"],
        [2**70, 2**70 + 1],
        [datetime.date(2020, 1, 2), datetime.date(2020, 1, 1)],
        list(pd.date_range("2020", periods=2, tz="UTC")),
    ],
)
def test_unusual_ids(ids):
    labels = cf.MajorityVote().fit_predict(frame(ids * 2, ids[:1] * 2 + ids[1:] * 2, ids * 2))
    assert labels.to_dict() == dict(zip(ids, ids, strict=True))


def test_strings_whose_hashes_collide_stay_apart(monkeypatch):
    real = _encode.hash_strings

    def colliding_at_first(offsets, data, seed, keys):
        exact = real(offsets, data, seed, keys)
        keys *= seed
        return exact

    monkeypatch.setattr(_encode, "hash_strings", colliding_at_first)
    votes = cf.Votes(frame(["a long task id", "another long one"], 1, 1))
    assert votes.tasks.tolist() == ["a long task id", "another long one"]


@pytest.mark.parametrize("container", [pd.DataFrame, pa.table, pl.DataFrame, dict])
@pytest.mark.parametrize(
    ("label", "nothing"), [("x", None), ("x", ""), (2, None), (2.0, np.nan), (True, None)]
)
def test_an_empty_label_is_no_vote_and_its_task_stays(container, label, nothing):
    votes = cf.Votes(container({"task": [1, 2], "worker": [1, 2], "label": [label, nothing]}))
    assert (votes.tasks.tolist(), votes.votes_per_task.tolist()) == ([1, 2], [1, 0])
    assert (votes.classes.tolist(), votes.workers.tolist()) == ([label], [1])


def test_large_integers_beside_nulls_stay_exact():
    ids = [2**62 + 1, 2**62 + 2, None]
    for table in (pa.table, lambda columns: pd.DataFrame(columns, dtype="Int64")):
        votes = cf.Votes(table({"task": ids, "worker": [1, 1, 1], "label": [1, 1, None]}))
        assert votes.tasks.tolist() == ids[:2]


@pytest.mark.parametrize("role", ["task", "worker"])
def test_a_missing_id_beside_a_label_gives_the_row(role):
    table = frame(["a", "b", "c"], ["u", "v", "w"], [0, 1, 0])
    table.loc[2, role] = None
    with pytest.raises(cf.InputError, match=f"row 2 .* no {role} id"):
        cf.Votes(table)


def test_unused_categories_make_nothing():
    column = pd.Categorical(["b", "b"], ["z", "b", "a"])
    for table in (frame(column, column, column), pl.from_pandas(frame(column, column, column))):
        assert repr(cf.Votes(table)).startswith("1 vote on 1 task by 1 worker, 1 class")


def test_labels_may_be_the_words_task_and_worker():
    table = frame([1, 1, 2, 2], [1, 2, 1, 2], ["task", "task", "worker", "worker"])
    assert cf.DawidSkene().fit_predict(table).tolist() == ["task", "worker"]


@pytest.mark.parametrize(
    ("repeats", "labels", "notes"),
    [
        ("merge", "abbaa", ["1 repeated vote left out", "2 repeated votes kept"]),
        ("keep", "aabbaa", ["3 repeated votes kept"]),
        ("last", "aaa", ["3 repeated votes left out"]),
    ],
)
def test_repeats(repeats, labels, notes):
    votes = cf.Votes(frame([1, 1, 2, 2, 2, 2], [1, 1, 1, 1, 1, 2], list("aabbaa")), repeats=repeats)
    assert ("".join(votes.to_frame()["label"]), votes.notes) == (labels, notes)


def test_matrices():
    numbers = np.array([[0, 1, np.nan], [np.nan, np.nan, np.nan], [1, 1, 0]])
    masked = np.ma.masked_equal(np.nan_to_num(numbers, nan=9).astype(int), 9)
    expected = Counter([(0, 0, 0), (0, 1, 1), (2, 0, 1), (2, 1, 1), (2, 2, 0)])
    for matrix in (
        numbers,
        np.asfortranarray(numbers),
        numbers.astype(">f4"),
        masked,
        numbers.tolist(),
    ):
        assert triples(cf.Votes(matrix)) == expected
    np.testing.assert_array_equal(cf.Votes(numbers).to_matrix(), numbers)
    np.testing.assert_array_equal(cf.Votes(numbers).to_matrix(["2", "absent"]), numbers[[2, 1]])


def test_wide_frames():
    wide = pd.DataFrame({"zoe": ["x", None], "al": ["y", "x"]}, pd.Index([9, 4], name="task"))
    expected = Counter([(9, "zoe", "x"), (9, "al", "y"), (4, "al", "x")])
    assert triples(cf.Votes(wide)) == expected
    assert triples(cf.Votes.from_wide(pl.from_pandas(wide.reset_index()))) == expected
    assert triples(cf.Votes(wide.rename_axis(None))) == expected


def test_minus_one_in_a_matrix_is_ambiguous():
    matrix = np.array([[1, -1], [1, 1]])
    with pytest.raises(cf.InputError, match=r"missing=-1, or classes="):
        cf.Votes(matrix)
    assert len(cf.Votes(matrix, missing=-1)) == 3
    assert len(cf.Votes(matrix, classes=[1, -1])) == 4
    assert len(cf.Votes(matrix[:, 1:])) == 2


def test_classes_fix_the_columns():
    table = frame([1, 1], [1, 2], ["b", "b"])
    assert cf.aggregate(table, classes=["c", "b", "a"]).probas_.columns.tolist() == ["c", "b", "a"]
    assert cf.Votes(table, classes={"c", "b", "a"}).classes.tolist() == ["a", "b", "c"]
    with pytest.raises(cf.InputError, match="'b' is not among the classes"):
        cf.Votes(table, classes=["a"])


@pytest.mark.parametrize(
    ("votes", "message"),
    [
        (frame([], [], []), "no votes"),
        (frame([1], [1], [None]), "no votes"),
        (frame([1, "1"], 1, 1), "'task' holds both 1 and '1'"),
        (frame([[1], [2]], 1, 1), "'task' must hold single"),
        (pa.table({"task": [[1]], "worker": [1], "label": [1]}), "'task' holds values of type"),
        (pd.DataFrame({"what": [1], "worker": 1, "label": 1}), "named like the task"),
        (np.zeros(3), r"shape \(3,\)"),
        (None, "NoneType"),
        (frame(np.arange(12_000) % 6_000, 1, np.arange(12_000) // 2), "seldom the same"),
        (frame(range(200_002), 1, np.arange(200_002) // 2), "the limit is 100,000"),
    ],
)
def test_unusable_votes_name_the_cause(votes, message):
    with pytest.raises(cf.InputError, match=message):
        cf.Votes(votes)


def test_the_wrong_column_is_refused_before_any_large_allocation():
    table = frame(range(100_000), 1, np.random.default_rng(0).permutation(100_000))
    tracemalloc.start()
    with pytest.raises(cf.InputError, match="nearly every value in the column 'label'"):
        cf.aggregate(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * len(table)


def test_the_input_is_not_changed():
    table = cf.simulate(50).votes.astype(np.int32)
    table["worker"] = 100 - table["worker"]
    before = table.copy()
    cf.aggregate(table, missing=1)
    assert table.equals(before)


def test_a_long_tail_of_classes_whose_votes_agree_is_read():
    task = np.concatenate([np.arange(9_000), np.arange(500)])
    assert len(cf.Votes(frame(task, np.arange(len(task)) % 7, task)).classes) == 9_000


def test_workers_by_classes_may_pass_32_bits():
    rows = np.arange(120_000)
    table = frame(rows // 3, rows % 100_003, (rows // 3).astype(float))
    table.loc[5, "label"] = np.nan
    votes = cf.Votes(table.sample(frac=1, random_state=0))
    assert len(votes.workers) * len(votes.classes) > 2**31
    assert triples(votes) == Counter(map(tuple, table.dropna().astype(int).to_numpy(object)))


@pytest.mark.parametrize("spread", [2**30, 2**62])
def test_many_scattered_integers_are_numbered_in_order(spread):
    from crowdfast._data.numbering import number_integers

    keys = np.random.default_rng(0).integers(-spread, spread, 600_000).repeat(2)
    codes, distinct = number_integers(keys)
    assert np.array_equal(distinct, np.unique(keys)) and np.array_equal(distinct[codes], keys)
