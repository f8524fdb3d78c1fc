"""What every aggregator promises."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdfast as cf
from crowdfast._estimators.aggregator import Aggregator

OWN_TESTS = "KOS", "GoldMajorityVote", "Ordinal"  # they need two classes, gold, or an order
EXPORTS = [getattr(cf, name) for name in cf.__all__ if name not in OWN_TESTS]
MODELS = [each for each in EXPORTS if isinstance(each, type) and issubclass(each, Aggregator)]
pytestmark = pytest.mark.parametrize("model", MODELS)


def panel(words):
    """Each word is a task, each character a worker's answer, and a dot is no vote."""
    return [[None if answer == "." else answer for answer in word] for word in words.split()]


@pytest.fixture(scope="module")
def crowd():
    return cf.simulate(400, 12, 3, 4, seed=3)


def test_results_have_crowd_kits_shapes(model, crowd):
    votes = crowd.votes.assign(label=crowd.votes["label"].map({0: "c", 1: "a", 2: "b"}))
    fitted = model().fit(votes)
    assert (fitted.labels_.name, fitted.labels_.index.name) == ("agg_label", "task")
    assert fitted.probas_.columns.tolist() == ["a", "b", "c"]
    assert fitted.probas_.sum(axis=1).to_numpy() == pytest.approx(1)
    assert (fitted.probas_.idxmax(axis=1) == fitted.labels_).all()
    assert fitted.errors_.index.names == ["worker", "label"]
    assert fitted.errors_.groupby("worker").sum().to_numpy() == pytest.approx(1)
    assert sorted(fitted.skills_.index) == list(range(12))
    assert fitted.priors_.sum() == pytest.approx(1)
    assert fitted.converged_
    assert fitted.n_iter_ == len(fitted.loss_history_)
    assert -len(votes) * np.log(3) < fitted.log_likelihood_ < 0
    assert (fitted.labels_.map({"c": 0, "a": 1, "b": 2}) == crowd.truth).mean() > 0.7


def test_row_order_names_and_threads_do_not_matter(model, crowd, eager_threads):
    expected = model(n_threads=1).fit_predict_proba(crowd.votes)
    votes = crowd.votes.sample(frac=1, random_state=0)
    votes = votes.assign(task=votes["task"].map("t{}".format), worker=-7 * votes["worker"])
    found = model(n_threads=3).fit_predict_proba(votes).loc[expected.index.map("t{}".format)]
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-7)


@pytest.mark.filterwarnings("ignore::crowdfast.CrowdfastWarning")
@given(st.lists(st.tuples(*[st.integers(0, n) for n in (5, 3, 2)]), min_size=1), st.randoms())
def test_any_votes_give_probabilities_and_the_same_labels_in_any_order(model, rows, random):
    columns = ["task", "worker", "label"]
    fitted = model().fit(pd.DataFrame(rows, columns=columns))
    assert fitted.probas_.to_numpy().min() >= 0
    assert fitted.probas_.sum(axis=1).to_numpy() == pytest.approx(1)
    assert np.all(np.diff(fitted.loss_history_) >= 0)
    shuffled = pd.DataFrame(random.sample(rows, len(rows)), columns=columns)
    assert model().fit_predict(shuffled).equals(fitted.labels_)


def test_a_tie_goes_to_the_first_class_and_is_flagged(model):
    table = model().fit(panel("aa bb ab ba")).task_table()
    assert table["label"].tolist() == ["a", "b", "a", "a"]
    assert table["tie"].tolist() == [False, False, True, True]


def test_three_agreeing_strangers_are_believed(model):
    labels = model().fit_predict(panel("aaa... aaa... aaa... aaa... bbb... ...bbb"))
    assert "".join(labels) == "aaaabb"


def test_a_task_with_no_votes_gets_the_prior(model):
    fitted = model().fit(panel("aaa aaa aaa bbb ..."))
    assert fitted.probas_.loc[4].to_numpy() == pytest.approx(fitted.priors_.to_numpy())
    assert fitted.task_table()["n_votes"].tolist() == [3, 3, 3, 3, 0]


def test_one_class(model):
    assert model().fit_predict_proba(panel("aa aa a.")).to_numpy().tolist() == [[1], [1], [1]]


@pytest.mark.parametrize("words", ["a b b a b", "a.. .b. ..b a.. ..c b.. b.. b.. b.."])
def test_unshared_tasks_keep_their_votes(model, words, recwarn):
    assert "".join(model().fit_predict(panel(words))) == words.replace(".", "").replace(" ", "")
    warned = any("skill cannot be measured" in str(warning.message) for warning in recwarn)
    assert warned == (model is not cf.MajorityVote)


def test_gold_is_kept_and_can_add_a_class(model):
    fitted = model().fit(panel("aaa bbb aaa bbb ..."), true_labels={0: "b", 1: "b", 4: "z"})
    assert fitted.probas_.columns.tolist() == ["a", "b", "z"]
    assert fitted.probas_.loc[[0, 4]].to_numpy().tolist() == [[0, 1, 0], [0, 0, 1]]


def test_predict_repeats_the_fit_and_changes_nothing(model, crowd):
    fitted = model().fit(crowd.votes)
    before = pickle.dumps(fitted.saved_as.write(fitted.result_))
    some = crowd.votes[crowd.votes["task"] < 3]
    assert fitted.predict_proba(some).to_numpy() == pytest.approx(fitted.probas_[:3].to_numpy())
    assert pickle.dumps(fitted.saved_as.write(fitted.result_)) == before


def test_predict_treats_unseen_workers_as_typical(model):
    fitted = model().fit(panel("aaa aab bbb bab aaa bbb"))
    assert "".join(fitted.predict(panel("aab... ...aab ...abb ...bbb"))) == "aabb"


def test_predict_keeps_the_fitted_classes(model):
    fitted = model().fit(panel("aaa bbb ccc"))
    assert fitted.predict_proba(panel("bbb")).columns.tolist() == ["a", "b", "c"]
    with pytest.raises(cf.InputError, match="'x' is not among the model's classes"):
        fitted.predict(panel("xab"))


def test_ten_batches_end_near_one_fit(model):
    crowd = cf.simulate(6000, 40, 3, 4, seed=4)
    whole, stepwise, labels = model().fit(crowd.votes), model(), []
    for _, batch in crowd.votes.groupby(crowd.votes["task"] // 600):
        labels.append(stepwise.partial_fit(batch).labels_)
        assert len(labels[-1]) == 600
    accuracy = (whole.labels_ == crowd.truth).mean()
    assert (stepwise.predict(crowd.votes) == crowd.truth).mean() > accuracy - 0.005
    assert (pd.concat(labels) == crowd.truth).mean() > accuracy - 0.01
    if model is not cf.MMSR:  # its skills are log-odds, which small batches overstate
        assert np.abs(stepwise.skills_ - whole.skills_).max() < 0.03


def test_a_batch_may_bring_new_workers_and_classes(model):
    fitted = model().fit(panel("bbb ddd bbb ddd")).partial_fit(panel("..aaa ..ccc bbb.. ..aaa"))
    assert "".join(fitted.labels_) == "acba"
    assert fitted.skills_.index.tolist() == [0, 1, 2, 3, 4]
    assert "".join(fitted.predict(panel("ddd.. ..ccc"))) == "dc"


def test_a_refit_replaces_results_and_a_failed_one_keeps_them(model):
    fitted = model().fit(panel("aaa bbb"))
    assert len(fitted.skills_) == 3
    assert len(fitted.fit(panel("aaaa bbbb aaaa")).skills_) == 4
    with pytest.raises(cf.InputError):
        fitted.partial_fit(panel("... ..."))
    assert "".join(fitted.labels_) == "aba"


def test_pickling(model, crowd):
    fitted = model().fit(crowd.votes)
    assert pickle.loads(pickle.dumps(fitted)).probas_.equals(fitted.probas_)


def test_results_before_a_fit(model):
    assert not hasattr(model(), "labels_")
    with pytest.raises(cf.InputError, match="not fitted"):
        model().predict(panel("ab"))
