import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import crowdfast as cf
from bench import numpy_cooperative as oracle
from crowdfast.kernels import log_ab

COPIES = {4: 3, 5: 3, 6: 3}


def sample(n_classes=2, leaders=COPIES):
    options = {"accuracy": [0.85] * 3 + [0.65] * 4, "leaders": leaders, "copy_rate": 0.9}
    crowd = cf.simulate(2000, 7, n_classes, 7, n_features=3, **options)
    return crowd.features, cf.Votes(crowd.votes).to_matrix(), crowd.truth.to_numpy()


@parametrize_with_checks(
    [cf.CooperativeClassifier()],
    expected_failed_checks=lambda _: {
        "check_supervised_y_2d": "a column is one worker's votes, so there is nothing to warn of"
    },
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_copies_do_not_mislead_it(n_classes):
    X, Y, truth = sample(n_classes)
    model, independent = cf.CooperativeClassifier().fit(X, Y), cf.RaykarClassifier().fit(X, Y)
    assert {frozenset(edge) for edge in model.leaders_.items()} == {*map(frozenset, COPIES.items())}
    assert (model.posterior_.argmax(axis=1) == truth).mean() > 0.94
    assert (independent.result_.posterior.values.argmax(axis=1) == truth).mean() < 0.8
    clean = cf.RaykarClassifier().fit(X, truth, truth)
    assert_allclose(model.coef_, clean.coef_, atol=0.2)


def test_independent_workers_give_raykars_fit():
    X, Y, _ = sample(leaders={})
    model = cf.CooperativeClassifier().fit(X, Y)
    assert model.leaders_.empty
    assert_allclose(model.coef_, cf.RaykarClassifier().fit(X, Y).coef_)
    with pytest.warns(cf.CrowdfastWarning, match="independent workers explain"):
        cf.CooperativeClassifier(leaders="chain", copy_rate="leader").fit(X, Y)


def test_the_papers_model_is_recovered_at_a_stationary_point():
    alpha, beta, chain = np.array([0.85, 0.75, 0.7]), np.array([0.8, 0.8, 0.65]), np.arange(-1, 2)
    Y, truth = oracle.simulate(40_000, alpha, beta, chain)
    X = np.random.default_rng(1).normal(truth[:, None] - 0.5, size=(len(Y), 2))
    options = {"leaders": [0, 1, 2], "copy_rate": "leader", "smoothing": 0, "tol": 1e-13}
    model = cf.CooperativeClassifier(1.0, **options).fit(X, Y)
    found = [model.alone_errors_[k].xs(k, level="label") for k in (1, 0)]
    assert_allclose(found, [alpha, beta], atol=0.06)
    assert_allclose(model.coef_, 1, atol=0.06)
    at_truth = log_ab(Y, alpha, beta, chain) + special.log_expit([X.sum(1), -X.sum(1)])
    assert 0 < model.log_likelihood_ - np.logaddexp(*at_truth).sum() < 12  # 9 parameters

    log_a, log_b = log_ab(Y, *found, chain)
    mu = special.expit(log_a - log_b + model.decision_function(X))
    assert_allclose(model.posterior_[:, 1], mu, atol=0.01)
    assert_allclose((mu - model.predict_proba(X)[:, 1]) @ X, model.coef_[0], atol=0.01)


def test_a_grid_search_prefers_the_true_leaders():
    X, Y, _ = sample()
    grid = {"leaders": [{}, [0, 1, 2], COPIES]}
    search = GridSearchCV(cf.CooperativeClassifier(), grid, cv=KFold(2), error_score="raise")
    assert search.fit(X, Y).best_params_ == {"leaders": COPIES}


def test_named_columns_survive_saving(tmp_path):
    X, Y, _ = sample()
    votes = pd.DataFrame(Y, columns=list("abcdefg"))
    model = cf.CooperativeClassifier(leaders={"e": "d"}).fit(X, votes)
    model.save(tmp_path / "model")
    loaded = cf.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.follower_table(), model.follower_table())
    assert loaded.score(X, votes) == model.score(X, votes)


def test_soft_labels_have_no_workers_to_follow():
    X, _, truth = sample()
    soft = 0.2 + 0.6 * truth
    model = cf.CooperativeClassifier(leaders="chain").fit(X, soft)
    assert model.leaders_.empty
    assert_allclose(model.coef_, cf.RaykarClassifier().fit(X, soft).coef_)
    with pytest.raises(cf.InputError, match="soft labels"):
        cf.CooperativeClassifier(leaders=[0, 1]).fit(X, soft)
