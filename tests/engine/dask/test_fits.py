"""A fit on a cluster is the fit in memory."""

import os
from types import SimpleNamespace

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import crowdfast as cf
from crowdfast._engine.dask.dask_backend import DaskBackend
from crowdfast._engine.dask.graph import realigned, shared_out
from crowdfast._engine.rows import Rows
from crowdfast._estimators.aggregator import Aggregator

pytestmark = pytest.mark.usefixtures("client")
OWN_TESTS = "KOS", "GoldMajorityVote", "Ordinal"  # they need two classes, gold, or an order
EXPORTS = [getattr(cf, name) for name in cf.__all__ if name not in OWN_TESTS]
MODELS = [each for each in EXPORTS if isinstance(each, type) and issubclass(each, Aggregator)]
CLASSIFIERS = [cf.RaykarClassifier, cf.CooperativeClassifier]
CROWD = cf.simulate(1500, 8, 3, 6, leaders={1: 0}, copy_rate=0.9, n_features=3, seed=1)


@pytest.fixture(scope="module")
def frames():
    """Tasks split across parts, an empty part, and a worker, class and voteless task in one."""
    votes = CROWD.votes.assign(task=CROWD.votes["task"].map("task {}".format))
    votes["label"] = votes["label"].map(dict(enumerate("bcd")))
    rare = pd.DataFrame({"task": ["x", "x", "y"], "worker": [99, 0, 0], "label": ["a", "a", None]})
    return [votes[:100], votes[:0], rare, votes[100:5000], votes[4990:]]


def partitioned(frames):
    return dd.from_map(lambda frame: frame, frames, meta=frames[0][:0])


def same(on_cluster, in_memory, tolerance=1e-8):
    found = on_cluster.compute()
    assert len(found) == len(in_memory)
    found = found.loc[in_memory.index]
    assert found.columns.tolist() == in_memory.columns.tolist()
    np.testing.assert_allclose(found, in_memory, atol=tolerance, rtol=0)


@pytest.mark.parametrize("model", MODELS)
def test_every_aggregator(model, frames):
    fitted, expected = model().fit(partitioned(frames)), model().fit(pd.concat(frames))
    same(fitted.probas_, expected.probas_)
    assert fitted.labels_.compute().dropna().to_dict() == expected.labels_.dropna().to_dict()
    assert fitted.log_likelihood_ == pytest.approx(expected.log_likelihood_)
    pd.testing.assert_frame_equal(fitted.worker_table(), expected.worker_table())
    if hasattr(expected, "leaders_"):
        assert fitted.leaders_.to_dict() == expected.leaders_.to_dict() != {}


def test_many_blocks_some_of_them_empty(monkeypatch):
    monkeypatch.setattr("crowdfast._engine.dask.partitioned_votes.VOTES_PER_BLOCK", 4)
    votes = CROWD.votes[CROWD.votes["task"] < 25]
    fitted = cf.DawidSkene(3, -np.inf).fit(dd.from_pandas(votes, 3))
    same(fitted.probas_, cf.DawidSkene(3, -np.inf).fit_predict_proba(votes))


def test_categories_that_differ_between_partitions(frames):
    votes = partitioned(frames).astype("category")
    same(
        cf.MajorityVote().fit_predict_proba(votes), cf.MajorityVote().fit(pd.concat(frames)).probas_
    )


@pytest.mark.parametrize("model", [cf.DawidSkene, cf.MajorityVote])
def test_gold_predict_further_batches_and_saving(model, frames, tmp_path):
    gold = {"task 1": "b", "task 2": "z", "y": "c", "absent": "q"}
    votes, later = pd.concat(frames), frames[3].assign(worker=frames[3]["worker"] + 4)
    fitted = model().fit(partitioned(frames), true_labels=gold)
    expected = model().fit(votes, true_labels=gold)
    same(fitted.probas_, expected.probas_)
    same(fitted.predict_proba(dd.from_pandas(later, 2)), expected.predict_proba(later))
    same(fitted.partial_fit(dd.from_pandas(later, 2)).probas_, expected.partial_fit(later).probas_)
    fitted.save(tmp_path / "model")
    pd.testing.assert_frame_equal(
        cf.load(tmp_path / "model").worker_table(), expected.worker_table()
    )


def test_the_options_of_votes(frames):
    options = {"classes": [*"abce"], "missing": "d", "repeats": "keep"}
    votes = cf.Votes(partitioned(frames), **options)
    assert repr(votes) == repr(cf.Votes(pd.concat(frames), **options)).split(";")[0]
    assert str(cf.MajorityVote().fit(votes)).startswith("MajorityVote")


@pytest.mark.parametrize("model", CLASSIFIERS)
@pytest.mark.parametrize("form", ["long", "arrays"])
def test_classifiers(model, form):
    X, Y = pd.DataFrame(CROWD.features, columns=[*"abc"]), cf.Votes(CROWD.votes).to_matrix()
    if form == "long":
        inputs = dd.from_pandas(X, 3), dd.from_pandas(CROWD.votes, 4)
    else:
        X = CROWD.features
        inputs = da.from_array(X, ((700, 0, 800), (2, 1))), da.from_array(Y, 400)
    fitted, expected = model().fit(*inputs, CROWD.truth[:20]), model().fit(X, Y, CROWD.truth[:20])
    same(fitted.posterior_, pd.DataFrame(expected.posterior_), 0.1)  # no folds are held out
    same(fitted.result_.posterior.frame, expected.result_.posterior.frame)
    assert fitted.predict_proba(inputs[0]).compute() == pytest.approx(
        expected.predict_proba(X), abs=1e-8
    )
    assert (fitted.predict(inputs[0]).compute() == expected.predict(X)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda votes: votes.rename(columns={"task": "what"}), "named like the task"),
        (lambda votes: votes[votes["task"] < 0], "no votes"),
        (
            lambda votes: votes.assign(worker=votes["worker"].where(votes["task"] > 0)),
            "no worker id",
        ),
    ],
)
def test_errors_reach_the_caller(change, message):
    with pytest.raises(cf.InputError, match=message):
        cf.DawidSkene().fit(change(dd.from_pandas(CROWD.votes, 2)))


def test_what_needs_every_task_says_so():
    with pytest.raises(cf.InputError, match="on a cluster"):
        cf.DawidSkene(1, -np.inf).fit(dd.from_pandas(CROWD.votes, 2)).next_votes()


def test_losing_a_worker_in_mid_fit_changes_nothing(client, frames, monkeypatch):
    passes, before = [], set(client.run(os.getpid).values())
    real = DaskBackend.sum

    def sum_and_stop_a_worker(self, *arguments):
        passes.append(real(self, *arguments))
        if len(passes) == 4:
            os.kill(min(before), 9)
        return passes[-1]

    monkeypatch.setattr(DaskBackend, "sum", sum_and_stop_a_worker)
    same(
        cf.DawidSkene().fit_predict_proba(partitioned(frames)),
        cf.DawidSkene().fit(pd.concat(frames)).probas_,
    )
    assert len(passes) > 4
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != before


def test_arrays_from_a_message_are_aligned_for_the_kernels():
    def odd(array):
        return np.frombuffer(b" " + array.tobytes(), array.dtype, offset=1)

    rows = Rows(odd(np.array([0, 2])), odd(np.array([1, 0], np.int32)), 2)
    (rows,), table = realigned(([rows], odd(np.array([0.5, 2]))))
    arrays = rows.offsets, rows.cells, table
    assert all(array.flags.aligned for array in arrays)
    assert [array.tolist() for array in arrays] == [[0, 2], [1, 0], [0.5, 2]]


def test_blocks_are_shared_by_threads_and_few_move():
    parts = [SimpleNamespace(key=key) for key in range(8)]
    holders = dict.fromkeys(range(6), ("busy",)) | {6: ["large"], 7: ["lost"]}
    shares = shared_out(parts, holders, {"busy": 1, "large": 2, "idle": 1})
    keys = {worker: [part.key for part in own] for worker, own in shares.items()}
    assert keys == {"busy": [0, 1], "large": [6, 3, 4, 7], "idle": [2, 5]}
