import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import crowdfast as cf
from bench.efficiency_simulation import excess_errors, ratio
from bench.numpy_stochastic import fit_beta
from crowdfast import StochasticLDA
from crowdfast.efficiency import (
    Beta,
    Flip,
    LogisticNormal,
    Panel,
    relative_efficiency,
    simulate_sample,
)

PANEL = Panel([0.8, 0.7, 0.9], [0.75, 0.85, 0.6])


def sample(supervisor=None, n_items=2000, n_features=3, seed=0):
    return simulate_sample(supervisor or Beta(2, 4), 0.7, 2, n_features, n_items, seed)


def assert_recovers_the_classes(model, within=0.06):
    assert model.prevalence_ == pytest.approx(0.7, abs=within / 4)
    assert model.delta_ == pytest.approx(2, abs=within)
    np.testing.assert_allclose(model.coef_[0], [2, 0, 0], atol=2 * within)


@pytest.mark.parametrize("n_features", [1, 3, 19])
def test_the_fit_is_that_of_plain_em(build, n_features):
    X, z, _ = sample(n_items=1003, n_features=n_features)
    X = X @ np.random.default_rng(1).normal(np.eye(n_features), 0.1) + 3
    expected, model = fit_beta(X, z, tol=1e-14), StochasticLDA(tol=1e-14).fit(X, z)
    np.testing.assert_allclose(model.coef_[0], expected.coef, atol=1e-5)
    assert model.intercept_[0] == pytest.approx(expected.intercept, abs=1e-4)
    assert (model.supervisor_.m, model.supervisor_.n) == pytest.approx(
        (expected.m, expected.n), 1e-5
    )
    assert model.log_likelihood_ == pytest.approx(expected.log_likelihood, abs=1e-3)
    assert model.converged_
    assert model.n_iter_ < expected.n_iter


@pytest.mark.parametrize("kind", ["beta", "logistic-normal"])
def test_likelihood_and_posterior_of_rounded_labels_by_scipy(kind):
    X, z, _ = sample(Beta(0.7, 2), 400, 1)
    z = z.round(1)
    model = StochasticLDA(kind).fit(X, z)
    fitted, share = model.supervisor_, model.prevalence_
    edges = np.clip([z - 0.05, z + 0.05], 0, 1)
    if kind == "beta":
        below = [stats.beta.cdf(edges, *ab) for ab in [(fitted.m, fitted.n), (fitted.n, fitted.m)]]
    else:
        means = -fitted.shift / 2, fitted.shift / 2
        below = [stats.norm.cdf(special.logit(edges), mean, fitted.sigma) for mean in means]
    deviation = model.delta_ / model.coef_[0, 0]
    means = X.mean() + model.delta_ * deviation * np.array([-share, 1 - share])
    joint = (
        [1 - share, share] * stats.norm.pdf(X, means, deviation) * np.diff(below, axis=1)[:, 0].T
    )
    assert model.log_likelihood_ == pytest.approx(np.log(joint.sum(axis=1)).sum(), abs=1e-4)
    density = [1 - share, share] * stats.norm.pdf(X, means, deviation)
    assert model.score(X, z) == pytest.approx(np.log(joint.sum(1) / density.sum(1)).mean())
    np.testing.assert_allclose(model.posterior_, joint / joint.sum(axis=1)[:, None], atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "supervisor"),
    [("auto", Beta(2, 4)), ("logistic-normal", LogisticNormal(3, 2)), ("auto", Flip(0.2))],
    ids=str,
)
def test_simulated_parameters_are_recovered(kind, supervisor):
    model = StochasticLDA(kind).fit(*sample(supervisor, 50_000)[:2])
    assert_recovers_the_classes(model)
    assert vars(model.supervisor_) == pytest.approx(vars(supervisor), rel=0.04)


def test_a_panel_is_recovered_from_a_matrix_or_from_long_votes():
    X, votes, _ = sample(PANEL, 30_000)
    model = StochasticLDA().fit(X, votes)
    assert_recovers_the_classes(model)
    np.testing.assert_allclose(model.supervisor_.sensitivity, PANEL.sensitivity, atol=0.015)
    np.testing.assert_allclose(model.supervisor_.specificity, PANEL.specificity, atol=0.015)

    long = cf.Votes(np.where(votes, "spam", "ham")).to_frame().sample(frac=1, random_state=0)
    named = StochasticLDA().fit(X[::-1], long, tasks=np.arange(len(X))[::-1])
    np.testing.assert_allclose(named.coef_, model.coef_, atol=1e-4)
    assert named.predict([[3, 0, 0], [-3, 0, 0]]).tolist() == ["spam", "ham"]


def test_one_vote_an_item_is_not_taken_for_the_truth():
    model = StochasticLDA("crowd").fit(*sample(Panel(0.85, 0.7, n_votes=1), 50_000)[:2])
    assert_recovers_the_classes(model, within=0.1)
    assert model.supervisor_.specificity == pytest.approx([0.7], abs=0.02)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda z: z.round(2),
        lambda z: z.round(1).astype(np.float32),
        lambda z: np.round(z * 3) / 3,
        lambda z: z.round(4),
        lambda z: np.where(np.abs(z - 0.5) > 0.48, z.round(), z),
        lambda z: np.clip(z, 0.01, 0.99),
    ],
    ids=["hundredths", "float32 tenths", "thirds", "four places", "ends only", "clipped"],
)
def test_rounded_labels_and_exact_ends_give_unbiased_fits(spoil):
    X, z, _ = sample(Beta(0.3, 0.9), 50_000)
    assert np.mean(spoil(z) == spoil(z).max()) > 0.02
    model = StochasticLDA().fit(X, spoil(z))
    assert_recovers_the_classes(model)
    assert (model.supervisor_.m, model.supervisor_.n) == pytest.approx((0.3, 0.9), rel=0.04)


def test_rows_without_a_label_still_help():
    X, z, _ = sample(n_items=100_000)
    z[500:] = np.nan
    assert_recovers_the_classes(StochasticLDA().fit(X, z), within=0.04)


def test_with_every_class_known_it_is_ordinary_lda():
    X, z, truth = sample()
    model = StochasticLDA().fit(X, z, true_labels=truth.astype(int))
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(X, truth)
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-6)
    np.testing.assert_array_equal(model.posterior_[:, 1], truth)


def test_known_classes_overrule_labels_that_are_backwards():
    X, z, truth = sample(n_items=20_000)
    known = np.where(np.arange(len(X)) < 50, truth, np.nan)
    model = StochasticLDA().fit(X, 1 - z, true_labels=known)
    assert_recovers_the_classes(model, within=0.1)
    assert model.supervisor_.m > model.supervisor_.n


def test_a_few_known_classes_and_no_other_labels():
    X, z, truth = sample(n_items=50_000)
    known = np.where(np.arange(len(X)) < 100, truth, np.nan)
    model = StochasticLDA().fit(X, z * np.nan, true_labels=known)
    assert_recovers_the_classes(model, within=0.1)


def test_a_column_a_class_is_the_same_as_one_column():
    X, z, _ = sample()
    two = StochasticLDA().fit(X, np.c_[1 - z, z])
    np.testing.assert_allclose(two.coef_, StochasticLDA().fit(X, z).coef_)


def test_constant_collinear_and_badly_scaled_features_change_nothing():
    X, z, _ = sample()
    awkward = np.c_[X * [1e-9, 1, 1e9] + [0, 1e7, 0], np.full(len(X), 0.1), X[:, 0] - X[:, 1]]
    found = StochasticLDA().fit(awkward, z).predict_proba(awkward)
    np.testing.assert_allclose(found, StochasticLDA().fit(X, z).predict_proba(X), atol=1e-4)


def test_more_features_than_rows_is_finite_and_shrinkage_helps():
    X, z, truth = simulate_sample(Beta(1, 5), 0.5, 4, 100, 2100, seed=0)
    plain, shrunk = (StochasticLDA(shrinkage=s).fit(X[:100], z[:100]) for s in (0, 1))
    assert np.isfinite(plain.predict_proba(X)).all()
    assert shrunk.score(X[100:], truth[100:]) > plain.score(X[100:], truth[100:]) + 0.2


def test_a_cluster_in_the_features_does_not_overrule_the_labels():
    X, z, truth = sample(Flip(0.25), 4000)
    X[:, 1] = np.random.default_rng(1).random(len(X)) < 0.3 + 0.4 * truth
    with pytest.warns(cf.CrowdfastWarning, match="clusters"):
        model = StochasticLDA().fit(X, z)
    assert model.anchored_
    assert model.score(X, truth) > 0.85
    assert StochasticLDA(anchor=False).fit(X, z).score(X, truth) < 0.75


def test_threads_and_float32_agree(eager_threads):
    X, z, _ = sample()
    z[::7], z[1::9] = np.nan, 1
    expected = StochasticLDA(n_threads=1).fit(X, z).posterior_
    np.testing.assert_allclose(StochasticLDA(n_threads=3).fit(X, z).posterior_, expected, atol=1e-6)
    single = StochasticLDA().fit(np.asfortranarray(X, np.float32), z)
    np.testing.assert_allclose(single.posterior_, expected, atol=1e-4)


@settings(max_examples=60)
@given(
    st.data(), st.integers(2, 12), st.integers(1, 4), st.sampled_from(["beta", "logistic-normal"])
)
@pytest.mark.filterwarnings("ignore::crowdfast.CrowdfastWarning")
def test_any_small_sample_gives_a_finite_fit(data, n_items, n_features, kind):
    labels = st.floats(0, 1) | st.sampled_from([0, 0.5, 1, np.nan])
    z = [0.2, 0.7, *data.draw(st.lists(labels, min_size=n_items - 2, max_size=n_items - 2))]
    X = np.random.default_rng(data.draw(st.integers(0, 99))).integers(3, size=(n_items, n_features))
    model = StochasticLDA(kind, n_iter=30).fit(X, z)
    assert np.isfinite([*model.coef_[0], *model.intercept_, model.log_likelihood_]).all()
    np.testing.assert_allclose(model.posterior_.sum(axis=1), 1)
    assert 0 <= model.supervisor_.index < np.inf


def test_excess_error_matches_the_predicted_efficiency():
    measured, error = ratio(*excess_errors("beta", Beta(2, 4), n_items=2000, n_samples=300))
    assert error < 0.035
    assert measured == pytest.approx(relative_efficiency(Beta(2, 4), 0.7, 2, 4), abs=2.5 * error)


def test_real_labels_do_no_worse_than_their_hardened_form(data):
    from bench.efficiency_real import load

    tasks, X, test = load("features/soft_disaster", 100)
    z = pd.read_csv(data.FOLDER / "features/soft_disaster/soft.csv")["p1"][tasks].to_numpy()
    floor = LinearDiscriminantAnalysis().fit(X, z > 0.5).score(*test) - 0.01
    assert StochasticLDA().fit(X, z).score(*test) > floor
    with pytest.warns(cf.CrowdfastWarning, match="clusters"):
        assert StochasticLDA().fit(X, z > 0.5).score(*test) > floor


@pytest.mark.parametrize("supervisor", [Beta(2, 4), Flip(0.1), PANEL], ids=str)
def test_saving_pickling_and_searching(supervisor, tmp_path):
    X, y, _ = sample(supervisor, 300)
    model = StochasticLDA().fit(X, y)
    model.save(tmp_path / "model")
    for copy in cf.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert (repr(copy.supervisor_), copy.delta_) == (repr(model.supervisor_), model.delta_)
    pipeline = make_pipeline(StandardScaler(), StochasticLDA())
    search = GridSearchCV(pipeline, {"stochasticlda__shrinkage": [1000, 0]}, cv=KFold(3)).fit(X, y)
    assert search.best_params_ == {"stochasticlda__shrinkage": 0}


@parametrize_with_checks(
    [StochasticLDA()],
    expected_failed_checks=lambda _: {
        "check_supervised_y_2d": "a column is a form of y, so there is nothing to warn of"
    },
)
@pytest.mark.filterwarnings("ignore::crowdfast.CrowdfastWarning")
def test_scikit_learn_conventions(estimator, check, request):
    if sklearn.__version__.startswith("1.6.") and "weight_equivalence" in request.node.name:
        pytest.skip("this version's check gives its two fits different binary labels")
    check(estimator)


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({}, [0.2, 0.9, 1.2, 0.5], "from 0 to 1"),
        ({}, [0.2, 0.9, -0.1, 0.5], "from 0 to 1"),
        ({"supervisor": "beta"}, [20, 90, 10, 50], "from 0 to 1"),
        ({"supervisor": "flip"}, [0.2, 0.9, 0.1, 0.5], "hard labels"),
        ({}, [0, 1, 2, 1], "two classes"),
        ({}, [1, 1, 1, 1], "one class"),
        ({}, [0.3, 0.1, 0.4, 0.3], "both sides of 0.5"),
        ({}, [np.nan] * 4, "no votes"),
        ({}, [0.2, 0.9, 0.4], "rows|samples"),
        ({"supervisor": "gamma"}, [0, 1, 0, 1], "supervisor must be"),
        ({"shrinkage": -1}, [0, 1, 0, 1], "shrinkage must be"),
    ],
)
def test_bad_input_is_named(settings, y, message):
    with pytest.raises(cf.InputError, match=message):
        StochasticLDA(**settings).fit(np.arange(8.0).reshape(4, 2), y)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_features_that_are_not_finite_are_refused(value):
    with pytest.raises(cf.InputError, match="NaN, inf"):
        StochasticLDA().fit([[1.0], [value], [2.0]], [0.2, 0.7, 0.4])


def test_too_many_features_are_refused_at_once():
    with pytest.raises(cf.InputError, match="limit of 10,000"):
        StochasticLDA().fit(np.zeros((2, 10_001)), [0.2, 0.7])


@pytest.mark.parametrize("supervisor", [Beta(3, 4), Flip(0.2), PANEL], ids=str)
def test_a_large_sample_started_from_a_part_ends_where_plain_em_does(supervisor):
    X, y, _ = sample(supervisor, 160_000, 2)
    quick, plain = (StochasticLDA(accelerate=on, tol=1e-11).fit(X, y) for on in (True, False))
    np.testing.assert_allclose(quick.coef_, plain.coef_, atol=5e-4)
    assert quick.n_iter_ < plain.n_iter_ / 2
