"""Dawid–Skene and its relatives against outside truth."""

import numpy as np
import pandas as pd
import pytest
from crowdkit import aggregation as crowdkit

import crowdfast as cf
from bench.datasets import CROWD
from bench.numpy_em import NumpyDawidSkene

PLAIN = {"tol": -np.inf, "smoothing": 0, "accelerate": False}


def gap(ours, theirs):
    assert ours.shape == theirs.shape
    return np.abs(ours.to_numpy() - theirs.loc[ours.index, ours.columns].to_numpy()).max()


@pytest.fixture(scope="module", params=CROWD)
def public(request, data):
    votes = data.votes(request.param)
    peer = crowdkit.DawidSkene(n_iter=8, tol=-np.inf).fit(votes)
    return cf.Votes(votes, repeats="keep"), peer, NumpyDawidSkene(votes).fit(8)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_plain_em_matches_crowd_kit_and_numpy(public, build, eager_threads, n_threads):
    votes, peer, oracle = public
    model = cf.DawidSkene(8, n_threads=n_threads, **PLAIN).fit(votes)
    assert gap(model.probas_, peer.probas_) < 1e-6
    assert gap(model.errors_, peer.errors_) < 1e-6
    assert np.abs(model.priors_ - peer.priors_).max() < 1e-6
    assert gap(model.probas_, oracle.probas) < 1e-10
    assert model.log_likelihood_ == pytest.approx(oracle.log_likelihood, rel=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3, 4, 5, 8, 9, 20])
@pytest.mark.parametrize(
    ("n_tasks", "n_workers", "votes_per_task"), [(20_000, 60, 4), (60, 400, 300)]
)
def test_every_width_matches_numpy_on_short_and_long_tasks(
    build, n_classes, n_tasks, n_workers, votes_per_task
):
    votes = cf.simulate(n_tasks, n_workers, n_classes, votes_per_task, seed=n_classes).votes
    votes = votes.iloc[: len(votes) * 4 // 5]  # tasks of uneven length
    model = cf.DawidSkene(3, **PLAIN).fit(votes)
    oracle = NumpyDawidSkene(votes).fit(3)
    assert gap(model.probas_, oracle.probas) < 1e-10
    assert model.log_likelihood_ == pytest.approx(oracle.log_likelihood, rel=1e-12)


def test_gold_matches_crowd_kit(data):
    votes, gold = data.votes("crowd/dog"), data.truth("crowd/dog").iloc[::5]
    peer = crowdkit.DawidSkene(n_iter=5, tol=-np.inf).fit(votes, gold)
    model = cf.DawidSkene(5, **PLAIN).fit(cf.Votes(votes, repeats="keep"), gold)
    assert gap(model.probas_, peer.probas_) < 1e-6


def test_one_coin_matches_crowd_kit(data):
    votes = data.votes("crowd/dog")
    peer = crowdkit.OneCoinDawidSkene(n_iter=4, tol=-np.inf).fit(votes)
    model = cf.OneCoinDawidSkene(4, **PLAIN).fit(cf.Votes(votes, repeats="keep"))
    assert gap(model.probas_, peer.probas_) < 1e-6
    assert gap(model.errors_, peer.errors_) < 1e-6
    assert np.abs(model.skills_ - peer.skills_).max() < 1e-6


def test_majority_matches_crowd_kit(data):
    votes = data.votes("crowd/bird")  # 39 votes on every task, so no ties
    peer, model = crowdkit.MajorityVote().fit(votes), cf.MajorityVote().fit(votes)
    assert gap(model.probas_, peer.probas_) < 1e-15
    pd.testing.assert_series_equal(model.labels_, peer.labels_)
    assert np.abs(model.skills_ - peer.skills_).max() < 1e-12


@pytest.mark.parametrize(
    ("name", "published"), [("carcinoma", -317.2568), ("dentistry", -7465.385)]
)
def test_published_maximum_likelihood(data, name, published):
    model = cf.DawidSkene(smoothing=0).fit(data.votes(f"panels/{name}"))
    assert model.converged_
    assert model.log_likelihood_ == pytest.approx(published, abs=1e-3)


def test_one_iteration_by_hand():
    # Shares of class 1 are 1, 1/2 and 0. Worker 0 then has α = 1 and β = 2/3; worker 1, 2/3 and 1.
    model = cf.DawidSkene(1, **PLAIN).fit(np.array([[1, 1], [1, 0], [0, 0]]))
    assert model.probas_[1].tolist() == pytest.approx([1, 0.5, 0], abs=1e-9)
    assert model.log_likelihood_ == pytest.approx(3 * np.log(1 / 3), abs=1e-9)
    assert model.errors_.loc[0].to_numpy() == pytest.approx(
        np.array([[2 / 3, 0], [1 / 3, 1]]), abs=1e-9
    )


@pytest.mark.parametrize("model", [cf.DawidSkene, cf.OneCoinDawidSkene])
def test_simulated_parameters_are_recovered(model):
    accuracy, prevalence = np.linspace(0.4, 0.9, 8), [0.6, 0.3, 0.1]
    crowd = cf.simulate(40_000, 8, 3, accuracy=accuracy, prevalence=prevalence, seed=1)
    fitted = model().fit(crowd.votes)
    found = fitted.errors_.to_numpy().reshape(8, 3, 3).transpose(0, 2, 1)
    assert np.abs(found - crowd.confusion).max() < 0.035
    assert fitted.skills_.to_numpy() == pytest.approx(accuracy, abs=0.01)
    assert fitted.priors_.to_numpy() == pytest.approx(prevalence, abs=0.01)


def test_1500_votes_on_a_task_do_not_underflow(build):
    crowd = cf.simulate(60, 1500, 2, 1500, accuracy=0.65, seed=2)
    model = cf.DawidSkene().fit(crowd.votes)
    assert (model.labels_ == crowd.truth).all()
    assert model.skills_.mean() == pytest.approx(0.65, abs=0.01)
    assert model.log_likelihood_ / 90_000 == pytest.approx(-0.63, abs=0.02)


def test_smoothing_adds_imagined_votes_spread_like_the_crowds():
    votes = np.array([[0, 0], [0, 1], [1, 1], [1, 1]])
    model = cf.DawidSkene(smoothing=3).fit(votes, true_labels=[0, 0, 1, 1])
    # On class 0 the crowd said 0 three times in four; with a right vote and a random one, 4.5 in 6.
    assert model.errors_.loc[(0, 0), 0] == pytest.approx((2 + 3 * 0.75) / (2 + 3))
    assert model.errors_.loc[(1, 0), 0] == pytest.approx((1 + 3 * 0.75) / (2 + 3))
