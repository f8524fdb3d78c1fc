"""crowd-kit's arguments and shapes, and the warning of a collapsed fit."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from crowdkit import aggregation as crowdkit
from numpy.testing import assert_allclose

import crowdfast as cf
from crowdfast._components.abilities import LEVELS

BY_EM = [cf.DawidSkene, cf.OneCoinDawidSkene, cf.MACE, cf.GLAD]
ALL = [*BY_EM, cf.MajorityVote, cf.Wawa, cf.ZeroBasedSkill, cf.KOS, cf.MMSR]
VOTES = cf.simulate(200, 6, 2, 4, seed=2).votes


@pytest.mark.parametrize("model", ALL)
def test_data_empty_frames_and_missing_columns(model):
    fitted = model().fit(data=VOTES)
    assert fitted.labels_.equals(model().fit_predict(VOTES)) and fitted.priors_.name == "prior"
    assert fitted.predict(data=VOTES[:0]).empty and fitted.fit_predict_proba(data=VOTES[:0]).empty
    assert fitted.labels_.name == "agg_label" and fitted.skills_.empty and fitted.errors_.empty
    assert len(fitted.partial_fit(VOTES).labels_) == 200
    with pytest.raises(KeyError, match="worker"):
        model().fit(VOTES.drop(columns="worker"))


@pytest.mark.parametrize("model", BY_EM)
def test_no_iterations_give_the_vote_shares(model):
    shares = cf.MajorityVote().fit_predict_proba(VOTES, true_labels={0: 1})
    assert model(n_iter=0).fit_predict_proba(VOTES, {0: 1}).equals(shares)


@pytest.mark.parametrize("strategy", ["assign", "addition"])
def test_initial_errors_start_as_in_crowd_kit(strategy):
    index = pd.MultiIndex.from_product([range(6), [0, 1]], names=["worker", "label"])
    table = pd.DataFrame(np.random.default_rng(0).integers(1, 50, (12, 2)), index, dtype=float)
    ours = cf.DawidSkene(0, 0, strategy, smoothing=0).fit(VOTES, initial_error=table).errors_
    theirs = crowdkit.DawidSkene(0, 0, strategy).fit(VOTES, initial_error=table.copy()).errors_
    assert_allclose(ours, theirs.loc[ours.index, ours.columns])


@pytest.mark.parametrize("strategy", ["assign", "addition"])
def test_initial_errors_can_say_that_the_crowd_is_wrong(strategy):
    plain = cf.DawidSkene().fit(VOTES)
    table = 1000 * (1 - plain.errors_)
    with pytest.warns(cf.CrowdfastWarning, match="overturned"):
        labels = cf.DawidSkene(initial_error_strategy=strategy).fit_predict(VOTES, None, table)
    assert (labels != plain.labels_).mean() > 0.9


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.drop(3), "no row for the worker 3"),
        (lambda table: table[[0]], "no column for the class 1"),
        (lambda table: table / 2, "add up to 1"),
        (lambda table: -table, "from 0 up"),
        (lambda table: table.to_numpy(), "indexed by worker and label"),
    ],
)
def test_unusable_initial_errors_are_refused(change, cause):
    table = change(cf.DawidSkene().fit(VOTES).errors_)
    with pytest.raises(cf.InputError, match=cause):
        cf.DawidSkene(initial_error_strategy="assign").fit(VOTES, initial_error=table)


def test_mace_lists_workers_as_they_appear():
    fitted, in_order = cf.MACE().fit(VOTES), cf.MACE().fit(cf.Votes(VOTES))
    workers = VOTES["worker"].unique()
    assert fitted.skills_.index.tolist() == workers.tolist() != sorted(workers)
    assert_allclose(fitted.spamming_, in_order.spamming_[workers])
    assert_allclose(fitted.thetas_, in_order.thetas_[workers])


def test_maces_settings():
    needless = cf.MACE(n_restarts=3, method="em", default_noise=0.2, random_state=7, verbose=1)
    assert needless.fit_predict_proba(VOTES).equals(cf.MACE().fit_predict_proba(VOTES))
    fitted = cf.MACE(alpha=1e6, beta=3e6).fit(VOTES)
    assert_allclose(fitted.spamming_, [[0.25, 0.75]] * 6, atol=1e-4)
    with pytest.raises(cf.InputError, match="give n_restarts= by name"):
        cf.MACE(10, 50).fit(VOTES)


def test_glads_priors(tmp_path):
    votes = cf.simulate(200, 6, 4, 2).votes
    given = pd.Series([0.1, 0.2, 0.3, 0.4])
    fitted = cf.GLAD(silent=False, labels_priors=given).fit(votes)
    ease = np.exp(fitted.spread_ * LEVELS)
    right = 1 / (1 + np.exp(-np.outer(fitted.alphas_[votes["worker"]], ease)))[:, None]
    each = np.where(np.eye(4, dtype=bool)[votes["label"]][..., None], right, (1 - right) / 3)
    joint = np.ones((200, 4, len(ease)))
    np.multiply.at(joint, votes["task"].to_numpy(), each)
    joint = joint.mean(axis=2) * given.to_numpy()
    assert_allclose(fitted.probas_, joint / joint.sum(axis=1, keepdims=True), atol=1e-9)
    fitted.save(tmp_path / "model")
    assert_allclose(cf.load(tmp_path / "model").predict_proba(votes), fitted.probas_)
    assert (
        cf.GLAD(labels_priors=given, alphas_priors_mean={0: -9}).fit(votes).alphas_[0]
        < fitted.alphas_[0]
    )
    with pytest.raises(cf.InputError, match="cannot differ by task"):
        cf.GLAD(betas_priors_mean={0: 1, 1: 2}).fit(votes)


@pytest.mark.parametrize("model", BY_EM[:3])
@pytest.mark.parametrize("form", [pd.DataFrame, lambda frame: dd.from_pandas(frame, 3)])
def test_a_fit_to_rules_says_that_it_collapsed(model, form):
    rng = np.random.default_rng(0)
    truth, says = rng.integers(2, size=(2000, 1)), np.arange(8) % 2
    task, rule = np.nonzero(rng.random((2000, 8)) < np.where(truth == says, 0.3, 0.05))
    votes = pd.DataFrame({"task": task, "worker": rule, "label": says[rule]})
    with pytest.warns(cf.CrowdfastWarning, match=r"(overturned|labelled no).*crowdfast\.aggregate"):
        model().fit(form(votes))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", BY_EM)
def test_a_sound_fit_says_nothing(model):
    assert model().fit(cf.simulate(2000, 20, 3, 3, prevalence=[0.8, 0.15, 0.05]).votes).converged_
