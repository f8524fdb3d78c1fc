"""The default model where classes are too many for confusion matrices."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import crowdfast as cf


def crowd(n_tasks=6000, n_classes=2000, n_workers=60, per_task=5, seed=0):
    rng = np.random.default_rng(seed)
    truth, skill = rng.integers(n_classes, size=n_tasks), rng.uniform(0.2, 0.9, n_workers)
    task = np.repeat(np.arange(n_tasks), per_task)
    worker = rng.random((n_tasks, n_workers)).argsort(axis=1)[:, :per_task].ravel()
    wrong = rng.integers(n_classes, size=len(task))
    label = np.where(rng.random(len(task)) < skill[worker], truth[task], wrong)
    return pd.DataFrame({"task": task, "worker": worker, "label": label}), pd.Series(truth), skill


def test_it_beats_the_majority_and_knows_how_well_it_does():
    votes, truth, skill = crowd()
    model = cf.aggregate(votes)
    table = model.task_table()
    accuracy = (table.label == truth).mean()
    assert accuracy > (cf.MajorityVote().fit_predict(votes) == truth).mean() + 0.02
    assert accuracy - 0.1 < table.confidence.mean() < accuracy + 0.02
    assert np.corrcoef(model.skills_, skill)[0, 1] > 0.97
    assert len(model.worker_table()) == 60
    assert f"{votes.label.nunique():,} classes" in str(model)


def test_memory_follows_the_votes():
    votes, *_ = crowd(n_classes=50_000)
    cf.aggregate(votes.head(5000))
    tracemalloc.start()
    cf.aggregate(votes).task_table()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * len(votes)  # tasks × classes would be 20,000 bytes a vote


def test_labels_stay_near_those_of_confusion_matrices(monkeypatch):
    votes, truth, _ = crowd(4000, 40)
    dense = cf.aggregate(votes).task_table()
    monkeypatch.setattr(cf.Consensus, "_is_sparse", lambda *_: True)
    sparse = cf.aggregate(votes).task_table()
    assert (sparse.label == dense.label).mean() > 0.95
    assert (sparse.label == truth).mean() > (dense.label == truth).mean() - 0.01
    assert (sparse.confidence - dense.confidence).abs().mean() < 0.06


def test_a_saved_model_predicts_the_same_and_takes_more(tmp_path):
    votes, truth, _ = crowd()
    first, second = votes[votes.task < 3000], votes[votes.task >= 3000]
    model = cf.aggregate(first, classes=range(2000))
    model.save(tmp_path / "model.npz")
    loaded = cf.load(tmp_path / "model.npz")
    pd.testing.assert_series_equal(loaded.predict(second), model.predict(second))
    labels = loaded.partial_fit(second).labels_
    assert (labels == truth[3000:]).mean() > (cf.aggregate(votes).labels_ == truth)[
        3000:
    ].mean() - 0.01


def test_a_batch_may_bring_many_new_classes():
    few, *_ = crowd(500, 5)
    many, truth, _ = crowd(seed=0)
    model = cf.aggregate(few.assign(task=few.task + 10**6)).partial_fit(many)
    assert (model.labels_ == truth).mean() > 0.9


def test_gold_is_kept_and_sources_have_one_vote():
    votes, truth, _ = crowd(n_workers=5)
    assert cf.aggregate(votes, truth[:200]).labels_[:200].tolist() == truth[:200].tolist()
    worst = votes.worker[votes.label != truth[votes.task].to_numpy()].mode()[0]
    echoes = [votes[votes.worker == worst].assign(worker=10 + i) for i in range(3)]
    sources = dict.fromkeys([worst, 10, 11, 12], "one")
    labels = cf.aggregate(pd.concat([votes, *echoes]), sources=sources).labels_
    assert (labels == truth).mean() > (cf.aggregate(votes).labels_ == truth).mean() - 0.01


def test_options_that_belong_to_one_task_do_not_inflate_confidence():
    rng = np.random.default_rng(0)
    task = np.repeat(np.arange(1000), 3)
    chosen = np.where(rng.random(3000) < 0.7, 0, rng.integers(1, 3, 3000))
    label = [f"option {t}.{k}" for t, k in zip(task, chosen, strict=True)]
    worker = rng.random((1000, 20)).argsort(axis=1)[:, :3].ravel()
    table = cf.aggregate(
        pd.DataFrame({"task": task, "worker": worker, "label": label})
    ).task_table()
    assert table.confidence.mean() < table.label.str.endswith(".0").mean() + 0.1


def test_dask_gives_the_same_labels():
    dd = pytest.importorskip("dask.dataframe")
    votes, *_ = crowd(2000)
    spread = cf.aggregate(dd.from_pandas(votes, npartitions=3)).labels_.compute().sort_index()
    assert (spread == cf.aggregate(votes).labels_).mean() > 0.995


def test_lone_votes_keep_their_labels_and_are_not_sure():
    votes, *_ = crowd(per_task=1)
    with pytest.warns(cf.CrowdfastWarning, match="share a task"):
        table = cf.aggregate(votes).task_table()
    assert table.label.tolist() == votes.label.tolist()
    assert table.confidence.max() < 0.8
