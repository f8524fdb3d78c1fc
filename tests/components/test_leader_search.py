import itertools
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import crowdfast as cf
from bench import numpy_cooperative
from bench.datasets import CROWD
from bench.timing import peak_bytes
from crowdfast._components.class_priors import Prevalence
from crowdfast._components.copying import copying_model
from crowdfast._components.leaders import pairs, search
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import train
from crowdfast._engine.observations import Observations
from crowdfast._engine.statistics import Statistics
from crowdfast._utils import threads

COPIES = {4: 3, 5: 3, 6: 3}


def edges(leaders):
    return {frozenset(edge) for edge in leaders.items()}


def accuracy(model, votes, truth):
    labels = model.fit_predict(votes)
    return (labels.reindex(truth.index) == truth)[truth.index.isin(labels.index)].mean()


def judges(seed, n_tasks=1000, n_classes=2, copy_rate=1.0):
    """Three good judges, and a weak one under four names."""
    skills = [0.85] * 3 + [0.65] * 4
    return cf.simulate(
        n_tasks, 7, n_classes, 7, accuracy=skills, leaders=COPIES, copy_rate=copy_rate, seed=seed
    )


@pytest.mark.parametrize("n_tasks", [200, 1000])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_copies_of_a_weak_judge_are_named_and_count_once(n_tasks, n_classes):
    for seed in range(8):
        crowd, model = judges(seed, n_tasks, n_classes), cf.Cooperative()
        without = accuracy(cf.DawidSkene(), crowd.votes.query("worker <= 3"), crowd.truth)
        assert accuracy(model, crowd.votes, crowd.truth) >= without - 0.0051
        assert model.leaders_.to_dict() == COPIES
        assert model.copy_rates_.min() > 0.99
    assert set(model.follower_table()["direction"]) == {"uncertain"}


@pytest.mark.parametrize(
    ("n_tasks", "n_workers", "n_classes", "votes_per_task"),
    [(2000, 3, 2, 3), (500, 5, 2, 5), (20_000, 8, 2, 8), (200, 60, 3, 60), (4000, 60, 4, 5)],
)
def test_independent_workers_get_the_independent_fit(n_tasks, n_workers, n_classes, votes_per_task):
    for seed in range(10):
        votes = cf.Votes(
            cf.simulate(n_tasks, n_workers, n_classes, votes_per_task, seed=seed).votes
        )
        model = cf.Cooperative().fit(votes)
        assert model.leaders_.empty
        assert model.log_likelihood_ == cf.DawidSkene().fit(votes).log_likelihood_


def test_experts_who_agree_are_not_copies():
    skills = [0.99] * 3 + [0.65] * 4
    crowd = cf.simulate(2000, 7, 2, 7, accuracy=skills, leaders={6: 5})
    assert edges(cf.Cooperative().fit(crowd.votes).leaders_) == edges({6: 5})


@pytest.mark.parametrize("seed", range(4))
def test_easy_and_hard_tasks_are_not_copying(seed):
    rng = np.random.default_rng(seed)
    ease = rng.uniform(0.3, 1.1, 8) * rng.lognormal(0, 1.2, (20_000, 1))
    truth = rng.integers(0, 2, (20_000, 1))
    Y = np.where(rng.random(ease.shape) < (1 + np.tanh(ease)) / 2, truth, 1 - truth)
    assert cf.Cooperative().fit(Y).leaders_.empty
    Y[:, 1] = np.where(rng.random(len(Y)) < 0.7, Y[:, 0], Y[:, 1])
    assert edges(cf.Cooperative().fit(Y).leaders_) == edges({1: 0})


@pytest.mark.parametrize(("n_classes", "votes_per_task"), [(2, 9), (4, 6)])
@pytest.mark.parametrize("seed", range(3))
def test_a_forest_is_recovered(n_classes, votes_per_task, seed):
    forest = {1: 0, 2: 1, 5: 4, 7: 6}
    crowd = cf.simulate(
        5000, 9, n_classes, votes_per_task, leaders=forest, copy_rate=0.6, seed=seed
    )
    assert edges(cf.Cooperative().fit(crowd.votes).leaders_) == edges(forest)


def test_the_papers_chain_is_recovered():
    alpha = np.array([0.85, 0.75, 0.7, 0.65, 0.6])
    Y, _ = numpy_cooperative.simulate(50_000, alpha, alpha, np.arange(-1, 4))
    assert edges(cf.Cooperative().fit(Y).leaders_) == edges({1: 0, 2: 1, 3: 2, 4: 3})


def test_a_weak_model_whose_suggestions_all_accept_is_the_leader():
    star = dict.fromkeys(range(1, 7), 0)
    crowd = cf.simulate(3000, 7, 2, 7, accuracy=[0.7] + [0.85] * 6, leaders=star, copy_rate=0.5)
    model = cf.Cooperative()
    assert accuracy(model, crowd.votes, crowd.truth) > 0.87
    assert model.leaders_.to_dict() == star


def test_a_ring_of_accounts_in_a_large_sparse_crowd():
    crowd = cf.simulate(20_000, 20_000, 2, 3, accuracy=0.8)
    labels = np.random.default_rng(1).integers(0, 2, 300)
    ring = [pd.DataFrame({"task": range(300), "worker": -j, "label": labels}) for j in (1, 2, 3)]
    leaders = cf.Cooperative().fit(pd.concat([crowd.votes, *ring])).leaders_
    assert leaders.to_dict() == {-2: -3, -1: -3}


def test_a_survey_of_thousands_does_not_list_every_pair():
    votes = cf.Votes(cf.simulate(15, 5000, 2, 5000).votes)
    assert peak_bytes(lambda: cf.Cooperative().fit(votes)) < 20e6


def test_gold_shows_copying_between_just_two_workers():
    crowd = cf.simulate(1000, 2, accuracy=0.7, leaders={1: 0})
    assert cf.Cooperative().fit(crowd.votes).leaders_.empty
    assert edges(cf.Cooperative().fit(crowd.votes, crowd.truth).leaders_) == edges({1: 0})


def test_a_later_batch_can_show_copies():
    votes, model = judges(0).votes, cf.Cooperative()
    assert model.partial_fit(votes.query("task < 8")).leaders_.empty
    assert model.partial_fit(votes.query("8 <= task < 500")).leaders_.to_dict() == COPIES
    assert model.partial_fit(votes.query("task >= 500")).leaders_.to_dict() == COPIES
    assert (model.labels_ == judges(0).truth[500:]).mean() > 0.9


@pytest.mark.parametrize("max_steps", [search.MAX_STEPS, 300_000])
def test_neither_row_order_nor_threads_matter(eager_threads, monkeypatch, max_steps):
    find_leaders = partial(search.find_leaders, max_steps=max_steps)
    monkeypatch.setattr("crowdfast._components.following.find_leaders", find_leaders)
    votes = cf.simulate(2000, 30, 5, 15, leaders={1: 0, 2: 0}, copy_rate=0.9).votes
    rare = pd.DataFrame({"task": range(20), "worker": range(100, 120), "label": 0})
    votes = pd.concat([votes, rare])
    one = cf.Cooperative(n_threads=1).fit(votes)
    three = cf.Cooperative(n_threads=3).fit(votes.astype({"task": str})[::-1])
    assert len(one.leaders_) == 2
    assert one.leaders_.equals(three.leaders_)
    assert one.log_likelihood_ == pytest.approx(three.log_likelihood_)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_pair_counts_match_their_definition(eager_threads, n_classes):
    votes = cf.Votes(cf.simulate(120, 7, n_classes, 3, seed=3).votes.query("task % 7 != worker"))
    seen = Observations.first(votes.store)
    learned = Statistics.empty(seen.workers, seen.domain)
    with threads.limit(2):
        batch = seen.batch()
        fit = train(
            batch, learned, copying_model, Prevalence(learned.totals, True), Stopping(tol=0)
        )
        rows = replace(pairs.Rows.of(votes.store.in_memory()), weights=np.ones(120))
        found = pairs.PairCounter(rows, batch.cells).count(fit.posterior, fit.statistics.counts)

    said = votes.to_matrix()[..., None] == np.arange(n_classes)
    counts = np.einsum("ijl,ik->jkl", said, fit.posterior)
    theta, shares = counts / counts.sum(axis=2, keepdims=True), said.sum(axis=0)
    shares = shares / shares.sum(axis=1, keepdims=True)
    wanted, totals = [], np.zeros((7, 2))
    for j, m in itertools.combinations(range(7), 2):
        both = said[:, j].any(axis=1) & said[:, m].any(axis=1)
        n, differing = both.sum(), both.sum() - (said[:, j] & said[:, m]).sum()
        expected = fit.posterior[both].sum(axis=0) @ (1 - (theta[j] * theta[m]).sum(axis=1))
        totals[[j, m]] += differing, n
        if n >= pairs.LEAST_SHARED:
            wanted.append((j, m, n, differing, expected, n * (1 - shares[j] @ shares[m])))
    *columns, found_totals = vars(found).values()
    assert 5 < len(wanted) < 21
    assert_allclose(sorted(zip(*columns, strict=True)), wanted, atol=1e-4)
    assert_allclose(found_totals, totals)


def test_shortfall_bounds_the_binomial_tail():
    seen = np.arange(101.0)
    evidence = pairs.shortfall(np.full(101, 100.0), seen, np.full(101, 30.0))
    exact = -stats.binom.logcdf(seen, 100, 0.3)
    assert (evidence <= exact + 1e-9).all()
    assert (evidence > exact - 2).all()


def test_magic(data):
    name = "dependent/magic"
    assert accuracy(cf.Cooperative(), data.votes(name), data.truth(name)) >= 0.845


@pytest.mark.parametrize("name", [*CROWD, "dependent/tennis", "dependent/wrench_youtube"])
def test_public_sets_are_no_worse(data, name):
    votes, truth = cf.Votes(data.votes(name)), data.truth(name)
    assert (
        accuracy(cf.Cooperative(), votes, truth) >= accuracy(cf.DawidSkene(), votes, truth) - 0.002
    )
