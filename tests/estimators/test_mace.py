import numpy as np
import pandas as pd
import pytest

import crowdfast as cf
from bench.numpy_mace_glad import NumpyMACE
from crowdfast._components.guessers import Guessers


def guessers(n_tasks, n_classes, seed=0):
    """Return a crowd drawn from MACE's own model, with its competences and habits."""
    rng = np.random.default_rng(seed)
    competence, habits = np.linspace(0, 0.85, 10), rng.dirichlet(np.ones(n_classes), 10)
    known = competence[:, None, None]
    confusion = known * np.eye(n_classes) + (1 - known) * habits[:, None]
    prevalence = rng.dirichlet(np.full(n_classes, 8))
    crowd = cf.simulate(n_tasks, 10, n_classes, confusion=confusion, prevalence=prevalence)
    return crowd, competence, habits


@pytest.mark.parametrize("n_classes", [2, 3, 9])
def test_the_fit_is_numpys(n_classes):
    votes = guessers(300, n_classes)[0].votes.sort_values("worker")
    model = cf.MACE(tol=1e-15).fit(votes)
    oracle = NumpyMACE(votes, typical=Guessers(model.result_.statistics).typical).fit(600)
    assert model.probas_.to_numpy() == pytest.approx(oracle.probas.sort_index(), abs=1e-5)
    assert model.spamming_[:, 1] == pytest.approx(oracle.competence, abs=1e-5)
    assert model.thetas_ == pytest.approx(oracle.habits, abs=1e-5)
    assert model.log_likelihood_ == pytest.approx(oracle.log_likelihood)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("smoothing", [0, 4])
def test_simulated_workers_are_recovered(n_classes, smoothing):
    crowd, competence, habits = guessers(40_000, n_classes)
    model = cf.MACE(smoothing=smoothing).fit(cf.Votes(crowd.votes))
    assert model.spamming_ == pytest.approx(np.c_[1 - competence, competence], abs=0.025)
    assert model.thetas_ == pytest.approx(habits, abs=0.04)
    assert model.errors_.to_numpy() == pytest.approx(np.vstack(crowd.confusion.mT), abs=0.025)


def test_the_objective_is_the_log_posterior_and_plain_em_raises_it():
    votes = guessers(60, 6)[0].votes  # so few that some workers never give some labels
    model = cf.MACE(tol=1e-15).fit(votes)
    typical = Guessers(model.result_.statistics).typical
    log_prior = 4 * (np.log(model.spamming_) @ [1 - typical, typical]).sum()
    log_prior += 4 * np.log(model.thetas_).sum() + np.log(model.priors_).sum()
    never_given = 60 - len(votes.groupby(["worker", "label"]))
    assert never_given > 0
    constant = never_given * 4 * np.log(4)
    assert model.loss_history_[-1] * len(votes) + constant == pytest.approx(
        model.log_likelihood_ + log_prior
    )
    plain = cf.MACE(15, -np.inf, accelerate=False).fit(votes)
    assert np.diff(plain.loss_history_).min() > 0


def test_workers_who_always_give_one_label_cannot_outvote_the_rest():
    crowd = cf.simulate(300, 3, 3, accuracy=0.9)
    lazy = [pd.DataFrame({"task": range(300), "worker": j, "label": 2}) for j in range(3, 7)]
    model = cf.MACE().fit(pd.concat([crowd.votes, *lazy]))
    assert (model.labels_ == crowd.truth).mean() > 0.95
    assert model.spamming_[3:, 0].min() > 0.9 > 0.25 > model.spamming_[:3, 0].max()
    assert model.thetas_[3:, 2].min() > 0.95


def test_a_rare_label_that_nobody_checks_is_kept():
    votes = pd.DataFrame({"task": range(3000), "worker": [0, 1] * 1500, "label": [1] + [0] * 2999})
    with pytest.warns(cf.CrowdfastWarning, match="skill cannot be measured"):
        assert cf.MACE().fit_predict(votes).tolist() == votes["label"].tolist()


def test_a_loaded_model_has_the_same_workers(tmp_path):
    model = cf.MACE().fit(cf.Votes(guessers(100, 3)[0].votes))
    model.save(tmp_path / "model")
    loaded = cf.load(tmp_path / "model")
    assert np.array_equal(loaded.spamming_, model.spamming_)
    assert np.array_equal(loaded.thetas_, model.thetas_)
