"""Fits to leaders who are given, or ranked."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crowdfast as cf
from bench import numpy_cooperative as oracle

ALPHA, BETA = np.array([0.8, 0.75, 0.7, 0.85, 0.7]), np.array([0.7, 0.85, 0.8, 0.75, 0.9])
FOREST, RATES = np.array([-1, 0, 1, -1, 3]), np.array([0, 0.6, 0.3, 0, 0.8])
GIVEN = {1: 0, 2: 1, 4: 3}
BOTH_RATES = pytest.mark.parametrize(("copy_rate", "rates"), [("learn", RATES), ("leader", None)])
MAY_NOT_SUIT = pytest.mark.filterwarnings("ignore::crowdfast._utils.errors.CrowdfastWarning")


def alpha_beta(errors):
    return errors[1].xs(1, level="label").to_numpy(), errors[0].xs(0, level="label").to_numpy()


@BOTH_RATES
def test_the_fit_is_a_fixed_point_of_the_exact_step(build, copy_rate, rates):
    Y, _ = oracle.simulate(3000, ALPHA, BETA, FOREST, rates, absent=0.2)
    model = cf.Cooperative(GIVEN, copy_rate, smoothing=0, tol=1e-14).fit(Y)
    if rates is not None:
        rates = model.copy_rates_.reindex(range(5), fill_value=0).to_numpy()
    found = (*alpha_beta(model.alone_errors_), FOREST, rates, model.priors_[1])
    log_likelihood, stepped = oracle.exact_step(Y, *found)
    assert model.log_likelihood_ == pytest.approx(log_likelihood, abs=1e-7)
    for before, after in zip(found, stepped, strict=True):
        assert before is None or np.allclose(before, after, rtol=0, atol=1e-6)


@BOTH_RATES
def test_simulated_parameters_are_recovered(copy_rate, rates):
    Y, truth = oracle.simulate(100_000, ALPHA, BETA, FOREST, rates, absent=0.2)
    model = cf.Cooperative(GIVEN, copy_rate).fit(Y)
    assert model.leaders_.to_dict() == GIVEN
    assert_allclose(alpha_beta(model.alone_errors_), [ALPHA, BETA], atol=0.015)
    expected = RATES[[1, 2, 4]] if rates is not None else [0.755, 0.8, 0.805]
    assert_allclose(model.copy_rates_, expected, atol=0.015)
    given = np.nanmean(Y[truth == 1], axis=0), 1 - np.nanmean(Y[truth == 0], axis=0)
    assert_allclose(alpha_beta(model.errors_), given, atol=0.01)
    assert_allclose(model.skills_, np.mean(given, axis=0), atol=0.01)


def test_free_rates_with_four_classes():
    crowd = cf.simulate(40_000, 6, 4, 4, leaders={1: 0, 2: 0, 5: 2}, copy_rate=0.6)
    model = cf.Cooperative({1: 0, 2: 0, 5: 2}).fit(crowd.votes)
    assert_allclose(model.copy_rates_, 0.6, atol=0.02)
    alone = model.alone_errors_.to_numpy().reshape(6, 4, 4)
    assert_allclose(alone, crowd.confusion.transpose(0, 2, 1), atol=0.04)


def test_tied_rates_with_three_classes():
    crowd = cf.simulate(60_000, 4, 3, seed=1)
    Y, rng = cf.Votes(crowd.votes).to_matrix().astype(int), np.random.default_rng(0)
    copies = rng.random(len(Y)) < crowd.confusion[0].diagonal()[Y[:, 0]]
    Y[copies, 1] = Y[copies, 0]
    alone = cf.Cooperative({1: 0}, "leader").fit(Y).alone_errors_.to_numpy().reshape(4, 3, 3)
    assert_allclose(alone, crowd.confusion.transpose(0, 2, 1), atol=0.03)
    assert_allclose(alone.sum(axis=1), 1)


@MAY_NOT_SUIT
@given(
    st.integers(0, 10**6),
    st.integers(2, 4),
    st.sampled_from(["learn", "leader"]),
    st.sampled_from([0, 4]),
)
def test_no_plain_step_lowers_the_objective(seed, n_classes, copy_rate, smoothing):
    """The driver would shorten such a step, and spend a pass without any gain."""
    crowd = cf.simulate(150, 5, n_classes, 3, leaders={1: 0}, seed=seed)
    options = {"smoothing": smoothing, "accelerate": False, "n_iter": 12, "tol": -np.inf}
    model = cf.Cooperative([0, 1, 2, 4], copy_rate, **options).fit(crowd.votes)
    assert (np.diff(model.loss_history_) > 0).all()
    assert_allclose(model.probas_.sum(axis=1), 1)


def test_the_papers_chain_beats_independence_where_it_is_true():
    alpha = np.array([0.9, 0.75, 0.7, 0.65, 0.6])
    Y, truth = oracle.simulate(50_000, alpha, alpha, np.arange(-1, 4))
    chain, independent = cf.Cooperative(range(5), "leader"), cf.DawidSkene()
    assert (chain.fit_predict(Y) == truth).mean() > (independent.fit_predict(Y) == truth).mean()
    assert chain.n_iter_ < 200
    assert_allclose(alpha_beta(chain.alone_errors_), [alpha, alpha], atol=0.06)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_papers_chain_on_independent_workers(n_classes):
    crowd = cf.simulate(3000, 4, n_classes, accuracy=[0.7, 0.9, 0.6, 0.8])
    with pytest.warns(cf.CrowdfastWarning, match="independent workers explain these votes better"):
        model = cf.Cooperative("chain", "leader").fit(crowd.votes)
    assert model.leaders_.to_dict() == {3: 1, 0: 3, 2: 0}
    traces = [np.trace(model.alone_errors_.loc[worker]) for worker in range(4)]
    assert min(traces) >= 1 - 1e-9
    assert (model.labels_ == crowd.truth).mean() > 1 / n_classes + 0.05


def test_free_rates_do_no_harm_on_independent_workers():
    crowd = cf.simulate(5000, 6, votes_per_task=6)
    model = cf.Cooperative("chain").fit(crowd.votes)
    assert model.copy_rates_.max() < 0.15
    assert (model.labels_ == cf.DawidSkene().fit_predict(crowd.votes)).mean() > 0.99


@pytest.fixture(scope="module")
def reviewed():
    """Ann and Bo accept 80% of a model's suggestions; Cy and Di do not see them."""
    crowd = cf.simulate(4000, 5, 3, accuracy=[0.6, 0.9, 0.9, 0.8, 0.8], leaders={1: 0, 2: 0})
    names = dict(enumerate(["model", "ann", "bo", "cy", "di"]))
    return crowd.votes.assign(worker=crowd.votes["worker"].map(names))


def test_forms_of_leaders(reviewed):
    forms = (
        ["model", "ann"],
        np.array(["model", "ann"]),
        {"ann": "model", "bo": None},
        pd.Series({"ann": "model"}),
    )
    for leaders in forms:
        assert cf.Cooperative(leaders).fit(reviewed).leaders_.to_dict() == {"ann": "model"}
    nobody = cf.Cooperative({}).fit(reviewed)
    assert nobody.leaders_.empty
    assert nobody.copy_rates_.empty
    pd.testing.assert_frame_equal(
        nobody.errors_, cf.DawidSkene().fit(reviewed).errors_, check_names=False
    )


def test_follower_table(reviewed):
    row = cf.Cooperative({"ann": "model"}).fit(reviewed).follower_table().loc["ann"]
    wide = reviewed.pivot(index="task", columns="worker", values="label")
    assert row[["leader", "n_shared", "direction"]].tolist() == ["model", 4000, "given"]
    assert row["agreement"] == pytest.approx((wide["ann"] == wide["model"]).mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"leaders": "ann"}, 'must be "learn", "chain"'),
        ({"leaders": {"ann", "bo"}}, "a list of workers in order"),
        ({"leaders": ["ann", "eve"]}, "'eve', who has no votes"),
        ({"leaders": ["ann", "bo", "ann"]}, "'ann' twice"),
        ({"leaders": {"ann": "ann"}}, "circle"),
        ({"leaders": {"ann": "bo", "bo": "cy", "cy": "ann"}}, "circle"),
        ({"leaders": {"ann": ["bo", "cy"]}}, "at most one leader"),
        ({"copy_rate": 0.5}, 'must be "learn" or "leader"'),
    ],
)
def test_bad_settings(reviewed, options, message):
    with pytest.raises(cf.InputError, match=message):
        cf.Cooperative(**options).fit(reviewed)


@MAY_NOT_SUIT
@pytest.mark.parametrize("copy_rate", ["learn", "leader"])
def test_predict_repeats_the_fit_and_takes_absent_leaders(reviewed, copy_rate):
    model = cf.Cooperative({"ann": "model", "bo": "model"}, copy_rate).fit(reviewed)
    assert_allclose(model.predict_proba(reviewed), model.probas_)
    new = pd.DataFrame({"task": [0, 1], "worker": ["ann", "eve"], "label": 2})
    probas, alone = model.predict_proba(new), model.alone_errors_.loc["ann", 2] * model.priors_
    assert_allclose(probas.loc[0], alone / alone.sum())
    assert probas.loc[1].idxmax() == 2


def test_a_reviewer_who_overrules_counts_for_more_than_one_who_accepts(reviewed):
    model = cf.Cooperative({"ann": "model", "bo": "model"}).fit(reviewed)
    new = pd.DataFrame(
        {"task": [0, 0, 1, 1], "worker": ["model", "ann"] * 2, "label": [0, 0, 1, 0]}
    )
    accepted, overruled = model.predict_proba(new)[0]
    assert overruled > accepted


def test_batches_and_warm_starts_end_near_one_fit(reviewed):
    whole, parts = (cf.Cooperative({"ann": "model", "bo": "model"}, warm_start=True) for _ in "ab")
    whole.fit(reviewed)
    for _, batch in reviewed.groupby(reviewed["task"] // 1000):
        parts.partial_fit(batch)
    assert_allclose(parts.copy_rates_, whole.copy_rates_, atol=0.01)
    assert_allclose(parts.errors_, whole.errors_, atol=0.02)
    assert_allclose(parts.fit(reviewed).probas_, whole.probas_, atol=0.01)

    parts.partial_fit(pd.DataFrame({"task": 0, "worker": ["al", "model", "bo"], "label": -5}))
    assert parts.leaders_.to_dict() == {"ann": "model", "bo": "model"}
    assert parts.probas_.shape == (1, 4)


def test_tied_rates_in_batches():
    Y, _ = oracle.simulate(20_000, ALPHA, BETA, FOREST, absent=0.2)
    whole, parts = cf.Cooperative(GIVEN, "leader").fit(Y), cf.Cooperative(GIVEN, "leader")
    for batch in np.split(Y, 4):
        parts.partial_fit(batch)
    assert_allclose(parts.alone_errors_, whole.alone_errors_, atol=0.02)


@MAY_NOT_SUIT
@pytest.mark.parametrize("leaders", ["learn", "chain"])
@pytest.mark.parametrize("copy_rate", ["learn", "leader"])
@pytest.mark.parametrize("smoothing", [0, 4])
@pytest.mark.parametrize("Y", [[[1]], [[1, 1]] * 30, [[0], [1]], [[0, 0], [1, 1]] * 30])
def test_the_least_of_crowds(Y, leaders, copy_rate, smoothing):
    model = cf.Cooperative(leaders, copy_rate, smoothing=smoothing).fit(Y)
    assert model.labels_.tolist() == np.max(Y, axis=1).tolist()
    assert np.isfinite(model.errors_).all(axis=None)
    assert np.isfinite(model.copy_rates_).all()
