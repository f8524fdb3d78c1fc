"""The classifiers with nothing tuned: penalties, rules, weights, and labels from both sources."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

import crowdfast as cf
from crowdfast._components.regression.penalty_search import Spectrum
from crowdfast.efficiency import Beta, Panel, Perfect, simulate_sample

KINDS = cf.RaykarClassifier, cf.CooperativeClassifier, cf.StochasticLDA


def sample(n_tasks=600, n_features=4, n_classes=2, **options):
    crowd = cf.simulate(n_tasks, 8, n_classes, 3, n_features=n_features, **options)
    return crowd.features, cf.Votes(crowd.votes).to_matrix(), crowd.truth.to_numpy()


def accuracy(p, truth):
    return (p.argmax(axis=1) == truth).mean()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_chosen_C_ignores_units_and_is_that_of_standardised_features(form):
    X, Y, _ = sample(n_features=20, n_classes=3)
    units = np.geomspace(1e-4, 1e5, 20)
    model, rescaled = (cf.RaykarClassifier().fit(form(x), Y) for x in (X, X * units + 3 * units))
    assert rescaled.coef_ * units == pytest.approx(model.coef_, abs=1e-3)
    fixed = cf.RaykarClassifier(model.C_).fit(form(X / X.std(axis=0)), Y)
    assert fixed.coef_ / X.std(axis=0) == pytest.approx(model.coef_, abs=1e-6)


@pytest.mark.parametrize("variance", [0.01, 0.25])
def test_the_chosen_C_is_the_variance_that_the_weights_were_drawn_with(variance):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(6000, 60)), rng.normal(size=60)
    weights *= np.sqrt(variance / np.mean(weights**2))
    y = (rng.logistic(size=6000) < X @ weights).astype(int)
    chosen = cf.RaykarClassifier().fit(X, y, y).C_
    assert chosen == pytest.approx(variance, rel=0.25)


def test_lanczos_counts_the_determined_weights():
    root = np.random.default_rng(0).normal(size=(400, 300)) * np.geomspace(10, 0.01, 300)
    matrix = root.T @ root
    values = np.linalg.eigvalsh(matrix)
    found = Spectrum.of(lambda v: matrix @ v, (300, 2), 0.01).determined(0.01)
    assert found == pytest.approx(2 * (values / (values + 100)).sum(), rel=0.15)


@pytest.mark.parametrize("delta", [2, 4])
def test_lda_with_more_features_than_rows_matches_ledoit_and_wolf(delta):
    X, _, y = simulate_sample(Perfect(), 0.5, delta, 100, 3080, seed=1)
    y = y.astype(int)
    ours, peer = cf.StochasticLDA(), LinearDiscriminantAnalysis("lsqr", "auto")
    losses = [log_loss(y[80:], m.fit(X[:80], y[:80]).predict_proba(X[80:])) for m in (ours, peer)]
    assert losses[0] < losses[1] + 0.02
    assert ours.shrinkage_ > 1 and cf.StochasticLDA().fit(X[:, :5], y).shrinkage_ == 0


def rules(n_tasks=2000):
    """Return features, the votes of six rules that each give one label, and the truth."""
    X, _, truth = sample(n_tasks, separation=3)
    labels, chance = np.arange(6) % 2, np.random.default_rng(1).random((n_tasks, 6))
    fires = chance < np.where(truth[:, None] == labels, 0.35, 0.05)
    return X, np.where(fires, labels, np.nan), truth


@pytest.mark.parametrize("kind", KINDS)
def test_rules_teach_a_classifier(kind, tmp_path):
    X, Y, truth = rules()
    model = kind().fit(X, Y)
    assert model.score(X, truth) > 0.91
    assert accuracy(model.posterior_, truth) > 0.92
    model.save(tmp_path / "model")
    assert cf.load(tmp_path / "model").score(X, Y) == pytest.approx(model.score(X, Y))
    assert model.score(X, Y) > model.score(X[::-1], Y) + 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_features_that_could_memorise_the_votes_make_the_posterior_no_surer(kind):
    X, Y, truth = sample(300, 400, accuracy=0.72, separation=0.1)
    weak = {"shrinkage": 0.01} if kind is cf.StochasticLDA else {"C": 100.0}
    posterior = kind(**weak).fit(X, Y).posterior_
    assert posterior == pytest.approx(cf.Consensus().fit(Y).probas_.to_numpy(), abs=0.05)
    assert posterior.max(axis=1).mean() < accuracy(posterior, truth) + 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_new_rows_are_labelled_from_features_and_votes_together(kind, tmp_path):
    X, Y, truth = sample(3000, accuracy=0.72)
    model = kind().fit(X[:1000], Y[:1000], truth[:1000] * np.where(np.arange(1000) % 9, np.nan, 1))
    assert model.posterior_[::9].argmax(axis=1).tolist() == truth[:1000:9].tolist()
    X, Y, truth = X[1000:], Y[1000:], truth[1000:]
    both = model.predict_proba(X, votes=Y)
    alone = accuracy(model.predict_proba(X), truth), (cf.Consensus().fit_predict(Y) == truth).mean()
    assert accuracy(both, truth) > max(alone) + 0.02
    model.save(tmp_path / "model")
    long, frame = cf.Votes(Y).to_frame(), pd.DataFrame(X).iloc[::-1]
    assert cf.load(tmp_path / "model").predict_proba(frame, votes=long)[::-1] == pytest.approx(both)
    assert model.predict(X, votes=Y).tolist() == both.argmax(axis=1).tolist()


@pytest.mark.parametrize("C", [0.1, "auto"])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_a_weight_is_a_number_of_copies(C, form):
    X, Y, _ = sample(300, n_classes=3)
    weights = np.random.default_rng(0).integers(4, size=300)
    copies = np.repeat(np.arange(300), weights)
    model = cf.RaykarClassifier(C).fit(form(X), Y, sample_weight=weights)
    expected = cf.RaykarClassifier(C).fit(form(X[copies]), Y[copies])
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-6)
    assert model.score(X, Y, weights) == pytest.approx(expected.score(X[copies], Y[copies]))


@pytest.mark.parametrize("supervisor", [Beta(2, 4), Panel(0.8, 0.7, n_votes=3)])
@pytest.mark.parametrize("n_features", [2, 20])
def test_a_weight_is_a_number_of_copies_in_lda_too(supervisor, n_features):
    X, y, truth = simulate_sample(supervisor, 0.6, 3, n_features, 300, seed=0)
    y[250:], gold = np.nan, np.where(np.arange(300) % 10, np.nan, truth)
    weights = np.random.default_rng(0).integers(1, 3, size=300) * (np.arange(300) % 7 > 0)
    copies = np.repeat(np.arange(300), weights)
    model = cf.StochasticLDA(tol=1e-13).fit(X, y, gold, sample_weight=weights)
    expected = cf.StochasticLDA(tol=1e-13).fit(X[copies], y[copies], gold[copies])
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-4)
    assert model.log_likelihood_ == pytest.approx(expected.log_likelihood_)


def test_next_votes_go_where_features_and_votes_leave_doubt():
    X, Y, _ = sample(separation=3)
    Y[500:] = np.nan
    model = cf.RaykarClassifier().fit(X, Y)
    chosen, confidence = model.next_votes(30).index, model.posterior_.max(axis=1)
    assert len(chosen) == 30 and chosen.max() >= 500
    assert confidence[chosen].mean() < np.quantile(confidence, 0.15)


def test_the_posterior_does_not_depend_on_what_happens_after_the_fit(monkeypatch):
    X, Y, _ = sample()
    expected, own = cf.RaykarClassifier().fit(X, Y).posterior_, X.copy()
    model = cf.RaykarClassifier().fit(own, Y).set_params(C=1e-9, smoothing=50)
    own[:] = 0
    assert X[7].tobytes() not in (stored := pickle.dumps(cf.RaykarClassifier().fit(X, Y)))
    assert model.posterior_ == pytest.approx(expected)
    assert pickle.loads(stored).posterior_ == pytest.approx(expected)

    monkeypatch.setattr("crowdfast._estimators.linear._SMALL", 0)
    model = cf.RaykarClassifier().fit(X, Y)
    X *= 2
    with pytest.warns(cf.CrowdfastWarning, match="changed in place"):
        assert model.posterior_ == pytest.approx(cf.Consensus().fit(Y).probas_.to_numpy())


def test_classes_are_sorted_whatever_their_listed_order():
    X, Y, _ = sample()
    model = cf.RaykarClassifier(classes=[1, 0]).fit(X, Y)
    assert model.classes_.tolist() == [0, 1]
    assert model.posterior_ == pytest.approx(cf.RaykarClassifier().fit(X, Y).posterior_)


def test_many_classes_gain_from_the_features_too():
    X, Y, truth = sample(1500, 25, 25, accuracy=0.55, separation=5)
    votes_alone = (cf.Consensus().fit_predict(Y) == truth).mean()
    assert accuracy(cf.RaykarClassifier().fit(X, Y).posterior_, truth) > votes_alone + 0.1


@pytest.mark.parametrize("n_classes", [2, 5])
def test_many_weights_do_not_make_a_lone_annotator_seem_perfect(n_classes, tmp_path):
    crowd = cf.simulate(2000, 1, n_classes, accuracy=0.8, n_features=50, separation=4, seed=1)
    X, y, truth = crowd.features, cf.Votes(crowd.votes).to_matrix()[:, 0], crowd.truth.to_numpy()
    model = cf.RaykarClassifier().fit(X[:1000], y[:1000])
    model.save(tmp_path / "model")
    new = cf.load(tmp_path / "model").predict_proba(X[1000:], votes=y[1000:])
    for p, rows in (model.posterior_, slice(1000)), (new, slice(1000, None)):
        assert accuracy(p, truth[rows]) > 0.92
        assert p.max(axis=1).mean() == pytest.approx(accuracy(p, truth[rows]), abs=0.03)
