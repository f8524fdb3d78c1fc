"""Each row of X gets its own task's votes and gold, or the fit is refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crowdfast as cf
from crowdfast import align_votes, cross_val_proba

N = 300
CROWD = cf.simulate(N, 6, 2, 3, n_features=4, seed=3)
X, VOTES = StandardScaler().fit_transform(CROWD.features), CROWD.votes
Y = cf.Votes(VOTES).to_matrix()
ORDER = np.random.default_rng(0).permutation(N)
SHUFFLED = pd.DataFrame(X).iloc[ORDER]
PIVOT = VOTES.pivot(index="task", columns="worker", values="label")
GOLD = CROWD.truth[::4].to_dict()


@pytest.fixture(params=["raykar", "lda"])
def make(request):
    if request.param == "raykar":
        return lambda: cf.RaykarClassifier(1.0, tol=1e-12)
    return lambda: cf.StochasticLDA(shrinkage=0.0, tol=1e-12)


def same(first, second):
    assert first.coef_ == pytest.approx(second.coef_, abs=1e-4)


@pytest.mark.parametrize("y", [VOTES, PIVOT, PIVOT.reset_index(), cf.Votes(VOTES)])
def test_a_pipeline_that_drops_the_index_still_joins_by_id(make, y):
    expected = make().fit(X, Y, GOLD)
    pipeline = make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), make()))
    pipeline.fit(SHUFFLED, y, **{f"pipeline__{pipeline[1].steps[1][0]}__true_labels": GOLD})
    same(pipeline[1][1], expected)
    assert pipeline.score(SHUFFLED, y) == pytest.approx(expected.score(X, Y), abs=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pl.DataFrame])
def test_an_array_is_joined_by_position_only_if_its_features_bear_that_out(form):
    model = cf.RaykarClassifier(1.0)
    same(model.fit(form(X), VOTES), cf.RaykarClassifier(1.0).fit(X, Y))
    with pytest.raises(cf.InputError, match="tasks="):
        model.fit(form(X[ORDER]), VOTES)
    with pytest.raises(cf.InputError, match="tasks="):
        model.fit(form(X), VOTES.assign(task=VOTES["task"] + 1))


def test_a_duplicated_index_is_refused_only_where_it_is_joined(make):
    twice = pd.DataFrame(X, np.arange(N) // 2)
    for arguments in [(VOTES,), (PIVOT,), (Y, GOLD)]:
        with pytest.raises(cf.InputError, match=r"several rows of X|different indexes"):
            make().fit(twice, *arguments)
    truth = CROWD.truth.where(np.arange(N) % 4 == 0).set_axis(twice.index)
    same(make().fit(twice, pd.DataFrame(Y, twice.index), truth), make().fit(X, Y, GOLD))


@pytest.mark.parametrize("gold", [GOLD, {0: 1, 1: 0}, CROWD.truth])
def test_gold_by_id_follows_its_rows_into_folds_or_is_refused(make, gold):
    folds = KFold(3, shuffle=True, random_state=0)
    options = {"cv": folds, "return_estimator": True, "error_score": "raise"}
    train, _ = next(folds.split(X))
    expected = make().fit(X[train], Y[train], gold, tasks=train)
    by_index = cross_validate(make(), pd.DataFrame(X), Y, params={"true_labels": gold}, **options)
    aligned = cross_validate(make(), X, align_votes(X, VOTES, gold), **options)
    same(by_index["estimator"][0], expected)
    same(aligned["estimator"][0], expected)
    with pytest.raises(cf.InputError, match="gold labels are by task id"):
        cross_validate(make(), X, Y, params={"true_labels": gold}, **options)


def test_frames_and_series_are_aligned_by_id(make):
    soft = cf.DawidSkene().fit(VOTES).probas_
    for y in (PIVOT, soft, soft[1], soft.idxmax(axis=1)):
        expected = make().fit(X, y.to_numpy())
        same(make().fit(SHUFFLED, y), expected)
        same(make().fit(pd.DataFrame(X), y.iloc[ORDER]), expected)
        same(make().fit(X[ORDER], y.iloc[ORDER]), expected)  # an array has no ids: row by row
        some = y.to_numpy(float, copy=True)
        some[200:] = np.nan
        same(make().fit(SHUFFLED, y.iloc[:200]), make().fit(X, some))


def test_an_index_that_only_counts_rows_is_no_id(make):
    named = pd.DataFrame(X, [f"t{i}" for i in range(N)])
    same(make().fit(named, pd.DataFrame(Y)), make().fit(X, Y))
    with pytest.raises(cf.InputError, match="by id or row by row"):
        make().fit(SHUFFLED, pd.DataFrame(Y))
    with pytest.raises(cf.InputError, match="X has ids like 't0', and y has 0"):
        make().fit(named, PIVOT)


def test_out_of_sample_probabilities_have_a_column_a_class(make):
    with pytest.raises(cf.InputError, match="cross_val_proba"):
        cross_val_predict(make(), X, Y, cv=KFold(3), method="predict_proba")
    assert cross_val_predict(make(), X, Y, cv=KFold(3)).shape == (N,)
    found = cross_val_proba(make(), SHUFFLED, VOTES, GOLD, cv=KFold(3))
    train, test = ORDER[100:], ORDER[:100]
    expected = make().fit(X[train], Y[train], GOLD, tasks=train).predict_proba(X[test])
    assert found.loc[test].to_numpy() == pytest.approx(expected, abs=1e-4)
    assert found.columns.tolist() == [0, 1]


def test_a_search_runs_on_long_votes():
    pipeline = make_pipeline(StandardScaler(), cf.RaykarClassifier())
    search = GridSearchCV(pipeline, {"raykarclassifier__C": [1e-6, 1]}, cv=KFold(3))
    long = search.fit(SHUFFLED, align_votes(SHUFFLED, VOTES)).cv_results_["mean_test_score"]
    assert long == pytest.approx(search.fit(X[ORDER], Y[ORDER]).cv_results_["mean_test_score"])
