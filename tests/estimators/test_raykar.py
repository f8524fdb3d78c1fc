import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import crowdfast as cf
from bench import numpy_raykar
from crowdfast.kernels import gradient_hessian


def sample(n_tasks=600, n_classes=2, n_features=4, **options):
    crowd = cf.simulate(n_tasks, 6, n_classes, 3, n_features=n_features, **options)
    return crowd.features, cf.Votes(crowd.votes).to_matrix(), crowd


def close(first, second, tolerance):
    assert first.coef_ == pytest.approx(second.coef_, abs=tolerance)
    assert first.intercept_ == pytest.approx(second.intercept_, abs=tolerance)


@parametrize_with_checks(
    [cf.RaykarClassifier()],
    expected_failed_checks=lambda _: {
        "check_supervised_y_2d": "a column is one worker's votes, so there is nothing to warn of"
    },
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_the_fit_matches_numpy(build, eager_threads, n_threads):
    X, Y, _ = sample(3000)
    model = cf.RaykarClassifier(0.5, smoothing=0, tol=1e-14, n_threads=n_threads).fit(X, Y)
    oracle = numpy_raykar.NumpyRaykar(0.5).fit(X, Y)
    assert model.loss_history_[-1] * 9000 == pytest.approx(oracle.objective, abs=1e-7)
    assert model.coef_[0] == pytest.approx(oracle.coef, abs=1e-5)
    assert model.result_.posterior.values[:, 1] == pytest.approx(oracle.posterior, abs=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3, 6, 11])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_gold_on_every_task_gives_scikit_learns_coefficients(n_classes, form):
    X, Y, crowd = sample(900, n_classes)
    X = X * [1, 10, 0.1, 1] + [0, 5, 0, -3]
    model = cf.RaykarClassifier(0.3, tol=1e-13).fit(form(X), Y, crowd.truth)
    peer = LogisticRegression(C=0.3, solver="newton-cholesky", tol=1e-12).fit(X, crowd.truth)
    close(model, peer, 1e-4)
    assert model.predict_proba(X) == pytest.approx(peer.predict_proba(X), abs=1e-5)


def long_indices(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda X: np.hstack([X, X])[:, :4],
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        pd.DataFrame,
        sparse.csr_matrix,
        sparse.csc_array,
        long_indices,
    ],
)
def test_every_layout_gives_the_same_fit(eager_threads, n_classes, dtype, form):
    X, Y, _ = sample(2500, n_classes)
    X = X.astype(np.float32)
    expected = cf.RaykarClassifier(1.0, tol=1e-12, n_threads=1).fit(X.astype(float), Y)
    close(
        cf.RaykarClassifier(1.0, tol=1e-12, n_threads=2).fit(form(X.astype(dtype)), Y),
        expected,
        1e-4,
    )


def test_wide_features_take_the_same_optimum_without_a_hessian(monkeypatch):
    X, Y, _ = sample(200, 3, 300, separation=5)
    expected = cf.RaykarClassifier(0.01, tol=1e-12).fit(X, Y)
    monkeypatch.setattr("crowdfast._components.regression.logistic._WIDE", 100)
    close(cf.RaykarClassifier(0.01, tol=1e-12).fit(X, Y), expected, 1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_simulated_parameters_are_recovered(n_classes):
    X, Y, crowd = sample(40_000, n_classes, seed=1)
    model = cf.RaykarClassifier().fit(X, Y)
    close(model, LogisticRegression().fit(X, crowd.truth), 0.07)
    found = model.errors_.to_numpy().reshape(6, n_classes, n_classes).transpose(0, 2, 1)
    assert found == pytest.approx(crowd.confusion, abs=0.025)
    votes_alone = (cf.DawidSkene().fit_predict(Y) == crowd.truth).mean()
    assert (model.posterior_.argmax(axis=1) == crowd.truth).mean() > votes_alone + 0.02


@pytest.mark.parametrize("n_classes", [2, 3])
def test_starting_on_a_sample_changes_nothing_even_with_rare_features(n_classes, monkeypatch):
    X, Y, crowd = sample(30_000, n_classes)
    rare = np.zeros((30_000, 3))
    rare[[7, 11, 13, 14], [0, 1, 2, 2]] = 100
    X, gold = np.hstack([X, rare]), crowd.truth[:50]
    quick = cf.RaykarClassifier(1e-3, smoothing=0, tol=1e-12).fit(X, Y, gold)
    monkeypatch.setattr("crowdfast._components.regression.logistic._ROWS_PER_WEIGHT", 10**9)
    whole = cf.RaykarClassifier(1e-3, smoothing=0, tol=1e-12).fit(X, Y, gold)
    close(quick, whole, 1e-4)


def test_a_lone_annotators_errors_are_found_from_the_features():
    crowd = cf.simulate(20_000, 1, accuracy=0.8, n_features=2, separation=3, seed=1)
    model = cf.RaykarClassifier().fit(crowd.features, cf.Votes(crowd.votes).to_matrix()[:, 0])
    assert model.skills_[0] == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_unscaled_constant_and_collinear_features(n_classes, C, form):
    X, Y, _ = sample(n_classes=n_classes)
    plain = cf.RaykarClassifier(np.inf).fit(X, Y)
    awkward = np.column_stack([X * 1e6 + 1.7e9, 3e3 * X, np.full(600, 0.1), np.zeros(600)])
    model = cf.RaykarClassifier(C).fit(form(awkward), Y)
    assert model.converged_
    assert model.predict_proba(awkward) == pytest.approx(plain.predict_proba(X), abs=3e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("C", [1, 1e6, np.inf])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_separable_features(n_classes, C, form):
    X, Y, crowd = sample(300, n_classes, separation=40, seed=2)
    model = cf.RaykarClassifier(C).fit(form(X), Y)
    assert model.converged_
    assert np.isfinite(model.coef_).all()
    assert (model.predict(X) == crowd.truth).mean() > 0.95  # unpenalised, it fits some wrong votes


def test_1500_workers_a_task_do_not_underflow():
    crowd = cf.simulate(60, 1500, 2, 1500, accuracy=0.65, n_features=1)
    model = cf.RaykarClassifier().fit(crowd.features, crowd.votes)
    assert model.errors_.xs(1, level="label")[1].mean() == pytest.approx(0.65, abs=0.01)
    assert abs(model.coef_[0, 0]) > 0.5


def test_rows_with_no_votes_change_nothing_and_get_the_prediction():
    X, Y, _ = sample()
    Y[400:] = np.nan
    model = cf.RaykarClassifier(1.0, tol=1e-12).fit(X, Y)
    close(model, cf.RaykarClassifier(1.0, tol=1e-12).fit(X[:400], Y[:400]), 1e-5)
    assert np.corrcoef(model.posterior_[400:, 1], model.predict_proba(X[400:])[:, 1])[0, 1] > 0.98


def test_long_votes_are_joined_by_id():
    X, Y, crowd = sample()
    expected, order = cf.RaykarClassifier().fit(X, Y), np.random.default_rng(0).permutation(600)
    votes = crowd.votes.assign(task=crowd.votes["task"].astype(str))
    by_option = cf.RaykarClassifier().fit(X[order], votes, tasks=order)
    by_index = cf.RaykarClassifier().fit(pd.DataFrame(X).iloc[order], pl.from_pandas(votes))
    for model in (by_option, by_index):
        assert model.posterior_ == pytest.approx(expected.posterior_[order], abs=1e-6)
    with pytest.warns(cf.CrowdfastWarning, match="left out 300 votes on tasks with no features"):
        cf.RaykarClassifier().fit(X[:500], votes, tasks=range(500))


def test_named_workers_and_text_labels():
    X, Y, _ = sample()
    wide = pd.DataFrame(Y, columns=list("uvwxyz")).map({0: "no", 1: "yes"}.get)
    model = cf.RaykarClassifier().fit(X, wide)
    assert model.worker_table().index.sort_values().tolist() == list("uvwxyz")
    assert ((model.predict(X) == "yes") == cf.RaykarClassifier().fit(X, Y).predict(X)).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_soft_labels_are_weighted_copies_of_each_row(n_classes):
    X, *_ = sample(n_classes=n_classes)
    soft = special.softmax(X[:, :n_classes] + np.sin(X[:, 3:] * range(n_classes)), axis=1)
    soft[500:] = np.nan
    model = cf.RaykarClassifier(1.0, tol=1e-13).fit(X, soft[:, 1] if n_classes == 2 else soft)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(
        np.repeat(X[:500], n_classes, axis=0), np.tile(range(n_classes), 500), soft[:500].ravel()
    )
    close(model, peer, 1e-5)
    assert model.score(X, soft) == pytest.approx(
        (soft * peer.predict_log_proba(X))[:500].sum() / 500
    )


def test_the_score_is_the_log_likelihood_a_vote():
    X, Y, crowd = sample(n_classes=3)
    model = cf.RaykarClassifier().fit(X, Y)
    assert model.score(X, Y) * 1800 == pytest.approx(model.log_likelihood_)
    assert model.score(X, crowd.truth) == (model.predict(X) == crowd.truth).mean()


def test_a_grid_search_needs_no_true_labels():
    X, Y, _ = sample(300, n_features=60)
    grid = {"raykarclassifier__C": [1e-6, 0.03, 1e3]}
    search = GridSearchCV(make_pipeline(StandardScaler(), cf.RaykarClassifier()), grid, cv=KFold(3))
    assert search.fit(X, Y).best_params_ == {"raykarclassifier__C": 0.03}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, Y: (np.where(X[7, 2] == X, np.nan, X), Y), "column 2 of X contains NaN"),
        (lambda X, Y: (X, Y[1:]), "a row for each of X's 600 rows"),
        (lambda X, Y: (X, X[:, 0]), "soft labels run from 0 to 1"),
        (lambda X, Y: (X, np.nan_to_num(Y, nan=-1)), "missing=-1"),
        (lambda X, Y: (sparse.csr_array(([1.0], [9], [0] + [1] * 600), (600, 4)), Y), "damaged"),
    ],
)
def test_bad_input_names_the_cause(change, message):
    with pytest.raises(cf.InputError, match=message):
        cf.RaykarClassifier().fit(*change(*sample()[:2]))


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda X: X.astype(np.float32)])
def test_gradient_and_hessian_match_finite_differences_and_numpy(build, eager_threads, form):
    rng = np.random.default_rng(0)
    X, mu, w = rng.integers(-8, 8, (3000, 5)) / 4, rng.random(3000), rng.normal(size=5)
    gradient, hessian = gradient_hessian(form(X), mu, w)

    def objective(w):
        return mu @ (X @ w) - np.logaddexp(0, X @ w).sum()

    for j, h in enumerate(1e-5 * np.eye(5)):
        assert gradient[j] == pytest.approx((objective(w + h) - objective(w - h)) / 2e-5, rel=1e-6)
        change = gradient_hessian(X, mu, w + h)[0] - gradient_hessian(X, mu, w - h)[0]
        assert hessian[j] == pytest.approx(change / 2e-5, rel=1e-6)
    for ours, theirs in zip(
        (gradient, hessian), numpy_raykar.gradient_hessian(X, mu, w), strict=True
    ):
        assert ours == pytest.approx(theirs, rel=1e-11)


@pytest.mark.parametrize(
    "arguments",
    [
        ([[1.0]], [0.5], [1, 2]),
        ([[1.0]], [1.5], [1]),
        ([[1.0]], [np.nan], [1]),
        ([[np.inf]], [0.5], [1]),
        ([["a"]], [0.5], [1]),
    ],
)
def test_gradient_hessian_refuses_bad_input(arguments):
    with pytest.raises(cf.InputError):
        gradient_hessian(*arguments)
