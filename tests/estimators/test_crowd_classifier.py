import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import crowdfast as cf
from crowdfast import CrowdClassifier

CROWD = cf.simulate(900, 8, 2, 3, accuracy=0.75, n_features=3, seed=0)
TRUTH, Y = CROWD.truth.to_numpy(), cf.Votes(CROWD.votes).to_matrix()
#: The classes are rings, which no line separates.
RINGS = np.random.default_rng(0).normal(size=(900, 2))
RINGS *= (1 + TRUTH + RINGS[::-1, 0] / 5)[:, None] / np.linalg.norm(RINGS, axis=1, keepdims=True)
VOTES_ALONE = (cf.Consensus().fit_predict(Y) == TRUTH).mean()


def accuracy(p):
    return (p.argmax(axis=1) == TRUTH).mean()


@parametrize_with_checks(
    [CrowdClassifier(LogisticRegression(tol=1e-10), cv=2)],
    expected_failed_checks=lambda _: {
        "check_supervised_y_2d": "a column is one worker's votes, so there is nothing to warn of"
    },
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [KNeighborsClassifier(25), SVC()])
def test_it_learns_what_no_line_can_and_improves_the_labels(estimator):
    model = CrowdClassifier(estimator).fit(RINGS, Y)
    assert accuracy(model.predict_proba(RINGS)) > 0.95
    assert accuracy(model.posterior_) > VOTES_ALONE + 0.05


def test_a_model_that_memorises_noise_is_not_believed():
    noise = np.random.default_rng(1).normal(size=(900, 5))
    model = CrowdClassifier(DecisionTreeClassifier(random_state=0)).fit(noise, Y)
    assert model.posterior_ == pytest.approx(cf.Consensus().fit(Y).probas_.to_numpy(), abs=0.03)


def test_soft_labels_and_plain_ones_give_the_bare_estimators_fit():
    X, soft = CROWD.features, np.clip(Y[:, :][~np.isnan(Y)].reshape(-1, 3).mean(axis=1), 0.1, 0.9)
    bare = LogisticRegression(tol=1e-10)
    found = CrowdClassifier(bare).fit(X, soft).estimator_.coef_
    assert found == pytest.approx(cf.RaykarClassifier(1.0).fit(X, soft).coef_, abs=1e-3)
    model = CrowdClassifier(bare).fit(X, TRUTH)
    assert accuracy(model.posterior_) > 0.99  # clean labels are left alone
    assert model.estimator_.coef_ == pytest.approx(bare.fit(X, TRUTH).coef_)


def test_texts_go_through_a_pipeline_by_id_and_survive_pickling():
    texts = pd.Series(np.where(TRUTH, "buy cheap pills", "see you at lunch")).iloc[::-1]
    votes = CROWD.votes.assign(label=CROWD.votes["label"].map({0: "ham", 1: "spam"}))
    model = CrowdClassifier(make_pipeline(CountVectorizer(), LinearSVC())).fit(texts, votes)
    model = pickle.loads(pickle.dumps(model))
    assert model.predict(["cheap pills", "lunch"]).tolist() == ["spam", "ham"]
    assert accuracy(model.posterior_[::-1]) > VOTES_ALONE + 0.05
    assert len(model.worker_table()) == 8 and "CrowdClassifier: 2,700 votes" in str(model)
    assert -np.log(2) < model.score(texts, votes) < 0


def test_what_it_cannot_do_is_named(tmp_path):
    with pytest.raises(cf.InputError, match=r"joblib\.dump"):
        CrowdClassifier(SVC()).fit(RINGS, Y).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    with pytest.raises(cf.InputError, match="must be a scikit-learn classifier"):
        CrowdClassifier(LinearRegression()).fit(RINGS, Y)
    with pytest.raises(cf.InputError, match="takes no sample_weight"):
        CrowdClassifier(KNeighborsClassifier()).fit(RINGS, Y, sample_weight=np.ones(900))


def test_new_rows_with_votes_get_honest_probabilities():
    model = CrowdClassifier(LogisticRegression()).fit(CROWD.features[:450], Y[:450])
    both = model.predict_proba(CROWD.features[450:], votes=Y[450:])
    right = (both.argmax(axis=1) == TRUTH[450:]).mean()
    assert right > (cf.Consensus().fit_predict(Y) == TRUTH)[450:].mean() + 0.02
    assert both.max(axis=1).mean() < right + 0.02
