import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special

import crowdfast as cf
from crowdfast._components.trust import learn_trust
from crowdfast._data.domain import Domain
from crowdfast._data.priors import align_prior

N, K = 4000, 3
TRUTH = np.random.default_rng(0).integers(K, size=N).astype(np.int32)
THREE = np.full(N, 3)


def reading(strength, seed):
    """Return the exact posterior of a normal signal about the truth."""
    signal = np.random.default_rng(seed).normal(size=(N, K)) + strength * np.eye(K)[TRUTH]
    return special.softmax(strength * signal, axis=1)


def accuracy(p):
    return (p.argmax(axis=1) == TRUTH).mean()


def combined(votes, prior, gold=None, n_votes=THREE):
    return learn_trust(votes, prior, n_votes, gold).apply(votes, prior, n_votes)


@pytest.mark.parametrize("power", [1, 0.05, 8])
def test_a_good_prior_gives_most_of_bayes_gain_however_it_is_scaled(power):
    votes, prior = reading(1.8, 1), reading(1.5, 2)
    found = combined(votes, special.softmax(power * np.log(prior), axis=1))
    assert (
        accuracy(found) > (accuracy(votes * prior) + accuracy(votes)) / 2 > accuracy(votes) + 0.03
    )
    assert found.max(axis=1).mean() < accuracy(found) + 0.01


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sharpness", [1, 100])
def test_noise_changes_next_to_nothing(seed, sharpness):
    votes = reading(1.8, 1)
    noise = special.softmax(sharpness * np.random.default_rng(seed + 5).normal(size=(N, K)), axis=1)
    assert combined(votes, noise) == pytest.approx(votes, abs=0.01)


def test_a_prior_that_has_seen_the_votes_is_not_counted_twice():
    votes = reading(1.8, 1)
    assert combined(votes, votes) == pytest.approx(votes, abs=0.01)
    assert combined(votes, np.full((N, K), 1 / K)) == pytest.approx(votes)


def test_gold_shows_that_a_prior_deserves_more():
    votes, prior, many = reading(1.0, 1), reading(2.5, 2), np.full(N, 20)
    gold = np.where(np.arange(N) < 200, TRUTH, -1)
    without = accuracy(combined(votes, prior, None, many))
    assert accuracy(combined(votes, prior, gold, many)) > without + 0.1


def test_certain_rows_and_rows_with_no_opinion_stay():
    votes, prior = reading(1.8, 1), reading(1.5, 2)
    votes[:10], prior[10:20] = np.eye(K)[TRUTH[:10]], np.nan
    assert combined(votes, prior)[:20] == pytest.approx(votes[:20])


TASKS, CLASSES = pd.Index(["a", "b"]), Domain(pd.Index([0, 1]))
PRIOR = pd.DataFrame({"1": [0.9, 0.25], "0": [0.1, 0.75]}, pd.Index(["b", "a"], name="task"))


@pytest.mark.parametrize(
    "prior",
    [
        PRIOR,
        PRIOR["1"],
        PRIOR.reset_index(),
        pl.from_pandas(PRIOR.reset_index()),
        (PRIOR / 2).assign(other=0.5),
    ],
)
def test_a_prior_is_matched_by_id_and_by_class(prior):
    assert align_prior(prior, TASKS, CLASSES) == pytest.approx(np.array([[0.75, 0.25], [0.1, 0.9]]))


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (PRIOR.to_numpy(), "frame indexed by task"),
        (PRIOR.reset_index(drop=True), "no id in prior matches"),
        (PRIOR.set_axis(["a", "a"]), "several rows"),
        (PRIOR.set_axis(["yes", "no"], axis=1), "one column for each"),
        (np.log(PRIOR), "add up to 1"),
        (PRIOR.assign(note="x"), "only probabilities"),
    ],
)
def test_a_bad_prior_is_named(prior, message):
    with pytest.raises(cf.InputError, match=message):
        align_prior(prior, TASKS, CLASSES)


def test_a_model_far_better_than_independent_workers_is_believed():
    votes, prior = reading(1.0, 1), reading(3.5, 2)
    trust = learn_trust(votes, prior, np.full(N, 9), independence=1)
    assert accuracy(trust.apply(votes, prior, np.full(N, 9))) > accuracy(prior) - 0.01
