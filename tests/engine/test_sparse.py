"""The sparse path gives what the dense one does, at a cost that follows the votes."""

import resource
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crowdfast as cf
from bench.timing import peak_bytes
from crowdfast._engine import observations, record
from crowdfast._engine.sparse_posterior import SparsePosterior

#: The most that a probability may differ, as docs/many-classes.md states.
BOUNDS = {cf.MajorityVote: 1e-12, cf.OneCoinDawidSkene: 1e-6, cf.MACE: 0.01}
each_kind = pytest.mark.parametrize("kind", BOUNDS)
LONG_TAIL = 1 / np.arange(1, 61) / (1 / np.arange(1, 61)).sum()
CROWD = cf.simulate(1500, 40, 60, 4, prevalence=LONG_TAIL, seed=3)
FIRST, SECOND = (CROWD.votes[CROWD.votes["task"] % 2 == half] for half in range(2))


def on_path(sparse, call):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(observations, "FEW_CLASSES", 0 if sparse else 10**9)
        patch.setattr(observations, "SMALL_TABLE", 0)
        return call()


def both(call):
    sparse, dense = on_path(True, call), on_path(False, call)
    assert isinstance(sparse.result_.posterior, SparsePosterior)
    assert not isinstance(dense.result_.posterior, SparsePosterior)
    return sparse, dense


def new(kind):
    return kind() if kind is cf.MajorityVote else kind(tol=1e-12)


@each_kind
@pytest.mark.parametrize("gold", [None, CROWD.truth[:100]], ids=["no gold", "gold"])
def test_results_match_the_dense_path(kind, gold, eager_threads):
    sparse, dense = both(lambda: new(kind).fit(CROWD.votes, true_labels=gold))
    bound, ours, theirs = BOUNDS[kind], sparse.task_table(), dense.task_table()
    assert_allclose(sparse.probas_, dense.probas_, atol=bound)
    clear = theirs["confidence"] - theirs["runner_up_confidence"] > 2 * bound
    assert ours["label"][clear].equals(theirs["label"][clear])
    for name in "errors_", "skills_", "priors_":
        assert_allclose(getattr(sparse, name), getattr(dense, name), atol=bound + 1e-8)
    assert sparse.log_likelihood_ == pytest.approx(dense.log_likelihood_, rel=bound + 1e-9)


@each_kind
def test_batches_cross_from_dense_to_sparse_and_through_a_file(kind, tmp_path):
    def two_batches(sparse_at_first):
        on_path(sparse_at_first, lambda: new(kind).fit(FIRST)).save(tmp_path / "model")
        return cf.load(tmp_path / "model").partial_fit(SECOND)

    dense = on_path(False, lambda: two_batches(False))
    for sparse_at_first in True, False:
        sparse = on_path(True, lambda first=sparse_at_first: two_batches(first))
        bound = 3 * BOUNDS[kind] + 1e-8
        assert_allclose(sparse.probas_, dense.probas_, atol=bound)
        assert_allclose(sparse.errors_, dense.errors_, atol=bound)
        assert_allclose(sparse.predict_proba(FIRST), dense.predict_proba(FIRST), atol=bound)


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3), st.integers(-1, 4)), min_size=1),
    st.sampled_from([cf.MajorityVote, cf.OneCoinDawidSkene]),
)
@pytest.mark.filterwarnings("ignore::crowdfast.CrowdfastWarning")
def test_every_view_of_any_sparse_posterior_matches_its_table(rows, kind):
    frame = pd.DataFrame([(0, 0, 0), *rows], columns=["task", "worker", "label"])
    votes = cf.Votes(frame, missing=-1, classes=range(5), repeats="keep")
    model = on_path(True, lambda: kind().fit(votes, true_labels={0: 4}))
    sparse = model.result_.local
    dense = model.result_.observations.posterior(sparse.values)
    pd.testing.assert_frame_equal(sparse.table(), dense.table())
    assert_allclose(sparse.values.sum(axis=1), 1)
    assert_allclose(sparse.top(5)[1], -np.sort(-sparse.values), atol=1e-9)
    assert_allclose(sparse.chance_by_vote(), dense.chance_by_vote())
    assert_allclose(sparse.column(2), dense.values[:, 2])
    groups = np.arange(len(votes.tasks), dtype=np.int32) % 3 - 1
    assert_allclose(sparse.totals(groups, 2), dense.totals(groups, 2), atol=1e-9)
    full, collapsed = dense.count(2), sparse.count(2, collapsed=True)
    assert_allclose(sparse.count(2).counts, full.counts, atol=1e-9)
    assert_allclose(collapsed.counts, sparse.votes.cells.collapse(full.counts), atol=1e-9)
    assert_allclose(collapsed.checks, full.checks, atol=1e-9)


def test_top_labels_and_the_table_by_class_by_hand():
    for model in both(lambda: cf.MajorityVote().fit([[*"bbac"], [*"cccc"], [None] * 4])):
        top = model.top_labels(2).reset_index().to_numpy().tolist()
        assert top == [[0, 1, "b", 0.5], [0, 2, "a", 0.25], [1, 1, "c", 1.0]]
        table = model.class_table()
        assert table.loc[0].tolist() == [0.25, 0.5, 0.25, 1, 2, 1]
        assert table.columns[[0, 3]].tolist() == ["probability_a", "votes_a"]
        assert table.loc[2].isna().tolist() == [True] * 3 + [False] * 3


def test_a_collapsed_record_adds_to_a_full_one(monkeypatch):
    full = cf.OneCoinDawidSkene().fit(FIRST).partial_fit(SECOND).result_.record
    model = cf.OneCoinDawidSkene().fit(FIRST)
    assert not model.result_.record.cells.collapsed
    monkeypatch.setattr(record, "_SMALL", 0)
    collapsed = model.partial_fit(SECOND).result_.record
    assert_allclose(collapsed.counts, full.cells.collapse(full.counts), atol=1e-9)


@each_kind
def test_on_dask(kind):
    dask, frames = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    local = on_path(True, lambda: new(kind).fit(CROWD.votes))
    with dask.config.set(scheduler="synchronous"):
        model = on_path(True, lambda: new(kind).fit(frames.from_pandas(CROWD.votes, npartitions=3)))
        assert_allclose(model.probas_.compute().sort_index(), local.probas_, atol=1e-5)
        assert len(model.top_labels(1).compute()) == 1500
    assert_allclose(model.errors_, local.errors_, atol=1e-5)


def many_classes(n_tasks, n_classes):
    rng = np.random.default_rng(0)
    truth, task = rng.integers(n_classes, size=n_tasks), np.arange(4 * n_tasks) // 4
    label = np.where(
        rng.random(len(task)) < 0.8, truth[task], rng.integers(n_classes, size=len(task))
    )
    worker = 4 * rng.integers(100, size=len(task)) + np.arange(len(task)) % 4
    return pd.DataFrame({"task": task, "worker": worker, "label": label}), truth


@each_kind
def test_memory_follows_the_votes(kind):
    votes, truth = many_classes(25_000, 4000)
    model = kind()
    assert peak_bytes(lambda: model.fit(votes).task_table()) < 1000 * len(votes)
    assert (model.labels_ == truth).mean() > 0.97


def test_what_cannot_fit_is_refused_with_its_size_and_the_remedy(tmp_path):
    many_classes(100_000, 6000)[0].to_parquet(tmp_path / "votes.parquet")
    program = f"""
import crowdfast as cf
votes = cf.Votes({str(tmp_path / "votes.parquet")!r})
for call in cf.DawidSkene().fit, cf.MajorityVote().fit_predict_proba:
    try:
        call(votes)
    except cf.InputError as error:
        print(error)"""
    limit = lambda: resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)  # noqa: E731
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, preexec_fn=limit)
    fit, table = printed.splitlines()
    assert "6,000 classes" in fit and "GB" in fit and "OneCoinDawidSkene" in fit
    assert "100,000 tasks × 6,000 classes needs about 4.8 GB" in table and "top_labels" in table
