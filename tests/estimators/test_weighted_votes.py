"""The weighted votes, against NumPy, crowd-kit and cases worked by hand."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from crowdkit import aggregation as crowdkit
from numpy.testing import assert_allclose, assert_array_equal

import crowdfast as cf
from bench import numpy_weighted as oracle

CROWD, BINARY = cf.simulate(600, 15, 3, 5, seed=1), cf.simulate(600, 15, 2, 5, seed=1)
THREE = [["a", "b", "b"], ["b", "a", "a"], [None, "a", "b"]]


def columns(votes):
    return [votes[name].to_numpy(np.int64) for name in ("task", "worker", "label")]


@pytest.mark.parametrize("n_classes", [3, 400])
@pytest.mark.parametrize(
    ("model", "skills"), [(cf.Wawa, oracle.wawa), (cf.ZeroBasedSkill, oracle.zero_based)]
)
def test_weights_and_shares_are_numpys(model, skills, n_classes, eager_threads):
    votes = cf.simulate(1500, 15, n_classes, 5).votes
    fitted, expected = model(n_threads=3).fit(votes), skills(*columns(votes))
    assert_allclose(fitted.skills_, expected)
    scores = oracle.scores(*columns(votes), expected)[:, fitted.probas_.columns]
    assert_allclose(fitted.probas_, scores / scores.sum(axis=1, keepdims=True), atol=1e-12)


def test_kos_gives_the_labels_of_messages_along_each_vote():
    assert_array_equal(cf.KOS().fit_predict(BINARY.votes), oracle.kos(*columns(BINARY.votes)))


def test_kos_settles_where_the_messages_would_cycle():
    crowd = cf.simulate(30, 4, 2, 3)
    fitted = cf.KOS().fit(crowd.votes)
    assert fitted.converged_ and (fitted.labels_ == crowd.truth).mean() > 0.7


def test_kos_takes_two_classes():
    with pytest.raises(cf.InputError, match="two classes, not 3"):
        cf.KOS().fit(CROWD.votes)


def test_mmsr_has_numpys_skills_and_reverses_an_adversary():
    crowd = cf.simulate(2000, 12, 2, 5, accuracy=[0.15, *np.linspace(0.65, 0.9, 11)])
    fitted = cf.MMSR().fit(crowd.votes)
    skills = np.tanh(fitted.skills_ / 2)
    assert_allclose(abs(skills), oracle.mmsr_magnitudes(*columns(crowd.votes)), atol=1e-6)
    assert (skills < 0).tolist() == [True] + [False] * 11
    scores = oracle.scores(*columns(crowd.votes), fitted.skills_.to_numpy())
    assert_array_equal(fitted.labels_, scores.argmax(axis=1))
    assert_allclose(fitted.predict_score(crowd.votes), scores / abs(scores.sum(1, keepdims=True)))


def test_gold_sets_the_weights_and_not_the_labels():
    fitted = cf.GoldMajorityVote().fit(THREE, {0: "a", 1: "a"})
    assert fitted.skills_.tolist() == [0.5, 0.5, 0.5] and "".join(fitted.labels_) == "baa"
    with pytest.warns(cf.CrowdfastWarning, match="1 worker answered no gold task"):
        assert cf.GoldMajorityVote().fit(THREE, {2: "b"}).skills_.tolist() == [0.5, 0, 1]
    with pytest.raises(cf.InputError, match="needs true_labels"):
        cf.GoldMajorityVote().fit(THREE)


@pytest.mark.parametrize(
    ("model", "given"),
    [
        (cf.KOS, {}),
        (cf.GoldMajorityVote, {"true_labels": BINARY.truth[:150]}),
        (cf.MajorityVote, {"skills": pd.Series(np.linspace(-0.2, 1, 15))}),
    ],
)
def test_dask_files_and_batches_keep_the_weights(model, given, tmp_path):
    first, second = BINARY.votes.query("task < 300"), BINARY.votes.query("task >= 300")
    fitted = model().fit(first, **given)
    on_dask = model().fit(dd.from_pandas(first, 3), **given).probas_.compute()
    assert_allclose(on_dask.sort_index(), fitted.probas_, atol=1e-8)
    fitted.save(tmp_path / "model")
    loaded = cf.load(tmp_path / "model")
    assert loaded.predict_proba(second).equals(fitted.predict_proba(second))
    assert loaded.partial_fit(second).probas_.equals(fitted.partial_fit(second).probas_)
    assert not fitted.probas_.equals(cf.MajorityVote().fit_predict_proba(second))


def test_results_follow_the_last_prediction():
    fitted = cf.Wawa().fit(CROWD.votes)
    assert fitted.predict(data=CROWD.votes[:10]) is fitted.labels_
    assert len(fitted.probas_) < 11 and len(fitted.fit(CROWD.votes).probas_) == 600


@pytest.mark.parametrize(
    "settings", [{"on_missing_skill": "ignore"}, {"on_missing_skill": "value", "default_skill": 2}]
)
def test_majority_vote_weighs_as_crowd_kit_does(settings):
    skills = pd.Series(np.random.default_rng(0).random(15)).drop(3)
    ours, theirs = (x.MajorityVote(**settings).fit(CROWD.votes, skills) for x in (cf, crowdkit))
    assert_allclose(ours.probas_, theirs.probas_.loc[ours.probas_.index, [0, 1, 2]], atol=1e-12)
    assert ours.skills_.to_dict() == pytest.approx(theirs.skills_.to_dict())


@pytest.mark.parametrize(
    ("settings", "skills", "cause"),
    [
        ({}, {0: 1, 1: 1}, "skills lacks 1 worker, such as 2"),
        ({}, pd.Series([1, 0, 1]).rename_axis("task"), "pass them as true_labels="),
        ({}, {0: "a", 7: "b"}, "pass them as true_labels="),
        ({}, {0: "a"}, "must hold numbers"),
        ({"on_missing_skill": "ignore"}, {0: 1}, "known skill voted on 1 task"),
        ({"default_skill": 1}, {0: 1}, "go together"),
    ],
)
def test_unusable_skills_are_refused(settings, skills, cause):
    with pytest.raises(cf.InputError, match=cause):
        cf.MajorityVote(**settings).fit(THREE, skills)


def test_binary_relevance_fits_each_option_alone():
    rng = np.random.default_rng(0)
    ticked = (rng.random((80, 1, 3)) < 0.4) ^ (rng.random((80, 5, 3)) < 0.2)
    task, worker = np.divmod(np.arange(400), 5)
    sets = [np.array([*"xyz"])[row].tolist() for row in ticked.reshape(-1, 3)]
    votes = pd.DataFrame({"task": task, "worker": worker, "label": sets})
    fitted = cf.BinaryRelevance(cf.DawidSkene(smoothing=1)).fit(data=votes)
    for at, option in enumerate("xyz"):
        alone = cf.DawidSkene(smoothing=1).fit(ticked[..., at].astype(int))
        assert_allclose(fitted.aggregators_[option].probas_, alone.probas_, atol=1e-6)
        assert [option in chosen for chosen in fitted.labels_] == (alone.labels_ == 1).tolist()
    expected = crowdkit.BinaryRelevance().fit_predict(votes)
    assert cf.BinaryRelevance().fit_predict(votes).to_dict() == expected.to_dict()
