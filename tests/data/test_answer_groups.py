"""Grouping ratings and settling repeated answers, against plain Python."""

import numpy as np
import pandas as pd
import pytest

from crowdfast import InputError, Votes, read_votes
from crowdfast._data.answer_groups import group_ratings
from crowdfast._utils import threads


def settled(answers, rule):
    """Return the (worker, answer) pairs of one task that `rule` keeps."""
    kept = []
    for at, (worker, _) in enumerate(answers):
        own = [answer for other, answer in answers if other == worker]
        last = all(other != worker for other, _ in answers[at + 1 :])
        if last or rule == "keep" or (rule == "merge" and len(set(own)) > 1):
            kept.append(answers[at])
    return kept


@pytest.mark.parametrize("rule", ["merge", "keep", "last"])
@pytest.mark.parametrize("in_order", [False, True])
def test_ratings_are_grouped_in_their_order(rule, in_order):
    rng = np.random.default_rng(0)
    task, worker = rng.integers(700, size=2000), rng.integers(6, size=2000)
    task = np.sort(task) if in_order else task
    value = rng.choice([0.0, -0.0, 1.5, np.nan], 2000)
    got = group_ratings(task.astype(np.int32), worker.astype(np.int32), value, 703, 6, rule, str)
    for at in range(703):
        own = (task == at) & ~np.isnan(value)
        part = slice(*got.offsets[at : at + 2])
        expected = settled(list(zip(worker[own], value[own], strict=True)), rule)
        assert list(zip(got.codes[part], got.values[part], strict=True)) == expected
    assert got.dropped == np.count_nonzero(~np.isnan(value)) - len(got.codes)
    assert got.overlap


def test_threads_group_as_a_stable_sort_does():
    rng = np.random.default_rng(0)
    task, value = rng.integers(50_000, size=400_000, dtype=np.int32), rng.random(400_000)
    with threads.limit(2):
        got = group_ratings(task, task % 7, value, 50_000, 7, "keep", str)
    assert np.array_equal(got.values, value[np.argsort(task, kind="stable")])
    assert not got.overlap


def test_a_rating_without_a_worker_names_its_row():
    task, worker = np.array([[0, 1], [0, -1]], np.int32)
    with pytest.raises(InputError, match="row 1 has a label but no worker id"):
        group_ratings(task, worker, np.ones(2), 2, 1, "merge", "row {}".format)


@pytest.mark.parametrize("rule", ["merge", "keep", "last"])
def test_repeated_sets_are_settled_whatever_their_order(rule):
    rng = np.random.default_rng(0)
    tasks = [
        [(rng.integers(3), rng.integers(2, size=rng.integers(4))) for _ in range(rng.integers(5))]
        for _ in range(300)
    ]
    rows = [(at, w, [*ticks]) for at, task in enumerate(tasks) for w, ticks in task]
    votes = Votes(pd.DataFrame(rows, columns=["task", "worker", "label"]), repeats=rule)
    assert [(t, w, sorted(ticks)) for t, w, ticks in votes.to_frame().to_numpy()] == [
        (at, w, sorted(ticks))
        for at, task in enumerate(tasks)
        for w, ticks in settled([(w, frozenset(ticks)) for w, ticks in task], rule)
    ]


def test_a_blank_among_joined_options_is_the_empty_set(tmp_path):
    path = tmp_path / "votes.csv"
    path.write_text("task,worker,label\n1,ana,a|b\n1,bo,a\n2,ana,\n2,bo,\n2,cy,b\n")
    assert read_votes(path, split="|").to_frame()["label"].tolist()[2:] == [[], [], ["b"]]
    assert len(read_votes(path, split="|", missing="")) == 3
    path.write_text("task,ana,bo,cy\n1,a|b,a,\n2,,b,b\n")
    assert len(read_votes(path, split="|", layout="wide")) == 4
    path.write_text("worker,q1,q2\nana,a|b,\nbo,a,b\ncy,,b\n")
    assert len(read_votes(path, split="|", layout="raters", task="q*")) == 4
    frame = pd.DataFrame({"task": [1, 1, 2], "worker": [*"xyx"], "label": ["a|b", "", "b"]})
    assert len(read_votes(frame, split="|")) == 3
