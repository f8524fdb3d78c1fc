"""A model refuses votes that it has absorbed, and only those."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdfast as cf
from crowdfast._engine.fingerprints import hash_ids

VOTES = cf.simulate(3000, 8, 2, 3, seed=1).votes
MONDAY, TUESDAY = VOTES[VOTES["task"] < 1000], VOTES[VOTES["task"].between(1000, 1999)]


@pytest.fixture
def model(tmp_path):
    cf.DawidSkene().fit(MONDAY).partial_fit(TUESDAY).save(tmp_path / "model")
    return cf.load(tmp_path / "model")


def refused(model, votes):
    before = model.result_
    with pytest.raises(cf.InputError, match="these votes already") as caught:
        model.partial_fit(votes)
    assert model.result_ is before
    return str(caught.value)


def test_the_hash_is_that_of_the_file_format():
    """FNV-1a of "a" is published as 0xaf63dc4c8601ec8c; SplitMix64's finaliser follows."""
    x = 0xAF63DC4C8601EC8C
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        x = (x ^ x >> shift) * factor % 2**64
    assert hash_ids(pd.Index(["a"])).tolist() == [x ^ x >> 31]


def test_any_order_or_format_is_recognised(model, tmp_path):
    shuffled = MONDAY.sample(frac=1, random_state=0)
    shuffled.to_csv(tmp_path / "votes.csv", index=False)
    shuffled.to_parquet(tmp_path / "votes.parquet")
    wide = MONDAY.pivot(index="task", columns="worker", values="label")
    forms = [shuffled, shuffled.astype(str), shuffled.astype(float), shuffled.astype("category")]
    for form in [*forms, wide, wide.to_numpy(), *tmp_path.glob("votes.*")]:
        assert "batch 1 of 2" in refused(model, form)
    assert "batch 2 of 2" in refused(model, TUESDAY)


def test_on_dask(model):
    dask, frames = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    with dask.config.set(scheduler="synchronous"):
        refused(model, frames.from_pandas(MONDAY, npartitions=3))


def test_a_running_export_and_a_part_of_a_batch_are_recognised(model):
    refused(model, VOTES)
    refused(model, MONDAY[MONDAY["task"] < 300])


def test_an_export_of_the_last_few_days_is_recognised(model):
    assert "some of these votes" in refused(model, VOTES[VOTES["task"] >= 1700])


def test_new_tasks_with_the_same_ids_or_the_same_votes_are_taken(model):
    model.partial_fit(cf.simulate(1000, 8, 2, 3, seed=2).votes)
    model.partial_fit(MONDAY.assign(task=MONDAY["task"] + 5000))
    assert model.worker_table()["n_votes"].sum() == 12_000


def test_short_matrices_have_no_ids_so_may_be_alike():
    model = cf.DawidSkene().fit([[0, 0, 1], [1, 1, 1]])
    assert model.partial_fit([[0, 0, 1], [1, 1, 1]]).worker_table()["n_votes"].sum() == 12


@given(st.lists(st.tuples(*[st.integers(0, 200), st.integers(0, 3), st.booleans()]), min_size=1))
def test_any_batch_is_refused_again_and_taken_under_new_ids(rows):
    votes = pd.DataFrame(rows, columns=["task", "worker", "label"])
    model = cf.MajorityVote().fit(votes)
    refused(model, votes[::-1])
    renamed = votes.assign(task=votes["task"] + 1000)
    assert np.array_equal(model.partial_fit(renamed).labels_.index, np.unique(renamed["task"]))
